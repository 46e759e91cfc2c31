#include "bench/duebench/grpc/channel.h"

#include <inttypes.h>
#include <nghttp2/nghttp2.h>
#include <unistd.h>

#include "base/pack.h"
#include "bench/duebench/grpc/wire.h"

enum {
    PREFIX_BYTES = 5, /* before each message: a zero, and its u32 size */
    WINDOW_BYTES = 256 * MIB,

    GRPC_DEADLINE_EXCEEDED = 4,
    GRPC_UNAVAILABLE = 14,

    CODE_OK = 20000,
    CODE_MESSAGE_NOT_FOUND = 40401,
    CODE_TOO_MANY_REQUESTS = 42900,
    CODE_SERVER_ERRORS = 50000, /* and above */
};

/* ---- Receiving ---- */

static int on_header(nghttp2_session *http2, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_size, const uint8_t *value, size_t value_size, uint8_t flags,
                     void *context)
{
    (void)flags, (void)context;
    struct grpc_call *call = nghttp2_session_get_stream_user_data(http2, frame->hd.stream_id);
    if (call && bytes_equal(bytes_of(name, name_size), BYTES("grpc-status")) &&
        !bytes_to_i64(bytes_of(value, value_size), &call->grpc_status))
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    return 0;
}

static int on_data(nghttp2_session *http2, uint8_t flags, int32_t stream_id, const uint8_t *data,
                   size_t size, void *context)
{
    (void)flags, (void)context;
    struct grpc_call *call = nghttp2_session_get_stream_user_data(http2, stream_id);
    if (call)
        buffer_append(&call->response, bytes_of(data, size));
    return 0;
}

static enum status end_call(struct grpc_call *call, struct error *error)
{
    link_remove(&call->link);
    return call->on_end(call, error);
}

/* Outside `take_input` a stream closes only without an answer, which is no error. */
static int on_stream_closed(nghttp2_session *http2, int32_t stream_id, uint32_t code, void *context)
{
    (void)code;
    struct grpc_channel *channel = context;
    struct grpc_call *call = nghttp2_session_get_stream_user_data(http2, stream_id);
    struct error error;
    if (!call || end_call(call, &error) == STATUS_OK || !channel->failure)
        return 0;
    *channel->failure = error;
    return NGHTTP2_ERR_CALLBACK_FAILURE;
}

static void start_session(struct grpc_channel *channel)
{
    static const nghttp2_settings_entry window = {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE,
                                                  WINDOW_BYTES};
    nghttp2_session_callbacks *callbacks = NULL;
    nghttp2_session_callbacks_new(&callbacks);
    ASSERT(callbacks);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_closed);
    nghttp2_session_client_new(&channel->http2, callbacks, channel);
    ASSERT(channel->http2);
    nghttp2_session_callbacks_del(callbacks);
    nghttp2_submit_settings(channel->http2, 0, &window, 1);
    nghttp2_session_set_local_window_size(channel->http2, 0, 0, WINDOW_BYTES);
}

static enum status take_input(struct connection *connection, struct bytes input,
                              struct error *error)
{
    struct grpc_channel *channel = connection->owner;
    if (!channel->http2)
        start_session(channel);
    channel->failure = error;
    ssize_t result = nghttp2_session_mem_recv(channel->http2, input.data, input.size);
    channel->failure = NULL;
    if (result == NGHTTP2_ERR_CALLBACK_FAILURE)
        return error->status;
    if (result < 0 || !nghttp2_session_want_read(channel->http2))
        return error_set(error, STATUS_INVALID, "HTTP/2 has failed");
    return STATUS_OK;
}

static void broken(struct connection *connection)
{
    struct grpc_channel *channel = connection->owner;
    struct error ignored;
    nghttp2_session_del(channel->http2);
    channel->http2 = NULL;
    LIST_EACH (call, &channel->calls, struct grpc_call, link)
        (void)end_call(call, &ignored);
}

bool grpc_next_message(struct bytes *rest, struct bytes *message)
{
    size_t size = rest->size < PREFIX_BYTES ? 0 : unpack_at(rest->data + 1, 4);
    if (rest->size < PREFIX_BYTES + size)
        return false;
    *message = bytes_head(bytes_after(*rest, PREFIX_BYTES), size);
    *rest = bytes_after(*rest, PREFIX_BYTES + size);
    return true;
}

enum status grpc_call_outcome(const struct grpc_call *call, const char *what, struct error *error)
{
    int64_t ended = call->grpc_status;
    if (ended < 0 || ended == GRPC_DEADLINE_EXCEEDED || ended == GRPC_UNAVAILABLE)
        return error_set(error, STATUS_IO, "%s got no answer", what);
    if (ended)
        return error_set(error, STATUS_INVALID, "%s failed with grpc-status %" PRId64, what, ended);

