/* controls.c: requests that control a topic's timers, or the rule of a repeat. */
#include "broker/ops/admin.h"
#include "broker/ops/repeats.h"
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

enum status handle_rule_change(struct request *request, struct error *error)
{
    struct change_rule_request change = {.changes = request_field(request, "properties")};
    TRY(request_read_timer(request, &change.timer, error));
    return request_run(request, &change.timer.head, encode_moved, error);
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
    struct preview_request preview = {request->head, request_field(request, "properties"),
                                      PREVIEW_TIMES_DEFAULT};
    if (request_field(request, "count").data)
        TRY(request_i64(request, "count", &preview.count, error));
    return request_run(request, &preview.head, encode_preview, error);
}
