/* remoting.h: the front end that speaks RocketMQ's remoting protocol, as name server and broker. */
#pragma once

#include "broker/net/server.h"
#include "broker/ops/op.h"
#include "proto/security/signature.h"

/* What all snapshots under way share. */
struct snapshots {
    size_t count;
    uint64_t again_us; /* monotonic: no chunk is read before this */
    bool throttled;    /* a request has been put off for that in this turn */
};

struct remoting {
    struct ops *ops;
    const struct settings *settings;
    struct server server;
    struct snapshots snapshots;
    struct link master_clients; /* the sessions that take this node for the master */
    uint64_t dismiss_ms; /* monotonic: when those are closed, if this is not the master; or NEVER */

    struct signer signer;
    struct buffer header;         /* scratch, for decoding */
    struct buffer relayed_header; /* the same, for the answers to forwarded requests */
    struct buffer share;          /* scratch, for split_batch.h */
    struct buffer text;           /* scratch, for replies */
    struct buffer discarded;      /* replies to one-way requests */
};

/* The caller sets all of `options` but the handler. `remoting` must not move until deinit. */
void remoting_init(struct remoting *remoting, struct ops *ops, struct server_options options);

/* After server_close_all, and after the core has given back all jobs. */
void remoting_deinit(struct remoting *remoting);

/* Whether this node is not the master, and still has clients that take it for the master. */
static inline bool remoting_dismissing(const struct remoting *remoting)
{
    return ops_not_master(remoting->ops) && !list_empty(&remoting->master_clients);
}

/* Ends a turn. Returns the monotonic time at which to call it again. */
uint64_t remoting_flush(struct remoting *remoting);
