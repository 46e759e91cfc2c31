/* forward.c: a channel has one relay for each broker group that it has needed. A relay is an HTTP/2
 * client, which makes the same calls with the same headers. So the master sees one channel, with
 * the client's Telemetry stream and its holders.
 *
 * Invariant: a call that changes something is made at most once. */
#include "broker/grpc/forward.h"

#include <nghttp2/nghttp2.h>

#include "base/pack.h"
#include "broker/forward/hop.h"
#include "broker/grpc/refusal.h"
#include "broker/grpc/service/methods.h"

enum {
    REPEATS_MAX = 3,       /* since the master last answered anything of the call */
    WINDOW_BYTES = 1 << 30 /* the hop's own flow control is enough */
};

struct grpc_relay {
    struct hop hop;
    struct channel *channel;
    struct link link;
    nghttp2_session *http2; /* NULL while the hop has no stream */
    struct link calls;
    size_t change_count; /* of the calls that are made, and are not repeatable */
};

struct relayed_call {
    struct rpc *rpc;
    struct grpc_relay *relay;
    struct link link;
    int32_t stream_id; /* 0 until it is made */
    bool is_repeatable;
    size_t repeat_count;
    struct buffer request; /* of Telemetry: the newest */
    size_t sent_bytes;
    struct buffer response;
    share_taker *take_share; /* NULL if the answer is the client's */
    int64_t grpc_status;     /* negative until the trailers have come */
};

static struct grpc_relay *relay_of(struct hop *hop)
{
    return CONTAINER_OF(hop, struct grpc_relay, hop);
}

static void count_change(const struct relayed_call *call, int sign)
{
    if (call->stream_id && !call->is_repeatable)
        call->relay->change_count += (size_t)sign;
    call->relay->hop.awaits_change = call->relay->change_count > 0;
}

static void call_destroy(struct relayed_call *call)
{
    count_change(call, -1);
    call->rpc->relayed = NULL;
    link_remove(&call->link);
    buffer_deinit(&call->request);
    buffer_deinit(&call->response);
    free(call);
}

static void end_share(struct relayed_call *call, Pb__Status *failure)
{
    struct rpc *rpc = call->rpc;
    struct bytes response = buffer_bytes(&call->response);
    if (!rpc->finished)
        call->take_share(rpc, bytes_after(response, min_u64(response.size, PB_PREFIX_BYTES)),
                         failure);
    call_destroy(call);
    rpc->taken = false;
    if (!link_listed(&rpc->runnable))
        list_push(&rpc->grpc->runnable, &rpc->runnable);
}

static void call_unconfirmed(struct relayed_call *call)
{
    if (call->take_share) {
        struct error error;
        hop_unconfirmed(&call->relay->hop, &error);
        end_share(call, refusal_status(call->rpc, &error));
        return;
    }
    rpc_fail(
        call->rpc, GRPC_UNAVAILABLE,
        "unconfirmed: the master has not answered, so the call may or may not have taken effect");
    call_destroy(call);
}

/* ---- Making calls ---- */

static void flush(struct grpc_relay *relay)
{
    const uint8_t *frame;
    for (ssize_t size; (size = nghttp2_session_mem_send(relay->http2, &frame)) > 0;)
        buffer_append(connection_output(relay->hop.stream, 0), bytes_of(frame, (size_t)size));
}

static ssize_t read_request(nghttp2_session *http2, int32_t stream_id, uint8_t *to, size_t room,
                            uint32_t *flags, nghttp2_data_source *source, void *context)
{
    (void)source, (void)context;
    struct relayed_call *call = nghttp2_session_get_stream_user_data(http2, stream_id);
    size_t size = call ? min_u64(room, call->request.size - call->sent_bytes) : 0;
    if (size == 0)
        return NGHTTP2_ERR_DEFERRED;
    memcpy(to, call->request.data + call->sent_bytes, size);
    call->sent_bytes += size;
    if (call->sent_bytes == call->request.size && !call->rpc->method->streams_requests)
        *flags |= NGHTTP2_DATA_FLAG_EOF;
    return (ssize_t)size;
}

static nghttp2_nv header(struct bytes name, const char *value)
{
    return (nghttp2_nv){(uint8_t *)name.data, (uint8_t *)value, name.size, strlen(value), 0};
}

