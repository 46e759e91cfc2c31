/* pop_timeouts.h: turns the messages of open pops into timers (inflight.h), by reading them from
 * the log again. The receipts stay good. It is done:
 *
 *   - just before the invisible time ends, so that the timer fires punctually;
 *   - when a request needs the copy, to extend the time or make a dead letter;
 *   - before retention comes near the messages, since an open pop holds it up;
 *   - after ten minutes, so that a stuck consumer does not use up the room for open pops;
 *   - if the clock turns out to have been ahead at the pop.
 *
 * While any pop is open, all are looked at every second, and at most ten times as often. */
#pragma once

#include "store/catalog/open_pops.h"
#include "store/queues/fetch.h"

struct core;

/* Zeroed, a scan is due. */
struct pop_timeouts {
    uint64_t give_up_ms; /* monotonic: when messages that stay unreadable are dropped; or 0 */
    uint64_t scan_ms;    /* monotonic */
    bool reading;
};

/* Whether the fetched messages, of which there are some, may be popped without a copy. */
bool pop_timeouts_can_watch(struct core *core, const struct fetch *fetch, uint64_t invisible_ms);

/* Call this after opening a pop. */
void pop_timeouts_watch(struct core *core, uint64_t invisible_ms);

/* Turns one held message into a timer now, which may free `pop`. STATUS_WOULD_BLOCK if it has to be
 * read from the disk: it then becomes one on a later turn. */
enum status pop_timeouts_copy(struct core *core, const struct group *group, struct open_pop *pop,
                              uint32_t bit, struct error *error);

/* Starts to read the messages that need a copy. Returns the monotonic time of the next step. */
uint64_t pop_timeouts_step(struct core *core);
