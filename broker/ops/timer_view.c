#include "broker/ops/timer_view.h"

#include "broker/core/timers/repeat_plan.h"
#include "broker/core/timers/schedule.h"
#include "broker/core/timers/timer_ops.h"

struct bytes op_handle_text(const struct op_call *call, const struct topic *topic,
                            const struct timer_ref *ref)
{
    ASSERT(topic);
    struct buffer *out = &call->ops->handle_out;
    struct handle handle = handle_of_timer(bytes_of_text(call->core->settings->broker_name),
                                           topic->name, topic->id, ref);
    out->size = 0;
    handle_encode(out, &handle);
    return buffer_bytes(out);
}

void timer_view_init(struct timer_view *view, const struct core *core, const struct topic *topic,
                     bool with_bodies)
{
    *view = (struct timer_view){
        .broker_name = bytes_of_text(core->settings->broker_name),
        .topic_name.size = topic->name.size,
        .topic_id = topic->id,
        .with_bodies = with_bodies,
        .holds_timers = topic_holds_timers(topic),
        .now_ms = clock_wall_ms(core->clock),
        .zones.source = core->zones.source,
    };
    memcpy(view->topic_name.text, topic->name.data, topic->name.size);
}

void timer_view_deinit(struct timer_view *view)
{
    zones_deinit(&view->zones);
    buffer_deinit(&view->handle);
    buffer_deinit(&view->properties);
}

static bool is_shown(const struct timer *timer, struct bytes name)
{
    /* A retry carries the key of the timer that it came from, and has none of its own. */
    if (bytes_equal(name, BYTES(PROPERTY_DUE_FIRED_KEY)))
        return timer->business_key.size == 0;
    return !bytes_equal(name, BYTES(PROPERTY_FIRED_LEVEL));
}

/* Without the rules of its zone, only the pending occurrence is known. */
static void append_next_times(struct timer_view *view, uint64_t due_ms, const struct repeat *repeat)
{
    uint64_t times_ms[REPEAT_TIMES_SHOWN] = {due_ms};
    size_t count = 1;
    struct repeat_plan plan;
    struct error error;
    if (repeat_plan_init(&plan, repeat, &view->zones, &error) == STATUS_OK)
        count = repeat_plan_list(&plan, due_ms, view->now_ms, times_ms, REPEAT_TIMES_SHOWN);

    uint8_t digits[REPEAT_TIMES_SHOWN * sizeof("-9223372036854775808")];
    struct buffer text = BUFFER_OVER(digits);
    for (size_t i = 0; i < count; i++) {
        buffer_append(&text, i ? BYTES(",") : BYTES(""));
        buffer_append_decimal(&text, (int64_t)times_ms[i]);
    }
    properties_append(&view->properties, BYTES(PROPERTY_NEXT_MS), buffer_bytes(&text));
}

struct listed_timer timer_view_show(struct timer_view *view, struct timer_key key,
                                    const struct timer *timer)
{
    struct bytes topic_name = topic_name_bytes(&view->topic_name);
    struct timer_ref ref = timer_ref_of(key, timer);
    struct handle handle = handle_of_timer(view->broker_name, topic_name, view->topic_id, &ref);
    view->handle.size = view->properties.size = 0;
    handle_encode(&view->handle, &handle);

    struct bytes rest = timer->message.properties;
    for (struct property property; properties_next(&rest, &property);)
        if (is_shown(timer, property.name))
            properties_append(&view->properties, property.name, property.value);
    schedule_write(&view->properties, timer);
    if (timer->repeats)
        append_next_times(view, timer->repeat.catches_up ? timer_due_ms(key, timer) : key.due_ms,
                          &timer->repeat);
    if (view->holds_timers && key.due_ms <= view->now_ms)
        properties_append(&view->properties, BYTES(PROPERTY_IS_HELD), BYTES("true"));
    if (timer->lost)
        properties_append(&view->properties, BYTES(PROPERTY_IS_DAMAGED), BYTES("true"));

    struct listed_timer listed = {
        .handle = buffer_bytes(&view->handle),
        .due_ms = key.due_ms,
        .body_bytes = (uint32_t)timer->message.body.size,
        .delivery = {.message = timer->message,
                     .topic = topic_name,
                     .queue = timer->queue,
                     .position = key.id},
    };
    listed.delivery.message.properties = buffer_bytes(&view->properties);
    if (!view->with_bodies)
        listed.delivery.message.body.size = 0;
    return listed;
}
