/* send.c: sends and replies, and pushing a reply to its requester. */
#include "broker/ops/send.h"
#include "broker/ops/producers.h"
#include "broker/remoting/handlers.h"
#include "proto/model/system_names.h"

/* The oldest form of the request spells its fields out; the others use letters. */
static const struct field_names {
    const char *group, *default_queues, *queue, *system_flag, *born_ms, *user_flag, *properties,
        *reconsume_times, *reconsume_times_max, *batch;
} long_names = {"producerGroup", "defaultTopicQueueNums", "queueId",
                "sysFlag",       "bornTimestamp",         "flag",
                "properties",    "reconsumeTimes",        "maxReconsumeTimes",
                "batch"},
  short_names = {"a", "d", "e", "f", "g", "h", "i", "j", "l", "m"};

enum {
    PUSHED_DEFAULT_QUEUES = 4
};

static const struct field_names *names_of(const struct request *request)
{
    int32_t code = request->frame->code;
    return code == REQUEST_SEND || code == REQUEST_REPLY ? &long_names : &short_names;
}

static uint64_t count_or(const struct request *request, const char *name, uint64_t fallback)
{
    int64_t value = request_i64_or(request, name, -1);
    return value < 0 ? fallback : min_u64((uint64_t)value, INT32_MAX);
}

static struct message read_message(const struct request *request, const struct field_names *names)
{
    const uint32_t kept_flags =
        MESSAGE_COMPRESSED | MESSAGE_MULTI_TAG | MESSAGE_TRANSACTION_MASK | MESSAGE_CODEC_MASK;
    return (struct message){
        .user_flag = (uint32_t)request_i64_or(request, names->user_flag, 0),
        .system_flag = (uint32_t)request_i64_or(request, names->system_flag, 0) & kept_flags,
        .reconsume_times = (uint32_t)count_or(request, names->reconsume_times, 0),
        .born_ms = (uint64_t)request_i64_or(request, names->born_ms, 0),
        .properties = request_field(request, names->properties),
        .body = request->frame->body,
    };
}

FLATTEN static void encode_sent(const struct op_caller *caller, const void *result,
                                uint64_t wait_position)
{
    const struct send_result *sent = result;
    struct reply_target to = reply_to(caller, wait_position);
    struct address address = session_broker_address(to.session);
    struct buffer *ids = &to.session->remoting->text;
    ids->size = 0;
    for (size_t i = 0; i < sent->count; i++) {
        if (i)
            buffer_append(ids, BYTES(","));
        message_id_append(ids, address, sent->positions[i]);
    }

    struct frame_writer reply = reply_begin(to, RESPONSE_OK);
    frame_add(&reply, BYTES("msgId"), buffer_bytes(ids));
    frame_add_i64(&reply, BYTES("queueId"), sent->queue);
    frame_add_i64(&reply, BYTES("queueOffset"), (int64_t)sent->offset);
    frame_add(&reply, BYTES(PROPERTY_REGION), BYTES(REGION));
    frame_add(&reply, BYTES("TRACE_ON"), BYTES("true"));
    if (sent->id.size)
        frame_add(&reply, BYTES("transactionId"), sent->id);
    if (sent->handle.size)
        frame_add(&reply, BYTES("recallHandle"), sent->handle);
    if (sent->kept)
        frame_add(&reply, BYTES("kept"), BYTES("true"));
    if (sent->ended)
        frame_add(&reply, BYTES("ended"), BYTES("true"));
    if (sent->duplicate)
        frame_add(&reply, BYTES("duplicate"), BYTES("true"));
    frame_end(&reply);
}

void prefetch_send(const struct request *request)
{
    struct send_request send = {
        request->head,
        .message = {.properties = request_field(request, names_of(request)->properties),
                    .body = request->frame->body}};
    ops_prefetch(request->ops, &send.head);
}

enum status handle_send(struct request *request, struct error *error)
{
    const struct field_names *names = names_of(request);
    struct send_request send = {
        request->head,
        read_message(request, names),
        .queues_if_new = count_or(request, names->default_queues, 0),
        .reconsume_times_max = count_or(request, names->reconsume_times_max, SEND_RETRIES_OF_GROUP),
        .batch = request_flag(request, names->batch),
        .language = request->frame->language,
        .version = request->frame->version,
    };
    TRY(request_i64(request, names->queue, &send.queue, error));
    if (send.head.op == OP_REPLY)
        send.producer_group = request_field(request, names->group);
    if (send.message.system_flag & MESSAGE_TRANSACTION_MASK && !send.batch &&
        !message_is_half(&send.message)) {
        error_set(error, STATUS_INVALID,
                  "sysFlag marks a transaction, but " PROPERTY_TRANSACTION " is not true");
        return error_because(error, REASON_BAD_MESSAGE);
    }

    enum status status = request_run(request, &send.head, encode_sent, error);
    /* A client retries RESPONSE_NO_TOPIC elsewhere, which would not help a cancel. */
    if (status == STATUS_NOT_FOUND &&
        (error->reason != REASON_NO_TOPIC ||
         properties_find(send.message.properties, BYTES(PROPERTY_DUE_CANCEL)).size))
        request->refusal_code = RESPONSE_ILLEGAL_MESSAGE;
    return status;
}

void push_reply(struct op_session *to, const struct send_request *reply, uint32_t queue,
                uint64_t wait_position)
{
    struct session *session = session_of(to);
    const struct message *message = &reply->message;
    struct frame_writer push = frame_begin(connection_output(&session->connection, wait_position),
                                           (struct frame_head){.code = REQUEST_PUSH_REPLY});
    frame_add(&push, BYTES("producerGroup"),
              bytes_head(reply->producer_group, PRODUCER_GROUP_BYTES_MAX));
    frame_add(&push, BYTES("topic"), reply->head.topic);
    frame_add(&push, BYTES("defaultTopic"), BYTES(DEFAULT_TOPIC));
    frame_add_i64(&push, BYTES("defaultTopicQueueNums"), PUSHED_DEFAULT_QUEUES);
    frame_add_i64(&push, BYTES("queueId"), queue);
    frame_add_i64(&push, BYTES("sysFlag"), (int32_t)message->system_flag);
    frame_add_i64(&push, BYTES("flag"), (int32_t)message->user_flag);
    frame_add_i64(&push, BYTES("reconsumeTimes"), message->reconsume_times);
    frame_add(&push, BYTES("unitMode"), BYTES("false"));
    frame_add(&push, BYTES("properties"), message->properties);
    frame_add_i64(&push, BYTES("bornTimestamp"), (int64_t)message->born_ms);
    frame_add(&push, BYTES("bornHost"), bytes_of_text(address_show(message->born_address).text));
    frame_add_i64(&push, BYTES("storeTimestamp"),
                  (int64_t)clock_wall_ms(session->remoting->server.options.clock));
    frame_add(&push, BYTES("storeHost"),
              bytes_of_text(address_show(session_broker_address(session)).text));
    frame_begin_body(&push);
    buffer_append(push.out, message->body);
    frame_end(&push);
    connection_recount(&session->connection);
}
