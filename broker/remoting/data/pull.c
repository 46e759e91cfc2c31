/* pull.c: pulls, lite pulls, and consumers' requests for a retry. */
#include "broker/ops/consume/pull.h"
#include "broker/remoting/consume_handlers.h"
#include "broker/remoting/report.h"

void reply_end_with_messages(struct frame_writer *reply, struct session *session,
                             const struct message_batch *messages)
{
    frame_begin_body(reply);
    for (size_t i = 0; i < messages->count; i++) {
        struct delivery message = message_batch_get(messages, i);
        if (i == 0)
            buffer_reserve(reply->out,
                           messages->bytes + messages->count * (64 + message.topic.size));
        report_delivery(reply->out, session, message);
    }
    frame_end(reply);
    connection_recount(&session->connection);
}

static void encode_pulled(const struct op_caller *caller, const void *result,
                          uint64_t wait_position)
{
    static const enum response_code codes[] = {
        [PULL_FOUND] = RESPONSE_OK,
        [PULL_AT_END] = RESPONSE_PULL_AT_END,
        [PULL_AGAIN] = RESPONSE_PULL_AGAIN,
        [PULL_OUT_OF_RANGE] = RESPONSE_PULL_OFFSET_MOVED,
    };
    const struct pull_response *pulled = result;
    struct frame_writer reply =
        reply_begin(reply_to(caller, wait_position), codes[pulled->outcome]);
    frame_add_i64(&reply, BYTES("nextBeginOffset"), (int64_t)pulled->next_offset);
    frame_add_i64(&reply, BYTES("minOffset"), (int64_t)pulled->min_offset);
    frame_add_i64(&reply, BYTES("maxOffset"), (int64_t)pulled->max_offset);
    frame_add_i64(&reply, BYTES("suggestWhichBrokerId"), 0);
    frame_add_i64(&reply, BYTES("topicSysFlag"), 0);
    frame_add_i64(&reply, BYTES("groupSysFlag"), 0);
    reply_end_with_messages(&reply, session_of(caller->session), &pulled->messages);
}

enum response_code pull_refusal_code(const struct error *error)
{
    return error->reason == REASON_NO_QUEUE ? RESPONSE_INVALID_PARAMETER : RESPONSE_OK;
}

enum status handle_pull(struct request *request, struct error *error)
{
    int64_t flags = request_i64_or(request, "sysFlag", 0);
    struct pull_request pull = {
        .head = request->head,
        .count_max = request_bounded(request, "maxMsgNums", 0, UINT64_MAX),
        .bytes_max = request_bounded(request, "maxMsgBytes", 0, UINT64_MAX),
        .has_filter = flags & PULL_FLAG_SUBSCRIPTION,
        .filter = subscription_filter(request_field(request, "expressionType"),
                                      request_field(request, "subscription")),
        .subscription_version = request_i64_or(request, "subVersion", 0),
        .done_offset = request_i64_or(request, "commitOffset", -1),
        .commit = flags & PULL_FLAG_COMMIT,
    };
    if (flags & PULL_FLAG_MAY_PARK)
        pull.wait_ms = request_bounded(request, "suspendTimeoutMillis", 0, UINT64_MAX);
    TRY(request_i64(request, "queueOffset", &pull.offset, error));
    TRY(request_i64(request, "queueId", &pull.queue, error));
    return request_run(request, &pull.head, encode_pulled, error);
}

/* A refusal is not sent, which makes every client keep the message and try again itself. */
enum status handle_send_back(struct request *request, struct error *error)
{
    int64_t position;
    int64_t retries_max = request_i64_or(request, "maxReconsumeTimes", -1);
    TRY(request_i64(request, "offset", &position, error));
    struct send_back_request back = {
        request->head, (uint64_t)position, request_i64_or(request, "delayLevel", 0),
        retries_max < 0 ? RETRIES_OF_GROUP : min_u64((uint64_t)retries_max, INT32_MAX),
        request_field(request, "reason")};
    return request_run(request, &back.head, encode_empty, error);
}
