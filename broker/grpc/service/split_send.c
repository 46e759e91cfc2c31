/* split_send.c: a send whose messages have keys of several broker groups. One group after another
 * is forwarded its share, which it stores whole or not at all, and each message has its own status
 * in the answer. */
#include "broker/forward/hop.h"
#include "broker/grpc/forward.h"
#include "broker/grpc/service/handlers.h"
#include "broker/ops/owners.h"
#include "proto/model/message.h"

/* It is the call's `progress`. An entry of the response is NULL until its share has ended. */
struct split_send {
    const char **owners; /* for each message */
    const char *current;
    Pb__SendResponse response;
};

/* A message without a key goes where the one before it goes. */
bool split_send_plan(struct rpc *rpc, struct bytes topic, struct bytes batch)
{
    size_t count = RPC_REQUEST(rpc, Pb__SendRequest)->n_messages;
    struct ops *ops = rpc->grpc->ops;
    struct split_send split = {
        pb_allocate(&rpc->arena, count * sizeof(char *)),
        .response = {PB(send_response), .n_entries = count,
                     .entries = PB_LIST(&rpc->arena, Pb__SendResult, count)}};
    const char *owner = NULL;
    size_t change_count = 0;
    struct message message = {0};
    struct error scratch;
    for (size_t i = 0; i < count && batch_entry_decode(&batch, &message); i++) {
        struct bytes name = ops_owner_of(ops, topic, message.properties, &scratch);
        if (name.size && !(owner && bytes_equal(name, bytes_of_text(owner)))) {
            owner = memcpy(pb_allocate(&rpc->arena, name.size + 1), name.data, name.size);
            for (size_t before = 0; change_count == 0 && before < i; before++)
                split.owners[before] = owner;
            change_count++;
        }
        split.owners[i] = owner;
    }
    if (change_count > 1)
        rpc->progress = pb_copy(&rpc->arena, &split, sizeof(split));
    return change_count > 1;
}

static void take_answer(struct rpc *rpc, struct bytes answer, Pb__Status *failure)
{
    const Pb__SendRequest *request = RPC_REQUEST(rpc, Pb__SendRequest);
    struct split_send *split = rpc->progress;
    struct pb_arena *arena = &rpc->arena;
    const Pb__SendResponse *share =
        failure ? NULL
                : (Pb__SendResponse *)pb_decode(arena, &pb__send_response__descriptor, answer);
    if (!failure)
        failure = share ? share->status
                        : pb_status(arena, PB__CODE__INTERNAL_SERVER_ERROR,
                                    "unconfirmed: the master's answer is malformed");
    for (size_t i = 0, taken = 0; i < request->n_messages; i++) {
        if (strcmp(split->owners[i], split->current) != 0)
            continue;
        struct bytes id = bytes_of_pb(request->messages[i]->system_properties->message_id);
        split->response.entries[i] =
            share && taken < share->n_entries
                ? share->entries[taken++]
                : PB_NEW(arena, Pb__SendResult, PB(send_result), .status = failure,
                         .message_id = pb_text(arena, id));
    }
}

static enum status reply(struct rpc *rpc, Pb__SendResponse *response)
{
    response->status = response->entries[0]->status;
    for (size_t i = 1; i < response->n_entries; i++)
        if (response->entries[i]->status->code != response->entries[0]->status->code)
            response->status =
                pb_status(&rpc->arena, PB__CODE__MULTIPLE_RESULTS, "the entries' results differ");
    return rpc_reply(rpc, &response->base);
}

enum status split_send_proceed(struct rpc *rpc)
{
    const Pb__SendRequest *request = RPC_REQUEST(rpc, Pb__SendRequest);
    struct split_send *split = rpc->progress;
    size_t first = 0;
    while (first < request->n_messages && split->response.entries[first])
        first++;
    if (first == request->n_messages)
        return reply(rpc, &split->response);

    split->current = split->owners[first];
    Pb__SendRequest share = {
        PB(send_request), .messages = PB_LIST(&rpc->arena, Pb__SentMessage, request->n_messages)};
    for (size_t i = first; i < request->n_messages; i++)
        if (strcmp(split->owners[i], split->current) == 0)
            share.messages[share.n_messages++] = request->messages[i];
    rpc_forward_share(rpc, bytes_of_text(split->current), &share.base, take_answer);
    return STATUS_WOULD_BLOCK;
}
