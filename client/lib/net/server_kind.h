/* server_kind.h: whether a server is DueMQ or RocketMQ, and which of them a request needs.
 *
 * RocketMQ stores a property that it does not know and answers with success. So a request that
 * depends on such a property must not be sent until the server is known to honour it. */
#pragma once

#include "client/lib/error.h"

/* Ordered by features: each kind supports everything that the earlier ones do. */
enum server_kind {
    SERVER_UNKNOWN,
    SERVER_ROCKETMQ_4, /* has only the delay levels */
    SERVER_ROCKETMQ_5,
    SERVER_DUEMQ,
    SERVER_DUEMQ_RESEND_IDS, /* announces that it recognises a resend by DUE_ID */
};

/* The least kind of server that a request needs. Zeroed, any server will do. */
struct requirement {
    enum server_kind kind;
    const char *feature; /* a constant for the error, such as "a timer's key" */
};

/* From the response to REQUEST_DUE_CLUSTER, whatever its code. */
enum server_kind server_kind_of(const struct frame *response);

/* What a message with these properties needs, alone or as an entry of a batch. */
struct requirement requirement_of_message(struct bytes properties, bool is_in_batch);

static inline struct requirement requirement_max(struct requirement a, struct requirement b)
{
    return b.kind > a.kind ? b : a;
}

/* DUE_UNSUPPORTED unless the server at `address`, which is of that kind, meets the requirement. */
enum due_status requirement_check(struct requirement requirement, enum server_kind kind,
                                  const char *address, struct due_error *error);
