/* The gRPC front end: commits, streams that wait, limits and bad input. */
#include <nghttp2/nghttp2.h>
#include <zstd.h>

#include "base/pack.h"
#include "broker/core/consume/leases.h"
#include "broker/grpc/codec.h"
#include "proto/model/message.h"
#include "tests/sim/engine/rig.h"

enum {
    CALLS_MAX = 512,
    NO_STATUS = -1,
};

struct grpc_call {
    int32_t stream_id;
    struct buffer request;
    size_t sent;
    size_t send_limit; /* it stalls after that many bytes */
    struct buffer response;
    int grpc_status;
    bool closed;
};

struct client {
    struct sim *sim;
    struct stream_end *end;
    nghttp2_session *http2;
    struct buffer output;
    struct pb_arena arena;
    struct grpc_call calls[CALLS_MAX];
    size_t call_count;
    bool ended;
    const char *timeout; /* the header of its next calls; may be NULL */
};

static int on_header(nghttp2_session *http2, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_size, const uint8_t *value, size_t value_size, uint8_t flags,
                     void *context)
{
    (void)value_size, (void)flags, (void)context;
    struct grpc_call *call = nghttp2_session_get_stream_user_data(http2, frame->hd.stream_id);
    if (bytes_equal(bytes_of(name, name_size), BYTES("grpc-status")))
        call->grpc_status = (int)strtol((const char *)value, NULL, 10);
    return 0;
}

static int on_data(nghttp2_session *http2, uint8_t flags, int32_t stream_id, const uint8_t *data,
                   size_t size, void *context)
{
    (void)flags, (void)context;
    struct grpc_call *call = nghttp2_session_get_stream_user_data(http2, stream_id);
    buffer_append(&call->response, bytes_of(data, size));
    return 0;
}

static int on_closed(nghttp2_session *http2, int32_t stream_id, uint32_t code, void *context)
{
    (void)code, (void)context;
    ((struct grpc_call *)nghttp2_session_get_stream_user_data(http2, stream_id))->closed = true;
    return 0;
}

static ssize_t read_request(nghttp2_session *http2, int32_t stream_id, uint8_t *to, size_t room,
                            uint32_t *flags, nghttp2_data_source *source, void *context)
{
    (void)http2, (void)stream_id, (void)context;
    struct grpc_call *call = source->ptr;
    size_t size = min_u64(room, min_u64(call->request.size, call->send_limit) - call->sent);
    if (size == 0)
        return NGHTTP2_ERR_DEFERRED;
    memcpy(to, call->request.data + call->sent, size);
    call->sent += size;
    *flags |= call->sent == call->request.size ? NGHTTP2_DATA_FLAG_EOF : 0;
    return (ssize_t)size;
}

static struct client *connect_to(struct node *node)
{
    struct sim *sim = node->sim;
    struct stream_quality quality = {.delay_us = 100, .buffer_bytes = MIB, .split_one_in = 2};
    struct client *client = NEW(struct client);
    client->sim = sim;
    client->end = stream_open(&sim->agenda, quality, random_next(&sim->random));
    client->end->address = (struct address){IP_LOOPBACK, 40000};
    cr_assert(sim_net_admit(&node->net, client->end->peer));

    nghttp2_session_callbacks *callbacks;
    nghttp2_session_callbacks_new(&callbacks);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_closed);
    nghttp2_session_client_new(&client->http2, callbacks, client);
    nghttp2_session_callbacks_del(callbacks);
    nghttp2_submit_settings(client->http2, 0, NULL, 0);
    return client;
}

/* Makes room for more calls, once all have ended. */
static void forget_calls(struct client *client)
{
    for (size_t i = 0; i < client->call_count; i++) {
        buffer_deinit(&client->calls[i].request);
        buffer_deinit(&client->calls[i].response);
    }
    client->call_count = 0;
    pb_arena_clear(&client->arena);
}

