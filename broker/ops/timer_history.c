/* timer_history.c: what became of a business key. The dispatch thread reads it, once it has reached
 * the end that the log had at the request. */
#include "broker/core/format_check.h"
#include "broker/core/timers/last_firing.h"
#include "broker/core/topics.h"
#include "broker/ops/handlers.h"
#include "broker/ops/json_report.h"
#include "broker/ops/timers.h"

enum {
    READINGS_MAX = 64, /* under way */
};

struct reading {
    struct op_job job;
    uint32_t topic;
    struct bytes key; /* in `key_space` */
    uint64_t now_ms;
    uint64_t retention_ms;
    struct buffer events;
    struct buffer outcomes;
    uint8_t key_space[BUSINESS_KEY_BYTES_MAX];
};

static enum status run_reading(struct job *job, const struct job_tools *tools, struct error *error)
{
    struct reading *reading = CONTAINER_OF(job, struct reading, job.job);
    if (!key_history_can_name(reading->key))
        return STATUS_OK;
    TRY(key_history_read(tools->key_index, reading->topic, reading->key, reading->now_ms,
                         reading->retention_ms, &reading->events, error));
    return key_history_read_outcomes(tools->key_index, reading->topic, reading->key,
                                     &reading->outcomes, error);
}

static void set_text(json_t *object, const char *name, struct bytes text)
{
    if (text.size == 0)
        return;
    json_t *value = json_of_bytes(text);
    json_object_set_new(object, name, value ? value : json_string(bytes_show(text).text));
}

static json_t *describe_event(const struct key_event *event)
{
    json_t *object = json_pack("{ss*}", "event", key_event_name(event->kind));
    report_set_count(object, "atMs", event->at_ms);
    if (event->due_ms)
        report_set_count(object, "dueMs", event->due_ms);
    set_text(object, "id", event->id.size ? event->id : event->unique_key);
    set_text(object, "user", event->user);
    set_text(object, "group", event->group);
    set_text(object, "reason", event->reason);
    if (event->kind == KEY_EVENT_FIRED) {
        report_set_count(object, "queue", event->queue);
        report_set_count(object, "offset", event->offset);
    }
    return object;
}

static json_t *describe_groups(const struct core *core, const struct reading *reading,
                               const struct key_event *fired)
{
    const struct catalog *catalog = core_catalog(core);
    const struct topic *topic = catalog_topic(catalog, reading->topic);
    json_t *groups = json_array();
    if (!topic || fired->kind != KEY_EVENT_FIRED)
        return groups;
    HASH_EACH (group, catalog->groups) {
        const char *state =
            last_firing_state(core, topic, group, fired, buffer_bytes(&reading->outcomes));
        if (state)
            json_array_append_new(
                groups, json_pack("{soss}", "group", json_of_bytes(group->name), "state", state));
    }
    return groups;
}

static enum status finish_reading(struct op_job *job, struct error *error)
{
    (void)error;
    const struct reading *reading = CONTAINER_OF(job, struct reading, job);
    json_t *events = json_array();
    struct key_event fired = {0};
    struct bytes rest = buffer_bytes(&reading->events);
    for (struct key_event event; key_event_take(&rest, &event);) {
        json_array_append_new(events, describe_event(&event));
        if (event.kind == KEY_EVENT_FIRED)
            fired = event;
    }
    return op_answer_json(&job->call, json_pack("{soso}", "events", events, "groups",
                                                describe_groups(job->call.core, reading, &fired)));
}

static void release_reading(struct op_job *job)
{
    struct reading *reading = CONTAINER_OF(job, struct reading, job);
    job->call.ops->history_count--;
    buffer_deinit(&reading->events);
    buffer_deinit(&reading->outcomes);
}

enum status op_timer_history(struct op_call *call, struct error *error)
{
    const struct timer_request *request = REQUEST_OF(call, struct timer_request);
    struct core *core = call->core;
    struct topic *topic;
    if (call->ops->history_count >= READINGS_MAX)
        return STATUS_WOULD_BLOCK;
    TRY(format_check(core, "a key's history", error));
    TRY(topic_find(core, request->head.topic, &topic, error));

    struct reading *reading = NEW(struct reading);
    *reading = (struct reading){
        {.job.run = run_reading, .finish = finish_reading, .release = release_reading},
        topic->id,
        bytes_of(reading->key_space, request->key.size),
        clock_wall_ms(core->clock),
        .retention_ms = core->settings->retention_ms,
    };
    ASSERT(request->key.size <= sizeof(reading->key_space));
    memcpy(reading->key_space, request->key.data, request->key.size);
    op_defer(call, &reading->job)->position = core_read_barrier(core);
    call->ops->history_count++;
    core_ask_dispatch(core, &reading->job.job);
    return STATUS_OK;
}
