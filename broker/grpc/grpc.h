/* grpc.h: the front end that serves RocketMQ 5's gRPC protocol. It has no server of its own: the
 * main port's server gives it the connections that speak HTTP/2. */
#pragma once

#include "broker/config/settings.h"
#include "broker/net/server.h"
#include "broker/ops/ops.h"

struct grpc {
    struct connection_handler handler; /* for the server's option `http2_handler` */
    struct ops *ops;
    const struct settings *settings;
    struct server *server;
    struct evp_md_ctx_st *md5; /* kept, since making one costs more than a body's digest */

    /* Lists of calls, each oldest first. */
    struct link runnable;  /* with input to handle, or waiting for the operation layer */
    struct link arriving;  /* with a large request that has been given room, and is incomplete */
    struct link holding;   /* with output that waits for a commit */
    struct link sending;   /* with output that waits for HTTP/2's flow control */
    size_t reserved_bytes; /* the room that large requests have been given */
    struct wheel *repeats; /* the Telemetry calls whose settings are to be sent again */

    /* Lists of channels. */
    struct link touched;        /* that may have frames to send */
    struct link master_clients; /* that have asked for what only a master does */
    uint64_t dismiss_ms; /* monotonic: when those are closed, if this is not the master; or NEVER */
};

/* Borrows all its arguments. `server` need not be initialized yet. `grpc` must not move. */
void grpc_init(struct grpc *grpc, struct ops *ops, const struct settings *settings,
               struct server *server);

/* After server_close_all. */
void grpc_deinit(struct grpc *grpc);

/* Runs the calls that have arrived, and those that had to wait. */
void grpc_step(struct grpc *grpc);

/* Before the server's flush: sends the answers that are committed. Returns the monotonic time at
 * which to step again. */
uint64_t grpc_flush(struct grpc *grpc);

/* Whether this node is not the master, and still has clients that take it for the master. */
static inline bool grpc_dismissing(const struct grpc *grpc)
{
    return ops_not_master(grpc->ops) && !list_empty(&grpc->master_clients);
}

static inline uint64_t grpc_now_ms(const struct grpc *grpc)
{
    return clock_monotonic_ms(grpc->server->options.clock);
}
