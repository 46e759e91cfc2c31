/* channel.c: nghttp2's callbacks run no operation and close no connection, so nothing is freed
 * while nghttp2 uses it. */
#include "broker/grpc/channel.h"

#include <nghttp2/nghttp2.h>

#include "broker/grpc/forward.h"
#include "broker/grpc/holders.h"
#include "broker/grpc/input.h"

enum {
    STREAMS_MAX = 1024,
    /* Only the streams' windows limit what arrives. */
    CONNECTION_WINDOW_BYTES = 16 * MIB,
};

/* Only the value is copied. */
static nghttp2_nv header(const char *name, const char *value)
{
    return (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value),
                        NGHTTP2_NV_FLAG_NO_COPY_NAME};
}

static void touch(struct channel *channel)
{
    if (!link_listed(&channel->touched))
        list_push(&channel->grpc->touched, &channel->touched);
}

/* ---- Receiving ---- */

static int on_begin_headers(nghttp2_session *http2, const nghttp2_frame *frame, void *context)
{
    struct channel *channel = context;
    int32_t stream_id = frame->hd.stream_id;
    if (frame->headers.cat != NGHTTP2_HCAT_REQUEST)
        return 0;
    if (input_exhausted(channel)) {
        nghttp2_submit_rst_stream(http2, 0, stream_id, NGHTTP2_REFUSED_STREAM);
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    }
    return nghttp2_session_set_stream_user_data(http2, stream_id, rpc_open(channel, stream_id));
}

static int on_header(nghttp2_session *http2, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_size, const uint8_t *value, size_t value_size, uint8_t flags,
                     void *context)
{
    (void)flags, (void)context;
    struct rpc *rpc = nghttp2_session_get_stream_user_data(http2, frame->hd.stream_id);
    if (rpc && frame->headers.cat == NGHTTP2_HCAT_REQUEST)
        input_take_header(rpc, bytes_of(name, name_size), bytes_of(value, value_size));
    return 0;
}

static int on_data(nghttp2_session *http2, uint8_t flags, int32_t stream_id, const uint8_t *data,
                   size_t size, void *context)
{
    (void)flags, (void)context;
    struct rpc *rpc = nghttp2_session_get_stream_user_data(http2, stream_id);
    if (rpc)
        input_take_data(rpc, bytes_of(data, size));
    return nghttp2_session_consume_connection(http2, size);
}

static int on_frame_received(nghttp2_session *http2, const nghttp2_frame *frame, void *context)
{
    (void)context;
    struct rpc *rpc = nghttp2_session_get_stream_user_data(http2, frame->hd.stream_id);
    if (!rpc || (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA))
        return 0;
    if (frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST)
        input_end_headers(rpc);
    if (frame->hd.flags & NGHTTP2_FLAG_END_STREAM)
        input_end(rpc);
    return 0;
}

static int on_stream_closed(nghttp2_session *http2, int32_t stream_id, uint32_t code, void *context)
{
    (void)code, (void)context;
    struct rpc *rpc = nghttp2_session_get_stream_user_data(http2, stream_id);
    if (rpc)
        rpc_close(rpc);
    return 0;
}

static enum handled consume(struct connection *connection, struct bytes input, size_t *size,
                            struct error *error)
{
    struct channel *channel = connection->context;
    if (input.size == 0)
        return HANDLED_INCOMPLETE;
    if (connection_admit(connection, error) != STATUS_OK)
        return HANDLED_BADLY;
    ssize_t result = nghttp2_session_mem_recv(channel->http2, input.data, input.size);
    if (result < 0) {
        error_set(error, STATUS_INVALID, "HTTP/2 has failed: %s", nghttp2_strerror((int)result));
        return HANDLED_BADLY;
    }
    touch(channel);
    *size = input.size;
    return HANDLED;
}

void channel_widen_window(struct rpc *rpc, size_t bytes)
{
    nghttp2_submit_window_update(rpc->channel->http2, 0, rpc->stream_id, (int32_t)bytes);
    touch(rpc->channel);
}

/* ---- Sending ---- */

static void submit_trailers(nghttp2_session *http2, const struct rpc *rpc)
{
    char status[16] = "0";
    if (rpc->grpc_status != GRPC_OK)
        (void)snprintf(status, sizeof(status), "%d", rpc->grpc_status);
    nghttp2_nv trailers[] = {header("grpc-status", status),
                             header("grpc-message", rpc->grpc_message ? rpc->grpc_message : "")};
    nghttp2_submit_trailer(http2, rpc->stream_id, trailers, rpc->grpc_message ? 2 : 1);
}

