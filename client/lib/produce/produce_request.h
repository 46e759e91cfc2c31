/* produce_request.h: one message, batch, cancel or move, validated and encoded. It is built on
 * the application's thread, so that the loop thread only has to copy it. */
#pragma once

#include "client/lib/client.h"
#include "client/lib/route/route_key.h"

struct produce_request {
    int32_t code; /* of the request */
    struct route_key route_key;
    struct requirement requirement; /* a single message's properties may add to it */
    bool is_cancel;                 /* safe to send twice: the broker recognises a repeat */
    int32_t not_pending_code;       /* as in a `struct call` */
    bool fails_fast;                /* fail instead of waiting for a master to be ready */
    uint64_t deadline_ms;           /* 0 for the producer's timeout */
    uint64_t recalled_due_ms;       /* of a cancel by handle: when the timer is due, or 0 */
    /* The message's properties; empty for a batch, whose entries have their own. For a cancel by
     * handle or a move: the request's fields, encoded like properties. */
    struct bytes properties;
    struct bytes body;
    /* How much at the end of `properties` is a resend id that the library has added. That is left
     * out for a broker that does not announce resend ids. */
    size_t resend_id_bytes;
    /* Set for a request that only reads, and so may be sent twice. It is borrowed until the
     * outcome, and gets the response's body. */
    struct buffer *read_into;

    /* Zero, except in a message that duectl imports from another broker. */
    uint32_t user_flag;
    uint32_t system_flag;
    uint32_t retries;
    uint64_t born_ms;
};

/* `request` points into `space` and into the message, and is valid until either changes. */
enum due_status produce_request_pack(struct produce_request *request, struct buffer *space,
                                     struct due_client *client, const struct due_message *message,
                                     struct due_error *error);

/* The same, and gives a message that has a key its own id as a resend id. */
enum due_status produce_request_pack_send(struct produce_request *request, struct buffer *space,
                                          struct due_client *client,
                                          const struct due_message *message,
                                          struct due_error *error);

/* Appends the encoded `properties` of a resend id to a request that was packed into `space`,
 * unless its properties would then be over their limit. */
enum due_status produce_request_add_resend_id(struct produce_request *request, struct buffer *space,
                                              struct bytes properties, struct due_error *error);

/* Without the resend id that the library has added. */
static inline struct bytes produce_request_own_properties(const struct produce_request *request)
{
    return bytes_head(request->properties, request->properties.size - request->resend_id_bytes);
}

enum due_status produce_request_pack_batch(struct produce_request *request, struct buffer *space,
                                           struct due_client *client,
                                           const struct due_message *messages, size_t count,
                                           struct due_error *error);

/* Iterates over the ids of a request's messages, consuming `rest`, a copy of the request. False
 * after the last. A request that holds no message has one empty id. */
bool produce_request_next_id(struct produce_request *rest, struct bytes *id);