static void disconnect(struct client *client)
{
    stream_close(client->end);
    nghttp2_session_del(client->http2);
    forget_calls(client);
    buffer_deinit(&client->output);
    free(client);
}

/* Moves bytes both ways. Returns false once the connection has ended. */
static bool exchange(struct client *client)
{
    uint8_t input[16 * KIB];
    while (!client->ended && stream_readable(client->end)) {
        int size = stream_read(client->end, input, sizeof(input));
        client->ended = size <= 0;
        if (size > 0)
            cr_assert_eq(nghttp2_session_mem_recv(client->http2, input, (size_t)size), size);
    }
    const uint8_t *frame;
    for (ssize_t size; client->output.size < 64 * KIB &&
                       (size = nghttp2_session_mem_send(client->http2, &frame)) > 0;)
        buffer_append(&client->output, bytes_of(frame, (size_t)size));
    for (int size; client->output.size && stream_writable(client->end) &&
                   (size = stream_write(client->end, buffer_bytes(&client->output))) > 0;)
        buffer_drop(&client->output, (size_t)size);
    return !client->ended;
}

static nghttp2_nv header(const char *name, const char *value)
{
    return (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value), 0};
}

/* The caller fills in the request. */
static struct grpc_call *begin(struct client *client, const char *method, const char *client_id)
{
    char path[128];
    (void)snprintf(path, sizeof(path), "/apache.rocketmq.v2.MessagingService/%s", method);
    nghttp2_nv headers[] = {header(":method", "POST"),
                            header(":scheme", "http"),
                            header(":authority", "broker"),
                            header(":path", path),
                            header("content-type", "application/grpc"),
                            header("x-mq-client-id", client_id),
                            header("grpc-timeout", client->timeout ? client->timeout : "1H")};
    cr_assert_lt(client->call_count, CALLS_MAX);
    struct grpc_call *call = &client->calls[client->call_count++];
    *call = (struct grpc_call){.send_limit = SIZE_MAX, .grpc_status = NO_STATUS};
    call->stream_id =
        nghttp2_submit_request(client->http2, NULL, headers, COUNT_OF(headers),
                               &(nghttp2_data_provider){{.ptr = call}, read_request}, call);
    return call;
}

static struct grpc_call *start(struct client *client, const char *method,
                               const ProtobufCMessage *request)
{
    struct grpc_call *call = begin(client, method, "tester");
    pb_encode(&call->request, request);
    return call;
}

static Pb__Resource *named(struct client *client, const char *name)
{
    return PB_NEW(&client->arena, Pb__Resource, PB(resource),
                  PB_OPTIONAL(name, pb_bytes(bytes_of_text(name))));
}

static struct grpc_call *start_batch(struct client *client, struct bytes body, size_t count)
{
    Pb__SentProperties system = {PB(sent_properties),
                                 PB_OPTIONAL(message_id, pb_bytes(BYTES("id")))};
    Pb__SentMessage message = {PB(sent_message), .topic = named(client, "rpc"),
                               .system_properties = &system, PB_OPTIONAL(body, pb_bytes(body))};
    Pb__SendRequest request = {PB(send_request), count,
                               PB_LIST(&client->arena, Pb__SentMessage, count)};
    for (size_t i = 0; i < count; i++)
        request.messages[i] = &message;
    return start(client, "SendMessage", &request.base);
}

static struct grpc_call *start_send(struct client *client, struct bytes body)
{
    return start_batch(client, body, 1);
}

/* A `count` of 0 leaves the batch's size to the broker. */
static struct grpc_call *start_receive_of(struct client *client, int32_t count, uint64_t wait_ms)
{
    Pb__ReceiveQueue queue = {PB(receive_queue), .topic = named(client, "rpc")};
    Pb__ReceiveRequest request = {PB(receive_request),
                                  .group = named(client, "g"),
                                  .queue = &queue,
                                  PB_OPTIONAL(auto_renew, true),
                                  PB_OPTIONAL(batch_size, count),
                                  .long_polling_timeout = pb_time(&client->arena, wait_ms)};
    return start(client, "ReceiveMessage", &request.base);
}

