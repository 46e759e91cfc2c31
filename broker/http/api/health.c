/* health.c: how the whole cluster is doing, whichever node is asked. */
#include "broker/http/forward.h"
#include "broker/ops/reports.h"
#include "proto/health/verdict.h"

static void keep_others(struct exchange *exchange, const void *nodes)
{
    exchange->gathered = json_incref((json_t *)nodes);
}

static void encode_verdict(struct exchange *exchange, const void *report)
{
    json_t *nodes = exchange->gathered;
    json_t *self = (json_t *)report;
    json_object_set_new(self, "reachable", json_true());
    nodes_insert(nodes, self);
    struct verdict verdict = verdict_of(nodes);
    uint64_t now_ms = clock_wall_ms(exchange->http->server.options.clock);
    exchange_reply_json(exchange, json_pack("{sssosIsssIsO}", "health", health_name(verdict.health),
                                            "problems", verdict.problems, "pending",
                                            verdict.pending, "node", node_text(self, "node"),
                                            "nowMs", (json_int_t)now_ms, "nodes", nodes));
}

enum status serve_cluster_health(struct exchange *exchange, struct error *error)
{
    (void)error;
    bool has_others = exchange->gathered != NULL;
    struct report_request request = {
        .head = exchange_op(exchange, has_others ? OP_CLUSTER : OP_SURVEY)};
    return exchange_call(exchange, &request.head, has_others ? encode_verdict : keep_others);
}

/* A slave fires nothing, so its own rates say nothing of the cluster. */
enum status serve_cluster_rates(struct exchange *exchange, struct error *error)
{
    if (!ops_not_master(exchange->http->options.ops))
        return serve_report(exchange, error);
    error_set(error, STATUS_BUSY, "this node is not the master");
    error_because(error, REASON_NOT_MASTER);
    return exchange_forward(exchange, error) ? STATUS_OK : error->status;
}
