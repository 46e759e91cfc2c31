/* controls.c: controlling a topic's timers, and the rule of a repeat. */
#include "broker/http/routes.h"
#include "broker/ops/admin.h"
#include "broker/ops/repeats.h"
#include "broker/ops/send_options.h"

static bool has_member(const struct exchange *exchange, const char *member)
{
    return json_object_get(exchange->body, member) != NULL;
}

enum status serve_control_topic(struct exchange *exchange, struct error *error)
{
    (void)error;
    struct control_topic_request request = {
        .head = exchange_op(exchange, OP_CONTROL_TOPIC),
        .paused = {has_member(exchange, "paused"), exchange_flag(exchange, "paused")},
        .rate = {has_member(exchange, "rate"), exchange_number(exchange, "rate", 0)},
        .expire = exchange_text(exchange, "expire"),
    };
    return exchange_call(exchange, &request.head, exchange_reply_empty);
}

/* Appends the properties for the members that state a rule. */
static enum status write_rule(const struct exchange *exchange, struct buffer *out,
                              struct error *error)
{
    struct send_options options = {
        .key = exchange_text(exchange, "key"),
        .every = exchange_text(exchange, "every"),
        .cron = exchange_text(exchange, "cron"),
        .zone = exchange_text(exchange, "zone"),
        .has_times = has_member(exchange, "times"),
        .times = exchange_number(exchange, "times", 0),
        .start = exchange_text(exchange, "start"),
        .until = exchange_text(exchange, "until"),
        .missed = exchange_text(exchange, "missed"),
        .jitter = exchange_text(exchange, "jitter"),
        .expire = exchange_text(exchange, "expire"),
    };
    TRY(exchange_due(exchange, &options.due, error));
    return send_options_write(&options, out, error);
}

static bool states_rule(const struct exchange *exchange)
{
    static const char *const members[] = {"every", "cron",   "zone",   "times", "start",
                                          "until", "missed", "jitter", "expire"};
    for (size_t i = 0; i < COUNT_OF(members); i++)
        if (has_member(exchange, members[i]))
            return true;
    return false;
}

static struct timer_request timer_named(const struct exchange *exchange, enum op_id op)
{
    return (struct timer_request){.head = exchange_op(exchange, op),
                                  .key = exchange_parameter(exchange, "key"),
                                  .handle = exchange_parameter(exchange, "handle")};
}

static enum status change_rule(struct exchange *exchange, struct error *error)
{
    if (exchange_flag(exchange, "fire"))
        return error_set(error, STATUS_INVALID, "fire does not go with a change of the rule");
    struct buffer changes = {0};
    enum status status = write_rule(exchange, &changes, error);
    struct change_rule_request request = {timer_named(exchange, OP_CHANGE_RULE),
                                          buffer_bytes(&changes)};
    if (status == STATUS_OK)
        status = exchange_call(exchange, &request.timer.head, exchange_reply_moved);
    buffer_deinit(&changes);
    return status;
}

enum status serve_change_timer(struct exchange *exchange, struct error *error)
{
    if (!exchange_flag(exchange, "skip"))
        return states_rule(exchange) ? change_rule(exchange, error) : serve_move(exchange, error);
    if (json_object_size(exchange->body) > 1)
        return error_set(error, STATUS_INVALID, "skip goes with no other member");
    struct timer_request request = timer_named(exchange, OP_SKIP_TIMER);
    return exchange_call(exchange, &request.head, exchange_reply_moved);
}

static void encode_preview(struct exchange *exchange, const void *result)
{
    const struct rule_preview *preview = result;
    json_t *times = json_array();
    for (size_t i = 0; i < preview->count; i++)
        json_array_append_new(times, json_integer((json_int_t)preview->times_ms[i]));
    exchange_reply_json(exchange, json_pack("{so}", "nextMs", times));
}

enum status serve_preview(struct exchange *exchange, struct error *error)
{
    struct buffer rule = {0};
    enum status status = write_rule(exchange, &rule, error);
    struct preview_request request = {exchange_op(exchange, OP_PREVIEW_RULE), buffer_bytes(&rule),
                                      exchange_number(exchange, "count", PREVIEW_TIMES_DEFAULT)};
    if (status == STATUS_OK)
        status = exchange_call(exchange, &request.head, encode_preview);
    buffer_deinit(&rule);
    return status;
}
