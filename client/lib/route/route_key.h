/* route_key.h: what decides a request's broker group and queue. The hashes are those of
 * proto/model/placement.h. */
#pragma once

#include "base/bytes.h"

struct route_key {
    enum {
        ROUTE_KEY_ANYWHERE,
        ROUTE_KEY_QUEUE, /* `queue` modulo the number of queues in all broker groups */
        /* `queue` modulo the number of broker groups, then modulo that broker group's queues. */
        ROUTE_KEY_NUMBER,
        /* The broker group that owns the key with this `hash`; `queue` modulo its queues. */
        ROUTE_KEY_KEY,
        ROUTE_KEY_ID,     /* the same, but among all writable broker groups, even those that take no
                             keys */
        ROUTE_KEY_BROKER, /* the broker group whose name has this `hash` */
    } kind;
    uint64_t hash;
    uint64_t queue;
};

struct route_key route_key_at_key(struct bytes key);
struct route_key route_key_at_id(struct bytes id);
struct route_key route_key_at_broker(struct bytes name);

/* These two choose the queue. A timer's key, if one was set, still chooses the broker group. */
void route_key_at_order_key(struct route_key *route_key, struct bytes order_key);
void route_key_at_queue_number(struct route_key *route_key, uint64_t number);

bool route_key_equal(struct route_key a, struct route_key b);
