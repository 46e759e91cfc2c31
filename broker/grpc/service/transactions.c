/* transactions.c: a producer's commit or rollback, and the broker's question for it. A
 * transaction's id is "position-offset", from the result of its send. If the send was forwarded,
 * "-issuer" follows as in a receipt, since the client ends it at the node that it had asked. */
#include <inttypes.h>

#include "broker/grpc/channel.h"
#include "broker/grpc/service/handlers.h"
#include "broker/grpc/service/message.h"
#include "broker/ops/consume/receipt.h"
#include "broker/ops/producers.h"
#include "broker/ops/send.h"

ProtobufCBinaryData show_transaction_id(const struct rpc *rpc, struct pb_arena *arena,
                                        uint64_t position, uint64_t offset)
{
    char text[64];
    int size = snprintf(text, sizeof(text), "%" PRIu64 "-%" PRIu64, position, offset);
    if (rpc->channel->connection->origin.hops)
        (void)snprintf(text + size, sizeof(text) - (size_t)size, "-%" PRIu32,
                       receipt_issuer(bytes_of_text(rpc->grpc->settings->broker_name)));
    return pb_text(arena, bytes_of_text(text));
}

static enum status read_transaction_id(struct rpc *rpc, struct bytes text,
                                       struct end_transaction_request *end, struct error *error)
{
    struct bytes rest = text;
    int64_t position;
    int64_t offset;
    int64_t issuer = 0;
    if (!bytes_to_i64(bytes_split(&rest, '-'), &position) ||
        !bytes_to_i64(bytes_split(&rest, '-'), &offset) ||
        (rest.size && !bytes_to_i64(rest, &issuer)))
        return refuse_with(rpc, PB__CODE__INVALID_TRANSACTION_ID,
                           error_set(error, STATUS_INVALID, "\"%s\" is not a transaction id",
                                     bytes_show(text).text));
    end->position = (uint64_t)position;
    end->offset = (uint64_t)offset;
    end->issuer = (uint32_t)issuer;
    return STATUS_OK;
}

enum status grpc_end_transaction(struct rpc *rpc, struct error *error)
{
    const Pb__EndTransactionRequest *request = RPC_REQUEST(rpc, Pb__EndTransactionRequest);
    struct end_transaction_request end = {.head.op = OP_END_TRANSACTION};
    if (request->resolution == PB__END_TRANSACTION_REQUEST__RESOLUTION__COMMIT)
        end.outcome = TRANSACTION_COMMIT;
    if (request->resolution == PB__END_TRANSACTION_REQUEST__RESOLUTION__ROLLBACK)
        end.outcome = TRANSACTION_ROLL_BACK;
    TRY(read_topic(rpc, request->topic, &end.producer_group, error));
    TRY(read_transaction_id(rpc, bytes_of_pb(request->transaction_id), &end, error));
    TRY(rpc_ask(rpc, &end.head, NULL, 0, error));
    return rpc_reply_ok(rpc);
}

void push_recover_transaction(struct op_session *session, const struct half *half,
                              uint64_t wait_position)
{
    struct rpc *rpc = rpc_answering(session, wait_position);
    struct pb_arena arena = {0};
    struct delivery delivery = {.message = half->message,
                                .queue = half->queue,
                                .store_ms = half->accepted_ms,
                                .store_address = op_session_broker_address(session)};
    Pb__Resource topic = {PB(resource), PB_OPTIONAL(name, pb_bytes(half->topic_name))};
    Pb__RecoverTransaction question = {
        PB(recover_transaction), .message = message_to_pb(rpc->grpc, &arena, &delivery, &topic),
        .transaction_id =
            show_transaction_id(rpc, &arena, half->txn_id.position, half->txn_id.number)};
    Pb__ServerCommand command = {PB(server_command), .status = pb_ok(&arena),
                                 .recover_transaction = &question};
    rpc_write(rpc, &command.base);
    pb_arena_clear(&arena);
}
