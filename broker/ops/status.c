/* status.c: DueMQ's own reports on the broker and its topics.
 * docs/reference/protocol.md describes them. */
#include "base/units.h"
#include "broker/core/topics.h"
#include "broker/ops/handlers.h"
#include "broker/ops/json_report.h"

enum {
    LISTINGS_MAX = 2, /* lists and counts under way, beyond which a count of held timers waits */
};

static void describe_counts(json_t *parent, const struct timer_counts *counts)
{
    json_t *timers = report_add_object(parent, "timers");
    report_set_count(timers, "pending", timer_counts_pending(counts));
    report_set_count(timers, "accepted", counts->accepted);
    report_set_count(timers, "finished", counts->finished);
    report_set_count(timers, "cancelled", counts->cancelled);
    report_set_count(timers, "replaced", counts->replaced);
    report_set_count(timers, "expired", counts->expired);
    report_set_count(timers, "dropped", counts->dropped);
    report_set_count(timers, "given", counts->given);
    report_set_count(timers, "taken", counts->taken);
}

enum status op_status(struct op_call *call, struct error *error)
{
    (void)error;
    struct core *core = call->core;
    const struct ops *ops = call->ops;
    const struct catalog *catalog = core_catalog(core);
    struct store_figures store = core_store_figures(core);

    json_t *status =
        json_pack("{ssssssss}", "version", DUEMQ_VERSION, "cluster", core->settings->cluster,
                  "brokerName", core->settings->broker_name, "io", ops->io_name);
    report_set_count(status, "uptimeMs", clock_monotonic_ms(core->clock) - ops->started_ms);
    report_set_count(status, "nowMs", clock_wall_ms(core->clock));
    report_set_count(status, "connections", *ops->connection_count);
    report_set_count(status, "topics", HASH_COUNT(catalog->topics) - catalog->internal_topic_count);
    report_set_count(status, "groups", HASH_COUNT(catalog->groups));
    describe_counts(status, &catalog->client_totals);

    report_set_count(report_add_object(status, "transactions"), "open", transactions_open(core));

    json_t *window = report_add_object(status, "window");
    report_set_count(window, "timers", core->window.timer_count);
    report_set_count(window, "bytes", core->window.bytes);

    json_t *log = report_add_object(status, "log");
    report_set_count(log, "start", store.start);
    report_set_count(log, "checkpointed", store.checkpointed);
    report_set_count(log, "dispatched", store.dispatched);
    report_set_count(log, "committed", store.committed);
    report_set_count(log, "end", store.end);

    json_t *disk = report_add_object(status, "disk");
    json_object_set_new(disk, "state",
                        json_string(disk_state_name(backpressure_disk_state(&core->backpressure))));
    report_set_count(disk, "freeBytes", core->backpressure.free_bytes);
    report_set_count(disk, "damagedSegments", store.damaged_segments);
    report_set_count(disk, "scrubRounds", store.scrub_rounds);

    return op_answer_json(call, status);
}

static void describe_controls(json_t *object, const struct topic_controls *controls)
{
    json_object_set_new(object, "paused", json_boolean(controls->paused));
    if (controls->rate)
        report_set_count(object, "rate", controls->rate);
    if (controls->expire_ms)
        json_object_set_new(object, "expire",
                            json_string(units_show_duration(controls->expire_ms).text));
}

static void describe_topic(json_t *list, const struct topic *topic, bool in_full)
{
    json_t *object = report_add_object(list, NULL);
    json_object_set_new(object, "name", json_of_bytes(topic->name));
    report_set_count(object, "readQueues", topic->config.read_queues);
    report_set_count(object, "writeQueues", topic->config.write_queues);
    report_set_count(object, "permissions", topic->config.permissions);
    describe_controls(object, &topic->controls);
    describe_counts(object, &topic->counts);

    json_t *queues = in_full ? report_add_array(object, "queues") : NULL;
    uint64_t messages = 0;
    ARRAY_EACH (queue, &topic->queues) {
        messages += queue->end_offset - queue->min_offset;
        if (in_full) {
            json_t *row = report_add_object(queues, NULL);
            report_set_count(row, "queue", (uint64_t)(queue - topic->queues.items));
            report_set_count(row, "minOffset", queue->min_offset);
            report_set_count(row, "maxOffset", queue->end_offset);
        }
    }
    report_set_count(object, "messages", messages);
}

/* Counts the due timers of a topic that holds them, for its report. */
struct held_count {
    struct op_job job;
    uint32_t topic_id;
    struct timer_tally tally;
    json_t *report;
};

static enum status count_held(struct job *job, const struct job_tools *tools, struct error *error)
{
    struct held_count *count = CONTAINER_OF(job, struct held_count, job.job);
    return timers_count(tools->timers, count->topic_id, &count->tally, error);
}

static void set_held(json_t *report, uint64_t held)
{
    json_t *topic = json_array_get(json_object_get(report, "topics"), 0);
    report_set_count(json_object_get(topic, "timers"), "held", held);
}

static enum status finish_held(struct op_job *job, struct error *error)
{
    (void)error;
    struct held_count *count = CONTAINER_OF(job, struct held_count, job);
    set_held(count->report, (uint64_t)count->tally.counts[0]);
    return op_answer_json(&job->call, json_incref(count->report));
}

static void release_held(struct op_job *job)
{
    job->call.ops->listing_count--;
    json_decref(CONTAINER_OF(job, struct held_count, job)->report);
}

static enum status report_one_topic(struct op_call *call, const struct topic *topic)
{
    bool may_hold = topic_holds_timers(topic) && timer_counts_pending(&topic->counts);
    if (may_hold && call->ops->listing_count >= LISTINGS_MAX)
        return STATUS_WOULD_BLOCK;
    json_t *report = json_object();
    describe_topic(report_add_array(report, "topics"), topic, true);
    if (!may_hold) {
        set_held(report, 0);
        return op_answer_json(call, report);
    }

    struct held_count *count = NEW(struct held_count);
    *count = (struct held_count){
        .job = {.job = {.run = count_held, .position = core_read_barrier(call->core)},
                .finish = finish_held,
                .release = release_held},
        .topic_id = topic->id,
        .tally = {.edge_count = 1, .edges_ms = {clock_wall_ms(call->core->clock) + 1}},
        .report = report,
    };
    call->ops->listing_count++;
    core_ask_dispatch(call->core, op_defer(call, &count->job));
    return STATUS_OK;
}

enum status op_list_topics(struct op_call *call, struct error *error)
{
    struct bytes name = call->request->topic;
    if (name.data) {
        struct topic *one;
        TRY(topic_find(call->core, name, &one, error));
        return report_one_topic(call, one);
    }

    json_t *body = json_object();
    json_t *list = report_add_array(body, "topics");
    HASH_EACH (topic, core_catalog(call->core)->topics)
        if (!topic->internal && report_fits_page(call, body, list, topic->id))
            describe_topic(list, topic, false);
    return op_answer_json(call, body);
}
