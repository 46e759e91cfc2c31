/* consumer.h: the private fields of `struct due_consumer`.
 *
 *   consumer ─┬─ a subscription for each topic ── a fetcher for each assigned queue
 *             ├─ a membership for each broker, which sends heartbeats
 *             ├─ the route watcher, which notices new masters
 *             └─ the receive queue, which fetchers fill and the application empties
 *
 * The settings never change. `recv_queue` and `last_error` have mutexes. Only the loop thread
 * uses the rest. */
#pragma once

#include "client/lib/consume/recv_queue.h"
#include "client/lib/consume/route_watcher.h"
#include "proto/remoting/codes.h"

enum {
    CONSUMER_RETRY_MS = 250 /* after any failure, and while a topic does not exist */
};

struct due_consumer {
    struct due_client *client;
    char group[GROUP_BYTES_MAX + 1]; /* as sent to brokers; a placeholder if `has_group` is false */
    bool has_group;
    enum due_start start;
    uint32_t unfinished_max;
    uint32_t retries_max;    /* 0 for the consumer group's limit */
    uint64_t opened_ms;      /* wall time, sent as the version of its subscriptions */
    struct buffer heartbeat; /* the body of every heartbeat request */

    struct recv_queue recv_queue;
    atomic_size_t pools; /* open `struct due_workers` */

    pthread_mutex_t last_error_mutex;
    struct due_error last_error;
    uint64_t last_error_ms;

    struct link subscriptions;
    struct link memberships;
    struct link in_client;
    struct listener listener;
    struct route_watcher route_watcher;

    enum {
        CONSUMER_OPENING,
        CONSUMER_OPEN,
        CONSUMER_CLOSING
    } state;
    struct sync_task sync_task; /* for due_consumer_open, then for due_consumer_close */
    struct loop_timer opening_deadline;
    struct task review;
    uint64_t closing_deadline_ms;  /* for the last commits */
    struct due_error commit_error; /* why a last commit failed */
};

/* Records an error for due_consumer_check; the consumer goes on retrying. While the consumer is
 * opening, DUE_INVALID and DUE_DENIED make due_consumer_open fail. */
void consumer_note_error(struct due_consumer *consumer, const struct due_error *error);

/* Schedules a check, at the end of this loop turn, of whether opening or closing has finished. */
static inline void consumer_review(struct due_consumer *consumer)
{
    loop_defer(consumer->client->loop, &consumer->review);
}