static void make_call(struct relayed_call *call)
{
    const struct rpc *rpc = call->rpc;
    char path[128];
    (void)snprintf(path, sizeof(path), SERVICE_PATH "%s", rpc->method->name);
    nghttp2_nv headers[5 + HEADER_COUNT] = {
        header(BYTES(":method"), "POST"), header(BYTES(":scheme"), "http"),
        header(BYTES(":authority"), "duemq"), header(BYTES(":path"), path),
        header(BYTES("content-type"), "application/grpc")};
    size_t count = 5;
    for (size_t i = 0; i < HEADER_COUNT; i++)
        if (rpc->headers[i])
            headers[count++] = header(header_names[i], rpc->headers[i]);

    int32_t stream_id =
        nghttp2_submit_request(call->relay->http2, NULL, headers, count,
                               &(nghttp2_data_provider){.read_callback = read_request}, call);
    if (stream_id < 0) { /* the ids have run out, and a new stream has new ones */
        connection_finish(call->relay->hop.stream);
        return;
    }
    call->stream_id = stream_id;
    call->grpc_status = -1;
    count_change(call, +1);
}

/* ---- Their answers ---- */

/* An answer in one piece is passed on only at its end, so that the call can be repeated until then.
 */
static void pass_on(struct relayed_call *call)
{
    struct unpacker in = {.rest = buffer_bytes(&call->response)};
    size_t size = 0;
    while (unpack_u8(&in), unpack_counted(&in, 4), !in.failed)
        size = call->response.size - in.rest.size;
    if (size && !call->rpc->finished) {
        buffer_append(&call->rpc->output, bytes_head(buffer_bytes(&call->response), size));
        rpc_hold_output(call->rpc);
    }
    buffer_drop(&call->response, size);
}

static int on_data(nghttp2_session *http2, uint8_t flags, int32_t stream_id, const uint8_t *data,
                   size_t size, void *context)
{
    (void)flags, (void)context;
    struct relayed_call *call = nghttp2_session_get_stream_user_data(http2, stream_id);
    if (!call)
        return 0;
    call->repeat_count = 0;
    buffer_append(&call->response, bytes_of(data, size));
    if (call->rpc->method->streams_requests)
        pass_on(call);
    return 0;
}

static int on_header(nghttp2_session *http2, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_size, const uint8_t *value, size_t value_size, uint8_t flags,
                     void *context)
{
    (void)flags, (void)context;
    struct relayed_call *call = nghttp2_session_get_stream_user_data(http2, frame->hd.stream_id);
    if (call && bytes_equal(bytes_of(name, name_size), BYTES("grpc-status")))
        bytes_to_i64(bytes_of(value, value_size), &call->grpc_status);
    return 0;
}

static int on_stream_closed(nghttp2_session *http2, int32_t stream_id, uint32_t code, void *context)
{
    (void)code, (void)context;
    struct relayed_call *call = nghttp2_session_get_stream_user_data(http2, stream_id);
    if (!call)
        return 0;
    if (call->grpc_status < 0 || (call->grpc_status && call->take_share)) {
        call_unconfirmed(call);
        return 0;
    }
    if (call->take_share) {
        end_share(call, NULL);
        return 0;
    }
    pass_on(call);
    rpc_fail(call->rpc, (enum grpc_status)call->grpc_status,
             call->grpc_status ? "the master to which the call was forwarded has ended it so"
                               : NULL);
    call_destroy(call);
    return 0;
}

/* ---- The hop ---- */

static nghttp2_session *create_session(void)
{
    static const nghttp2_settings_entry window = {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE,
                                                  WINDOW_BYTES};
    nghttp2_session_callbacks *callbacks = NULL;
    nghttp2_session *http2 = NULL;
    nghttp2_session_callbacks_new(&callbacks);
    ASSERT(callbacks);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_closed);
    nghttp2_session_client_new(&http2, callbacks, NULL);
    ASSERT(http2);
    nghttp2_session_callbacks_del(callbacks);
    nghttp2_submit_settings(http2, 0, &window, 1);
    nghttp2_session_set_local_window_size(http2, 0, 0, WINDOW_BYTES);
    return http2;
}

static void writable(struct hop *hop)
{
    struct grpc_relay *relay = relay_of(hop);
    if (!relay->http2)
        relay->http2 = create_session();
    LIST_EACH (call, &relay->calls, struct relayed_call, link)
        if (!call->stream_id)
            make_call(call);
    flush(relay);
}

static void unreachable(struct hop *hop, const struct op_refusal *refusal)
{
    LIST_EACH (call, &relay_of(hop)->calls, struct relayed_call, link) {
        if (call->stream_id)
            continue;
        if (call->take_share) {
            end_share(call, refusal_status(call->rpc, refusal->error));
            continue;
        }
        if (!call->rpc->finished)
            refusal_reply(call->rpc, refusal->error);
        call_destroy(call);
    }
    if (refusal->error->reason == REASON_NOT_MASTER)
        channel_use_master(relay_of(hop)->channel);
}

