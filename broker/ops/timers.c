/* timers.c: cancelling, showing and moving one pending timer. */
#include "broker/core/timers/history.h"
#include "broker/core/timers/schedule.h"
#include "broker/core/timers/timer_ops.h"
#include "broker/ops/handlers.h"
#include "broker/ops/timer_view.h"

struct bytes timer_request_key(const struct op_request *request)
{
    return CONTAINER_OF(request, const struct timer_request, head)->key;
}

/* The selector of a handle points into `ops->handle_in`. A key's length has been checked. */
enum status op_select_timer(struct ops *ops, const struct timer_request *request,
                            struct timer_selector *selector, struct error *error)
{
    struct bytes topic = request->head.topic;
    if (request->id.size > CANCEL_UNIQUE_KEY_BYTES_MAX)
        return error_set(error, STATUS_INVALID, "the id of a cancel has at most %d bytes",
                         CANCEL_UNIQUE_KEY_BYTES_MAX);
    TRY(topic_check_exists(ops->core, topic, error));
    if (request->key.data) {
        *selector = timer_selector_of_key(ops->core, topic, request->key, request->id);
        return STATUS_OK;
    }

    struct handle handle;
    if (!handle_decode(request->handle, &handle, &ops->handle_in)) {
        error_set(error, STATUS_NOT_FOUND,
                  "not pending: \"%s\" is not a handle that DueMQ gave out",
                  bytes_show(request->handle).text);
    } else if (!bytes_equal(handle.topic, topic)) {
        error_set(error, STATUS_NOT_FOUND, "not pending: the handle is for the topic \"%s\"",
                  bytes_show(handle.topic).text);
    } else {
        *selector = timer_selector_of_handle(ops->core, &handle);
        return STATUS_OK;
    }
    return error_because(error, REASON_NOT_PENDING);
}

void op_prefetch_timer(struct ops *ops, const struct op_request *head)
{
    const struct timer_request *request = CONTAINER_OF(head, const struct timer_request, head);
    struct timer_selector selector = {0};
    struct error error;
    bool valid = !request->key.data ||
                 (request->key.size > 0 && request->key.size <= BUSINESS_KEY_BYTES_MAX);
    if (valid && op_select_timer(ops, request, &selector, &error) == STATUS_OK)
        timer_ops_prefetch_cancel(ops->core, &selector);
}

enum status op_cancel(struct op_call *call, struct error *error)
{
    struct timer_selector selector = {0};
    TRY(op_select_timer(call->ops, REQUEST_OF(call, struct timer_request), &selector, error));
    selector.user = bytes_of_text(call->caller.principal.user);
    TRY(timer_ops_cancel(call->core, &selector, error));
    return op_answer(call, &(struct cancel_result){handle_unique_key(selector.unique_key)});
}

enum status op_show_timer(struct op_call *call, struct error *error)
{
    struct timer_selector selector = {0};
    struct timer_key key;
    struct timer timer;
    TRY(op_select_timer(call->ops, REQUEST_OF(call, struct timer_request), &selector, error));
    TRY(timer_ops_read(call->core, &selector, &key, &timer, error));
    if (op_room_for(call, timer.message.body.size) != OUTPUT_ROOM)
        return STATUS_WOULD_BLOCK;

    struct timer_view view;
    timer_view_init(&view, call->core, selector.topic, true);
    struct listed_timer listed = timer_view_show(&view, key, &timer);
    op_answer(call, &listed);
    timer_view_deinit(&view);
    return STATUS_OK;
}

static enum status plan_move(const struct op_call *call, const struct timer_request *request,
                             struct move *move, struct error *error)
{
    uint64_t now_ms = clock_wall_ms(call->core->clock);
    struct due_time due = request->due;
    *move = (struct move){now_ms, now_ms, request->fire, due.kind == DUE_AFTER};
    if (request->fire == (due.kind != DUE_NOT_GIVEN))
        return error_set(error, STATUS_INVALID,
                         "a move takes exactly one of deliverMs, delayMs and fire");
    if (request->fire)
        return STATUS_OK;

    /* The limits, and the errors that quote the value, are those of a send's properties. */
    uint8_t digits[sizeof("-9223372036854775808")];
    struct buffer text = BUFFER_OVER(digits);
    buffer_append_decimal(&text, due.ms);
    if (due.kind == DUE_AFTER)
        TRY(schedule_read_delay((struct property){BYTES("delayMs"), buffer_bytes(&text)}, now_ms,
                                &move->due_ms, error));
    else
        TRY(schedule_read_instant((struct property){BYTES("deliverMs"), buffer_bytes(&text)},
                                  now_ms, &move->due_ms, error));
    return schedule_check_delay(call->core->settings, move->due_ms, now_ms, error);
}

enum status op_move_timer(struct op_call *call, struct error *error)
{
    const struct timer_request *request = REQUEST_OF(call, struct timer_request);
    struct move move;
    struct timer_selector selector = {0};
    struct timer_ref moved;
    TRY(plan_move(call, request, &move, error));
    TRY(op_select_timer(call->ops, request, &selector, error));
    selector.user = bytes_of_text(call->caller.principal.user);
    selector.reason = request->fire ? BYTES(REASON_TEXT_FIRE_NOW) : (struct bytes){0};
    TRY(timer_ops_move(call->core, &selector, move, &moved, error));
    return op_answer(call, &(struct move_result){op_handle_text(call, selector.topic, &moved),
                                                 moved.key.due_ms});
}
