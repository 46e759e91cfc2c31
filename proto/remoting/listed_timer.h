/* listed_timer.h: a pending timer, as the answers to the list and show requests carry it.
 *
 *   | u16+handle | u64 due time | u32 size of the whole body | a record of a pull response |
 *
 * The record's properties are those that would schedule the timer again: its own, with
 * TIMER_DELIVER_MS and whichever of the DUE_ properties apply. TIMER_NEXT_MS, TIMER_IS_HELD and
 * TIMER_IS_DAMAGED only describe it. */
#pragma once

#include "proto/model/message.h"

struct listed_timer {
    struct bytes handle;
    uint64_t due_ms; /* the later of its due time and its acceptance, by which lists are ordered */
    uint32_t body_bytes;      /* even if the body has been left out */
    struct delivery delivery; /* with its topic, queue and message */
};

void listed_timer_encode(struct buffer *out, const struct listed_timer *timer);

/* Takes one from `rest`, which `timer` then points into. False if it is malformed. */
bool listed_timer_decode(struct bytes *rest, struct listed_timer *timer);
