/* produce.h: accepting messages, from producers and from consumers that want a retry. */
#pragma once

#include "broker/core/consume/retries.h"
#include "broker/core/timers/accept.h"
#include "broker/core/timers/schedule_settle.h"

/* What a message does with a business key. */
struct key_use {
    enum key_action {
        KEY_UNUSED,
        KEY_SCHEDULES,
        KEY_CANCELS,
        KEY_CANCELS_AGAIN, /* the same cancel has succeeded before, so it does nothing */
    } action;
    struct bytes key;
    struct bytes request_id; /* of a cancel; may be empty */
};

struct outgoing {
    struct message message;
    struct key_use key_use; /* produce() works out this and the rest */
    struct resend_id resend_id;
    struct kept_times kept_times;
    struct accepted accepted;
};

struct send {
    struct bytes topic_name;
    uint64_t queues_if_new;
    int64_t queue; /* negative to let the broker choose; afterwards, the one used */
    uint64_t reconsume_times_max;
    bool batch;
    struct bytes batch_properties; /* a delay in these is for each entry that has none */
    struct outgoing *messages;
    size_t count;
    struct bytes user; /* for the history of keys; may be empty */
    enum unique_key_ids unique_key_ids;
    bool at_once; /* it is a reply, so it must be one plain message */
    /* Of a commit: when produce_validate accepted the message. Relative delays count from then, the
     * topic's present configuration is no reason to refuse it, and it is atomic with the next
     * record. */
    uint64_t validated_ms;

    const struct topic *topic; /* afterwards */
    bool topic_at_fault;       /* after a failure: it was about the topic or queue, not a message */
};

/* Accepts the messages and carries out the DUE_CANCELs among them, in order: all, or none.
 * STATUS_NOT_FOUND and STATUS_WOULD_BLOCK are as in timer_ops.h. */
enum status produce(struct core *core, struct send *send, struct error *error);

/* Checks a single message that is to be produced later, and chooses its queue. */
enum status produce_validate(struct core *core, struct send *send, struct error *error);

/* Puts a message of the broker's making in the topic's first queue, atomically with the next
 * record. */
void produce_atomic(struct core *core, const struct topic *topic, struct message message);

/* Asks for what a later send of one message will need, so that many share one wait. */
void produce_prefetch(struct core *core, struct bytes topic_name, const struct message *message,
                      enum unique_key_ids unique_key_ids);

/* Copies `properties` into the core's scratch, with RETRY_TOPIC set to the topic from which the
 * group got the message. An existing value stays only if `source` is the group's own retry topic:
 * in any other topic it came from the producer, or from another group. */
void produce_name_origin(struct core *core, struct bytes properties, const struct topic *source,
                         struct bytes group);

struct retry {
    struct bytes group; /* a valid name */
    int64_t level;      /* 0 for the back-off; negative for the dead-letter queue */
    uint64_t reconsume_times_max;
    struct address store_address; /* for the original's id */
};

/* Copies a delivered message to the group's retry topic, or to its dead-letter queue at once. */
enum status produce_retry(struct core *core, const struct record *original, struct retry retry,
                          struct error *error);