static struct grpc_call *start_receive(struct client *client, uint64_t wait_ms)
{
    return start_receive_of(client, 0, wait_ms);
}

static void run_for(struct rig *rig, struct client *client, uint64_t duration_ms)
{
    for (uint64_t ms = 0; ms < duration_ms && exchange(client); ms++)
        rig_run(rig, 1);
}

/* Returns the call's grpc-status. */
static int await_end(struct rig *rig, struct client *client, const struct grpc_call *call)
{
    for (uint64_t ms = 0; !call->closed && ms < 30 * SECOND_MS; ms++)
        run_for(rig, client, 1);
    cr_assert(call->closed);
    return call->grpc_status;
}

/* The code in the status of the call's first response. */
static Pb__Code await_code(struct rig *rig, struct client *client, const struct grpc_call *call)
{
    cr_assert_eq(await_end(rig, client, call), 0);
    struct unpacker in = {.rest = buffer_bytes(&call->response)};
    unpack_u8(&in);
    ProtobufCMessage *response =
        pb_decode(&client->arena, &pb__status_response__descriptor, unpack_counted(&in, 4));
    cr_assert(response);
    return CONTAINER_OF(response, Pb__StatusResponse, base)->status->code;
}

static bool has_text(const struct grpc_call *call, const char *text)
{
    return call->response.size &&
           memmem(call->response.data, call->response.size, text, strlen(text));
}

static struct rig grpc_rig(enum fleet_mode mode, size_t node_count)
{
    struct rig rig = rig_create_group(mode, node_count);
    ARRAY_EACH (node, &rig.fleet->nodes)
        node->settings.min_in_sync = node_count;
    fleet_start(rig.fleet);
    sim_await_calm(rig.sim);
    rig.node = fleet_await_master(rig.fleet);
    return rig;
}

static void finish(struct rig *rig, struct client *client)
{
    disconnect(client);
    world_destroy(rig->world);
    sim_check_leaks();
}

Test(grpc, an_answer_waits_for_its_commit_and_holds_up_no_other_stream)
{
    struct rig rig = grpc_rig(FLEET_MANUAL, 2);
    struct client *client = connect_to(rig.node);
    cr_assert_eq(await_code(&rig, client, start_send(client, BYTES("a"))), PB__CODE__OK);

    node_pause(&rig.fleet->nodes.items[1], SECOND_US);
    struct grpc_call *send = start_send(client, BYTES("b"));
    Pb__RouteRequest route = {PB(route_request), .topic = named(client, "rpc")};
    cr_assert_eq(await_code(&rig, client, start(client, "QueryRoute", &route.base)), PB__CODE__OK);
    run_for(&rig, client, 800);
    cr_assert_eq(send->response.size, 0);
    cr_assert_eq(await_code(&rig, client, send), PB__CODE__OK);
    finish(&rig, client);
}

Test(grpc, a_slave_names_its_master_and_passes_calls_to_it)
{
    struct rig rig = grpc_rig(FLEET_MANUAL, 2);
    struct client *client = connect_to(&rig.fleet->nodes.items[1]);
    Pb__RouteRequest request = {PB(route_request), .topic = named(client, "rpc")};
    struct grpc_call *route = start(client, "QueryRoute", &request.base);
    cr_assert_eq(await_code(&rig, client, route), PB__CODE__OK);
    cr_assert(has_text(route, "10.0.0.1"));
    run_for(&rig, client, 500);
    cr_assert_not(client->ended);

    cr_assert_eq(await_code(&rig, client, start_send(client, BYTES("the body"))), PB__CODE__OK);
    run_for(&rig, client, 500);
    struct grpc_call *receive = start_receive(client, 0);
    cr_assert_eq(await_code(&rig, client, receive), PB__CODE__OK);
    cr_assert(has_text(receive, "the body"));
    finish(&rig, client);
}

