/* send.h: sending messages and replies, and ending transactions. */
#pragma once

#include "broker/ops/ops.h"
#include "proto/model/message.h"
#include "proto/model/properties.h"

/* As a limit on retries: the one in the consumer group's settings. */
#define SEND_RETRIES_OF_GROUP UINT64_MAX

enum due_kind {
    DUE_NOT_GIVEN,
    DUE_AFTER, /* `ms` is a delay */
    DUE_AT,    /* `ms` counts from 1970 */
};

struct due_time {
    enum due_kind kind;
    int64_t ms;
};

/* A schedule and a message's attributes, for a front end whose clients do not write RocketMQ's
 * property strings. An empty text is not given. */
struct send_options {
    struct due_time due;
    struct bytes key;
    bool keep; /* a pending timer of that key stays */
    struct bytes every;
    struct bytes cron;
    struct bytes zone;
    bool has_times;
    int64_t times;
    struct bytes start; /* these six are the values of the DUE_ properties of the same names */
    struct bytes until;
    struct bytes missed;
    struct bytes jitter;
    struct bytes expire;
    struct bytes if_pending;
    struct bytes id;
    struct bytes tag;
    const struct property *properties; /* the sender's own; reserved names are refused */
    size_t property_count;
};

/* OP_SEND and OP_REPLY, to `head.topic`. They give a struct send_result. A fault of the message,
 * as opposed to its topic or queue, has REASON_BAD_MESSAGE. */
struct send_request {
    struct op_request head;
    struct message message; /* the layer sets `born_address`, and `born_ms` if options */
    const struct send_options *options; /* in place of `message.properties`; or NULL */
    int64_t queue;                      /* negative to let the broker choose */
    uint64_t queues_if_new;             /* 0 for the default */
    uint64_t reconsume_times_max;       /* of a send to a retry topic */
    bool batch;                         /* the body holds batch entries (proto/model/message.h) */
    bool new_unique_keys; /* the client makes a UNIQ_KEY for each call, so a keyed one is its id */

    /* Of a client that may be asked about a transaction, or be sent a reply. */
    struct bytes producer_group;
    struct bytes language;
    int32_t version;
};

struct send_result {
    uint32_t queue;
    uint64_t offset; /* of the first message; if delayed, how many timers the topic had before */
    const uint64_t *positions; /* in the log, one for each message */
    size_t count;

    struct bytes id; /* the sender's, or one that the broker has made; a batch may have none */

    /* These are not set for a batch. */
    struct bytes handle; /* empty unless it is delayed */
    uint64_t due_ms;     /* with a handle */
    bool kept;  /* a pending timer stayed instead; the handle is its own, and so is `due_ms`, which
                   for a repeat is its first occurrence */
    bool ended; /* it declared a repeat that has no occurrence left, so there is no timer */
    bool duplicate; /* it was a resend, and this is the first's answer; of a batch, all were */
};

enum transaction_outcome {
    TRANSACTION_UNKNOWN,
    TRANSACTION_COMMIT,
    TRANSACTION_ROLL_BACK,
};

/* OP_END_TRANSACTION. It gives NULL, or fails with REASON_NOT_PENDING if it has ended already. */
struct end_transaction_request {
    struct op_request head;
    uint64_t position; /* this and the next are from the half message's send_result */
    uint64_t offset;
    struct bytes producer_group;
    enum transaction_outcome outcome;
    uint32_t issuer; /* the broker group that has it, as in a receipt; 0 if that is not known */
};
