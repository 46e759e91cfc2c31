/* cluster_consumer.h: polls one broker group's queue of a topic, commits what it has read, and
 * enters the firings in the history that all groups share. */
#pragma once

#include "tests/sim/workloads/control_client.h"

struct cluster_consumer {
    struct peer peer;
    struct history *history;
    const char *topic;
    uint64_t rests_until_us; /* its owner may set this */

    struct sim_thread thread;
    struct call pull;
    uint64_t offset;
    uint64_t caught_up_us; /* when the last pull that found the end of the queue was sent */
};

/* Borrows `topic`, which has one queue. */
void cluster_consumer_init(struct cluster_consumer *consumer, struct fleet *fleet,
                           struct history *history, const char *topic);
void cluster_consumer_deinit(struct cluster_consumer *consumer);

/* Runs until it has read all that had fired before the call. */
void cluster_consumer_catch_up(struct cluster_consumer *consumer);
