#include "client/lib/route/route_key.h"

#include "proto/model/placement.h"

struct route_key route_key_at_key(struct bytes key)
{
    uint64_t hash = placement_hash(key);
    return (struct route_key){.kind = ROUTE_KEY_KEY, .hash = hash, .queue = hash};
}

struct route_key route_key_at_id(struct bytes id)
{
    return (struct route_key){.kind = ROUTE_KEY_ID, .hash = placement_hash(id)};
}

struct route_key route_key_at_broker(struct bytes name)
{
    return (struct route_key){.kind = ROUTE_KEY_BROKER, .hash = placement_hash(name)};
}

void route_key_at_order_key(struct route_key *route_key, struct bytes order_key)
{
    if (route_key->kind == ROUTE_KEY_ANYWHERE)
        route_key->kind = ROUTE_KEY_QUEUE;
    route_key->queue = placement_hash(order_key);
}

void route_key_at_queue_number(struct route_key *route_key, uint64_t number)
{
    if (route_key->kind == ROUTE_KEY_ANYWHERE)
        route_key->kind = ROUTE_KEY_NUMBER;
    route_key->queue = number;
}

bool route_key_equal(struct route_key a, struct route_key b)
{
    return a.kind == b.kind && a.hash == b.hash && a.queue == b.queue;
}
