#include "broker/grpc/rpc.h"

#include "broker/grpc/channel.h"
#include "broker/grpc/forward.h"
#include "broker/grpc/input.h"
#include "broker/grpc/refusal.h"
#include "broker/grpc/service/handlers.h"
#include "broker/grpc/signature.h"
#include "broker/ops/consume/heartbeat.h"
#include "broker/ops/owners.h"

enum {
    SMALL_REPLY_BYTES = 32 * KIB,
    STREAM_OVERHEAD_BYTES = 512, /* what nghttp2 keeps for a stream */
};

static struct rpc *rpc_of(struct op_session *session)
{
    return CONTAINER_OF(session, struct rpc, session);
}

/* ---- The call as a session of the operation layer ---- */

static void refuse(const struct op_caller *caller, const struct op_refusal *refusal,
                   uint64_t wait_position)
{
    struct rpc *rpc = rpc_answering(caller->session, wait_position);
    if (rpc->refusal)
        *rpc->refusal = *refusal->error;
    else
        refusal_reply(rpc, refusal->error);
}

static void retain(struct op_session *session)
{
    rpc_of(session)->references++;
}

static void release(struct op_session *session)
{
    struct rpc *rpc = rpc_of(session);
    if (--rpc->references == 0)
        free(rpc);
}

/* A small reply has room beyond the limit, so that a few peers that do not read cannot hold up all
 * others. But only up to twice the limit, since a small body may be large once decompressed. */
static enum output_room room_for(struct op_session *session, size_t bytes)
{
    const struct rpc *rpc = rpc_of(session);
    if (rpc->finished || channel_congested(rpc->channel))
        return OUTPUT_ROOM_NONE;
    const struct server *server = rpc->grpc->server;
    size_t limit = (bytes > SMALL_REPLY_BYTES ? 1 : 2) * server->options.buffer_bytes;
    return bytes && server->output_bytes > limit ? OUTPUT_ROOM_LATER : OUTPUT_ROOM;
}

static void evict(struct op_session *session, const char *reason)
{
    (void)reason;
    op_session_close(session->ops, session);
    rpc_fail(rpc_of(session), GRPC_PERMISSION_DENIED, "the user has lost a right");
}

struct rpc *rpc_open(struct channel *channel, int32_t stream_id)
{
    static const struct op_front_end front_end = {refuse, retain, release, room_for, NULL, evict};
    const struct connection *connection = channel->connection;
    struct rpc *rpc = memory_allocate(sizeof(*rpc));
    *rpc = (struct rpc){.grpc = channel->grpc,
                        .channel = channel,
                        .stream_id = stream_id,
                        .references = 1,
                        .session = {&front_end, connection->local, .peer = connection->peer}};
    op_session_open(rpc->grpc->ops, &rpc->session);
    list_push(&channel->rpcs, &rpc->link);
    return rpc;
}

void rpc_accept_pushes(struct rpc *rpc)
{
    static const struct op_front_end front_end = {
        refuse, retain, release, room_for, &telemetry_pushes, evict};
    rpc->session.front_end = &front_end;
}

/* Frees all but the output. */
static void end_handling(struct rpc *rpc)
{
    rpc->finished = true;
    input_discard(rpc);
    pb_arena_clear(&rpc->arena);
    rpc->request = NULL;
    rpc->progress = NULL;
    buffer_deinit(&rpc->settings);
    wheel_cancel(rpc->grpc->repeats, &rpc->repeat);
}

static void set_counts(struct rpc *rpc, size_t input_bytes, size_t output_bytes)
{
    struct connection *connection = rpc->channel->connection;
    connection->handler_input_bytes += input_bytes - rpc->counted_input;
    connection->handler_output_bytes += output_bytes - rpc->counted_output;
    rpc->counted_input = input_bytes;
    rpc->counted_output = output_bytes;
    connection_recount(connection);
}

