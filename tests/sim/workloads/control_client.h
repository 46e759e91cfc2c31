/* control_client.h: a client that sends control requests on one connection, without waiting, and
 * enters each in a history. After a lost answer it holds back until the broker can no longer act on
 * that request, so that the order of sending stays the order of effect. */
#pragma once

#include "proto/remoting/listed_timer.h"
#include "tests/sim/checkers/history.h"
#include "tests/sim/engine/peer.h"

struct control_client {
    struct peer peer;
    struct history *history;
    const char *topic;
    bool may_be_forwarded; /* so a request can outlive the node that it was sent to; false at first
                            */
    ARRAY(struct history_op *) lost;
    uint64_t lost_us;
    bool lost_at_slave;     /* which may have passed one on to its master */
    uint64_t lost_in_start; /* which start of the peer's node may still have them; 0 if none */
    struct buffer scratch;
};

/* Borrows `topic`, which has one queue. */
void control_client_init(struct control_client *client, struct fleet *fleet,
                         struct history *history, const char *topic);
void control_client_deinit(struct control_client *client);

/* Whether it can send without letting the simulation run first. */
bool control_client_ready(struct control_client *client);

struct history_op *control_client_send(struct control_client *client,
                                       struct control_request control_request);

/* All must be VERB_SCHEDULE. */
void control_client_send_batch(struct control_client *client,
                               const struct control_request *control_requests, size_t count);

/* Runs until every request is decided. */
void control_client_await(struct control_client *client);

/* Takes one timer from the answer to a list or a show. */
struct observation control_client_read_timer(struct control_client *client, struct bytes *rest,
                                             bool with_body, struct listed_timer *listed);
