/* send.c: sending messages, and recalling a delayed one. */
#include "broker/ops/send.h"

#include "broker/forward/hop.h"
#include "broker/grpc/forward.h"
#include "broker/grpc/service/handlers.h"
#include "broker/grpc/service/message.h"
#include "broker/ops/timers.h"
#include "proto/model/placement.h"

/* The space in which a request is converted. */
struct conversion {
    struct buffer properties;
    struct buffer batch;
};

/* These two need a message that has been converted. */
static bool is_transaction(const Pb__SentMessage *message)
{
    return message->system_properties->message_type == PB__MESSAGE_TYPE__TRANSACTION;
}

static struct bytes message_group_of(const Pb__SentMessage *message)
{
    return bytes_of_pb(message->system_properties->message_group);
}

static void encode_sent(const struct op_caller *caller, const void *result, uint64_t wait_position)
{
    const struct send_result *sent = result;
    struct rpc *rpc = rpc_answering(caller->session, wait_position);
    const Pb__SendRequest *request = RPC_REQUEST(rpc, Pb__SendRequest);
    struct pb_arena *arena = &rpc->arena;
    Pb__SendResponse response = {PB(send_response), .status = pb_ok(arena),
                                 .n_entries = request->n_messages,
                                 .entries = PB_LIST(arena, Pb__SendResult, request->n_messages)};
    for (size_t i = 0; i < request->n_messages; i++) {
        struct bytes id = bytes_of_pb(request->messages[i]->system_properties->message_id);
        response.entries[i] =
            PB_NEW(arena, Pb__SendResult, PB(send_result), .status = response.status,
                   .message_id = pb_text(arena, id), .offset = (int64_t)(sent->offset + i),
                   .recall_handle = pb_bytes(sent->handle));
    }
    if (is_transaction(request->messages[0])) {
        response.entries[0]->transaction_id =
            show_transaction_id(rpc, arena, sent->positions[0], sent->offset);
        response.entries[0]->offset = 0;
    }
    rpc_write(rpc, &response.base);
}

/* Several messages become one batch, which is accepted whole or not at all. */
static enum status read_batch(struct rpc *rpc, struct conversion *space, struct send_request *send,
                              struct error *error)
{
    const Pb__SendRequest *request = RPC_REQUEST(rpc, Pb__SendRequest);
    for (size_t i = 0; i < request->n_messages; i++) {
        const Pb__SentMessage *sent = request->messages[i];
        if (!bytes_equal(pb_name(sent->topic), send->head.topic))
            return error_set(error, STATUS_INVALID, "the messages of a send must have one topic");
        if (message_from_pb(rpc, sent, &space->properties, &send->message, error) != STATUS_OK)
            return error_wrap(error, "message %zu of the batch", i + 1);
        if (!bytes_equal(message_group_of(sent), message_group_of(request->messages[0])))
            return error_set(error, STATUS_INVALID,
                             "the messages of a send must have one message group");
        batch_entry_encode(&space->batch, &send->message);
    }
    send->batch = true;
    send->message.properties = (struct bytes){0};
    send->message.body = buffer_bytes(&space->batch);
    return STATUS_OK;
}

/* Each SDK hashes a message group in its own way, so the broker chooses the queue. */
static enum status choose_queue(struct rpc *rpc, struct bytes message_group,
                                struct send_request *send, struct error *error)
{
    struct topic_route route = {0};
    TRY(find_route(rpc, send->head.topic, &route, error));
    uint64_t count = max_u64(route.entries[0].config.write_queues, 1);
    send->queue = (int64_t)(placement_hash(message_group) % count);
    return STATUS_OK;
}

static enum status convert_and_send(struct rpc *rpc, struct conversion *space, struct error *error)
{
    const Pb__SendRequest *request = RPC_REQUEST(rpc, Pb__SendRequest);
    struct send_request send = {.head.op = OP_SEND,
                                .queue = -1,
                                .new_unique_keys = true,
                                .reconsume_times_max = SEND_RETRIES_OF_GROUP,
                                .language = rpc_header(rpc, HEADER_LANGUAGE)};
    if (request->n_messages == 0)
        return error_set(error, STATUS_INVALID, "the request has no message");
    const Pb__SentMessage *first = request->messages[0];
    TRY(read_topic(rpc, first->topic, &send.head.topic, error));
    if (request->n_messages > 1)
        TRY(read_batch(rpc, space, &send, error));
    else
        TRY(message_from_pb(rpc, first, &space->properties, &send.message, error));

    if (message_group_of(first).size)
        TRY(choose_queue(rpc, message_group_of(first), &send, error));
    if (is_transaction(first))
        TRY(clients_register_producer(rpc, send.head.topic, error));

    rpc->may_split = send.batch && forwarding_has_other_groups(rpc->grpc->ops);
    enum status status = rpc_run(rpc, &send.head, encode_sent, error);
    if (status == STATUS_OK)
        rpc_finish(rpc);
    if (status != STATUS_BUSY || error->reason != REASON_WRONG_GROUP || !rpc->may_split)
        return status;

    struct origin origin = connection_origin(rpc->channel->connection);
    rpc->may_split = false;
    if (forwarding_target(rpc->grpc->ops, &origin, error).size &&
        split_send_plan(rpc, send.head.topic, send.message.body))
        return split_send_proceed(rpc);
    return rpc_forward(rpc, OP_SEND, error) ? STATUS_WOULD_BLOCK : status;
}

enum status grpc_send(struct rpc *rpc, struct error *error)
{
    if (rpc->progress)
        return split_send_proceed(rpc);
    struct conversion space = {0};
    enum status status = convert_and_send(rpc, &space, error);
    buffer_deinit(&space.properties);
    buffer_deinit(&space.batch);
    return status;
}

enum status grpc_recall(struct rpc *rpc, struct error *error)
{
    const Pb__RecallRequest *request = RPC_REQUEST(rpc, Pb__RecallRequest);
    struct timer_request cancel = {.head.op = OP_CANCEL,
                                   .handle = bytes_of_pb(request->recall_handle)};
    struct cancel_result cancelled = {0};
    TRY(read_topic(rpc, request->topic, &cancel.head.topic, error));
    TRY(rpc_ask(rpc, &cancel.head, &cancelled, sizeof(cancelled), error));
    Pb__RecallResponse response = {PB(recall_response), .status = pb_ok(&rpc->arena),
                                   .message_id = pb_text(&rpc->arena, cancelled.id)};
    return rpc_reply(rpc, &response.base);
}