Test(grpc, a_receive_whose_stream_is_reset_takes_nothing)
{
    struct rig rig = grpc_rig(FLEET_ALONE, 1);
    struct client *client = connect_to(rig.node);
    struct grpc_call *gone = start_receive(client, 20 * SECOND_MS);
    run_for(&rig, client, 100);
    nghttp2_submit_rst_stream(client->http2, 0, gone->stream_id, NGHTTP2_CANCEL);
    cr_assert_eq(await_code(&rig, client, start_send(client, BYTES("the body"))), PB__CODE__OK);

    struct grpc_call *receive = start_receive(client, 0);
    cr_assert_eq(await_code(&rig, client, receive), PB__CODE__OK);
    cr_assert(has_text(receive, "the body"));
    finish(&rig, client);
}

Test(grpc, a_receive_that_names_no_wait_is_answered_3_s_before_its_deadline)
{
    struct rig rig = grpc_rig(FLEET_ALONE, 1);
    struct client *client = connect_to(rig.node);
    Pb__ReceiveQueue queue = {PB(receive_queue), .topic = named(client, "rpc")};
    Pb__ReceiveRequest request = {PB(receive_request), .group = named(client, "g"), .queue = &queue,
                                  PB_OPTIONAL(auto_renew, true)};
    client->timeout = "5S";
    struct grpc_call *receive = start(client, "ReceiveMessage", &request.base);
    run_for(&rig, client, 1900);
    cr_assert_not(receive->closed);
    run_for(&rig, client, 300);
    cr_assert(receive->closed);
    cr_assert_eq(await_code(&rig, client, receive), PB__CODE__MESSAGE_NOT_FOUND);
    finish(&rig, client);
}

Test(grpc, a_push_consumer_holds_its_message_until_its_connection_closes)
{
    struct rig rig = grpc_rig(FLEET_ALONE, 1);
    struct client *first = connect_to(rig.node);
    struct client *second = connect_to(rig.node);
    cr_assert_eq(await_code(&rig, first, start_send(first, BYTES("held"))), PB__CODE__OK);
    cr_assert_eq(await_code(&rig, first, start_receive(first, 0)), PB__CODE__OK);
    rig_run(&rig, 90 * SECOND_MS);
    cr_assert_eq(await_code(&rig, second, start_receive(second, 0)), PB__CODE__MESSAGE_NOT_FOUND);

    disconnect(first);
    cr_assert_eq(await_code(&rig, second, start_receive(second, 3 * SECOND_MS)), PB__CODE__OK);
    finish(&rig, second);
}

Test(grpc, push_consumers_hold_a_limited_number_of_batches)
{
    struct rig rig = grpc_rig(FLEET_ALONE, 1);
    struct client *holder = connect_to(rig.node);
    for (size_t held = 0; held < LEASES_MAX; held += CALLS_MAX) {
        cr_assert_eq(await_code(&rig, holder, start_batch(holder, BYTES("a"), CALLS_MAX)),
                     PB__CODE__OK);
        forget_calls(holder);
        for (size_t i = 0; i < CALLS_MAX; i++)
            start_receive_of(holder, 1, 10 * SECOND_MS);
        for (size_t i = 0; i < CALLS_MAX; i++)
            cr_assert_eq(await_code(&rig, holder, &holder->calls[i]), PB__CODE__OK);
        forget_calls(holder);
    }
    struct client *other = connect_to(rig.node);
    cr_assert_eq(await_code(&rig, other, start_send(other, BYTES("one more"))), PB__CODE__OK);
    cr_assert_eq(await_code(&rig, other, start_receive(other, 0)), PB__CODE__TOO_MANY_REQUESTS);

    disconnect(holder);
    rig_run(&rig, 3 * SECOND_MS);
    cr_assert_eq(await_code(&rig, other, start_receive(other, 0)), PB__CODE__OK);
    finish(&rig, other);
}

