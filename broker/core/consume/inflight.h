/* inflight.h: messages that have been popped, and not yet acknowledged.
 *
 * Each is a keyed timer, with a copy of the message, in the in-flight topic: an internal topic
 * for its consumer group and topic. It is due when the message's invisible time ends, and fires
 * into that topic's one queue, which pops read beside the topic's own. An acknowledgement cancels
 * it, and a new invisible time replaces it. The receipt is the key, and every delivery has its own.
 *
 * An orderly pop uses an ordered topic instead: an in-flight topic for one queue, which holds at
 * most one message. The queue gives out no other while that one is invisible or waits to be popped
 * again. The catalog's counts and offsets show this, so it holds after any restart or failover.
 * Ordered topics need FORMAT_LEVEL_2, since an older master would not deliver from them.
 *
 * STATUS_WOULD_BLOCK and STATUS_NOT_FOUND are as in timer_ops.h. */
#pragma once

#include "store/queues/fetch.h"

struct core;

/* The ids of a topic and of a consumer group that pops it. */
struct consumer_key {
    uint32_t topic;
    uint32_t group;
};

struct receipt_handle {
    uint64_t popped_ms;
    uint32_t serial; /* tells apart the pops of one millisecond, and names an ordered topic */
    uint64_t offset;
    uint32_t issuer; /* the broker group, as broker/ops/consume/receipt.h says; 0 if not known */
};

/* NULL if the group has popped nothing from the topic. */
const struct topic *inflight_topic(const struct catalog *catalog, struct consumer_key consumer_key);

/* The ordered topic for one queue; NULL if there is none. If any queue has one, queue 0 has. */
const struct topic *inflight_ordered_topic(const struct catalog *catalog,
                                           struct consumer_key consumer_key, uint32_t queue);

bool inflight_is_ordered(const struct topic *topic);

/* Whether one of the group's in-flight topics has no message, invisible or visible. */
bool inflight_is_empty(const struct group *group, const struct topic *inflight);

/* Makes the topic that inflight_topic gives, and the group's offset in it, unless they exist. */
enum status inflight_ensure_topic(struct core *core, const struct topic *topic,
                                  const struct group *group, struct topic **inflight,
                                  struct error *error);

/* When the message of a timer in an in-flight topic was popped. */
uint64_t inflight_popped_ms(const struct timer *timer);

/* Zeros unless it is an in-flight topic. */
struct consumer_key inflight_consumer(const struct topic *topic);

/* How many messages of all topics are invisible to the group. */
uint64_t inflight_count(const struct catalog *catalog, const struct group *group);

struct pop_delivery {
    const struct group *group;
    const struct topic *topic;
    uint64_t invisible_ms;
    bool spares_last_attempt;      /* the timer does not count a message's last attempt as failed */
    int64_t ordered_queue;         /* whose ordered topic takes the message; negative for none */
    uint64_t from_offset;          /* where the fetch began: the group's offset in its queue */
    struct receipt_handle receipt; /* afterwards; each message adds its offset */
};

/* Puts what the fetch has read in flight, and moves the group's offset past it, all or nothing.
 * Messages that have had all their retries become dead letters instead, and leave the fetch. */
enum status inflight_deliver(struct core *core, struct pop_delivery *pop_delivery,
                             struct fetch *fetch, struct error *error);

enum status inflight_ack(struct core *core, struct consumer_key consumer_key,
                         struct receipt_handle receipt, struct error *error);

/* Starts the look-up that an ack or an extend will need, so that many requests share one wait. */
void inflight_prefetch(struct core *core, struct consumer_key consumer_key,
                       struct receipt_handle receipt);

struct extension {
    uint64_t invisible_ms;         /* from now */
    bool uncounted;                /* the delivery uses up none of the message's retries */
    const uint32_t *failure_count; /* NULL, or how many retries it has used up in all */
};

/* Gives the message a new invisible time. Only the new `receipt` is good afterwards. */
enum status inflight_extend(struct core *core, struct consumer_key consumer_key,
                            struct receipt_handle *receipt, struct extension extension,
                            struct error *error);

/* The same, but the receipt stays good. */
enum status inflight_renew(struct core *core, struct consumer_key consumer_key,
                           struct receipt_handle receipt, struct extension extension,
                           struct error *error);

/* Moves the message to the dead letters of `group`, whatever retries it has left. */
enum status inflight_dead_letter(struct core *core, struct bytes group,
                                 struct consumer_key consumer_key, struct receipt_handle receipt,
                                 struct error *error);

/* Drops the in-flight messages of a topic or of a group, whose deletion must be appended next. The
 * other id is 0. */
void inflight_drop(struct core *core, struct consumer_key gone);
