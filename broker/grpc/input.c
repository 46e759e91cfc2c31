#include "broker/grpc/input.h"

#include "base/pack.h"
#include "broker/grpc/channel.h"
#include "broker/grpc/service/methods.h"
#include "proto/remoting/codes.h"

enum {
    STREAM_WINDOW_BYTES = 65535, /* HTTP/2's default */
    HEADER_OVERHEAD_BYTES = 32,  /* as HTTP/2 counts the size of a header */
    REQUEST_BYTES_MAX = BODY_BYTES_MAX + MIB,
    /* Enough for one call of any size to begin. */
    CHANNEL_INPUT_BYTES_KEPT = 128 * KIB,
};

const struct bytes header_names[HEADER_COUNT] = {
    [HEADER_CLIENT_ID] = BYTES_INIT("x-mq-client-id"),
    [HEADER_LANGUAGE] = BYTES_INIT("x-mq-language"),
    [HEADER_DATE] = BYTES_INIT("x-mq-date-time"),
    [HEADER_AUTHORIZATION] = BYTES_INIT("authorization"),
    [HEADER_TIMEOUT] = BYTES_INIT("grpc-timeout"),
};

bool input_exhausted(const struct channel *channel)
{
    const struct server *server = channel->grpc->server;
    return server->input_bytes > server->options.buffer_bytes &&
           channel->connection->handler_input_bytes > CHANNEL_INPUT_BYTES_KEPT;
}

static void make_runnable(struct rpc *rpc)
{
    if (!link_listed(&rpc->runnable))
        list_push(&rpc->grpc->runnable, &rpc->runnable);
}

void input_take_header(struct rpc *rpc, struct bytes name, struct bytes value)
{
    rpc->header_bytes += name.size + value.size + HEADER_OVERHEAD_BYTES;
    if (rpc->header_bytes > INPUT_HEADERS_BYTES_MAX)
        return;
    if (bytes_equal(name, BYTES(":path")))
        rpc->method = method_find(value);
    if (bytes_equal(name, BYTES("content-type")))
        rpc->is_grpc = bytes_start_with(value, BYTES("application/grpc"));
    for (size_t i = 0; i < HEADER_COUNT; i++)
        if (!rpc->headers[i] && bytes_equal(name, header_names[i]))
            rpc->headers[i] =
                memcpy(pb_allocate(&rpc->header_arena, value.size + 1), value.data, value.size);
}

void input_end_headers(struct rpc *rpc)
{
    if (rpc->header_bytes > INPUT_HEADERS_BYTES_MAX)
        rpc_fail(rpc, GRPC_RESOURCE_EXHAUSTED, "the headers are over the limit of 16 KB");
    else if (!rpc->is_grpc)
        rpc_fail(rpc, GRPC_INVALID_ARGUMENT, "HTTP/2 on this port is only for gRPC");
    else if (!rpc->method)
        rpc_fail(rpc, GRPC_UNIMPLEMENTED, "DueMQ does not implement this method");
    rpc_recount(rpc);
}

void input_take_data(struct rpc *rpc, struct bytes data)
{
    if (rpc->finished)
        return;
    if (!rpc->reserved_bytes && input_exhausted(rpc->channel)) {
        rpc_fail(rpc, GRPC_RESOURCE_EXHAUSTED, "the broker is short of memory for requests");
        return;
    }
    buffer_append(&rpc->input, data);
    make_runnable(rpc);
    rpc_recount(rpc);
}

void input_end(struct rpc *rpc)
{
    rpc->input_ended = true;
    make_runnable(rpc);
}

static void end_reservation(struct rpc *rpc)
{
    rpc->grpc->reserved_bytes -= rpc->reserved_bytes;
    rpc->reserved_bytes = 0;
    link_remove(&rpc->arriving);
}

void input_discard(struct rpc *rpc)
{
    buffer_deinit(&rpc->input);
    end_reservation(rpc);
}

/* A client's own requests may keep each other waiting for as long as they take. */
static void close_stalled_sender(const struct rpc *waiting)
{
    struct rpc *oldest = LIST_PEEK(&waiting->grpc->arriving, struct rpc, arriving);
    if (oldest && oldest->channel != waiting->channel &&
        grpc_now_ms(waiting->grpc) - oldest->arriving_ms >= SERVER_STALL_MS)
        connection_close(oldest->channel->connection,
                         "it is slow to finish a large request, and buffers are short");
}

/* Large requests get half of the memory, so that they cannot keep small ones out. */
static enum op_progress reserve(struct rpc *rpc, size_t size)
{
    struct grpc *grpc = rpc->grpc;
    if (grpc->reserved_bytes + size > grpc->server->options.buffer_bytes / 2) {
        close_stalled_sender(rpc);
        return OP_RETRY;
    }
    grpc->reserved_bytes += size;
    rpc->reserved_bytes = size;
    rpc->arriving_ms = grpc_now_ms(grpc);
    list_push(&grpc->arriving, &rpc->arriving);
    buffer_reserve(&rpc->input, minus_u64(size, rpc->input.size));
    channel_widen_window(rpc, size);
    return OP_TAKEN;
}

/* Takes the first `size` bytes of the input, which are one request with its prefix. */
static void take_request(struct rpc *rpc, size_t size)
{
    struct bytes packed = bytes_after(bytes_head(buffer_bytes(&rpc->input), size), PB_PREFIX_BYTES);
    rpc->request = pb_decode(&rpc->arena, rpc->method->request_type, packed);
    if (!rpc->request) {
        rpc_fail(rpc, GRPC_INVALID_ARGUMENT, "the request is malformed, or has too many fields");
        return;
    }
    buffer_drop(&rpc->input, size);
    if (rpc->input.size == 0)
        buffer_deinit(&rpc->input);
    link_remove(&rpc->arriving);
    if (!rpc->method->streams_requests)
        return;
    if (!rpc->reserved_bytes)
        channel_widen_window(rpc, size);
    end_reservation(rpc);
}

enum op_progress input_decode(struct rpc *rpc)
{
    struct unpacker in = {.rest = buffer_bytes(&rpc->input)};
    bool compressed = unpack_u8(&in);
    size_t size = PB_PREFIX_BYTES + (size_t)unpack_u32(&in);
    bool streams = rpc->method->streams_requests;

    if (compressed)
        rpc_fail(rpc, GRPC_UNIMPLEMENTED, "DueMQ does not take compressed gRPC requests");
    else if (size > PB_PREFIX_BYTES + REQUEST_BYTES_MAX)
        rpc_fail(rpc, GRPC_RESOURCE_EXHAUSTED, "the request is over the limit of 5 MB");
    else if (!streams && rpc->input.size > size)
        rpc_fail(rpc, GRPC_INVALID_ARGUMENT, "this method takes only one request");
    else if (rpc->input.size >= size && (streams || rpc->input_ended))
        take_request(rpc, size);
    else if (rpc->input_ended && streams && rpc->input.size == 0)
        rpc_finish(rpc);
    else if (rpc->input_ended)
        rpc_fail(rpc, GRPC_INVALID_ARGUMENT, "the request is cut short");
    else if (size > STREAM_WINDOW_BYTES && !rpc->reserved_bytes)
        return reserve(rpc, size);
    return OP_TAKEN;
}
