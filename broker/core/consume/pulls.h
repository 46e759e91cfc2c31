/* pulls.h: requests for the messages of one queue, from an offset. Each is answered at once if it
 * can be, is read by the reader thread if that would mean waiting for the disk, or waits until its
 * queue has something for it. Only committed messages are ever seen. */
#pragma once

#include "broker/core/consume/filters.h"
#include "broker/core/consume/leases.h"
#include "broker/core/consume/pop_timeouts.h"
#include "broker/core/consume/waiters.h"
#include "broker/core/stats/stats.h"
#include "store/queues/fetch.h"
#include "store/store.h"

enum pull_outcome {
    PULL_FOUND,
    PULL_AT_END,
    PULL_AGAIN,        /* nothing to give, but more to look at */
    PULL_OUT_OF_RANGE, /* the fetch's next offset is the nearest there is */
    PULL_FAILED,
    PULL_ABANDONED,
};

struct pull_result {
    enum pull_outcome outcome;
    const struct topic *topic; /* unless it failed or was abandoned */
    uint64_t min_offset;
    uint64_t max_offset;
    const struct error *error; /* if it failed */
    uint64_t seen;             /* the answer must wait until the log is committed this far */
};

enum pull_room {
    PULL_ROOM,
    PULL_ROOM_LATER, /* the pull waits its turn */
    PULL_ROOM_NONE,  /* through the caller's own fault: it is told to ask again */
};

/* Embedded in the caller's struct, which sets the fields up to `answer` and zeroes the rest. The
 * fetch needs its queue, next offset, selector and limits. */
struct pull {
    struct fetch fetch;
    struct bytes group; /* a valid name; borrowed until the answer */
    uint64_t wait_ms;   /* how long it may wait for a message */
    /* Its offset is from a deleted topic of the same name, so it must start again, not skip. */
    bool outlived_topic;
    /* The caller keeps its own place in the queue, and must be told of a reset: see resets.h. */
    bool keeps_place;
    bool has_unfinished; /* it says that it has not finished with all before its offset */
    /* Whether there is room for that many bytes of messages. */
    enum pull_room (*room_for)(struct pull *pull, size_t bytes);
    /* Called exactly once, perhaps before pull_start returns. The pull is then the caller's again.
     */
    void (*answer)(struct pull *pull, struct pull_result result);

    uint64_t asked_offset;
    struct pulls *pulls;
    struct waiter waiter;
    struct link blocked_link;
    size_t wanted_bytes; /* the room that it waits for, while it is blocked */
    bool reading;
    bool abandoned;
};

struct pulls {
    struct store *store;
    struct stats *stats;
    struct filters filters;
    struct waiters waiters; /* pops too */
    struct leases leases;   /* of popped messages */
    struct pop_timeouts pop_timeouts;
    struct link output_blocked; /* pulls that wait for room, oldest first */
    size_t reading_count;
    struct error last_failure; /* so that it is logged once */
};

void pulls_init(struct pulls *pulls, struct store *store, struct stats *stats);
/* Every pull and pop must have been answered. */
void pulls_deinit(struct pulls *pulls);

void pull_start(struct pulls *pulls, struct pull *pull);

/* The caller has gone. The answer is PULL_ABANDONED, now or when a read under way ends. */
void pull_abandon(struct pulls *pulls, struct pull *pull);

/* Takes in a record that was just appended. */
void pulls_apply(struct pulls *pulls, const struct record *record);

/* Serves the waiting pulls and pops whose messages are now committed, or whose time is up, and
 * renews leases. */
void pulls_step(struct pulls *pulls);

/* The monotonic time at which to step next. */
uint64_t pulls_next_ms(const struct pulls *pulls);

/* Fails every pull and pop that waits for messages or for room, and forgets the leases. */
void pulls_fail_all(struct pulls *pulls, const struct error *error);
