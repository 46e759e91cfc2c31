/* pacer.h: spaces events evenly, by the generic cell rate algorithm. Reads no clock.
 *
 * An event may come up to PACER_BURST_MS before its turn. That absorbs late wake-ups, and bounds a
 * burst to one event more than that time's worth. */
#pragma once

#include "base/bytes.h"
#include "base/io/clock.h"

enum {
    PACER_BURST_MS = 50,
    PACER_NS_IN_MS = 1000000
};

/* Zeroed, it allows an event at once. */
struct pacer {
    uint64_t turn_ns; /* of the next event */
};

/* The earliest time for the next event. */
static inline uint64_t pacer_next_ms(const struct pacer *pacer)
{
    return minus_u64((pacer->turn_ns + PACER_NS_IN_MS - 1) / PACER_NS_IN_MS, PACER_BURST_MS);
}

/* Counts an event. `sharers` pacers together keep to `rate` events a second. */
static inline void pacer_count(struct pacer *pacer, uint64_t now_ms, uint64_t rate,
                               uint64_t sharers)
{
    uint64_t interval_ns = (sharers * SECOND_MS * PACER_NS_IN_MS + rate - 1) / rate;
    pacer->turn_ns = max_u64(pacer->turn_ns, now_ms * PACER_NS_IN_MS) + interval_ns;
}

/* For a clock that has gone back by so much. */
static inline void pacer_rewind(struct pacer *pacer, uint64_t step_ms)
{
    pacer->turn_ns = minus_u64(pacer->turn_ns, step_ms * PACER_NS_IN_MS);
}
