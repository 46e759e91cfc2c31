/* forwarding.h: a node's links to the masters that it forwards to, and from the nodes that forward
 * to it. README.md has the design, and hop.h is the interface for front ends. */
#pragma once

#include "broker/cluster/peer.h"
#include "broker/cluster/survey.h"
#include "broker/forward/settings_sync.h"
#include "broker/net/mux.h"
#include "broker/ops/op.h"

struct forwarding {
    struct ops *ops;
    struct server *main;
    struct server *http;

    struct peers peers;    /* the connections of the links that this node has dialled */
    struct server streams; /* the streams of its hops */
    struct survey survey;  /* it dials with `peers` */
    struct link outlets;
    struct link inlets;
    struct link ready; /* for mux_complete */
    bool wants_turn;
    struct settings_sync settings_sync;
    uint64_t settings_sync_ms; /* monotonic: when that has more to do */
};

/* The far end of a link. */
struct inlet;

/* Borrows the servers. `forwarding` must not move. */
void forwarding_init(struct forwarding *forwarding, struct ops *ops, struct server_options options,
                     struct server *main, struct server *http);

/* After server_close_all of both servers, and before their server_deinit. */
void forwarding_deinit(struct forwarding *forwarding);

/* After the cluster has begun its turn, and before the front ends resume. */
void forwarding_step(struct forwarding *forwarding);

/* After the front ends have flushed. Returns the monotonic time at which to step again. */
uint64_t forwarding_flush(struct forwarding *forwarding);

/* Whether a master has yet to answer a forwarded change. */
bool forwarding_awaits_changes(const struct forwarding *forwarding);

/* ---- inlet.c ---- */

/* For a connection on which another node has proved the secret. If `connection` is NULL, the owner
 * carries the mux's output. */
struct inlet *inlet_create(struct forwarding *forwarding, struct connection *connection);

/* Harmless on NULL. */
void inlet_destroy(struct inlet *inlet);

struct mux *inlet_mux(struct inlet *inlet);

/* Gives the output of all inlets to their connections. Returns whether there was any. */
bool inlets_flush(struct forwarding *forwarding);

/* What a stream is opened with. */
void greeting_encode(struct buffer *out, const struct origin *origin);

/* Moves the mux's output into a frame on the link's connection, and returns whether there was any.
 */
bool link_flush(struct mux *mux, struct connection *connection);

enum {
    LINK_BACKLOG_BYTES_MAX = 1 * MIB /* less than would make a connection congested */
};
