/* forward.h: passes a call to the master that must handle it, and its answer back. */
#pragma once

#include "broker/grpc/channel.h"

/* After this node has refused an operation of the call with that error. Returns whether another
 * node gets the call's present request, whose handler must then return STATUS_WOULD_BLOCK. */
bool rpc_forward(struct rpc *rpc, enum op_id op, const struct error *error);

/* The same for a call that this node has handled, if the client's other calls are at the master. */
bool rpc_forward_too(struct rpc *rpc);

/* Takes the one response to a share, or else `failure`. The call's handler then runs again. */
typedef void share_taker(struct rpc *rpc, struct bytes response, Pb__Status *failure);

/* Makes the same call of that broker group, with a request that holds a part of this call's. The
 * handler must then return STATUS_WOULD_BLOCK. */
void rpc_forward_share(struct rpc *rpc, struct bytes group, const ProtobufCMessage *request,
                       share_taker *take);

void rpc_end_forwarding(struct rpc *rpc);

/* After all its calls are closed. */
void channel_end_forwarding(struct channel *channel);
