/* pops.h: requests for messages from consumers that share all the queues of a topic.
 *
 * A pop looks for a queue in which its consumer group has something left, among the topic's own and
 * those of its in-flight topics. It reads with a pull, and the messages become in flight
 * unless the group's offset has moved meanwhile. With nothing to read, it waits (waiters.h). */
#pragma once

#include "broker/core/consume/inflight.h"
#include "broker/core/consume/pulls.h"

enum {
    TOPIC_POPS_MAX = 32768 /* past this or WAITERS_MAX, a pop that would have to wait fails */
};

enum pop_outcome {
    POP_FOUND, /* the messages are in the fetch */
    POP_EMPTY,
    POP_FAILED,
    POP_ABANDONED,
};

struct pop_result {
    enum pop_outcome outcome;
    const struct pop_delivery *pop_delivery; /* if it found some */
    uint64_t left_count;       /* the same: what the group has yet to pop from that queue */
    const struct error *error; /* if it failed */
};

struct fetch_limits {
    const struct selector *selector;
    size_t count_max;
    size_t bytes_max;
};

/* Embedded in the caller's struct, which sets the fields down to `answer` and zeroes the rest. */
struct pop {
    struct pull pull; /* its group and `room_for`, and its fetch's filter and limits */
    uint32_t topic;
    int64_t queue; /* negative for any */
    bool from_end; /* where a group starts that has no offset, if the queue has lost its start */
    bool orderly;
    bool spares_last_attempt;
    size_t compressed_max; /* 0 for no limit */
    struct lease_owner owner;
    uint64_t invisible_ms;
    uint64_t wait_ms;
    /* Called exactly once, perhaps before pop_start returns. The pop is then the caller's again. */
    void (*answer)(struct pop *pop, struct pop_result result);

    struct core *core;
    struct waiter waiter;
    uint64_t deadline_ms; /* monotonic */
    uint32_t group;
    struct fetch_limits asked; /* the caller's, which a read of an ordered topic goes past */
    int64_t ordered_queue;     /* for the read under way: see struct pop_delivery */
    bool reading;
    bool over_limit; /* it came when too many were waiting */
};

/* Any failure is given to `answer`. */
void pop_start(struct core *core, struct pop *pop);

/* The caller has gone. The answer is POP_ABANDONED, now or when a read under way ends. */
void pop_abandon(struct pop *pop);

/* Takes in a record that was just appended. */
void pops_apply(struct core *core, const struct record *record);
