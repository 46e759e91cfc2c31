#include "broker/ops/repeats.h"

#include "broker/core/timers/repeat_changes.h"
#include "broker/ops/handlers.h"
#include "broker/ops/timer_view.h"

static enum status answer_changed(const struct op_call *call, const struct topic *topic,
                                  const struct timer_ref *changed)
{
    return op_answer(
        call, &(struct move_result){op_handle_text(call, topic, changed), changed->key.due_ms});
}

enum status op_change_rule(struct op_call *call, struct error *error)
{
    const struct change_rule_request *request =
        CONTAINER_OF(call->request, const struct change_rule_request, timer.head);
    struct timer_selector selector = {0};
    struct timer_ref changed;
    TRY(op_select_timer(call->ops, &request->timer, &selector, error));
    selector.user = bytes_of_text(call->caller.principal.user);
    TRY(repeat_change_rule(call->core, &selector, request->changes, &changed, error));
    return answer_changed(call, selector.topic, &changed);
}

enum status op_skip_timer(struct op_call *call, struct error *error)
{
    struct timer_selector selector = {0};
    struct timer_ref changed;
    TRY(op_select_timer(call->ops, REQUEST_OF(call, struct timer_request), &selector, error));
    selector.user = bytes_of_text(call->caller.principal.user);
    TRY(repeat_skip(call->core, &selector, &changed, error));
    return answer_changed(call, selector.topic, &changed);
}

enum status op_preview_rule(struct op_call *call, struct error *error)
{
    const struct preview_request *request = REQUEST_OF(call, struct preview_request);
    if (request->count < 1 || request->count > PREVIEW_TIMES_MAX)
        return error_set(error, STATUS_INVALID, "count must be from 1 to %d", PREVIEW_TIMES_MAX);
    struct rule_preview preview = {.count = (size_t)request->count};
    TRY(repeat_preview(call->core, request->properties, preview.times_ms, &preview.count, error));
    return op_answer(call, &preview);
}
