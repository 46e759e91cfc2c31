/* controls.c: requests that control a topic's timers, or the rule of a repeat. */
#include "broker/ops/admin.h"
#include "broker/ops/repeats.h"
#include "broker/ops/send_options.h"
#include "broker/remoting/handlers.h"
#include "broker/remoting/json.h"

enum status handle_topic_control(struct request *request, struct error *error)
{
    struct bytes paused = request_field(request, "paused");
    struct control_topic_request control = {
        .head = request->head,
        .paused = {paused.data != NULL, request_flag(request, "paused")},
        .rate.given = request_field(request, "rate").data != NULL,
        .expire = request_field(request, "expire"),
    };
    if (paused.data && !control.paused.value && !bytes_equal(paused, BYTES("false")))
        return error_set(error, STATUS_INVALID, "paused must be true or false");
    if (control.rate.given)
        TRY(request_i64(request, "rate", &control.rate.value, error));
    return request_run(request, &control.head, encode_empty, error);
}

static enum status read_due(const struct request *request, struct due_time *due,
                            struct error *error)
{
    bool is_delay = request_field(request, "delayMs").data != NULL;
    bool is_instant = request_field(request, "deliverMs").data != NULL;
    if (is_delay && is_instant)
        return error_set(error, STATUS_INVALID, "give only one of deliverMs and delayMs");
    if (!is_delay && !is_instant)
        return STATUS_OK;
    due->kind = is_delay ? DUE_AFTER : DUE_AT;
    return request_i64(request, is_delay ? "delayMs" : "deliverMs", &due->ms, error);
}

/* Appends the properties for the fields that state a rule, with `key` unless that is empty. */
static enum status write_rule(const struct request *request, struct bytes key, struct buffer *out,
                              struct error *error)
{
    struct send_options options = {
        .key = key,
        .every = request_field(request, "every"),
        .cron = request_field(request, "cron"),
        .zone = request_field(request, "zone"),
        .has_times = request_field(request, "times").data != NULL,
        .start = request_field(request, "start"),
        .until = request_field(request, "until"),
        .missed = request_field(request, "missed"),
        .jitter = request_field(request, "jitter"),
        .expire = request_field(request, "expire"),
    };
    if (options.has_times)
        TRY(request_i64(request, "times", &options.times, error));
    TRY(read_due(request, &options.due, error));
    return send_options_write(&options, out, error);
}

enum status handle_rule_change(struct request *request, struct error *error)
{
    struct change_rule_request change;
    TRY(request_read_timer(request, &change.timer, error));
    struct buffer changes = {0};
    enum status status = write_rule(request, (struct bytes){0}, &changes, error);
    change.changes = buffer_bytes(&changes);
    if (status == STATUS_OK)
        status = request_run(request, &change.timer.head, encode_moved, error);
    buffer_deinit(&changes);
    return status;
}

enum status handle_timer_skip(struct request *request, struct error *error)
{
    struct timer_request timer;
    TRY(request_read_timer(request, &timer, error));
    return request_run(request, &timer.head, encode_moved, error);
}

static void encode_preview(const struct op_caller *caller, const void *result,
                           uint64_t wait_position)
{
    const struct rule_preview *preview = result;
    json_t *times = json_array();
    for (size_t i = 0; i < preview->count; i++)
        json_array_append_new(times, json_integer((json_int_t)preview->times_ms[i]));
    reply_json(reply_to(caller, wait_position), json_pack("{so}", "nextMs", times));
}

enum status handle_rule_preview(struct request *request, struct error *error)
{
    struct preview_request preview = {.head = request->head, .count = PREVIEW_TIMES_DEFAULT};
    if (request_field(request, "count").data)
        TRY(request_i64(request, "count", &preview.count, error));
    struct buffer rule = {0};
    enum status status = write_rule(request, request_field(request, "key"), &rule, error);
    preview.properties = buffer_bytes(&rule);
    if (status == STATUS_OK)
        status = request_run(request, &preview.head, encode_preview, error);
    buffer_deinit(&rule);
    return status;
}
