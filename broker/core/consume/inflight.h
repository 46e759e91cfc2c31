/* inflight.h: messages that have been popped, and not yet acknowledged.
 *
 * A message that is acknowledged in time is never copied. Its pop logs where the messages are, and
 * the catalog keeps that as an open pop (store/catalog/open_pops.h) until each is released.
 *
 * Any other becomes a keyed timer, with a copy of the message, in the in-flight topic: an internal
 * topic for its consumer group and topic (inflight_timers.h). The timer fires into that topic's one
 * queue, which pops read beside the topic's own. pop_timeouts.h says when the copy is made. A pop
 * that cannot be open, for want of memory or of FORMAT_LEVEL_2, makes its timers at once.
 *
 * Every delivery has its own receipt, which is good in both forms (receipts.h).
 *
 * An orderly pop uses an ordered topic instead: an in-flight topic for one queue, which holds at
 * most one batch (ordered_batch.h). The queue gives out no more while any of that is invisible or
 * waits to be popped again. The catalog's counts and offsets show this, so it holds after any
 * restart or failover. Ordered topics need FORMAT_LEVEL_2, since an older master would not deliver
 * from them. */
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

/* How many messages of one of the group's in-flight topics are invisible. */
uint64_t inflight_invisible_count(const struct group *group, const struct topic *inflight);

/* The same, with those that wait to be popped again. */
uint64_t inflight_held_count(const struct group *group, const struct topic *inflight);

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
    bool spares_last_attempt;      /* running out of time uses up no retry */
    int64_t ordered_queue;         /* whose ordered topic takes the message; negative for none */
    uint64_t from_offset;          /* where the fetch began: the group's offset in its queue */
    struct receipt_handle receipt; /* afterwards; each message adds its offset */
};

/* Finds or makes the topic for the delivery's timers. */
enum status inflight_ensure_destination(struct core *core, const struct pop_delivery *pop_delivery,
                                        struct topic **inflight, struct error *error);

/* No delivery has had it before, so its key needs no look-up. Its offset is 0. */
struct receipt_handle inflight_new_receipt(const struct core *core, const struct group *group,
                                           const struct topic *inflight, int64_t ordered_queue,
                                           bool may_have_key);

/* False if the message has no business key, and so no history in which to note its end. */
static inline bool receipt_may_have_key(struct receipt_handle receipt)
{
    return receipt.serial & 1;
}

/* Negative unless the receipt is for an ordered topic. */
int64_t receipt_ordered_queue(struct receipt_handle receipt);

/* NULL if there is none. */
const struct topic *inflight_topic_of_receipt(const struct catalog *catalog,
                                              struct consumer_key consumer_key,
                                              struct receipt_handle receipt);

/* Drops the in-flight messages of a topic or of a group, whose deletion must be appended next. The
 * other id is 0. */
void inflight_drop(struct core *core, struct consumer_key gone);
