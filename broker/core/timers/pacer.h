/* pacer.h: spaces events evenly, by the generic cell rate algorithm. Reads no clock.
 *
 * An event may come up to PACER_BURST_MS before its turn. That absorbs late wake-ups, and bounds a
 * burst to one event more than that time's worth.
 *
 * Several pacers keep to one rate by taking turns. Time since 1970 is cut into slots of one event
 * each, which go to the pacers in rotation. */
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
    bool has_slot;    /* pacer_take_slot() has chosen that turn */
};

/* One pacer's place in the rotation. */
struct pacer_share {
    uint64_t sharers;
    uint64_t rank; /* from 0 */
};

static inline uint64_t pacer_interval_ns(uint64_t rate)
{
    return (SECOND_MS * PACER_NS_IN_MS + rate - 1) / rate;
}

/* The earliest time for the next event. */
static inline uint64_t pacer_next_ms(const struct pacer *pacer)
{
    return minus_u64((pacer->turn_ns + PACER_NS_IN_MS - 1) / PACER_NS_IN_MS, PACER_BURST_MS);
}

/* The next event's turn is no sooner than this. */
static inline void pacer_wait_until(struct pacer *pacer, uint64_t time_ms)
{
    pacer->turn_ns = max_u64(pacer->turn_ns, time_ms * PACER_NS_IN_MS);
    pacer->has_slot = false;
}

/* Puts the next event off to a slot of this pacer's own. It keeps that turn even if it comes late,
 * so a slow caller is not put off for ever. */
static inline void pacer_take_slot(struct pacer *pacer, uint64_t now_ms, uint64_t rate,
                                   struct pacer_share share)
{
    if (pacer->has_slot || share.sharers == 1)
        return;
    pacer_wait_until(pacer, now_ms);
    uint64_t interval_ns = pacer_interval_ns(rate);
    uint64_t slot = (pacer->turn_ns + interval_ns - 1) / interval_ns;
    slot += (share.sharers + share.rank - slot % share.sharers) % share.sharers;
    *pacer = (struct pacer){slot * interval_ns, .has_slot = true};
}

/* Counts an event, of which there may be `rate` a second. */
static inline void pacer_count(struct pacer *pacer, uint64_t now_ms, uint64_t rate)
{
    pacer_wait_until(pacer, now_ms);
    pacer->turn_ns += pacer_interval_ns(rate);
}

/* For a clock that has gone back by so much. */
static inline void pacer_rewind(struct pacer *pacer, uint64_t step_ms)
{
    pacer->turn_ns = minus_u64(pacer->turn_ns, step_ms * PACER_NS_IN_MS);
}
