/* table.c: the operations that concern all broker groups. Any other is one group's, and is
 * forwarded if that is not this node's. */
#include "broker/http/gather/gather.h"
#include "broker/ops/owners.h"

static const struct gathering *const gatherings[OP_COUNT] = {
    [OP_STATUS] = &gather_node_report,
    [OP_RATES] = &gather_node_report,
    [OP_LIST_TOPICS] = &gather_names,
    [OP_LIST_GROUPS] = &gather_names,
    [OP_LIST_CALLBACKS] = &gather_sum,
    [OP_COUNT_TIMERS] = &gather_sum,
    [OP_LIST_TIMERS] = &gather_timers,

    [OP_POP] = &gather_receive,
    [OP_LIST_DEAD_LETTERS] = &gather_dead_letters,
    [OP_RESEND_DEAD_LETTERS] = &gather_clearing,
    [OP_DISCARD_DEAD_LETTERS] = &gather_clearing,

    [OP_SET_TOPIC] = &gather_change,
    [OP_CONTROL_TOPIC] = &gather_change,
    [OP_DELETE_TOPIC] = &gather_topic_deletion,
    [OP_CONTROL_GROUP] = &gather_change,
    [OP_CANCEL_TIMERS] = &gather_change,
    [OP_FIRE_TIMERS] = &gather_change,
    [OP_DELETE_GROUP] = &gather_change,
    [OP_SET_CALLBACK] = &gather_callback,
    [OP_DELETE_CALLBACK] = &gather_change,
};

/* A slave gathers a receive even from a single group, so that its wait outlasts a master. */
const struct gathering *gathering_for(const struct exchange *exchange, enum op_id op)
{
    const struct ops *ops = exchange->http->options.ops;
    const struct origin *origin = &exchange->connection->origin;
    if (!gatherings[op] || origin->one_group || !route_spans_cluster(exchange->route))
        return NULL;
    return forwarding_has_other_groups(ops) || (op == OP_POP && ops_not_master(ops))
               ? gatherings[op]
               : NULL;
}

bool gathering_meets_move(const struct exchange *exchange)
{
    enum op_id op = exchange->op;
    return exchange->connection->origin.one_group &&
           (op == OP_LIST_TIMERS || op == OP_COUNT_TIMERS || op == OP_LIST_TOPICS ||
            op == OP_STATUS || op == OP_CANCEL_TIMERS || op == OP_FIRE_TIMERS) &&
           ops_timers_are_moving(exchange->http->options.ops,
                                 exchange_parameter(exchange, "topic"));
}
