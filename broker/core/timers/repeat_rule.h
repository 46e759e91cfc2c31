/* repeat_rule.h: a repeat's rule, as properties state it. */
#pragma once

#include "base/time/zone.h"
#include "proto/model/properties.h"
#include "store/format/timer.h"

/* One that is absent has no name. Exactly one of the first two is given. */
struct repeat_rule {
    struct property every, cron, zone, times, start, until, missed;
};

/* Sets `*due_ms` to the first occurrence, unless it holds a time of the message's own. It stays
 * NEVER if a cron expression names no more times. Jitter is left to the caller. `repeat` points
 * into the rule. */
enum status repeat_rule_read(const struct repeat_rule *rule, uint64_t now_ms, struct zones *zones,
                             struct repeat *repeat, uint64_t *due_ms, struct error *error);

/* Appends the properties from which repeat_rule_read() would make the repeat. */
void repeat_rule_write(struct buffer *out, const struct repeat *repeat);
