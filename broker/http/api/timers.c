/* timers.c: showing, listing and counting pending timers, cancelling or firing many of them, and
 * the history of a key. */
#include "broker/ops/timers.h"

#include "base/units.h"
#include "broker/http/routes.h"
#include "proto/remoting/json_text.h"

/* Without `inflation_bytes`, the body is left out. */
static void write_timer(struct buffer *out, const struct listed_timer *timer,
                        size_t *inflation_bytes)
{
    json_t *object = message_json(&timer->delivery);
    json_object_update_new(object, json_pack("{sIsosI}", "dueMs", (json_int_t)timer->due_ms,
                                             "handle", json_of_text(timer->handle), "bodyBytes",
                                             (json_int_t)timer->body_bytes));
    if (inflation_bytes)
        message_json_write(out, object, &timer->delivery.message, inflation_bytes);
    else
        json_write(out, object);
}

static void encode_page(struct exchange *exchange, const void *result)
{
    const struct timer_page *page = result;
    struct buffer *out = exchange_content(exchange);
    size_t inflation_bytes = INFLATION_BYTES_MAX;
    bool bodies = exchange_query_flag(exchange, "bodies");
    buffer_append(out, BYTES("{\"timers\":["));
    struct bytes rest = page->timers;
    for (struct listed_timer timer; rest.size && listed_timer_decode(&rest, &timer);) {
        write_timer(out, &timer, bodies ? &inflation_bytes : NULL);
        buffer_append(out, rest.size ? BYTES(",") : BYTES(""));
    }
    buffer_append(out, BYTES("]"));
    if (page->cursor.size) {
        buffer_append(out, BYTES(",\"cursor\":"));
        json_text_append(out, page->cursor);
    }
    buffer_append(out, BYTES("}\n"));
    exchange_reply(exchange, HTTP_STATUS_OK, JSON_TYPE);
}

static void encode_page_of_one(struct exchange *exchange, const void *timer)
{
    struct buffer *out = exchange_content(exchange);
    size_t inflation_bytes = INFLATION_BYTES_MAX;
    buffer_append(out, BYTES("{\"timers\":["));
    write_timer(out, timer, exchange_query_flag(exchange, "bodies") ? &inflation_bytes : NULL);
    buffer_append(out, BYTES("]}\n"));
    exchange_reply(exchange, HTTP_STATUS_OK, JSON_TYPE);
}

static void on_key_refused(struct exchange *exchange, const struct op_refusal *refusal)
{
    if (refusal->error->reason == REASON_NOT_PENDING)
        encode_page(exchange, &(struct timer_page){0});
    else
        exchange_refuse(exchange, refusal);
}

static enum status show_timer(struct exchange *exchange, exchange_encoder *encode)
{
    struct timer_request request = {.head = exchange_op(exchange, OP_SHOW_TIMER),
                                    .key = exchange_parameter(exchange, "key"),
                                    .handle = exchange_parameter(exchange, "handle")};
    return exchange_call(exchange, &request.head, encode);
}

/* `within` is the end of the range, as a duration from now. */
static enum status read_narrowing(const struct exchange *exchange, struct narrowing *narrowing,
                                  struct error *error)
{
    *narrowing = (struct narrowing){exchange_parameter(exchange, "prefix"),
                                    exchange_parameter(exchange, "tag"), .until_ms = NEVER};
    TRY(exchange_unsigned(exchange, "fromMs", &narrowing->from_ms, error));
    TRY(exchange_unsigned(exchange, "untilMs", &narrowing->until_ms, error));
    struct bytes within = exchange_parameter(exchange, "within");
    if (!within.data)
        return STATUS_OK;
    if (exchange_parameter(exchange, "untilMs").data)
        return error_set(error, STATUS_INVALID, "give only one of untilMs and within");
    if (units_parse_duration(within, &narrowing->within_ms, error) != STATUS_OK)
        return error_wrap(error, "within");
    narrowing->has_within = true;
    return STATUS_OK;
}

/* Browsers drop the keys "." and ".." from a path, however they are escaped: hence `key` here. */
enum status serve_timers(struct exchange *exchange, struct error *error)
{
    if (exchange_parameter(exchange, "key").data) {
        if (exchange->parameter_count > 2U + !!exchange_parameter(exchange, "bodies").data)
            return error_set(error, STATUS_INVALID, "key goes with no parameter but bodies");
        exchange->on_refusal = on_key_refused;
        return show_timer(exchange, encode_page_of_one);
    }
    struct list_timers_request request = {.head = exchange_op(exchange, OP_LIST_TIMERS),
                                          .cursor = exchange_parameter(exchange, "cursor"),
                                          .limit = TIMER_PAGE_DEFAULT,
                                          .bodies = exchange_query_flag(exchange, "bodies")};
    TRY(read_narrowing(exchange, &request.narrowing, error));
    TRY(exchange_unsigned(exchange, "limit", &request.limit, error));
    return exchange_call(exchange, &request.head, encode_page);
}

static void encode_timer(struct exchange *exchange, const void *timer)
{
    struct buffer *out = exchange_content(exchange);
    write_timer(out, timer, &(size_t){INFLATION_BYTES_MAX});
    buffer_append(out, BYTES("\n"));
    exchange_reply(exchange, HTTP_STATUS_OK, JSON_TYPE);
}

enum status serve_timer(struct exchange *exchange, struct error *error)
{
    (void)error;
    return show_timer(exchange, encode_timer);
}

static void encode_history(struct exchange *exchange, const void *result)
{
    exchange_reply_json(exchange, json_incref((json_t *)result));
}

enum status serve_timer_history(struct exchange *exchange, struct error *error)
{
    (void)error;
    struct timer_request request = {.head = exchange_op(exchange, OP_TIMER_HISTORY),
                                    .key = exchange_parameter(exchange, "key")};
    return exchange_call(exchange, &request.head, encode_history);
}

static void encode_counts(struct exchange *exchange, const void *result)
{
    const struct timer_histogram *histogram = result;
    json_t *counts = json_array();
    for (size_t i = 0; i < histogram->count; i++)
        json_array_append_new(counts, json_integer(histogram->counts[i]));
    exchange_reply_json(exchange, json_pack("{so}", "counts", counts));
}

enum status serve_counts(struct exchange *exchange, struct error *error)
{
    struct narrowing narrowing;
    struct count_timers_request request = {.head = exchange_op(exchange, OP_COUNT_TIMERS),
                                           .edges = exchange_parameter(exchange, "edges"),
                                           .narrowing = &narrowing};
    TRY(read_narrowing(exchange, &narrowing, error));
    return exchange_call(exchange, &request.head, encode_counts);
}

static void encode_changed(struct exchange *exchange, const void *result)
{
    const struct bulk_result *changed = result;
    exchange_reply_json(exchange, json_pack("{sI}", "count", (json_int_t)changed->count));
}

enum status serve_change_timers(struct exchange *exchange, struct error *error)
{
    struct bulk_request request = {.head = exchange_op(exchange, exchange->route->op),
                                   .all = exchange_query_flag(exchange, "all"),
                                   .dry_run = exchange_query_flag(exchange, "dryRun")};
    TRY(read_narrowing(exchange, &request.narrowing, error));
    return exchange_call(exchange, &request.head, encode_changed);
}