Test(grpc, an_answer_that_is_not_sent_gives_back_its_own_messages_and_no_others)
{
    struct rig rig = grpc_rig(FLEET_ALONE, 1);
    struct client *client = connect_to(rig.node);
    struct client *producer = connect_to(rig.node);
    cr_assert_eq(await_code(&rig, producer, start_send(producer, BYTES("first"))), PB__CODE__OK);
    cr_assert_eq(await_code(&rig, client, start_receive(client, 0)), PB__CODE__OK);
    cr_assert_eq(await_code(&rig, producer, start_send(producer, BYTES("second"))), PB__CODE__OK);

    nghttp2_submit_settings(client->http2, 0,
                            &(nghttp2_settings_entry){NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, 0}, 1);
    struct grpc_call *lost = start_receive(client, 0);
    run_for(&rig, client, 100);
    nghttp2_submit_rst_stream(client->http2, 0, lost->stream_id, NGHTTP2_CANCEL);
    run_for(&rig, client, 2000);

    struct grpc_call *again = start_receive(producer, 0);
    cr_assert_eq(await_code(&rig, producer, again), PB__CODE__OK);
    cr_assert(has_text(again, "second") && !has_text(again, "first"));
    cr_assert_eq(await_code(&rig, producer, start_receive(producer, 0)),
                 PB__CODE__MESSAGE_NOT_FOUND);
    disconnect(producer);
    finish(&rig, client);
}

static void note_sent(struct call *call, const struct frame *response)
{
    (void)call;
    cr_assert(response && response->code == RESPONSE_OK);
}

Test(grpc, every_body_that_a_remoting_producer_has_compressed_arrives_decompressed)
{
    enum {
        MESSAGES = 20
    };
    struct rig rig = grpc_rig(FLEET_ALONE, 1);
    struct client *client = connect_to(rig.node);
    uint8_t packed[KIB];
    size_t packed_size =
        ZSTD_compress(packed, sizeof(packed), pb_allocate(&client->arena, MIB), MIB, 1);
    struct peer producer;
    peer_init(&producer, rig.fleet);
    for (size_t i = 0; i < MESSAGES; i++) {
        struct call call = {.done = note_sent};
        struct frame_writer send = peer_request(&producer, &call, REQUEST_SEND_V2);
        frame_add(&send, BYTES("b"), BYTES("rpc"));
        frame_add_i64(&send, BYTES("e"), 0);
        frame_add_i64(&send, BYTES("f"), MESSAGE_COMPRESSED | MESSAGE_CODEC_ZSTD);
        frame_begin_body(&send);
        buffer_append(send.out, bytes_of(packed, packed_size));
        frame_end(&send);
        SIM_AWAIT(rig.sim, !call_under_way(&call));
    }
    peer_deinit(&producer);

    for (size_t received = 0; received < MESSAGES;) {
        struct grpc_call *receive = start_receive(client, 0);
        cr_assert_eq(await_code(&rig, client, receive), PB__CODE__OK);
        cr_assert_eq(receive->response.size / MIB, 4);
        received += 4;
    }
    finish(&rig, client);
}

Test(grpc, receives_that_wait_hold_no_room_for_large_requests)
{
    struct rig rig = grpc_rig(FLEET_ALONE, 1);
    struct client *client = connect_to(rig.node);
    struct bytes padding = bytes_of(pb_allocate(&client->arena, 4 * MIB), 4 * MIB);
    Pb__ReceiveQueue queue = {PB(receive_queue), .topic = named(client, "empty")};
    Pb__ReceiveRequest request = {PB(receive_request), .group = named(client, "g"), .queue = &queue,
                                  PB_OPTIONAL(auto_renew, true),
                                  PB_OPTIONAL(attempt_id, pb_bytes(padding))};
    for (size_t i = 0; i < 4; i++)
        start(client, "ReceiveMessage", &request.base);
    run_for(&rig, client, 1000);

    cr_assert_eq(await_code(&rig, client, start_send(client, padding)), PB__CODE__OK);
    cr_assert_not(client->calls[0].closed);
    finish(&rig, client);
}

