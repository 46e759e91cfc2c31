/* timer_narrowing.h: checks which timers a request asks for. */
#pragma once

#include "broker/core/timers/bulk_change.h"
#include "broker/ops/timers.h"

/* The filter points where `narrowing` does. An empty text is refused, since it would mean all. */
enum status timer_filter_of(const struct core *core, const struct narrowing *narrowing,
                            struct timer_filter *filter, struct error *error);

static inline bool timer_filter_narrows(const struct timer_filter *filter)
{
    return filter->prefix.size || filter->tag.size || filter->from_ms || filter->until_ms != NEVER;
}
