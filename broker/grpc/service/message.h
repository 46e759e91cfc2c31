/* message.h: converts between gRPC's messages and the broker's, whose system properties are in one
 * list with the user's, under the names that remoting clients know. */
#pragma once

#include "broker/grpc/rpc.h"
#include "proto/model/message.h"
#include "proto/model/properties.h"

#define PROPERTY_MESSAGE_GROUP "__SHARDINGKEY"
#define PROPERTY_TRACE_CONTEXT "TRACE_CONTEXT"

/* Whether the property belongs to the broker or the protocol. Such a one is refused as a user
 * property, and is not delivered as one. */
bool is_system_property(struct bytes name);

/* Checks the message as RocketMQ does. `message` points into `sent` and `properties`, which is
 * overwritten. */
enum status message_from_pb(struct rpc *rpc, const Pb__SentMessage *sent, struct buffer *properties,
                            struct message *message, struct error *error);

/* The result borrows the body and `topic`. A compressed body is decompressed, unless that gives
 * more than 8 MB. */
Pb__DeliveredMessage *message_to_pb(struct grpc *grpc, struct pb_arena *arena,
                                    const struct delivery *delivery, Pb__Resource *topic);
