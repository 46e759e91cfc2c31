/* repeat_changes.h: changing a pending repeat without its message, and trying a rule out.
 *
 * The first two fail and wait as the calls of timer_ops.h do. Each replaces the timer, as a move
 * does, and `changed` lasts until the next call on the core. */
#pragma once

#include "broker/core/timers/timer_ops.h"

/* `changes` are scheduling properties. Each replaces the timer's own, or removes it if its value is
 * "none". The pending occurrence stays, unless they give a time, an interval, an expression, a zone
 * or a start. */
enum status repeat_change_rule(struct core *core, const struct timer_selector *selector,
                               struct bytes changes, struct timer_ref *changed,
                               struct error *error);

/* Drops the pending occurrence, which does not count towards DUE_TIMES. */
enum status repeat_skip(struct core *core, const struct timer_selector *selector,
                        struct timer_ref *changed, struct error *error);

/* Gives the first times at which a repeat with those scheduling properties would fire. `*count` is
 * the room in `times_ms`, and then how many it holds. Jitter is added only if there is a key. */
enum status repeat_preview(struct core *core, struct bytes properties, uint64_t *times_ms,
                           size_t *count, struct error *error);