static enum handled consume(struct hop *hop, struct bytes input, size_t *size, struct error *error)
{
    struct grpc_relay *relay = relay_of(hop);
    if (channel_congested(relay->channel))
        return HANDLED_LATER;
    ssize_t result = nghttp2_session_mem_recv(relay->http2, input.data, input.size);
    if (result < 0) {
        error_set(error, STATUS_INVALID, "HTTP/2 has failed: %s", nghttp2_strerror((int)result));
        return HANDLED_BADLY;
    }
    flush(relay);
    *size = input.size;
    return HANDLED;
}

static void lost(struct hop *hop)
{
    struct grpc_relay *relay = relay_of(hop);
    nghttp2_session_del(relay->http2);
    relay->http2 = NULL;
    LIST_EACH (call, &relay->calls, struct relayed_call, link) {
        if (call->stream_id && (!call->is_repeatable || call->repeat_count++ == REPEATS_MAX)) {
            call_unconfirmed(call);
            continue;
        }
        call->stream_id = 0;
        call->sent_bytes = 0;
        call->response.size = 0;
    }
    if (!list_empty(&relay->calls))
        hop_retry(hop);
}

/* ---- A channel's relays ---- */

static struct grpc_relay *find_relay(const struct channel *channel, struct bytes group)
{
    LIST_EACH (relay, &channel->relays, struct grpc_relay, link)
        if (bytes_equal(bytes_of_text(relay->hop.group.text), group))
            return relay;
    return NULL;
}

static struct grpc_relay *relay_for(struct channel *channel, struct bytes group)
{
    static const struct hop_handler handler = {writable, unreachable, consume, lost};
    struct grpc_relay *relay = find_relay(channel, group);
    if (relay)
        return relay;
    relay = NEW(struct grpc_relay);
    relay->channel = channel;
    hop_init(&relay->hop, channel->grpc->ops, &handler, group,
             connection_origin(channel->connection));
    list_init(&relay->calls);
    list_push(&channel->relays, &relay->link);
    return relay;
}

/* Returns false if the master has yet to take the call's previous request. */
static bool add_request(struct relayed_call *call, const ProtobufCMessage *request)
{
    if (call->sent_bytes < call->request.size)
        return false;
    call->request.size = call->sent_bytes = 0;
    pb_encode(&call->request, request);
    return true;
}

static void forward_to(struct rpc *rpc, struct bytes group, const ProtobufCMessage *request,
                       bool is_repeatable)
{
    if (!rpc->relayed) {
        rpc->relayed = NEW(struct relayed_call);
        *rpc->relayed = (struct relayed_call){
            .rpc = rpc, .relay = relay_for(rpc->channel, group), .is_repeatable = is_repeatable};
        list_push(&rpc->relayed->relay->calls, &rpc->relayed->link);
    }
    struct relayed_call *call = rpc->relayed;
    struct grpc_relay *relay = call->relay;
    rpc->is_forwarded = add_request(call, request);
    if (call->stream_id) {
        nghttp2_session_resume_data(relay->http2, call->stream_id);
        flush(relay);
    } else if (hop_prepare(&relay->hop)) {
        if (!relay->http2)
            relay->http2 = create_session();
        make_call(call);
        flush(relay);
    }
}

bool rpc_forward(struct rpc *rpc, enum op_id op, const struct error *error)
{
    struct origin origin = connection_origin(rpc->channel->connection);
    struct bytes group = forwarding_target(rpc->grpc->ops, &origin, error);
    if (group.size && rpc->may_split && error->reason == REASON_WRONG_GROUP)
        return false;
    if (group.size)
        forward_to(rpc, group, rpc->request, forwarding_may_repeat(op));
    return group.size > 0;
}

void rpc_forward_share(struct rpc *rpc, struct bytes group, const ProtobufCMessage *request,
                       share_taker *take)
{
    forward_to(rpc, group, request, false);
    rpc->relayed->take_share = take;
}

bool rpc_forward_too(struct rpc *rpc)
{
    struct bytes group = forwarding_own_group(rpc->grpc->ops);
    const struct grpc_relay *relay = find_relay(rpc->channel, group);
    if (!relay || !relay->http2)
        return false;
    forward_to(rpc, group, rpc->request, false);
    return true;
}

void rpc_end_forwarding(struct rpc *rpc)
{
    struct relayed_call *call = rpc->relayed;
    if (!call)
        return;
    struct grpc_relay *relay = call->relay;
    if (call->stream_id) {
        nghttp2_session_set_stream_user_data(relay->http2, call->stream_id, NULL);
        nghttp2_submit_rst_stream(relay->http2, 0, call->stream_id, NGHTTP2_CANCEL);
        flush(relay);
    }
    call_destroy(call);
}

void channel_end_forwarding(struct channel *channel)
{
    LIST_EACH (relay, &channel->relays, struct grpc_relay, link) {
        hop_deinit(&relay->hop);
        nghttp2_session_del(relay->http2);
        free(relay);
    }
}
