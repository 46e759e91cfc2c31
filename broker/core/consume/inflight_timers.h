/* inflight_timers.h: an in-flight message as a keyed timer, with a copy of the message, in its
 * in-flight topic. The key is its receipt. It is due when the invisible time ends. */
#pragma once

#include "broker/core/consume/inflight.h"
#include "broker/core/timers/timer_ops.h"

struct receipt_key {
    uint8_t bytes[20];
};

/* Points into `key`. `inflight` may be NULL, so that nothing is pending. */
struct timer_selector inflight_timer_selector(const struct topic *inflight,
                                              struct receipt_handle receipt,
                                              struct receipt_key *key);

/* The timer for a message that was popped from `record`. Its properties may be in the core's
 * scratch. It counts this delivery as a failure, unless that is `uncounted`. */
struct timer inflight_timer_of(struct core *core, const struct group *group,
                               const struct topic *inflight, const struct record *record,
                               uint64_t popped_ms, bool uncounted);

/* Copies the timer into the core's scratch, for core_append_staged. The message keeps its own
 * TIMER_DELIVER_MS. */
void inflight_timer_stage(struct core *core, struct timer timer, struct receipt_handle receipt,
                          struct clock_stamp stamp);

/* Appends the staged timer, atomically with the next record. */
void inflight_timer_append(struct core *core, uint32_t inflight_topic, uint64_t due_ms);
