/* repeat_plan.h: the times at which a repeat is to fire. Reads no clock.
 *
 * They are the times that its rule names within its bounds, each later by the same `shift_ms`. So
 * jitter neither adds up nor reorders occurrences. */
#pragma once

#include "base/time/cron.h"
#include "store/format/timer.h"

enum {
    REPEAT_TIMES_SHOWN = 5
};

struct repeat_plan {
    struct repeat repeat;
    struct cron cron;
    const struct zone *zone; /* lasts until the next call on the zones */
};

/* For a repeat that has been accepted. Fails only if there are no rules for its zone. */
enum status repeat_plan_init(struct repeat_plan *plan, const struct repeat *repeat,
                             struct zones *zones, struct error *error);

/* The first time after `after_ms`; NEVER if the rule or its bounds have ended. */
uint64_t repeat_plan_after(const struct repeat_plan *plan, uint64_t after_ms);

/* Fills `times_ms` with up to `count_max` coming occurrences, of which the pending one, at
 * `due_ms`, is the first. Returns how many there are. */
size_t repeat_plan_list(const struct repeat_plan *plan, uint64_t due_ms, uint64_t now_ms,
                        uint64_t *times_ms, size_t count_max);

/* A repeat's part of its jitter. It depends only on the key, so it is the same on every broker. */
uint64_t repeat_shift_ms(struct bytes business_key, uint64_t jitter_ms);
