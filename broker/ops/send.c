/* send.c: sends of every kind: plain, delayed, batched, half messages and replies. */
#include "broker/core/timers/produce.h"
#include "broker/ops/handlers.h"
#include "broker/ops/producers.h"
#include "broker/ops/pushes.h"
#include "broker/ops/requesters.h"
#include "broker/ops/send_options.h"
#include "broker/ops/timer_view.h"
#include "proto/remoting/frame.h"

_Static_assert(SEND_RETRIES_OF_GROUP == RETRIES_OF_GROUP, "it is passed on as it is");

typedef ARRAY(struct outgoing) outgoing_list;

/* Those that are made from options last until the next call. */
static enum status read_properties(struct ops *ops, const struct send_request *request,
                                   struct bytes *properties, struct error *error)
{
    *properties = request->message.properties;
    if (!request->options)
        return STATUS_OK;
    ops->properties.size = 0;
    TRY(send_options_write(request->options, &ops->properties, error));
    *properties = buffer_bytes(&ops->properties);
    return STATUS_OK;
}

static enum unique_key_ids unique_key_ids_of(const struct send_request *request)
{
    if (request->options && request->options->id.size)
        return UNIQUE_KEY_ID;
    return request->new_unique_keys ? UNIQUE_KEY_ID_IF_KEYED : UNIQUE_KEY_NO_ID;
}

void op_prefetch_send(struct ops *ops, const struct op_request *head)
{
    const struct send_request *request = CONTAINER_OF(head, const struct send_request, head);
    struct message message = request->message;
    struct error error;
    if (read_properties(ops, request, &message.properties, &error) == STATUS_OK)
        produce_prefetch(ops->core, head->topic, &message, unique_key_ids_of(request));
}

static enum status check_size(const struct core *core, const struct send_request *request,
                              struct error *error)
{
    size_t size = request->message.body.size;
    size_t limit = core->settings->body_bytes_max;
    if (size <= limit)
        return STATUS_OK;
    return error_set(error, STATUS_INVALID, "a %s of %zu bytes is over the limit of %zu",
                     request->batch ? "batch" : "body", size, limit);
}

static enum status split_batch(struct message whole, outgoing_list *entries, struct error *error)
{
    struct bytes rest = whole.body;
    do {
        if (entries->count == BATCH_MESSAGES_MAX)
            return error_set(error, STATUS_INVALID, "a batch holds at most %d messages",
                             BATCH_MESSAGES_MAX);
        struct outgoing entry = {.message = whole};
        if (!batch_entry_decode(&rest, &entry.message))
            return error_set(error, STATUS_INVALID, "message %zu of the batch is malformed",
                             entries->count + 1);
        ARRAY_PUSH(entries, entry);
    } while (rest.size);
    return STATUS_OK;
}

static struct client_info sender_of(const struct op_call *call)
{
    const struct send_request *request = REQUEST_OF(call, struct send_request);
    return (struct client_info){.language = frame_language_name(request->language),
                                .version = request->version};
}

/* A reply is stored like any message, and is also pushed to the session that sent the request. */
static enum status send_reply(const struct op_call *call, struct send *send,
                              struct bytes properties, struct error *error)
{
    struct op_session *requester = NULL;
    send->at_once = true;
    TRY(requesters_find(call->ops, properties, &requester, error));
    TRY(produce(call->core, send, error));
    struct send_request reply = *REQUEST_OF(call, struct send_request);
    reply.message = send->messages[0].message;
    requester->front_end->pushes->reply(requester, &reply, (uint32_t)send->queue,
                                        core_log_end(call->core));
    return STATUS_OK;
}

static enum status send_half(const struct op_call *call, struct send *send, struct bytes properties,
                             struct error *error)
{
    struct bytes group = properties_find(properties, BYTES(PROPERTY_PRODUCER_GROUP));
    if (group.size == 0)
        return error_set(error, STATUS_INVALID,
                         "a transaction needs its producer group in " PROPERTY_PRODUCER_GROUP);
    TRY(producers_note_group(call, group, sender_of(call), error));
    return transaction_begin(call->core, send, group, error);
}

/* `whole` is the request's own message: for a batch, the one that holds the others. */
static enum status send_by_kind(const struct op_call *call, struct send *send, struct message whole,
                                struct error *error)
{
    if (call->request->op == OP_REPLY)
        return send_reply(call, send, whole.properties, error);
    /* A consumer that sends a message for retry passes on what its producer had set. */
    if (whole.reconsume_times == 0 && !send->batch &&
        properties_find(whole.properties, BYTES(PROPERTY_REPLY_TO)).size)
        TRY(requesters_note_request(call, sender_of(call), &send->messages[0].message.properties,
                                    error));
    if (message_is_half(&whole))
        return send_half(call, send, whole.properties, error);
    return produce(call->core, send, error);
}

static void answer_sent(const struct op_call *call, const struct send *send)
{
    const struct accepted *first = &send->messages[0].accepted;
    struct send_result result = {(uint32_t)send->queue, first->offset, &first->position,
                                 .count = send->count, .duplicate = first->duplicate};
    if (send->batch) {
        call->ops->positions.count = 0;
        for (size_t i = 0; i < send->count; i++) {
            ARRAY_PUSH(&call->ops->positions, send->messages[i].accepted.position);
            result.duplicate &= send->messages[i].accepted.duplicate;
        }
        result.positions = call->ops->positions.items;
        result.id = properties_find(send->batch_properties, BYTES(PROPERTY_UNIQUE_KEY));
    } else {
        result.id = first->unique_key;
        result.ended = first->ended;
    }
    if (!send->batch && first->delayed) {
        result.handle = op_handle_text(call, send->topic, &first->timer);
        result.due_ms = first->timer.origin.due_ms;
        result.kept = first->kept;
    }
    op_answer(call, &result);
}

enum status op_send(struct op_call *call, struct error *error)
{
    const struct send_request *request = REQUEST_OF(call, struct send_request);
    struct outgoing single = {.message = request->message};
    struct send send = {
        .topic_name = request->head.topic,
        .queues_if_new = request->queues_if_new,
        .queue = request->queue,
        .reconsume_times_max = request->reconsume_times_max,
        .batch = request->batch,
        .messages = &single,
        .count = 1,
        .user = bytes_of_text(call->caller.principal.user),
        .unique_key_ids = unique_key_ids_of(request),
    };
    single.message.born_address = call->caller.session->peer;
    if (request->options)
        single.message.born_ms = clock_wall_ms(call->core->clock);

    outgoing_list entries = {0};
    enum status status = read_properties(call->ops, request, &single.message.properties, error);
    if (status == STATUS_OK)
        status = check_size(call->core, request, error);
    if (status == STATUS_OK && send.batch) {
        status = split_batch(single.message, &entries, error);
        send.batch_properties = single.message.properties;
        send.messages = entries.items;
        send.count = entries.count;
    }
    if (status == STATUS_OK)
        status = send_by_kind(call, &send, single.message, error);
    if (status == STATUS_OK)
        answer_sent(call, &send);
    free(entries.items);
    if (status == STATUS_INVALID && !send.topic_at_fault)
        error_because(error, REASON_BAD_MESSAGE);
    return status;
}
