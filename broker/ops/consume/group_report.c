/* group_report.c: OP_LIST_GROUPS, which reports.h declares. docs/reference/protocol.md describes
 * the report. */
#include "broker/core/consume/dead_letters.h"
#include "broker/core/consume/groups.h"
#include "broker/core/consume/offset_search.h"
#include "broker/core/consume/retries.h"
#include "broker/ops/callbacks.h"
#include "broker/ops/consume/handlers.h"
#include "broker/ops/handlers.h"
#include "broker/ops/json_report.h"

enum {
    DISK_SEARCHES_MAX = 65536 /* of one page; the ages in any further queues are left out */
};

/* The age of a group's oldest waiting message may have to be read from the disk. */
struct group_report {
    struct op_job job;
    json_t *body;
    uint64_t now_ms;
    struct offset_search search;
    ARRAY(json_t *) asked_for; /* for each search, the group's object in `body` */
};

static void note_age(json_t *object, uint64_t age_ms)
{
    if (age_ms > (uint64_t)json_integer_value(json_object_get(object, "oldestWaitingMs")))
        report_set_count(object, "oldestWaitingMs", age_ms);
}

static void find_age(struct group_report *report, json_t *object, struct queue_id id,
                     uint64_t offset)
{
    const struct core *core = report->job.call.core;
    const struct queue *queue = catalog_queue(core_catalog(core), id);
    uint64_t recent = queue_recent_offset(queue);
    if (offset >= recent) {
        note_age(object, minus_u64(report->now_ms, queue->recent.items[offset - recent].store_ms));
    } else if (report->asked_for.count < DISK_SEARCHES_MAX) {
        offset_search_add_last_before(&report->search, core, id, offset + 1);
        ARRAY_PUSH(&report->asked_for, object);
    }
}

static uint64_t lag_in(const struct group *group, const struct topic *topic, uint32_t number)
{
    const struct queue *queue = &topic->queues.items[number];
    const struct group_offset *known = group_offset(group, (struct queue_id){topic->id, number});
    return minus_u64(queue->end_offset, max_u64(known ? known->offset : 0, queue->min_offset));
}

static json_t *add_queue_row(json_t *rows, const struct group *group, const struct topic *topic,
                             uint32_t number)
{
    const struct group_offset *known = group_offset(group, (struct queue_id){topic->id, number});
    json_t *row = report_add_object(rows, NULL);
    json_object_set_new(row, "topic", json_of_bytes(topic->name));
    report_set_count(row, "queue", number);
    json_object_set_new(row, "offset", json_integer(known ? (json_int_t)known->offset : -1));
    report_set_count(row, "maxOffset", topic->queues.items[number].end_offset);
    report_set_count(row, "lag", lag_in(group, topic, number));
    return row;
}

/* Returns the group's lag in the queue, and adds a row to the object's "queues" if it has those. */
static uint64_t describe_progress(struct group_report *report, json_t *object,
                                  const struct group *group, const struct topic *topic,
                                  uint32_t number)
{
    uint64_t lag = lag_in(group, topic, number);
    if (lag)
        find_age(report, object, (struct queue_id){topic->id, number},
                 topic->queues.items[number].end_offset - lag);
    json_t *rows = json_object_get(object, "queues");
    if (rows && !topic->internal)
        add_queue_row(rows, group, topic, number);
    return lag;
}

/* The duectl of release 0.1.0 finds the dead letters by these rows. */
static void describe_dead_queues(json_t *rows, const struct catalog *catalog,
                                 const struct group *group)
{
    const struct topic *dead = dead_letters_topic(catalog, group->name);
    if (!dead || group_subscription(group, dead->name))
        return;
    for (uint32_t i = 0; i < dead->queues.count; i++)
        json_object_set_new(add_queue_row(rows, group, dead, i), "dead", json_true());
}

/* Its dead letters are no part of it, unless it subscribes to them. */
static uint64_t describe_lag(struct group_report *report, json_t *object, const struct group *group)
{
    const struct catalog *catalog = core_catalog(report->job.call.core);
    uint64_t lag = 0;
    HASH_EACH (subscription, group->subscriptions) {
        const struct topic *topic = catalog_topic_named(catalog, subscription->topic_name);
        for (uint32_t i = 0; topic && i < topic->queues.count; i++)
            lag += describe_progress(report, object, group, topic, i);
    }
    const struct topic *dead = dead_letters_topic(catalog, group->name);
    HASH_EACH (offset, group->offsets) {
        const struct topic *topic = catalog_topic(catalog, offset->id.topic);
        if (!group_subscription(group, topic->name) && topic != dead)
            lag += describe_progress(report, object, group, topic, offset->id.queue);
    }
    return lag;
}

