/* read_ahead.h: reads the timers of a handover, which a gather asks for in the order of their keys.
 *
 * At first it reads each timer by itself. Once that has cost a fair part of a pass over the whole
 * topic, it makes that pass, and copies the timers that are still to move into a spool. A timer
 * never changes under its id, so nothing that happens afterwards can make a copy wrong.
 *
 * It lasts from one gather to the next. While a gather has it, only the dispatch thread uses it. */
#pragma once

#include "broker/core/moves/gather.h"

/* Takes the one that the last gather has left in `core` if that serves the same handover, and else
 * makes one. NULL unless the plan is for keys. */
struct read_ahead *read_ahead_claim(struct core *core, const struct gather_plan *plan);

/* Has another thread destroy it, which may take a second, and sets the pointer to NULL. */
void read_ahead_discard(struct core *core, struct read_ahead **read_ahead);

/* Harmless on NULL. */
void read_ahead_destroy(struct read_ahead *read_ahead);

/* Does a few milliseconds of the pass, if that is due or under way. Returns whether it did. */
bool read_ahead_fill(struct read_ahead *read_ahead, struct timers *timers,
                     const struct gather *gather);

/* As timers_read. It is fastest if the business keys rise from call to call. */
enum status read_ahead_get(struct read_ahead *read_ahead, struct timers *timers,
                           struct bytes business_key, struct timer_key key, struct buffer *value,
                           struct error *error);
