/* accept.h: logs one message that produce.h has checked, as a timer or in a queue, together with
 * its history and its resend id. Nothing here can fail. */
#pragma once

#include "broker/core/timers/resends.h"

/* What became of one message. */
struct accepted {
    bool delayed;
    bool kept;      /* a pending timer of its key stayed instead */
    bool duplicate; /* it was a resend, and the rest is what became of the first */
    bool ended;     /* it declared a repeat that has no occurrence left */
    uint32_t queue;
    uint64_t position;
    uint64_t offset;         /* in its queue; if delayed, how many timers the topic had before it */
    struct bytes unique_key; /* this and the next last until the next call on the core */
    struct timer_ref timer;  /* if delayed: its own, or the pending one that was kept */
};

/* Where and when a message is going. Its properties are in the core's scratch. */
struct destination {
    const struct topic *topic;
    uint32_t queue;
    uint64_t now_ms;
    bool more;
    struct bytes user;
    const struct resend_id *resend_id; /* NULL for a message of the broker's own making */
};

/* For a producer's message. `schedule` and the core's scratch are as schedule_read() has left them,
 * and the state of its business key has been looked up in this turn. */
struct accepted accept_message(struct core *core, struct destination to, struct message message,
                               const struct schedule *schedule);

/* For one of the broker's own making, which needs no id or expiry added. */
struct accepted accept_as_it_is(struct core *core, struct destination to, struct message message,
                                const struct schedule *schedule);

/* The same for one that is not delayed, and has its properties in `message`. */
struct accepted accept_in_queue(struct core *core, struct destination to, struct message message,
                                struct bytes tag);

/* The answer that the first of a resend got. */
struct accepted accepted_before(const struct key_event *first, struct bytes business_key);