    struct bytes status = {0};
    struct bytes rest = buffer_bytes(&call->response);
    for (struct bytes message; !status.size && grpc_next_message(&rest, &message);)
        status = wire_bytes(message, 1);
    uint64_t code = wire_number(status, 1);
    if (code == CODE_OK || code == CODE_MESSAGE_NOT_FOUND)
        return STATUS_OK;
    bool passing = code == CODE_TOO_MANY_REQUESTS || code >= CODE_SERVER_ERRORS;
    struct bytes reason = wire_bytes(status, 2);
    return error_set(error, passing ? STATUS_BUSY : STATUS_INVALID,
                     "%s was refused with code %" PRIu64 ": %.*s", what, code, BYTES_ARG(reason));
}

/* ---- Sending ---- */

struct buffer *grpc_call_prepare(struct grpc_call *call)
{
    call->request.size = call->response.size = call->sent_bytes = 0;
    call->grpc_status = -1;
    memset(buffer_extend(&call->request, PREFIX_BYTES), 0, PREFIX_BYTES);
    return &call->request;
}

static ssize_t read_request(nghttp2_session *http2, int32_t stream_id, uint8_t *to, size_t room,
                            uint32_t *flags, nghttp2_data_source *source, void *context)
{
    (void)http2, (void)stream_id, (void)context;
    struct grpc_call *call = source->ptr;
    size_t size = min_u64(room, call->request.size - call->sent_bytes);
    if (size == 0)
        return NGHTTP2_ERR_DEFERRED;
    memcpy(to, call->request.data + call->sent_bytes, size);
    call->sent_bytes += size;
    if (call->sent_bytes == call->request.size && !call->stays_open)
        *flags |= NGHTTP2_DATA_FLAG_EOF;
    return (ssize_t)size;
}

/* Its name and value outlast the call. */
static nghttp2_nv header(const char *name, const char *value)
{
    return (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value),
                        NGHTTP2_NV_FLAG_NO_COPY_NAME | NGHTTP2_NV_FLAG_NO_COPY_VALUE};
}

void grpc_call_start(struct grpc_call *call, struct grpc_channel *channel, const char *path)
{
    ASSERT(channel->connection.up);
    if (!channel->http2)
        start_session(channel);
    char request_id[] = "d0ebe4c4-0000-4000-8000-000000000000";
    uint8_t *digits = (uint8_t *)strrchr(request_id, '-') + 1;
    buffer_append_hex(&(struct buffer){digits, .capacity = 12}, channel->started_count++, 12);
    nghttp2_nv headers[] = {
        header(":method", "POST"),
        header(":scheme", "http"),
        header(":authority", channel->authority.text),
        header(":path", path),
        header("content-type", "application/grpc"),
        header("te", "trailers"),
        header("grpc-timeout", call->stays_open ? "24H" : "60S"),
        header("x-mq-language", "JAVA"),
        header("x-mq-protocol", "v2"),
        header("x-mq-client-version", "5.2.2"),
        header("x-mq-date-time", "20260101T000000Z"),
        header("x-mq-client-id", channel->client_id),
        header("x-mq-request-id", request_id),
    };
    headers[COUNT_OF(headers) - 1].flags = NGHTTP2_NV_FLAG_NO_COPY_NAME;
    pack_at(call->request.data + 1, call->request.size - PREFIX_BYTES, 4);
    nghttp2_submit_request(channel->http2, NULL, headers, COUNT_OF(headers),
                           &(nghttp2_data_provider){{.ptr = call}, read_request}, call);
    list_push(&channel->calls, &call->link);
}

void grpc_channel_flush(struct grpc_channel *channel)
{
    const uint8_t *frame;
    for (ssize_t size;
         channel->http2 && (size = nghttp2_session_mem_send(channel->http2, &frame)) > 0;)
        buffer_append(&channel->connection.output, bytes_of(frame, (size_t)size));
}

/* ---- Opening and closing ---- */

void grpc_channel_open(struct grpc_channel *channel, const struct target *target)
{
    struct address address = {target->address.ip, (uint16_t)target->options->grpc_port};
    *channel = (struct grpc_channel){
        .connection = {.owner = channel, .on_input = take_input, .on_break = broken},
        .authority = address_show(address),
    };
    (void)snprintf(channel->client_id, sizeof(channel->client_id), "duebench@%d@%p", getpid(),
                   (void *)channel);
    list_init(&channel->calls);
    connection_open(&channel->connection, target->loop, address);
}

void grpc_channel_close(struct grpc_channel *channel)
{
    nghttp2_session_del(channel->http2);
    connection_close(&channel->connection);
}

void grpc_call_deinit(struct grpc_call *call)
{
    buffer_deinit(&call->request);
    buffer_deinit(&call->response);
}
