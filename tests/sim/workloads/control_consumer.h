/* control_consumer.h: a consumer that enters the firings of the control client's topic in its
 * history.
 *
 * No ledger tells it when something is due, and polling would make years take for ever. So it
 * looks soon after a broker that runs alone has committed anything at all. It polls a group. */
#pragma once

#include "tests/sim/workloads/control_client.h"

struct control_consumer {
    struct peer peer;
    struct control_client *control_client;
    struct sim_thread thread;
    struct waker waker;
    struct call pull;
    bool look_wanted;
    uint64_t offset;
    bool missed_some; /* retention came first, so the history is incomplete */
    struct unique_key *unique_keys;
    uint64_t
        firings_max; /* of one slot: then the control client replaces its timer by a last one */
};

void control_consumer_init(struct control_consumer *consumer,
                           struct control_client *control_client);
void control_consumer_deinit(struct control_consumer *consumer);

/* Runs until all before that offset has been read. */
void control_consumer_await(struct control_consumer *consumer, uint64_t offset);

/* Sends a pull of the topic's only queue that does not wait, and may commit `offset`. */
void control_consumer_pull(struct peer *peer, struct call *call, const char *topic, uint64_t offset,
                           bool commits);
