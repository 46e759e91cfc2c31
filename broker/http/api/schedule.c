/* schedule.c: sending, moving and cancelling. */
#include "base/base64.h"
#include "base/time/instant.h"
#include "broker/http/routes.h"
#include "broker/ops/timers.h"
#include "proto/remoting/json_text.h"

/* There is no local time here: the client's is unknown, and the broker's means nothing to it. */
static enum status read_at(const struct exchange *exchange, struct bytes text, int64_t *at_ms,
                           struct error *error)
{
    struct zones database = {.source = exchange->http->options.zones};
    uint64_t instant_ms = 0;
    enum status status =
        instant_parse(text, &(struct instant_zones){.database = &database}, &instant_ms, error);
    zones_deinit(&database);
    *at_ms = (int64_t)instant_ms;
    return status == STATUS_OK ? STATUS_OK : error_wrap(error, "at");
}

enum status exchange_due(const struct exchange *exchange, struct due_time *due, struct error *error)
{
    const json_t *delay = json_object_get(exchange->body, "delay");
    const json_t *delay_ms = json_object_get(exchange->body, "delayMs");
    const json_t *at = json_object_get(exchange->body, "at");
    const json_t *due_ms = json_object_get(exchange->body, "dueMs");
    int count = !!delay + !!delay_ms + !!at + !!due_ms;
    if (count > 1)
        return error_set(error, STATUS_INVALID, "give only one of delay, delayMs, at and dueMs");
    if (count == 0)
        return STATUS_OK;

    due->kind = delay || delay_ms ? DUE_AFTER : DUE_AT;
    due->ms = json_integer_value(due_ms ? due_ms : delay_ms);
    if (delay) {
        uint64_t duration_ms = 0;
        TRY(exchange_duration(exchange, "delay", &duration_ms, error));
        due->ms = (int64_t)min_u64(duration_ms, INT64_MAX);
    }
    return at ? read_at(exchange, json_bytes(at), &due->ms, error) : STATUS_OK;
}

typedef ARRAY(struct property) property_list;

static enum status read_properties(json_t *object, property_list *properties, struct error *error)
{
    const char *text;
    json_t *value;
    json_object_foreach (object, text, value) {
        struct bytes name = bytes_of_text(text);
        if (json_is_null(value))
            continue;
        if (!name.size || !json_string_length(value))
            return error_set(error, STATUS_INVALID,
                             "the property \"%s\" needs a name, and a string that is not empty",
                             bytes_show(name).text);
        ARRAY_PUSH(properties, {name, json_bytes(value)});
    }
    return STATUS_OK;
}

/* `*body` may point into `decoded`. */
static enum status read_body(const struct exchange *exchange, struct buffer *decoded,
                             struct bytes *body, struct error *error)
{
    struct bytes text = exchange_text(exchange, "body");
    struct bytes encoded = exchange_text(exchange, "bodyBase64");
    if (text.data && encoded.data)
        return error_set(error, STATUS_INVALID, "give only one of body and bodyBase64");
    if (encoded.size && !base64_decode(decoded, encoded, BASE64_STANDARD))
        return error_set(error, STATUS_INVALID, "bodyBase64 is not Base64");
    *body = text.data ? text : buffer_bytes(decoded);
    return STATUS_OK;
}

/* Written without jansson, since this is the most frequent response. The id is UTF-8: it came in
 * JSON, or the broker made it. */
static void encode_sent(struct exchange *exchange, const void *result)
{
    const struct send_result *sent = result;
    struct buffer *out = exchange_content(exchange);
    buffer_append(out, BYTES("{\"id\":"));
    json_text_append(out, sent->id);
    if (sent->handle.size) {
        buffer_append(out, BYTES(",\"handle\":"));
        json_text_append(out, sent->handle);
        buffer_append(out, sent->kept ? BYTES(",\"kept\":true") : BYTES(",\"dueMs\":"));
        if (!sent->kept)
            buffer_append_decimal(out, (int64_t)sent->due_ms);
    }
    if (sent->ended)
        buffer_append(out, BYTES(",\"ended\":true"));
    if (sent->duplicate)
        buffer_append(out, BYTES(",\"duplicate\":true"));
    buffer_append(out, BYTES("}\n"));
    exchange_reply(exchange, HTTP_STATUS_OK, JSON_TYPE);
}

enum status serve_send(struct exchange *exchange, struct error *error)
{
    struct bytes path_key = exchange_parameter(exchange, "key");
    struct send_options options = {
        .key = path_key.data ? path_key : exchange_text(exchange, "key"),
        .keep = exchange_flag(exchange, "keep"),
        .every = exchange_text(exchange, "every"),
        .cron = exchange_text(exchange, "cron"),
        .zone = exchange_text(exchange, "zone"),
        .has_times = json_object_get(exchange->body, "times") != NULL,
        .times = exchange_number(exchange, "times", 0),
        .start = exchange_text(exchange, "start"),
        .until = exchange_text(exchange, "until"),
        .missed = exchange_text(exchange, "missed"),
        .expire = exchange_text(exchange, "expire"),
        .jitter = exchange_text(exchange, "jitter"),
        .if_pending = exchange_text(exchange, "ifPending"),
        .id = exchange_text(exchange, "id"),
        .tag = exchange_text(exchange, "tag"),
    };
    struct send_request request = {.head = exchange_op(exchange, OP_SEND),
                                   .options = &options,
                                   .queue = exchange_number(exchange, "queue", -1),
                                   .reconsume_times_max = SEND_RETRIES_OF_GROUP};
    TRY(exchange_due(exchange, &options.due, error));

    property_list properties = {0};
    struct buffer decoded = {0};
    enum status status =
        read_properties(json_object_get(exchange->body, "properties"), &properties, error);
    options.properties = properties.items;
    options.property_count = properties.count;
    if (status == STATUS_OK)
        status = read_body(exchange, &decoded, &request.message.body, error);
    if (status == STATUS_OK)
        status = exchange_call(exchange, &request.head, encode_sent);
    buffer_deinit(&decoded);
    free(properties.items);
    return status;
}

enum status serve_cancel(struct exchange *exchange, struct error *error)
{
    struct timer_request request = {.head = exchange_op(exchange, OP_CANCEL),
                                    .key = exchange_parameter(exchange, "key"),
                                    .handle = exchange_parameter(exchange, "handle"),
                                    .id = exchange_parameter(exchange, "id")};
    if (!request.key.data == !request.handle.data)
        return error_set(error, STATUS_INVALID, "give exactly one of key and handle");
    return exchange_call(exchange, &request.head, exchange_reply_empty);
}

void exchange_reply_moved(struct exchange *exchange, const void *result)
{
    const struct move_result *moved = result;
    exchange_reply_json(exchange, json_pack("{sosI}", "handle", json_of_text(moved->handle),
                                            "dueMs", (json_int_t)moved->due_ms));
}

enum status serve_move(struct exchange *exchange, struct error *error)
{
    struct timer_request request = {.head = exchange_op(exchange, OP_MOVE_TIMER),
                                    .key = exchange_parameter(exchange, "key"),
                                    .handle = exchange_parameter(exchange, "handle"),
                                    .fire = exchange_flag(exchange, "fire")};
    TRY(exchange_due(exchange, &request.due, error));
    if ((request.due.kind != DUE_NOT_GIVEN) == request.fire)
        return error_set(error, STATUS_INVALID,
                         "give exactly one of delay, delayMs, at, dueMs and fire");
    return exchange_call(exchange, &request.head, exchange_reply_moved);
}
