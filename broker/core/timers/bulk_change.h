/* bulk_change.h: cancels, or fires early, all the timers that a filter finds.
 *
 * It works in rounds. The dispatch thread finds a batch, and the event loop then changes each timer
 * that it knows to be still pending. One that may just have ended is found again in the next round.
 * A round starts only when the one before has been dispatched, so the work cannot outrun the disk.
 *
 * Timers that are scheduled, moved or replaced after the start are left alone. So it ends, and
 * fires a repeat only once. */
#pragma once

#include "broker/core/core.h"
#include "store/keys/timer_search.h"

enum bulk_action {
    BULK_CANCEL,
    BULK_FIRE, /* in firing order */
};

struct bulk_plan {
    enum bulk_action action;
    bool dry_run; /* it only counts */
    uint32_t topic;
    struct timer_filter filter;
    uint64_t start; /* of an earlier change that this continues; otherwise 0 */
    uint64_t limit; /* 0 for none */
};

struct bulk_change {
    enum bulk_action action;
    bool dry_run;
    uint32_t topic;
    uint64_t start;   /* the log position from which timers are new */
    uint64_t room;    /* how many more it may change */
    uint64_t count;   /* how many it has */
    uint64_t from_ms; /* it has dealt with every timer that is due before this */

    struct timer_search *search;
    struct timer_visitor visitor;
    struct buffer batch; /* each timer's key, and its counted value */
    size_t batch_count;
    uint64_t seen; /* the batch is true as of this log position */
};

/* Copies the filter. */
void bulk_change_init(struct bulk_change *change, const struct core *core, struct bulk_plan plan);
void bulk_change_deinit(struct bulk_change *change);

/* The first half of a round, on the dispatch thread. */
enum status bulk_change_find(struct bulk_change *change, const struct job_tools *tools,
                             struct error *error);

/* The second half, on the event loop of a master that serves. `user` is for the keys' history. */
enum status bulk_change_apply(struct bulk_change *change, struct core *core, struct bytes user,
                              struct error *error);

/* Whether no timer is left, even if `room` is. */
bool bulk_change_is_done(const struct bulk_change *change);
