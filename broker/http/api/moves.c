/* moves.c: beginning a rebalance or a drain. */
#include "broker/ops/moves.h"

#include "broker/http/routes.h"

static void encode_report(struct exchange *exchange, const void *report)
{
    exchange_reply_json(exchange, json_incref((json_t *)report));
}

enum status serve_move_keys(struct exchange *exchange, struct error *error)
{
    struct node_command command = {exchange_op(exchange, exchange->route->op),
                                   exchange_text(exchange, "brokerName"),
                                   exchange_flag(exchange, "force")};
    if (command.head.op == OP_DRAIN && !command.node.data)
        return error_set(error, STATUS_INVALID, "a drain needs a brokerName");
    return exchange_call(exchange, &command.head, encode_report);
}
