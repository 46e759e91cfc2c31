/* methods.h: the methods of apache.rocketmq.v2.MessagingService that the broker implements. */
#pragma once

#include "broker/grpc/rpc.h"

#define SERVICE_PATH "/apache.rocketmq.v2.MessagingService/"

/* Answers the call's request, or starts a pop that will, or fails. After STATUS_WOULD_BLOCK it is
 * called again on a later turn. */
typedef enum status method_handler(struct rpc *rpc, struct error *error);

struct method {
    const char *name;
    const ProtobufCMessageDescriptor *request_type;
    method_handler *handle;
    bool streams_requests;
    bool anonymous; /* it needs no client id */
};

/* By the path of a call. NULL if there is none. */
const struct method *method_find(struct bytes path);