void rpc_recount(struct rpc *rpc)
{
    size_t fixed_bytes =
        sizeof(*rpc) + STREAM_OVERHEAD_BYTES + rpc->settings.size + rpc->header_arena.bytes;
    set_counts(rpc, fixed_bytes + max_u64(rpc->reserved_bytes, rpc->input.size + rpc->arena.bytes),
               rpc->output.size);
}

void rpc_close(struct rpc *rpc)
{
    op_session_close(rpc->grpc->ops, &rpc->session);
    rpc_end_forwarding(rpc);
    /* The client cannot acknowledge messages that it has not got. */
    if (rpc->consumer_key.topic && rpc->output.size)
        pop_give_back(rpc->grpc->ops, rpc->consumer_key, rpc->receipt);
    end_handling(rpc);
    buffer_deinit(&rpc->output);
    pb_arena_clear(&rpc->header_arena);
    set_counts(rpc, 0, 0);
    link_remove(&rpc->link);
    link_remove(&rpc->runnable);
    link_remove(&rpc->holding);
    link_remove(&rpc->sending);
    rpc->channel = NULL;
    release(&rpc->session);
}

/* ---- Running operations ---- */

static enum status run_as(struct rpc *rpc, bool as_broker, const struct op_request *request,
                          op_encoder *encode, struct error *error)
{
    struct grpc *grpc = rpc->grpc;
    struct op_caller caller = {&rpc->session,
                               .principal = {rpc->session.peer.ip, .knows_secret = as_broker}};
    struct signature signature =
        signature_read(rpc_header(rpc, HEADER_AUTHORIZATION), rpc_header(rpc, HEADER_DATE));
    const struct credentials *credentials = &signature.credentials;
    struct op_call call;
    struct error refusal;
    refusal.status = STATUS_OK;
    struct bytes named_group = rpc->named_group;
    rpc->named_group = (struct bytes){0};

    rpc->refusal = &refusal;
    enum status status = ops_admit(grpc->ops, &call, &caller, request,
                                   credentials->user.size ? credentials : NULL, error);
    if ((status == STATUS_OK || status == STATUS_BUSY) && named_group.size &&
        ops_check_named_group(grpc->ops, named_group, error) != STATUS_OK)
        status = error->status;
    if (status == STATUS_OK)
        status = ops_run(&call, request, encode, error);
    ops_end(&call, status, error);
    rpc->refusal = NULL;

    if (status == STATUS_BUSY && rpc_forward(rpc, request->op, error))
        return STATUS_WOULD_BLOCK;
    if (rpc->session.uses_master && !rpc->relayed)
        channel_use_master(rpc->channel);
    if (refusal.status == STATUS_OK)
        return status;
    *error = refusal;
    return refusal.status;
}

enum status rpc_run(struct rpc *rpc, const struct op_request *request, op_encoder *encode,
                    struct error *error)
{
    return run_as(rpc, false, request, encode, error);
}

static void copy_result(const struct op_caller *caller, const void *result, uint64_t wait_position)
{
    const struct rpc *rpc = rpc_answering(caller->session, wait_position);
    if (rpc->result.size)
        memcpy(rpc->result.to, result, rpc->result.size);
}

enum status rpc_ask(struct rpc *rpc, const struct op_request *request, void *result, size_t size,
                    struct error *error)
{
    rpc->result = (struct rpc_result){result, size};
    return run_as(rpc, false, request, copy_result, error);
}

enum status rpc_ask_as_broker(struct rpc *rpc, const struct op_request *request, void *result,
                              size_t size, struct error *error)
{
    rpc->result = (struct rpc_result){result, size};
    return run_as(rpc, true, request, copy_result, error);
}

/* Any client may check a filter, on any node. */
enum status rpc_authenticate(struct rpc *rpc, struct error *error)
{
    struct check_filter_request check = {.head.op = OP_CHECK_FILTER,
                                         .filter = {FILTER_TAGS, BYTES("*")}};
    return rpc_ask(rpc, &check.head, NULL, 0, error);
}

