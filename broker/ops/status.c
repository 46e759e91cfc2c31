/* status.c: DueMQ's own reports on the broker, its topics and its groups.
 * docs/reference/protocol.md describes them. */
#include "base/units.h"
#include "broker/core/consume/dead_letters.h"
#include "broker/core/topics.h"
#include "broker/ops/handlers.h"
#include "broker/ops/json_report.h"

enum {
    PAGE_ITEMS_MAX = 1000,
    LISTINGS_MAX = 2, /* lists and counts under way, beyond which a count of held timers waits */
};

/* Adds an empty object or array to `parent`, and lends it. */
static json_t *add_object(json_t *parent, const char *name)
{
    json_t *child = json_object();
    if (name)
        json_object_set_new(parent, name, child);
    else
        json_array_append_new(parent, child);
    return child;
}

static json_t *add_array(json_t *parent, const char *name)
{
    json_t *child = json_array();
    json_object_set_new(parent, name, child);
    return child;
}

static void describe_counts(json_t *parent, const struct timer_counts *counts)
{
    json_t *timers = add_object(parent, "timers");
    report_set_count(timers, "pending", timer_counts_pending(counts));
    report_set_count(timers, "accepted", counts->accepted);
    report_set_count(timers, "finished", counts->finished);
    report_set_count(timers, "cancelled", counts->cancelled);
    report_set_count(timers, "replaced", counts->replaced);
    report_set_count(timers, "expired", counts->expired);
    report_set_count(timers, "dropped", counts->dropped);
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

    report_set_count(add_object(status, "transactions"), "open", transactions_open(core));

    json_t *window = add_object(status, "window");
    report_set_count(window, "timers", core->window.timer_count);
    report_set_count(window, "bytes", core->window.bytes);

    json_t *log = add_object(status, "log");
    report_set_count(log, "start", store.start);
    report_set_count(log, "checkpointed", store.checkpointed);
    report_set_count(log, "dispatched", store.dispatched);
    report_set_count(log, "committed", store.committed);
    report_set_count(log, "end", store.end);

    json_t *disk = add_object(status, "disk");
    json_object_set_new(disk, "state",
                        json_string(disk_state_name(backpressure_disk_state(&core->backpressure))));
    report_set_count(disk, "freeBytes", core->backpressure.free_bytes);
    report_set_count(disk, "damagedSegments", store.damaged_segments);
    report_set_count(disk, "scrubRounds", store.scrub_rounds);

    return op_answer_json(call, status);
}

/* Whether the item with that id belongs on the page. Names the next page at the first that won't
 * fit. */
