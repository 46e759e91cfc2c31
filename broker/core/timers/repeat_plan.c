#include "broker/core/timers/repeat_plan.h"

#include <xxhash.h>

enum status repeat_plan_init(struct repeat_plan *plan, const struct repeat *repeat,
                             struct zones *zones, struct error *error)
{
    plan->repeat = *repeat;
    if (repeat->every_ms)
        return STATUS_OK;
    enum status parsed = cron_parse(repeat->cron, &plan->cron, error);
    ASSERT(parsed == STATUS_OK); /* timer_is_valid() has checked it */
    return zones_find_stored(zones, cron_zone(&plan->cron, repeat->zone), &plan->zone, error);
}

static uint64_t unbounded_after(const struct repeat_plan *plan, uint64_t after_ms)
{
    const struct repeat *repeat = &plan->repeat;
    /* It has been fired by hand before its first planned time. */
    if (after_ms < repeat->planned_ms)
        return repeat->planned_ms;
    if (repeat->every_ms)
        return after_ms + repeat->every_ms - (after_ms - repeat->planned_ms) % repeat->every_ms;
    uint64_t named_ms =
        cron_next_ms(&plan->cron, plan->zone, minus_u64(after_ms, repeat->shift_ms));
    return named_ms == NEVER ? NEVER : named_ms + repeat->shift_ms;
}

uint64_t repeat_plan_after(const struct repeat_plan *plan, uint64_t after_ms)
{
    const struct repeat *repeat = &plan->repeat;
    if (repeat->start_ms)
        after_ms = max_u64(after_ms, repeat->start_ms + repeat->shift_ms - 1);
    uint64_t next_ms = unbounded_after(plan, after_ms);
    return repeat->until_ms && next_ms > repeat->until_ms + repeat->shift_ms ? NEVER : next_ms;
}

size_t repeat_plan_list(const struct repeat_plan *plan, uint64_t due_ms, uint64_t now_ms,
                        uint64_t *times_ms, size_t count_max)
{
    if (plan->repeat.times_left)
        count_max = min_u64(count_max, plan->repeat.times_left);
    size_t count = 0;
    while (due_ms != NEVER && count < count_max) {
        times_ms[count++] = due_ms;
        if (count < count_max)
            due_ms =
                repeat_plan_after(plan, plan->repeat.catches_up ? due_ms : max_u64(due_ms, now_ms));
    }
    return count;
}

/* The seed keeps it independent of the hashes that place a key in a broker group and a queue. */
uint64_t repeat_shift_ms(struct bytes business_key, uint64_t jitter_ms)
{
    return XXH3_64bits_withSeed(business_key.data, business_key.size, jitter_ms) % (jitter_ms + 1);
}
