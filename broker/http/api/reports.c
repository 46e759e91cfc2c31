/* reports.c: health, the broker's reports, and changes to topics and groups. */
#include "broker/ops/reports.h"

#include "broker/http/embed.h"
#include "broker/http/routes.h"
#include "broker/ops/admin.h"
#include "broker/ops/timers.h"

EMBED(openapi, "broker/http/openapi.yaml")

/* The event loop answers, so a broker that is starting or stalled answers no probe. */
enum status serve_health(struct exchange *exchange, struct error *error)
{
    (void)error;
    exchange_reply_bytes(exchange, "text/plain", BYTES("ok\n"));
    return STATUS_OK;
}

enum status serve_master_health(struct exchange *exchange, struct error *error)
{
    if (ops_serving(exchange->http->options.ops))
        return serve_health(exchange, error);
    buffer_append(exchange_content(exchange), BYTES("not taking sends\n"));
    exchange_reply(exchange, HTTP_STATUS_SERVICE_UNAVAILABLE, "text/plain");
    return STATUS_OK;
}

static json_t *name_inputs(const struct input *inputs)
{
    json_t *names = json_array();
    for (const struct input *input = inputs; input && input->name; input++)
        json_array_append_new(names, json_string(input->name));
    return names;
}

enum status serve_index(struct exchange *exchange, struct error *error)
{
    (void)error;
    json_t *list = json_array();
    for (const struct route *route = routes; route->path; route++)
        if (route->kind != ROUTE_PAGE)
            json_array_append_new(list, json_pack("{sssssoso}", "method", route->method, "path",
                                                  route->path, "query", name_inputs(route->query),
                                                  "members", name_inputs(route->members)));
    exchange_reply_json(exchange, json_pack("{so}", "routes", list));
    return STATUS_OK;
}

enum status serve_openapi(struct exchange *exchange, struct error *error)
{
    (void)error;
    exchange_reply_bytes(exchange, "application/yaml", openapi());
    return STATUS_OK;
}

static void encode_report(struct exchange *exchange, const void *report)
{
    exchange_reply_json(exchange, json_incref((json_t *)report));
}

enum status serve_report(struct exchange *exchange, struct error *error)
{
    (void)error;
    struct report_request request = {exchange_op(exchange, exchange->route->op),
                                     exchange_query_number(exchange, "from", 0)};
    return exchange_call(exchange, &request.head, encode_report);
}

/* The report is a list of one. */
static void encode_one(struct exchange *exchange, const void *report)
{
    const char *list = exchange->route->op == OP_LIST_TOPICS ? "topics" : "groups";
    encode_report(exchange, json_array_get(json_object_get(report, list), 0));
}

enum status serve_one(struct exchange *exchange, struct error *error)
{
    (void)error;
    struct report_request request = {.head = exchange_op(exchange, exchange->route->op)};
    return exchange_call(exchange, &request.head, encode_one);
}

static struct optional_number optional_member(const struct exchange *exchange, const char *member)
{
    const json_t *value = json_object_get(exchange->body, member);
    return (struct optional_number){value != NULL, json_integer_value(value)};
}

enum status serve_set_topic(struct exchange *exchange, struct error *error)
{
    (void)error;
    struct set_topic_request request = {.head = exchange_op(exchange, OP_SET_TOPIC),
                                        .write_queues = optional_member(exchange, "queues"),
                                        .permissions = optional_member(exchange, "permissions")};
    return exchange_call(exchange, &request.head, exchange_reply_empty);
}

enum status serve_delete_topic(struct exchange *exchange, struct error *error)
{
    (void)error;
    struct delete_topic_request request = {exchange_op(exchange, OP_DELETE_TOPIC),
                                           exchange_query_flag(exchange, "force")};
    return exchange_call(exchange, &request.head, exchange_reply_empty);
}

enum status serve_delete_group(struct exchange *exchange, struct error *error)
{
    (void)error;
    struct op_request request = exchange_op(exchange, OP_DELETE_GROUP);
    return exchange_call(exchange, &request, exchange_reply_empty);
}
