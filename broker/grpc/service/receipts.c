/* receipts.c: what a consumer does with a message that it has received. A receipt handle has the
 * same text as over HTTP. */
#include "broker/grpc/service/handlers.h"
#include "broker/ops/consume/receipt.h"

enum {
    ACK_ENTRIES_MAX = 1024
};

ProtobufCBinaryData show_receipt(struct pb_arena *arena, struct receipt_handle receipt)
{
    return pb_text(arena, bytes_of_text(receipt_show(receipt).text));
}

static enum status read_receipt(struct rpc *rpc, ProtobufCBinaryData handle,
                                struct receipt_handle *receipt, struct error *error)
{
    enum status status = receipt_parse(bytes_of_pb(handle), receipt, error);
    return status == STATUS_OK ? status
                               : refuse_with(rpc, PB__CODE__INVALID_RECEIPT_HANDLE, status);
}

enum status read_invisible_ms(struct rpc *rpc, enum op_id op, const Pb__Time *duration,
                              int64_t *invisible_ms, struct error *error)
{
    *invisible_ms = duration ? pb_time_ms(duration) : 0;
    enum status status = duration
                             ? pop_check_invisible(rpc->grpc->settings, op, *invisible_ms, error)
                             : error_set(error, STATUS_INVALID, "give an invisible duration");
    return status == STATUS_OK ? status
                               : refuse_with(rpc, PB__CODE__ILLEGAL_INVISIBLE_TIME, status);
}

/* A push consumer retries every second, forever, unless it is told that the handle is invalid.
 * Some applications look for the code's name in the error's text. */
static enum status ask_about_receipt(struct rpc *rpc, const struct op_request *request,
                                     void *result, size_t size, struct error *error)
{
    enum status status = rpc_ask(rpc, request, result, size, error);
    if (status != STATUS_NOT_FOUND)
        return status;
    return refuse_with(rpc, PB__CODE__INVALID_RECEIPT_HANDLE,
                       error_wrap(error, "INVALID_RECEIPT_HANDLE"));
}

/* The status that all entries have, or else MULTIPLE_RESULTS. */
static Pb__Status *common_status(struct pb_arena *arena, const Pb__AckResponse *response)
{
    Pb__Status *first = response->entries[0]->status;
    for (size_t i = 1; i < response->n_entries; i++)
        if (response->entries[i]->status->code != first->code)
            return pb_status(arena, PB__CODE__MULTIPLE_RESULTS, "the entries' results differ");
    return first;
}

/* So that all entries share one wait for their look-ups. */
static void prefetch_entries(const struct rpc *rpc, struct ack_request ack)
{
    const Pb__AckRequest *request = RPC_REQUEST(rpc, Pb__AckRequest);
    struct error ignored;
    for (size_t i = 1; i < request->n_entries; i++)
        if (receipt_parse(bytes_of_pb(request->entries[i]->receipt_handle), &ack.receipt,
                          &ignored) == STATUS_OK)
            ops_prefetch(rpc->grpc->ops, &ack.head);
}

enum status grpc_ack(struct rpc *rpc, struct error *error)
{
    const Pb__AckRequest *request = RPC_REQUEST(rpc, Pb__AckRequest);
    struct pb_arena *arena = &rpc->arena;
    struct ack_request ack = {.head.op = OP_ACK};
    TRY(read_topic(rpc, request->topic, &ack.head.topic, error));
    TRY(read_group(rpc, request->group, &ack.head.group, error));
    if (request->n_entries == 0 || request->n_entries > ACK_ENTRIES_MAX)
        return error_set(error, STATUS_INVALID, "an acknowledgement has 1 to %d entries",
                         ACK_ENTRIES_MAX);

    /* After a wait, it goes on from the first entry that has no result yet. */
    if (!rpc->progress) {
        rpc->progress = PB_NEW(arena, Pb__AckResponse, PB(ack_response),
                               .entries = PB_LIST(arena, Pb__AckResult, request->n_entries));
        prefetch_entries(rpc, ack);
    }
    Pb__AckResponse *response = rpc->progress;
    while (response->n_entries < request->n_entries) {
        const Pb__AckEntry *entry = request->entries[response->n_entries];
        enum status status = read_receipt(rpc, entry->receipt_handle, &ack.receipt, error);
        if (status == STATUS_OK)
            status = ask_about_receipt(rpc, &ack.head, NULL, 0, error);
        if (status == STATUS_WOULD_BLOCK)
            return status;
        response->entries[response->n_entries++] =
            PB_NEW(arena, Pb__AckResult, PB(ack_result),
                   .message_id = pb_text(arena, bytes_of_pb(entry->message_id)),
                   .receipt_handle = pb_text(arena, bytes_of_pb(entry->receipt_handle)),
                   .status = status == STATUS_OK ? pb_ok(arena) : refusal_status(rpc, error));
    }
    response->status = common_status(arena, response);
    return rpc_reply(rpc, &response->base);
}

enum status grpc_change_invisible(struct rpc *rpc, struct error *error)
{
    const Pb__ChangeInvisibleRequest *request = RPC_REQUEST(rpc, Pb__ChangeInvisibleRequest);
    struct pb_arena *arena = &rpc->arena;
    struct extend_request extend = {.head.op = OP_EXTEND};
    struct extend_response extended = {0};
    TRY(read_topic(rpc, request->topic, &extend.head.topic, error));
    TRY(read_group(rpc, request->group, &extend.head.group, error));
    TRY(read_invisible_ms(rpc, OP_EXTEND, request->invisible_duration, &extend.invisible_ms,
                          error));
    TRY(read_receipt(rpc, request->receipt_handle, &extend.receipt, error));
    enum status status = ask_about_receipt(rpc, &extend.head, &extended, sizeof(extended), error);
    if (status == STATUS_WOULD_BLOCK)
        return status;

    /* Java's consumer takes the response's handle even from a refusal, so that repeats the old. */
    bool changed = status == STATUS_OK;
    Pb__ChangeInvisibleResponse response = {
        PB(change_invisible_response),
        .status = changed ? pb_ok(arena) : refusal_status(rpc, error),
        .receipt_handle = show_receipt(arena, changed ? extended.receipt : extend.receipt)};
    return rpc_reply(rpc, &response.base);
}

/* A FIFO consumer retries this until it succeeds, and consumes nothing meanwhile. So a handle that
 * is no longer pending succeeds too: its message is dead already, or will be delivered again. */
enum status grpc_dead_letter(struct rpc *rpc, struct error *error)
{
    const Pb__DeadLetterRequest *request = RPC_REQUEST(rpc, Pb__DeadLetterRequest);
    struct extend_request extend = {
        .head.op = OP_EXTEND, .dead_letter = true, .reason = BYTES("its consumer gave up")};
    TRY(read_topic(rpc, request->topic, &extend.head.topic, error));
    TRY(read_group(rpc, request->group, &extend.head.group, error));
    TRY(read_receipt(rpc, request->receipt_handle, &extend.receipt, error));
    enum status status = rpc_ask(rpc, &extend.head, NULL, 0, error);
    return status == STATUS_OK || status == STATUS_NOT_FOUND ? rpc_reply_ok(rpc) : status;
}