static enum status handle(struct rpc *rpc, struct error *error)
{
    rpc->refusal_code = PB__CODE__UNSPECIFIED;
    if (!rpc->method->anonymous &&
        client_id_check(rpc_header(rpc, HEADER_CLIENT_ID), error) != STATUS_OK)
        return refuse_with(rpc, PB__CODE__CLIENT_ID_REQUIRED,
                           error_wrap(error, "the header x-mq-client-id is missing or not valid"));
    return rpc->method->handle(rpc, error);
}

enum op_progress rpc_advance(struct rpc *rpc)
{
    while (!rpc->finished && !rpc->taken) {
        if (!rpc->request && input_decode(rpc) == OP_RETRY)
            return OP_RETRY;
        if (!rpc->request)
            break;
        if (channel_congested(rpc->channel))
            return OP_RETRY;

        struct error error;
        enum status status = handle(rpc, &error);
        if (rpc->is_forwarded)
            status = STATUS_OK;
        rpc->is_forwarded = false;
        if (status == STATUS_WOULD_BLOCK)
            return OP_RETRY;
        if (status != STATUS_OK)
            refusal_reply(rpc, &error);
        rpc->taken = !rpc->method->streams_requests;
        if (!rpc->taken) {
            pb_arena_clear(&rpc->arena);
            rpc->request = NULL;
        }
    }
    return OP_TAKEN;
}

/* ---- Answering ---- */

struct rpc *rpc_answering(struct op_session *session, uint64_t wait_position)
{
    struct rpc *rpc = rpc_of(session);
    rpc->wait_position = max_u64(rpc->wait_position, wait_position);
    return rpc;
}

void rpc_hold_output(struct rpc *rpc)
{
    if (!link_listed(&rpc->holding))
        list_push(&rpc->grpc->holding, &rpc->holding);
    rpc_recount(rpc);
}

void rpc_write(struct rpc *rpc, const ProtobufCMessage *response)
{
    ASSERT(!rpc->finished);
    pb_encode(&rpc->output, response);
    rpc_hold_output(rpc);
}

void rpc_write_status(struct rpc *rpc, Pb__Status *status)
{
    Pb__StatusResponse response = {PB(status_response), .status = status};
    rpc_write(rpc, &response.base);
}

void rpc_finish(struct rpc *rpc)
{
    end_handling(rpc);
    rpc_hold_output(rpc);
}

enum status rpc_reply(struct rpc *rpc, const ProtobufCMessage *response)
{
    rpc_write(rpc, response);
    rpc_finish(rpc);
    return STATUS_OK;
}

enum status rpc_reply_ok(struct rpc *rpc)
{
    rpc_write_status(rpc, pb_ok(&rpc->arena));
    rpc_finish(rpc);
    return STATUS_OK;
}

void rpc_fail(struct rpc *rpc, enum grpc_status status, const char *message)
{
    if (rpc->finished)
        return;
    rpc->grpc_status = status;
    rpc->grpc_message = message;
    rpc_finish(rpc);
}

void rpc_release_output(struct rpc *rpc, uint64_t now_ms)
{
    link_remove(&rpc->holding);
    rpc->released_bytes = rpc->output.size;
    if (rpc->output.size && !link_listed(&rpc->sending)) {
        list_push(&rpc->grpc->sending, &rpc->sending);
        rpc->sending_ms = now_ms;
    }
    channel_offer_output(rpc);
}

size_t rpc_take_output(struct rpc *rpc, uint8_t *to, size_t room)
{
    size_t size = min_u64(room, rpc->released_bytes - rpc->sent_bytes);
    if (size == 0)
        return 0;
    memcpy(to, rpc->output.data + rpc->sent_bytes, size);
    rpc->sent_bytes += size;
    if (rpc->sent_bytes < rpc->released_bytes)
        return size;

    buffer_drop(&rpc->output, rpc->sent_bytes);
    if (rpc->output.size == 0)
        buffer_deinit(&rpc->output);
    rpc->released_bytes = rpc->sent_bytes = 0;
    link_remove(&rpc->sending);
    rpc_recount(rpc);
    return size;
}
