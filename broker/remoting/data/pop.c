/* pop.c: pops, acknowledgements and changes of the invisible time.
 *
 * A client builds a message's receipt handle from the answer's fields, and sends it back as
 * `extraInfo`:
 *
 *   startOffset popTime invisibleTime reviveQid isRetry brokerName queueId offset
 *
 * Our serial travels as reviveQid, which clients hold in a signed int. It tells a redelivered
 * message from the topic's own at the same offset, so isRetry is always 0, and clients always name
 * the real topic. */
#include "broker/ops/consume/pop.h"

#include <inttypes.h>

#include "broker/remoting/consume_handlers.h"

static void add_receipt(struct frame_writer *reply, struct receipt_handle receipt,
                        uint64_t invisible_ms)
{
    frame_add_i64(reply, BYTES("popTime"), (int64_t)receipt.popped_ms);
    frame_add_i64(reply, BYTES("invisibleTime"), (int64_t)invisible_ms);
    frame_add_i64(reply, BYTES("reviveQid"), (int32_t)receipt.serial);
}

static void add_offsets(struct frame_writer *reply, struct buffer *text,
                        const struct pop_response *popped)
{
    text->size = 0;
    buffer_printf(text, "0 %u %" PRIu64, popped->queue, message_batch_offset(&popped->messages, 0));
    frame_add(reply, BYTES("startOffsetInfo"), buffer_bytes(text));
    for (size_t i = 1; i < popped->messages.count; i++)
        buffer_printf(text, ",%" PRIu64, message_batch_offset(&popped->messages, i));
    frame_add(reply, BYTES("msgOffsetInfo"), buffer_bytes(text));
}

static void encode_popped(const struct op_caller *caller, const void *result,
                          uint64_t wait_position)
{
    const struct pop_response *popped = result;
    struct session *session = session_of(caller->session);
    struct frame_writer reply = reply_begin(
        reply_to(caller, wait_position), popped->messages.count ? RESPONSE_OK : RESPONSE_POP_EMPTY);
    add_receipt(&reply, popped->receipt, popped->invisible_ms);
    frame_add_i64(&reply, BYTES("restNum"), (int64_t)popped->left_count);
    if (popped->messages.count)
        add_offsets(&reply, &session->remoting->text, popped);
    reply_end_with_messages(&reply, session, &popped->messages);
}

enum status handle_pop(struct request *request, struct error *error)
{
    struct pop_request pop = {
        .head = request->head,
        .filter = {filter_kind_named(frame_field(request->frame, BYTES("expType"))),
                   frame_field(request->frame, BYTES("exp"))},
        .count_max = request_bounded(request, "maxMsgNums", 0, UINT64_MAX),
        .wait_ms = request_bounded(request, "pollTime", 0, UINT64_MAX),
        .subscribe = request_flag(request, "subscribe"),
        .from_end = request_i64_or(request, "initMode", 0) == 1,
        .orderly = request_flag(request, "order"),
    };
    TRY(request_i64(request, "invisibleTime", &pop.invisible_ms, error));
    TRY(request_i64(request, "queueId", &pop.queue, error));
    return request_run(request, &pop.head, encode_popped, error);
}

static enum status read_receipt(const struct request *request, struct receipt_handle *receipt,
                                struct error *error)
{
    struct bytes text;
    int64_t offset;
    TRY(request_text(request, "extraInfo", &text, error));
    TRY(request_i64(request, "offset", &offset, error));

    int64_t parts[4];
    struct bytes rest = text;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (!bytes_to_i64(bytes_split(&rest, ' '), &parts[i]))
            return error_set(error, STATUS_INVALID, "extraInfo \"%s\" is not the receipt of a pop",
                             bytes_show(text).text);
    *receipt = (struct receipt_handle){(uint64_t)parts[1], (uint32_t)parts[3], (uint64_t)offset, 0};
    return STATUS_OK;
}

/* A change of the invisible time needs the same look-up as an acknowledgement. */
void prefetch_ack(const struct request *request)
{
    struct ack_request ack = {.head = request->head};
    struct error error;
    ack.head.op = OP_ACK;
    if (read_receipt(request, &ack.receipt, &error) == STATUS_OK)
        ops_prefetch(request->ops, &ack.head);
}

enum status handle_ack(struct request *request, struct error *error)
{
    struct ack_request ack = {.head = request->head};
    TRY(read_receipt(request, &ack.receipt, error));
    return request_run(request, &ack.head, encode_empty, error);
}

static void encode_extended(const struct op_caller *caller, const void *result,
                            uint64_t wait_position)
{
    const struct extend_response *extended = result;
    struct frame_writer reply = reply_begin(reply_to(caller, wait_position), RESPONSE_OK);
    add_receipt(&reply, extended->receipt, extended->invisible_ms);
    if (extended->dead)
        frame_add(&reply, BYTES("dead"), BYTES("true"));
    frame_end(&reply);
}

enum status handle_change_invisible(struct request *request, struct error *error)
{
    struct extend_request extend = {request->head, .uncounted = request_flag(request, "suspend")};
    extend.reason = request_field(request, "reason");
    extend.backs_off = request_flag(request, "retry");
    extend.dead_letter = request_flag(request, "dead");
    TRY(request_i64(request, "invisibleTime", &extend.invisible_ms, error));
    TRY(read_receipt(request, &extend.receipt, error));
    return request_run(request, &extend.head, encode_extended, error);
}
