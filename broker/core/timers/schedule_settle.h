/* schedule_settle.h: from the time that a message asks for to the one that its timer gets. That
 * adds the jitter, or keeps the times of the pending timer that the message updates. */
#pragma once

#include "broker/core/core.h"
#include "broker/core/timers/schedule.h"

/* What DUE_IF_PENDING=update takes over from the pending timer. Zeros if it takes nothing. */
struct kept_times {
    uint64_t due_ms;
    uint64_t planned_ms;
    uint64_t times_left;
    uint64_t caught_up;
    bool begun;
    struct clock_stamp stamp;
};

/* For a schedule with `update`. Returns STATUS_WOULD_BLOCK as the calls of timer_ops.h do. */
enum status schedule_find_kept(struct core *core, struct bytes topic_name,
                               const struct schedule *schedule, struct kept_times *kept,
                               struct error *error);

/* Call this once, when nothing else will change the schedule's time. */
void schedule_settle(struct core *core, struct schedule *schedule, const struct kept_times *kept);
