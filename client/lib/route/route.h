/* route.h: a topic's route (its broker groups, their masters and their queues), and how to look
 * it up. */
#pragma once

#include "client/lib/client.h"
#include "client/lib/route/namesrv_request.h"

enum {
    BROKER_NAME_BYTES_MAX = 127,
    ROUTE_BROKERS_MAX = 256,
    ROUTE_QUEUES_MAX = 65536, /* for reading, or for writing, over all its brokers */
};

struct route_broker {
    char name[BROKER_NAME_BYTES_MAX + 1];
    struct connection *master; /* NULL while there is none */
    uint32_t read_queues;      /* each is 0 if the topic lacks that permission */
    uint32_t write_queues;
    bool takes_keys;
    bool takes_handles; /* also those of a group that is being drained, or has been */
};

/* Release with free. */
struct route {
    size_t broker_count;
    struct route_broker brokers[]; /* sorted by name, as in every RocketMQ client */
};

/* From the body of a response. DUE_DAMAGED if it is malformed or over a limit, and DUE_SYSTEM if
 * memory has run out; `*route` is then NULL. */
enum due_status route_parse(struct bytes body, struct connections *connections,
                            struct route **route);

/* NULL if it has no broker of that name. */
const struct route_broker *route_find(const struct route *route, const char *name);

struct lookup {
    /* Takes `route`; or gets NULL and `error`, which is DUE_NOT_FOUND for an unknown topic. */
    void (*done)(struct lookup *lookup, struct route *route, const struct due_error *error);

    struct namesrv_request namesrv_request;
    const char *topic;
};

/* Borrows `topic` until done or cancelled. */
void lookup_start(struct lookup *lookup, struct due_client *client, const char *topic);

static inline bool lookup_under_way(const struct lookup *lookup)
{
    return lookup->namesrv_request.call.under_way;
}

static inline void lookup_cancel(struct lookup *lookup)
{
    call_cancel(&lookup->namesrv_request.call);
}