Test(grpc, a_bad_call_fails_alone)
{
    static const struct {
        const char *method;
        struct bytes request;
        int grpc_status;
    } cases[] = {
        {"PullMessage", BYTES_INIT("\0\0\0\0\0"), 12},
        {"SendMessage", BYTES_INIT("\1\0\0\0\0"), 12},          /* compressed */
        {"SendMessage", BYTES_INIT("\0\0\x50\0\1"), 8},         /* a byte over 5 MB */
        {"SendMessage", BYTES_INIT("\0\0\0\0\7abc"), 3},        /* cut short */
        {"SendMessage", BYTES_INIT("\0\0\0\0\2\x0a\x7f"), 3},   /* malformed */
        {"SendMessage", BYTES_INIT("\0\0\0\0\0\0\0\0\0\0"), 3}, /* two requests */
    };
    struct rig rig = grpc_rig(FLEET_ALONE, 1);
    struct client *client = connect_to(rig.node);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct grpc_call *call = begin(client, cases[i].method, "tester");
        buffer_append(&call->request, cases[i].request);
        cr_assert_eq(await_end(&rig, client, call), cases[i].grpc_status, "case %zu", i);
    }

    /* Each empty message takes two bytes to send, and about a hundred to decode. */
    struct grpc_call *swollen = begin(client, "SendMessage", "tester");
    pack_u8(&swollen->request, 0);
    pack_u32(&swollen->request, 200000);
    for (size_t i = 0; i < 100000; i++)
        pack_u16(&swollen->request, 0x0a00);
    cr_assert_eq(await_end(&rig, client, swollen), 3);

    char *long_id = memset(pb_allocate(&client->arena, 17 * KIB), 'x', 17 * KIB - 1);
    cr_assert_eq(await_end(&rig, client, begin(client, "SendMessage", long_id)), 8);
    struct grpc_call *nameless = begin(client, "SendMessage", "");
    buffer_append(&nameless->request, BYTES("\0\0\0\0\0"));
    cr_assert_eq(await_code(&rig, client, nameless), PB__CODE__CLIENT_ID_REQUIRED);
    cr_assert_eq(await_code(&rig, client, start_send(client, BYTES("a"))), PB__CODE__OK);
    finish(&rig, client);
}

Test(grpc, large_requests_take_turns_and_a_client_that_stalls_is_closed)
{
    struct rig rig = grpc_rig(FLEET_ALONE, 1);
    struct client *staller = connect_to(rig.node);
    struct client *client = connect_to(rig.node);
    struct bytes body = bytes_of(pb_allocate(&client->arena, 4 * MIB), 4 * MIB);
    for (size_t i = 0; i < 4; i++)
        start_send(staller, body)->send_limit = 100;
    run_for(&rig, staller, 10);

    struct grpc_call *large = start_send(client, body);
    cr_assert_eq(await_code(&rig, client, start_send(client, BYTES("small"))), PB__CODE__OK);
    run_for(&rig, client, 1000);
    cr_assert_leq(large->sent, 64 * KIB);
    cr_assert_eq(await_code(&rig, client, large), PB__CODE__OK);
    run_for(&rig, staller, 10);
    cr_assert(staller->ended);

    struct grpc_call *receive;
    do {
        receive = start_receive(client, 0);
        cr_assert_eq(await_code(&rig, client, receive), PB__CODE__OK);
    } while (receive->response.size < body.size);
    disconnect(staller);
    finish(&rig, client);
}