static ssize_t read_output(nghttp2_session *http2, int32_t stream_id, uint8_t *to, size_t room,
                           uint32_t *flags, nghttp2_data_source *source, void *context)
{
    (void)stream_id, (void)context;
    struct rpc *rpc = source->ptr;
    size_t size = rpc_take_output(rpc, to, room);
    if (!rpc_output_ended(rpc))
        return size ? (ssize_t)size : NGHTTP2_ERR_DEFERRED;
    *flags |= NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
    submit_trailers(http2, rpc);
    return (ssize_t)size;
}

void channel_offer_output(struct rpc *rpc)
{
    nghttp2_session *http2 = rpc->channel->http2;
    nghttp2_nv headers[] = {header(":status", rpc->is_grpc ? "200" : "415"),
                            header("content-type", "application/grpc")};
    if (rpc->responding)
        nghttp2_session_resume_data(http2, rpc->stream_id);
    else
        nghttp2_submit_response(http2, rpc->stream_id, headers, COUNT_OF(headers),
                                &(nghttp2_data_provider){{.ptr = rpc}, read_output});
    rpc->responding = true;
    touch(rpc->channel);
}

static int on_frame_sent(nghttp2_session *http2, const nghttp2_frame *frame, void *context)
{
    const struct connection *connection = ((struct channel *)context)->connection;
    int32_t stream_id = frame->hd.stream_id;
    if (frame->hd.type == NGHTTP2_GOAWAY)
        server_complain(connection->server, "closing the HTTP/2 connection", connection->peer,
                        nghttp2_http2_strerror(frame->goaway.error_code));
    /* The call has ended before the client has sent everything. */
    if (frame->hd.type == NGHTTP2_HEADERS && frame->hd.flags & NGHTTP2_FLAG_END_STREAM &&
        nghttp2_session_get_stream_remote_close(http2, stream_id) == 0)
        nghttp2_submit_rst_stream(http2, 0, stream_id, NGHTTP2_NO_ERROR);
    return 0;
}

void channel_flush(struct channel *channel)
{
    struct connection *connection = channel->connection;
    const uint8_t *frame;
    ssize_t size;
    while ((size = nghttp2_session_mem_send(channel->http2, &frame)) > 0)
        buffer_append(connection_output(connection, 0), bytes_of(frame, (size_t)size));
    connection_recount(connection);
    if (size < 0)
        connection_close(connection, nghttp2_strerror((int)size));
    else if (!nghttp2_session_want_read(channel->http2))
        connection_finish(connection);
}

bool channel_congested(const struct channel *channel)
{
    const struct connection *connection = channel->connection;
    return connection_congested(connection) ||
           connection->handler_output_bytes > CONNECTION_OUTPUT_BYTES_MAX;
}

/* ---- Opening and closing ---- */

static nghttp2_session *create_session(struct channel *channel)
{
    nghttp2_session_callbacks *callbacks = NULL;
    nghttp2_option *options = NULL;
    nghttp2_session *http2 = NULL;
    nghttp2_session_callbacks_new(&callbacks);
    nghttp2_option_new(&options);
    ASSERT(callbacks && options);
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame_received);
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_closed);
    nghttp2_option_set_no_auto_window_update(options, true);
    nghttp2_option_set_no_closed_streams(options, true);
    nghttp2_session_server_new2(&http2, callbacks, channel, options);
    ASSERT(http2);
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(callbacks);
    return http2;
}

static void opened(struct connection *connection)
{
    static const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, STREAMS_MAX},
        {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, INPUT_HEADERS_BYTES_MAX},
    };
    struct channel *channel = connection->context = NEW(struct channel);
    channel->grpc = CONTAINER_OF(connection->handler, struct grpc, handler);
    channel->connection = connection;
    channel->http2 = create_session(channel);
    list_init(&channel->rpcs);
    list_init(&channel->relays);
    nghttp2_submit_settings(channel->http2, 0, settings, COUNT_OF(settings));
    nghttp2_session_set_local_window_size(channel->http2, 0, 0, CONNECTION_WINDOW_BYTES);
}

static void closed(struct connection *connection)
{
    struct channel *channel = connection->context;
    nghttp2_session_del(channel->http2);
    LIST_EACH (rpc, &channel->rpcs, struct rpc, link)
        rpc_close(rpc);
    holders_close_all(channel);
    channel_end_forwarding(channel);
    link_remove(&channel->touched);
    link_remove(&channel->master_client);
    free(channel);
}

const struct connection_handler channel_handler = {
    .consume = consume, .opened = opened, .closed = closed};
