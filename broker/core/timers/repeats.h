/* repeats.h: plans the next occurrence of a repeating timer.
 *
 * A cron repeat is only ever planned in its own time zone. If this node has no rules for that zone,
 * the occurrence that is due stays pending and is tried again until the zone is back. */
#pragma once

#include "broker/core/core.h"
#include "broker/core/timers/schedule.h"

/* Refuses a cron expression that has two readings. */
enum status repeats_check_unambiguous(const struct schedule *schedule, struct error *error);

/* Also refuses a schedule that a node of the group could not read. Every new one must pass this. */
enum status repeats_check_new(const struct core *core, const struct schedule *schedule,
                              struct error *error);

/* A timer whose turn to fire has come. */
struct occurrence {
    uint32_t topic_id;
    struct timer_key key;
    const struct timer *timer;
    uint64_t now_ms;
    uint64_t expire_ms; /* how late it may be; 0 for any lateness */
    bool expired;       /* it is later than that, and does not count towards DUE_TIMES */
};

/* Call this before it fires or expires; one that does not repeat costs one comparison.
 *
 * True: go on. `*next_ms` is NEVER if this is its last occurrence. Otherwise the next occurrence is
 * staged, and the caller appends it right afterwards. Its time is past if it was missed.
 * False: do nothing. The timer has been moved to a later time, and is now invalid. */
bool repeats_prepare_next(struct core *core, const struct occurrence *occurrence,
                          uint64_t *next_ms);

/* Call this in every turn of the loop, before firing. It picks up changes to the tz database, and
 * raises or clears HEALTH_TIME_ZONE. */
void repeats_watch_zones(struct core *core);
