/* request.h: what the handlers of requests share. */
#pragma once

#include "broker/remoting/remoting.h"
#include "proto/remoting/codes.h"
#include "proto/remoting/frame.h"

/* One client's connection. */
struct session {
    struct connection connection;
    struct op_session op;
    struct remoting *remoting;
    size_t prefetched_bytes;   /* of its unhandled input, whose look-ups have been started */
    struct transfer *transfer; /* its snapshot, if it has asked for one */
    struct link master_client; /* in the list of that name */
    struct link relays;        /* forward.c's, as is the next */
    struct buffer heartbeat;
    struct inlet *inlet; /* if the peer is a node that forwards to this one */
    struct nonces nonces;
    bool trusted; /* it has proved that it knows the secret */
};

/* Where an answer goes, and when. */
struct reply_target {
    struct session *session;
    int32_t opaque;
    bool one_way;
    uint64_t wait_position; /* the answer waits until the log is committed this far */
};

static inline struct session *session_of(const struct op_session *op)
{
    return CONTAINER_OF((struct op_session *)op, struct session, op);
}

/* The session is closed if this node turns out not to be the master, and does not forward for it.
 */
static inline void session_use_master(struct session *session)
{
    if (!link_listed(&session->master_client) && !session->connection.closed)
        list_push(&session->remoting->master_clients, &session->master_client);
}

/* What remoting keeps in an op_caller's `tag`. */
struct request_tag {
    int32_t opaque;
    uint16_t refusal_code; /* an enum response_code; RESPONSE_OK unless the handler chose one */
    uint16_t row;          /* of request_types */
};

static inline struct request_tag request_tag_of(const struct op_caller *caller)
{
    struct request_tag tag;
    _Static_assert(sizeof(tag) == sizeof(caller->tag), "one is copied to the other");
    memcpy(&tag, &caller->tag, sizeof(tag));
    return tag;
}

enum request_code request_code_of(const struct op_caller *caller);

/* For an encoder. */
static inline struct reply_target reply_to(const struct op_caller *caller, uint64_t wait_position)
{
    return (struct reply_target){session_of(caller->session), request_tag_of(caller).opaque,
                                 caller->one_way, wait_position};
}

/* A request that the operation layer has admitted. */
struct request {
    struct ops *ops;
    struct op_call *call;   /* NULL in a prefetch */
    struct op_request head; /* with the topic and the group that its row names */
    const struct frame *frame;
    struct reply_target caller; /* for a handler that runs no operation; it waits for no commit */
    enum response_code refusal_code; /* a failing handler may set it, to overrule its row */
};

/* Decodes the request and calls request_run, or fails. */
typedef enum status request_handler(struct request *request, struct error *error);

/* Begins the answer, for frame_add and frame_end. One to a one-way request goes nowhere. */
struct frame_writer reply_begin(struct reply_target caller, enum response_code code);
struct frame_writer reply_begin_remark(struct reply_target caller, enum response_code code,
                                       struct bytes remark);
void reply_empty(struct reply_target caller);
void reply_i64(struct reply_target caller, struct bytes name, int64_t value);
void reply_body(struct reply_target caller, struct bytes body);
/* For a refusal that does not come from the operation layer. */
void reply_error(struct reply_target caller, enum response_code code, const struct error *error);

/* For an operation that gives nothing. */
op_encoder encode_empty;

/* Runs the request's operation. `typed` is the `head` of what the handler has decoded. */
static inline enum status request_run(struct request *request, const struct op_request *typed,
                                      op_encoder *encode, struct error *error)
{
    return ops_run(request->call, typed, encode, error);
}

/* `data` is NULL if there is no such field. */
static inline struct bytes request_field(const struct request *request, const char *name)
{
    return frame_field(request->frame, bytes_of_text(name));
}

/* The address at which this client is to reach the broker. */
struct address session_broker_address(const struct session *session);

/* Both fail, naming the field, if it is missing or malformed. */
enum status request_text(const struct request *request, const char *name, struct bytes *value,
                         struct error *error);
enum status request_i64(const struct request *request, const char *name, int64_t *value,
                        struct error *error);

/* `fallback` if the field is missing or no integer. */
int64_t request_i64_or(const struct request *request, const char *name, int64_t fallback);

/* A positive field, cut to `limit`; `fallback` for any other. */
uint64_t request_bounded(const struct request *request, const char *name, uint64_t fallback,
                         uint64_t limit);

/* Whether the field is "true". */
bool request_flag(const struct request *request, const char *name);
