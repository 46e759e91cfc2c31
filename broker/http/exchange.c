#include "broker/http/exchange.h"

#include "base/units.h"
#include "broker/http/bulk.h"
#include "broker/http/gather/gather.h"

void exchange_reset(struct exchange *exchange)
{
    exchange->http->long_poll_count -= exchange->is_long_poll;
    LIST_EACH (part, &exchange->parts, struct part, link)
        part_destroy(part);
    gathering_end(exchange->gather);
    json_decref(exchange->body);
    json_decref(exchange->gathered);
    json_decref(exchange->foreign_items);
    bulk_destroy(exchange->bulk);
    buffer_deinit(&exchange->values);
    buffer_deinit(&exchange->login);
    buffer_deinit(&exchange->allowed);
    *exchange = (struct exchange){.http = exchange->http, .connection = exchange->connection};
    list_init(&exchange->parts);
}

struct bytes exchange_parameter(const struct exchange *exchange, const char *name)
{
    for (size_t i = 0; i < exchange->parameter_count; i++)
        if (bytes_equal(exchange->parameters[i].name, bytes_of_text(name)))
            return exchange->parameters[i].value;
    return (struct bytes){0};
}

struct bytes exchange_text(const struct exchange *exchange, const char *member)
{
    return json_bytes(json_object_get(exchange->body, member));
}

int64_t exchange_query_number(const struct exchange *exchange, const char *name, int64_t fallback)
{
    int64_t number;
    return bytes_to_i64(exchange_parameter(exchange, name), &number) ? number : fallback;
}

bool exchange_query_flag(const struct exchange *exchange, const char *name)
{
    return bytes_equal(exchange_parameter(exchange, name), BYTES("true"));
}

int64_t exchange_number(const struct exchange *exchange, const char *member, int64_t fallback)
{
    const json_t *value = json_object_get(exchange->body, member);
    return value ? json_integer_value(value) : fallback;
}

bool exchange_flag(const struct exchange *exchange, const char *member)
{
    return json_is_true(json_object_get(exchange->body, member));
}

enum status exchange_unsigned(const struct exchange *exchange, const char *name, uint64_t *value,
                              struct error *error)
{
    if (!exchange_parameter(exchange, name).data && !json_object_get(exchange->body, name))
        return STATUS_OK;
    int64_t number = exchange_query_number(exchange, name, exchange_number(exchange, name, 0));
    if (number < 0)
        return error_set(error, STATUS_INVALID, "%s must not be negative", name);
    *value = (uint64_t)number;
    return STATUS_OK;
}

enum status exchange_duration(const struct exchange *exchange, const char *member,
                              uint64_t *duration_ms, struct error *error)
{
    struct bytes text = exchange_text(exchange, member);
    if (text.data && units_parse_duration(text, duration_ms, error) != STATUS_OK)
        return error_wrap(error, "%s", member);
    return STATUS_OK;
}

struct op_request exchange_op(const struct exchange *exchange, enum op_id op)
{
    return (struct op_request){op, exchange_parameter(exchange, "topic"),
                               exchange_parameter(exchange, "group")};
}

uint64_t exchange_now_ms(const struct exchange *exchange)
{
    return clock_monotonic_ms(exchange->http->server.options.clock);
}
