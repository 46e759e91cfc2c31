/* topic_sender.h: routes a producer's sends for one topic to brokers, and retries them. Only for
 * the loop thread.
 *
 * A send is held in a queue while no broker can take it: before the route is known, or while a
 * master is missing, stalled or backing off. Meanwhile the route is looked up at each name
 * server in turn.
 *
 * A send is retried only after an error that proves that nothing was stored, so no message is
 * stored twice. Three kinds are also retried after DUE_UNCERTAIN: a cancel, a message that went
 * with a resend id, and a message without a route key if its producer has `attempt_timeout_ms`.
 * Nothing is retried once a later request for the same key has been written, since the retry would
 * undo that request. */
#pragma once

#include "base/hash.h"
#include "client/lib/produce/produce_request.h"
#include "client/lib/route/broker_selector.h"

enum {
    NEW_TOPIC_QUEUES = 4
};

struct send {
    struct bytes topic; /* a valid name */
    struct produce_request request;
    uint64_t deadline_ms;
    /* Runs once, and may free the send. Gets either the response to a success, or an error. */
    void (*done)(struct send *send, const struct frame *response, const struct due_error *error);

    /* Where it went. */
    const char *broker_name;
    uint32_t queue;

    struct topic_sender *sender;
    struct send_target *target;
    bool in_doubt;           /* an earlier attempt may have had effect */
    bool wrote_resend_id;    /* in its latest attempt */
    bool dropped_resend_id;  /* in any attempt */
    bool outlasts_resend_id; /* its deadline is so far that the broker may forget the id first */
    bool is_latest;          /* the last written request for its key, and so in `hh` */
    bool is_overtaken;
    UT_hash_handle hh;
    struct call call;
    struct link held;
    struct loop_timer expiry; /* while held */
};

/* One producer's senders, one for each topic. Set every field but `by_topic`. */
struct topic_senders {
    struct due_client *client;
    char *tiers;
    uint64_t attempt_timeout_ms;
    struct topic_sender *by_topic;
};

/* Only with no send under way. */
void topic_senders_deinit(struct topic_senders *senders);

/* Borrows `send` until its `done` runs. If memory has run out, that happens before this returns. */
void topic_senders_send(struct topic_senders *senders, struct send *send);
