/* rpc.h: one gRPC call, from its first header until its stream closes.
 *
 * Invariant: nghttp2 is given no output until the log is committed as far as every operation that
 * the call has run demands. */
#pragma once

#include "broker/grpc/codec.h"
#include "broker/grpc/grpc.h"
#include "broker/ops/consume/pop.h"

struct channel;

/* For failures of the call itself. A refusal is a Pb__Status in a response that ends with OK. */
enum grpc_status {
    GRPC_OK = 0,
    GRPC_INVALID_ARGUMENT = 3,
    GRPC_PERMISSION_DENIED = 7,
    GRPC_RESOURCE_EXHAUSTED = 8,
    GRPC_UNIMPLEMENTED = 12,
    GRPC_UNAVAILABLE = 14,
    GRPC_UNAUTHENTICATED = 16,
};

enum header {
    HEADER_CLIENT_ID,
    HEADER_LANGUAGE,
    HEADER_DATE,
    HEADER_AUTHORIZATION,
    HEADER_TIMEOUT,
    HEADER_COUNT
};

extern const struct bytes header_names[HEADER_COUNT];

struct rpc {
    struct grpc *grpc;
    struct channel *channel; /* NULL once the stream is closed */
    int32_t stream_id;
    size_t references; /* the stream's, and the operation layer's */
    struct op_session session;

    /* What has arrived. */
    const struct method *method;
    bool is_grpc;                /* by its content type */
    char *headers[HEADER_COUNT]; /* NULL if absent */
    struct pb_arena header_arena;
    size_t header_bytes; /* of all headers, as HTTP/2 counts them */
    struct buffer input;
    bool input_ended;
    size_t reserved_bytes;
    uint64_t arriving_ms; /* monotonic: when those were reserved */

    /* The request that is being handled. */
    struct pb_arena arena; /* holds the request, and whatever is made for its response */
    ProtobufCMessage *request;
    void *progress;        /* the handler's own, for what it needs after a wait */
    bool taken;            /* it has been handled, and the answer is still to come */
    Pb__Code refusal_code; /* a failing handler may set it, to overrule the usual one */
    struct error *refusal; /* during rpc_run: where a refusal goes */
    struct rpc_result {
        void *to;
        size_t size;
    } result; /* during rpc_ask */

    struct relayed_call *relayed; /* forward.c's; NULL unless another node is to answer */
    bool is_forwarded;            /* the request that is being handled has gone there */
    bool may_split;               /* its handler forwards it, since it may be for several groups */
    struct bytes named_group; /* the broker group that its next operation is for; empty for any */

    /* The answer. */
    struct buffer output;
    uint64_t wait_position;
    size_t released_bytes; /* of the output: those that nghttp2 may take */
    size_t sent_bytes;     /* and those that it has taken */
    uint64_t sending_ms;   /* monotonic: since when it has had some to take */
    bool responding;       /* nghttp2 has the response's headers */
    bool finished;         /* nothing will be added to the output */
    enum grpc_status grpc_status;
    const char *grpc_message; /* may be NULL */

    /* Of ReceiveMessage: the pop whose messages are in the output. */
    struct consumer_key consumer_key;
    struct receipt_handle receipt;

    /* Of Telemetry: the first reply, while it is to be repeated. */
    struct buffer settings;
    struct wheel_timer repeat;
    uint64_t repeat_interval_ms;

    size_t counted_input; /* its part of the connection's totals */
    size_t counted_output;
    struct link link; /* in its channel */

    /* Its links in the front end's lists of the same names. */
    struct link runnable;
    struct link arriving;
    struct link holding;
    struct link sending;
};

/* ---- For handlers ---- */

/* The call's request, which is of its method's type. */
#define RPC_REQUEST(rpc, type) CONTAINER_OF((rpc)->request, const type, base)

/* Empty if it is absent. */
static inline struct bytes rpc_header(const struct rpc *rpc, enum header header)
{
    return bytes_of_text(rpc->headers[header] ? rpc->headers[header] : "");
}

/* Runs an operation as the caller, and returns its refusal or STATUS_WOULD_BLOCK. Only a pop calls
 * `encode` later, and if it is refused later, that ends the call. */
enum status rpc_run(struct rpc *rpc, const struct op_request *request, op_encoder *encode,
                    struct error *error);

/* The same for an operation that answers at once. It copies `size` bytes of the result, which may
 * be none. What the copy points to is the core's, and lasts until the next operation. */
enum status rpc_ask(struct rpc *rpc, const struct op_request *request, void *result, size_t size,
                    struct error *error);

/* The same with all rights, for what the broker decides by itself to tell a client. */
enum status rpc_ask_as_broker(struct rpc *rpc, const struct op_request *request, void *result,
                              size_t size, struct error *error);

/* Fails if the broker has users, and the caller is none of them. */
enum status rpc_authenticate(struct rpc *rpc, struct error *error);

/* From now on, the operation layer may send commands down this call's stream. */
void rpc_accept_pushes(struct rpc *rpc);

/* For an encoder or a push: the session's call, whose output then waits for that position too. */
struct rpc *rpc_answering(struct op_session *session, uint64_t wait_position);

/* Adds a response to the output. */
void rpc_write(struct rpc *rpc, const ProtobufCMessage *response);

/* For a caller that has appended to `output` by itself. */
void rpc_hold_output(struct rpc *rpc);

/* Adds a response that has only a status. */
void rpc_write_status(struct rpc *rpc, Pb__Status *status);

/* Ends the call after the output so far, and frees its arena. */
void rpc_finish(struct rpc *rpc);

/* rpc_write and rpc_finish. Both return STATUS_OK. The second answers with the status OK alone. */
enum status rpc_reply(struct rpc *rpc, const ProtobufCMessage *response);
enum status rpc_reply_ok(struct rpc *rpc);

/* Ends the call with an error of gRPC's own, unless it has ended. `message` is static, and is
 * printable ASCII without a percent sign. */
void rpc_fail(struct rpc *rpc, enum grpc_status status, const char *message);

/* ---- For the rest of the front end ---- */

struct rpc *rpc_open(struct channel *channel, int32_t stream_id);

/* When its stream has closed. Abandons what it waits for, and frees it once nothing refers to it.
 */
void rpc_close(struct rpc *rpc);

/* Handles the requests that are complete. */
enum op_progress rpc_advance(struct rpc *rpc);

/* Brings the connection's totals of input and output up to date with the call's buffers. */
void rpc_recount(struct rpc *rpc);

/* Once `wait_position` is committed: offers the output so far to nghttp2. */
void rpc_release_output(struct rpc *rpc, uint64_t now_ms);

/* Moves up to `room` bytes of the released output. Returns how many. */
size_t rpc_take_output(struct rpc *rpc, uint8_t *to, size_t room);

/* Whether all output has been taken, and only the trailers remain. */
static inline bool rpc_output_ended(const struct rpc *rpc)
{
    return rpc->finished && !link_listed(&rpc->holding) && rpc->output.size == 0;
}
