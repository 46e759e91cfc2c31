/* consume.c: receiving messages, and acknowledging them, hiding them or reporting their failure. */
#include "broker/http/routes.h"
#include "broker/ops/consume/pop.h"
#include "broker/ops/consume/receipt.h"

enum {
    INVISIBLE_MS_DEFAULT = 30 * 1000,
    WAIT_MS_MAX = 30 * 1000,
    FILTER_TEXT_BYTES_MAX = 64 * KIB,
};

static json_t *show_receipt(struct receipt_handle receipt)
{
    return json_string(receipt_show(receipt).text);
}

static enum status read_receipt(const struct exchange *exchange, struct receipt_handle *receipt,
                                struct error *error)
{
    return receipt_parse(exchange_parameter(exchange, "receipt"), receipt, error);
}

static enum status read_invisible(const struct exchange *exchange, int64_t *invisible_ms,
                                  struct error *error)
{
    uint64_t duration_ms = INVISIBLE_MS_DEFAULT;
    TRY(exchange_duration(exchange, "invisible", &duration_ms, error));
    *invisible_ms = (int64_t)min_u64(duration_ms, INT64_MAX);
    return STATUS_OK;
}

static void encode_messages(struct exchange *exchange, const void *result)
{
    const struct pop_response *response = result;
    struct buffer *out = exchange_content(exchange);
    size_t inflation_bytes = INFLATION_BYTES_MAX;
    buffer_append(out, BYTES("{\"messages\":["));
    for (size_t i = 0; i < response->messages.count; i++) {
        struct delivery delivery = message_batch_get(&response->messages, i);
        json_t *object = message_json_received(&delivery);
        json_object_set_new(object, "receipt", show_receipt(pop_receipt(response, &delivery)));
        buffer_append(out, i ? BYTES(",") : BYTES(""));
        message_json_write(out, object, &delivery.message, &inflation_bytes);
    }
    buffer_append(out, BYTES("]}\n"));
    exchange_reply(exchange, HTTP_STATUS_OK, JSON_TYPE);
}

enum status serve_receive(struct exchange *exchange, struct error *error)
{
    struct bytes tags = exchange_text(exchange, "tags");
    struct bytes sql = exchange_text(exchange, "sql");
    struct pop_request request = {
        .head = exchange_op(exchange, OP_POP),
        .filter = sql.size ? (struct filter){FILTER_SQL, sql}
                           : (struct filter){FILTER_TAGS, tags.size ? tags : BYTES("*")},
        .queue = -1,
        .count_max = (uint64_t)exchange_number(exchange, "max", 1),
        .subscribe = true,
    };
    TRY(exchange_duration(exchange, "wait", &request.wait_ms, error));
    TRY(read_invisible(exchange, &request.invisible_ms, error));
    if (request.count_max < 1 || request.count_max > POP_MESSAGES_MAX)
        return error_set(error, STATUS_INVALID, "max is from 1 to %d", POP_MESSAGES_MAX);
    if (request.wait_ms > WAIT_MS_MAX)
        return error_set(error, STATUS_INVALID, "wait is at most %ds", WAIT_MS_MAX / 1000);
    if (tags.size && sql.size)
        return error_set(error, STATUS_INVALID, "give only one of tags and sql");
    if (tags.size + sql.size > FILTER_TEXT_BYTES_MAX)
        return error_set(error, STATUS_INVALID, "the filter is too long");
    if (request.wait_ms)
        TRY(exchange_begin_long_poll(exchange, request.wait_ms, error));
    return exchange_call(exchange, &request.head, encode_messages);
}

enum status serve_ack(struct exchange *exchange, struct error *error)
{
    struct ack_request request = {.head = exchange_op(exchange, OP_ACK)};
    TRY(read_receipt(exchange, &request.receipt, error));
    return exchange_call(exchange, &request.head, exchange_reply_empty);
}

static void encode_receipt(struct exchange *exchange, const void *result)
{
    const struct extend_response *response = result;
    if (response->dead)
        exchange_reply_json(exchange, json_pack("{sb}", "dead", true));
    else
        exchange_reply_json(exchange,
                            json_pack("{sosI}", "receipt", show_receipt(response->receipt),
                                      "invisibleMs", (json_int_t)response->invisible_ms));
}

enum status serve_extend(struct exchange *exchange, struct error *error)
{
    struct extend_request request = {.head = exchange_op(exchange, OP_EXTEND),
                                     .backs_off = exchange_flag(exchange, "retry"),
                                     .dead_letter = exchange_flag(exchange, "dead"),
                                     .reason = exchange_text(exchange, "reason")};
    if (request.backs_off + request.dead_letter + (exchange_text(exchange, "invisible").size > 0) >
        1)
        return error_set(error, STATUS_INVALID, "give only one of invisible, retry and dead");
    /* A node that has gathered too many messages gives some back, which no worker has seen. */
    request.uncounted = exchange->connection->origin.one_group;
    TRY(read_receipt(exchange, &request.receipt, error));
    TRY(read_invisible(exchange, &request.invisible_ms, error));
    return exchange_call(exchange, &request.head, encode_receipt);
}