static bool fits_page(const struct op_call *call, json_t *body, const json_t *items, uint32_t id)
{
    if (id < REQUEST_OF(call, struct report_request)->from || json_object_get(body, "next"))
        return false;
    if (json_array_size(items) == PAGE_ITEMS_MAX)
        report_set_count(body, "next", id);
    return json_array_size(items) < PAGE_ITEMS_MAX;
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
    json_t *object = add_object(list, NULL);
    json_object_set_new(object, "name", json_of_bytes(topic->name));
    report_set_count(object, "readQueues", topic->config.read_queues);
    report_set_count(object, "writeQueues", topic->config.write_queues);
    report_set_count(object, "permissions", topic->config.permissions);
    describe_controls(object, &topic->controls);
    describe_counts(object, &topic->counts);

    json_t *queues = in_full ? add_array(object, "queues") : NULL;
    uint64_t messages = 0;
    ARRAY_EACH (queue, &topic->queues) {
        messages += queue->end_offset - queue->min_offset;
        if (in_full) {
            json_t *row = add_object(queues, NULL);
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
    describe_topic(add_array(report, "topics"), topic, true);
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
    json_t *list = add_array(body, "topics");
    HASH_EACH (topic, core_catalog(call->core)->topics)
        if (!topic->internal && fits_page(call, body, list, topic->id))
            describe_topic(list, topic, false);
    return op_answer_json(call, body);
}

/* Returns the group's lag in the queue, and adds a row to `rows` unless that is NULL. */
static uint64_t describe_progress(json_t *rows, const struct group *group,
                                  const struct topic *topic, uint32_t number)
{
    const struct queue *queue = &topic->queues.items[number];
    const struct group_offset *known = group_offset(group, (struct queue_id){topic->id, number});
    uint64_t lag = queue->end_offset - max_u64(known ? known->offset : 0, queue->min_offset);
    if (rows) {
        json_t *row = add_object(rows, NULL);
        json_object_set_new(row, "topic", json_of_bytes(topic->name));
        report_set_count(row, "queue", number);
        json_object_set_new(row, "offset", json_integer(known ? (json_int_t)known->offset : -1));
        report_set_count(row, "maxOffset", queue->end_offset);
        report_set_count(row, "lag", lag);
    }
    return lag;
}

static uint64_t describe_lag(json_t *rows, const struct catalog *catalog, const struct group *group)
{
    uint64_t lag = 0;
    HASH_EACH (subscription, group->subscriptions) {
        const struct topic *topic = catalog_topic_named(catalog, subscription->topic_name);
        for (uint32_t i = 0; topic && i < topic->queues.count; i++)
            lag += describe_progress(rows, group, topic, i);
    }
    const struct topic *dead = dead_letters_topic(catalog, group->name);
    HASH_EACH (offset, group->offsets) {
        const struct topic *topic = catalog_topic(catalog, offset->id.topic);
        if (!group_subscription(group, topic->name) && topic != dead)
            lag += describe_progress(topic->internal ? NULL : rows, group, topic, offset->id.queue);
    }
    /* Shown, but no part of the lag. */
    for (uint32_t i = 0; dead && !group_subscription(group, dead->name) && i < dead->queues.count;
         i++)
        describe_progress(rows, group, dead, i);
    return lag;
}

static void describe_group(json_t *list, const struct ops *ops, const struct group *group,
                           bool in_full)
{
    const struct member_list *online =
        memberships_consumers(&ops->consume.memberships, group->name);
    json_t *object = add_object(list, NULL);
    json_object_set_new(object, "name", json_of_bytes(group->name));
    report_set_count(object, "online", online ? online->count : 0);
    json_t *rows = in_full ? add_array(object, "queues") : NULL;
    report_set_count(object, "lag", describe_lag(rows, core_catalog(ops->core), group));
    report_set_count(object, "unacknowledged", inflight_count(core_catalog(ops->core), group));
    report_set_count(object, "deadLetters", dead_letters_count(core_catalog(ops->core), group));
    report_set_count(object, "held", group->held_count);
    report_set_count(object, "dropped", group->dropped_count);
    if (!in_full)
        return;

    json_t *members = add_array(object, "members");
    if (online)
        LIST_EACH (member, &online->members, struct membership, list_link)
            json_array_append_new(members,
                                  json_pack("{ssss}", "clientId", member->client_id, "address",
                                            address_show(member->session->peer).text));
    json_t *subscriptions = add_array(object, "subscriptions");
    HASH_EACH (subscription, group->subscriptions)
        json_array_append_new(subscriptions,
                              json_pack("{soso}", "topic", json_of_bytes(subscription->topic_name),
                                        "expression", json_of_bytes(subscription->expression)));
}

enum status op_list_groups(struct op_call *call, struct error *error)
{
    const struct catalog *catalog = core_catalog(call->core);
    struct bytes name = call->request->group;
    const struct group *one = name.data ? catalog_group(catalog, name) : NULL;
    if (name.data && !one) {
        error_set(error, STATUS_NOT_FOUND, "there is no group \"%s\"", bytes_show(name).text);
        return error_because(error, REASON_NO_GROUP);
    }

    json_t *body = json_object();
    json_t *list = add_array(body, "groups");
    if (one)
        describe_group(list, call->ops, one, true);
    else
        HASH_EACH (group, catalog->groups)
            if (fits_page(call, body, list, group->id))
                describe_group(list, call->ops, group, false);
    return op_answer_json(call, body);
}
