/* channel.h: one client's HTTP/2 connection, each of whose streams is a call (rpc.h). */
#pragma once

#include "broker/grpc/rpc.h"

struct client_holder {
    char *client_id;
    uint64_t id;
};

struct channel {
    struct grpc *grpc;
    struct connection *connection;
    struct nghttp2_session *http2;
    struct link rpcs;
    ARRAY(struct client_holder) holders; /* for holders.h */

    struct link relays; /* for forward.h */

    /* Its links in the front end's lists. */
    struct link touched;
    struct link master_client;
};

extern const struct connection_handler channel_handler;

/* The channel is closed if this node turns out not to be the master. */
static inline void channel_use_master(struct channel *channel)
{
    if (!link_listed(&channel->master_client))
        list_push(&channel->grpc->master_clients, &channel->master_client);
}

/* Lets the client send that many more bytes of the call's requests. */
void channel_widen_window(struct rpc *rpc, size_t bytes);

/* The call has released more output, or its end. */
void channel_offer_output(struct rpc *rpc);

/* Moves all the frames that flow control allows into the connection's output. Calls whose streams
 * end are closed. */
void channel_flush(struct channel *channel);

/* Whether the client is so far behind in reading that no more of its calls should run. */
bool channel_congested(const struct channel *channel);
