#include "broker/core/timers/schedule_settle.h"

#include "broker/core/timers/timer_ops.h"

static bool has_same_rule(const struct repeat *a, const struct repeat *b)
{
    return a->every_ms == b->every_ms && bytes_equal(a->cron, b->cron) &&
           bytes_equal(a->zone, b->zone) && a->start_ms == b->start_ms &&
           a->until_ms == b->until_ms && a->jitter_ms == b->jitter_ms &&
           a->catches_up == b->catches_up;
}

/* The hash does not tell if the timer was imported, had its rule changed, or was stored at format
 * level 1. A rule that needs no time or count of its own can still be compared. */
static bool is_written_as_before(const struct schedule *schedule, const struct timer *timer)
{
    if (schedule->hash == timer->schedule_hash)
        return true;
    return schedule->repeats && timer->repeats && !schedule->timed &&
           !schedule->repeat.times_left && !timer->repeat.times_left &&
           has_same_rule(&schedule->repeat, &timer->repeat);
}

enum status schedule_find_kept(struct core *core, struct bytes topic_name,
                               const struct schedule *schedule, struct kept_times *kept,
                               struct error *error)
{
    struct timer_selector selector =
        timer_selector_of_key(core, topic_name, schedule->business_key, (struct bytes){0});
    struct timer_ref pending;
    struct timer_key key;
    struct timer timer;
    *kept = (struct kept_times){0};
    /* Reading alone would also look up why the key is not pending. */
    enum status status = timer_ops_find(core, &selector, &pending, error);
    if (status == STATUS_OK)
        status = timer_ops_read(core, &selector, &key, &timer, error);
    if (status == STATUS_OK && is_written_as_before(schedule, &timer))
        *kept = (struct kept_times){timer_due_ms(key, &timer), timer.repeat.planned_ms,
                                    timer.repeat.times_left,   timer.repeat.caught_up,
                                    timer.repeat.begun,        timer.stamp};
    return status == STATUS_NOT_FOUND ? STATUS_OK : status;
}

void schedule_settle(struct core *core, struct schedule *schedule, const struct kept_times *kept)
{
    struct repeat *repeat = &schedule->repeat;
    if (core_format_level(core) < FORMAT_LEVEL_2)
        schedule->hash = 0;

    if (kept->due_ms) {
        schedule->due_ms = kept->due_ms;
        schedule->ended_by = (struct property){0}; /* its last occurrence is still pending */
        schedule->relative = false;
        schedule->stamp = kept->stamp;
        repeat->planned_ms = kept->planned_ms;
        repeat->times_left = kept->times_left;
        repeat->caught_up = kept->caught_up;
        repeat->begun = kept->begun;
    } else if (schedule->repeats) {
        schedule->due_ms += repeat->shift_ms;
        repeat->planned_ms += repeat->shift_ms;
    } else if (schedule->jitter_ms && !schedule->jittered) {
        schedule->due_ms += random_below(&core->random, schedule->jitter_ms + 1);
    }
}