static void describe_control(json_t *object, const struct op_call *call, const struct group *group)
{
    const struct core *core = call->core;
    uint64_t callback_ms = ops_callback_back_off_ms(call->ops, group->name);
    json_object_set_new(object, "paused", json_boolean(group->control.paused));
    report_set_count(object, "retries", retries_limit(core, group->name, RETRIES_OF_GROUP));
    report_set_count(object, "backoffMs",
                     callback_ms ? callback_ms : retries_backoff_ms(core, group->name, 1));
    report_set_count(object, "backoffMaxMs",
                     callback_ms ? CALLBACK_BACK_OFF_MS_MAX
                                 : retries_backoff_ms(core, group->name, INT32_MAX));
}

static void describe_consumers(json_t *object, const struct group *group,
                               const struct member_list *online)
{
    json_t *members = report_add_array(object, "members");
    if (online)
        LIST_EACH (member, &online->members, struct membership, list_link)
            json_array_append_new(members,
                                  json_pack("{ssss}", "clientId", member->client_id, "address",
                                            address_show(member->session->peer).text));
    json_t *subscriptions = report_add_array(object, "subscriptions");
    HASH_EACH (subscription, group->subscriptions)
        json_array_append_new(subscriptions,
                              json_pack("{soso}", "topic", json_of_bytes(subscription->topic_name),
                                        "expression", json_of_bytes(subscription->expression)));
}

static void describe_group(struct group_report *report, json_t *list, const struct group *group,
                           bool in_full)
{
    const struct core *core = report->job.call.core;
    const struct catalog *catalog = core_catalog(core);
    const struct member_list *online = op_consumers(&report->job.call, group->name);
    json_t *object = report_add_object(list, NULL);
    json_object_set_new(object, "name", json_of_bytes(group->name));
    report_set_count(object, "online", online ? online->count : 0);
    if (in_full)
        report_add_array(object, "queues");
    report_set_count(object, "oldestWaitingMs", 0);
    report_set_count(object, "lag", describe_lag(report, object, group));
    report_set_count(object, "unacknowledged", inflight_count(catalog, group));
    report_set_count(object, "retrying", retries_count(catalog, group));
    report_set_count(object, "deadLetters", dead_letters_count(catalog, group));
    report_set_count(object, "expired", group->expired_count);
    report_set_count(object, "held", group->held_count);
    report_set_count(object, "dropped", group->dropped_count);
    describe_control(object, &report->job.call, group);
    if (in_full) {
        describe_dead_queues(json_object_get(object, "queues"), catalog, group);
        describe_consumers(object, group, online);
    }
}

/* A queue index that cannot be read must not hide the other figures. */
static enum status read_ages(struct job *job, const struct job_tools *tools, struct error *error)
{
    struct offset_search *search = &CONTAINER_OF(job, struct group_report, job.job)->search;
    if (offset_search_run(search, job, tools, error) != STATUS_OK) {
        search->list.items[search->done++].store_ms = 0;
        job->unfinished = true;
    }
    return STATUS_OK;
}

/* A message that is not found has left the log, so it is about as old as the retention. */
static enum status finish_report(struct op_job *job, struct error *error)
{
    (void)error;
    const struct group_report *report = CONTAINER_OF(job, struct group_report, job);
    for (size_t i = 0; i < report->asked_for.count; i++) {
        uint64_t store_ms = report->search.list.items[i].store_ms;
        if (store_ms)
            note_age(report->asked_for.items[i], store_ms == NEVER
                                                     ? job->call.core->settings->retention_ms
                                                     : minus_u64(report->now_ms, store_ms));
    }
    return op_answer(&job->call, report->body);
}

static void release_report(struct op_job *job)
{
    struct group_report *report = CONTAINER_OF(job, struct group_report, job);
    job->call.ops->search_count--;
    json_decref(report->body);
    free(report->search.list.items);
    free((void *)report->asked_for.items);
}

enum status op_list_groups(struct op_call *call, struct error *error)
{
    const struct catalog *catalog = core_catalog(call->core);
    struct bytes name = call->request->group;
    const struct group *one = name.data ? catalog_group(catalog, name) : NULL;
    if (name.data && !one)
        return group_not_found(name, error);
    TRY(op_await_search_turn(call));

    struct group_report report = {
        {.job.run = read_ages, .call = *call, .finish = finish_report, .release = release_report},
        .body = json_object(),
        .now_ms = clock_wall_ms(call->core->clock)};
    json_t *list = report_add_array(report.body, "groups");
    if (one)
        describe_group(&report, list, one, true);
    else
        HASH_EACH (group, catalog->groups)
            if (report_fits_page(call, report.body, list, group->id))
                describe_group(&report, list, group, false);
    if (!report.asked_for.count)
        return op_answer_json(call, report.body);

    struct group_report *kept = NEW(struct group_report);
    *kept = report;
    call->ops->search_count++;
    core_ask_reader(call->core, op_defer(call, &kept->job));
    return STATUS_OK;
}
