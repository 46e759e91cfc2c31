/* callbacks.c: making, changing, showing and deleting callbacks. */
#include "broker/ops/callbacks.h"

#include "broker/http/routes.h"

static struct op_request head_of(const struct exchange *exchange, enum op_id op)
{
    return (struct op_request){.op = op, .group = exchange_parameter(exchange, "name")};
}

static void encode_report(struct exchange *exchange, const void *report)
{
    exchange_reply_json(exchange, json_incref((json_t *)report));
}

enum status serve_callbacks(struct exchange *exchange, struct error *error)
{
    (void)error;
    struct op_request request = head_of(exchange, OP_LIST_CALLBACKS);
    return exchange_call(exchange, &request, encode_report);
}

static void encode_result(struct exchange *exchange, const void *result)
{
    const struct callback_result *set = result;
    /* The node that asks copies it to the other broker groups, and does not show it. */
    if (exchange->connection->origin.one_group)
        json_object_set_new(set->report, "definition", json_of_bytes(set->definition));
    encode_report(exchange, set->report);
}

static enum callback_change change_of(const char *method)
{
    if (strcmp(method, "PUT") == 0)
        return CALLBACK_PUT;
    return strcmp(method, "PATCH") == 0 ? CALLBACK_PATCH : CALLBACK_ROTATE;
}

enum status serve_set_callback(struct exchange *exchange, struct error *error)
{
    (void)error;
    struct set_callback_request request = {head_of(exchange, OP_SET_CALLBACK),
                                           change_of(exchange->route->method), exchange->body,
                                           exchange_text(exchange, "definition")};
    if (request.definition.data)
        request.change = CALLBACK_COPY;
    return exchange_call(exchange, &request.head, encode_result);
}

enum status serve_delete_callback(struct exchange *exchange, struct error *error)
{
    (void)error;
    struct op_request request = head_of(exchange, OP_DELETE_CALLBACK);
    return exchange_call(exchange, &request, exchange_reply_empty);
}
