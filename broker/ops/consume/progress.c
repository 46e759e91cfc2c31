#include "broker/ops/consume/progress.h"

#include "broker/core/topics.h"
#include "broker/ops/consume/handlers.h"
#include "broker/ops/consume/seek_job.h"

enum {
    REPORT_QUEUES_MAX = 65536
};

static double per_second(struct core *core, const struct meter *meter)
{
    return rate_per_second(meter_rate(meter, PERIOD_MINUTE, stats_now_ms(&core->stats)));
}

static enum status answer(const struct op_call *call, struct progress_report report)
{
    report.broker_name = call->core->settings->broker_name;
    op_answer(call, &report);
    free(report.queues.items);
    return STATUS_OK;
}

/* Where the consumer group has no offset, all that the queue holds is its lag. */
static void add_group_offsets(struct queue_progress *progress, const struct group_offset *known)
{
    uint64_t done = known ? known->offset : progress->min_offset;
    progress->group_offset = done;
    progress->pulled_offset = known && known->pulled != NEVER ? max_u64(known->pulled, done) : done;
    progress->max_offset = max_u64(progress->max_offset, progress->pulled_offset);
}

/* Leaves out a topic that has been deleted meanwhile. */
static enum status finish_report(struct op_job *op_job, struct error *error)
{
    (void)error;
    const struct seek_job *job = seek_job_of(op_job);
    struct core *core = op_job->call.core;
    struct progress_report report = {0};
    ARRAY_EACH (seek, &job->search.list) {
        struct queue_id id = seek->range.queue;
        const struct topic *topic = catalog_topic(core_catalog(core), id.topic);
        if (!topic)
            continue;
        struct queue_progress progress = {topic->name, id.queue, seek->min_offset, seek->end_offset,
                                          .last_ms = seek->store_ms == NEVER ? 0 : seek->store_ms};
        if (job->group.size)
            add_group_offsets(&progress, catalog_offset(core_catalog(core), job->group, id));
        ARRAY_PUSH(&report.queues, progress);
        if (id.queue == 0)
            report.per_second +=
                per_second(core, job->group.size ? stats_reading(&core->stats, id.topic, job->group)
                                                 : &stats_topic(&core->stats, id.topic)->put);
    }
    return answer(&op_job->call, report);
}

enum status op_topic_progress(struct op_call *call, struct error *error)
{
    struct bytes name = call->request->topic;
    struct topic_config config;
    TRY(topic_routed_config(call->core, name, &config, error));
    const struct topic *topic = catalog_topic_named(core_catalog(call->core), name);
    /* Routes name every broker group for a topic, so tools ask those that have not used it yet. */
    if (!topic) {
        struct progress_report report = {0};
        for (uint32_t i = 0; i < config.read_queues; i++)
            ARRAY_PUSH(&report.queues, {.topic = name, .queue = i});
        return answer(call, report);
    }

    TRY(op_await_search_turn(call));
    struct seek_job *job = seek_job_create((struct bytes){0}, finish_report);
    for (uint32_t i = 0; i < max_u64(topic->config.read_queues, topic->config.write_queues); i++)
        offset_search_add_last_before(&job->search, call->core, (struct queue_id){topic->id, i},
                                      NEVER);
    return seek_job_start(call, job);
}

typedef ARRAY(const struct topic *) topic_list;

static int compare_topics(const void *left, const void *right)
{
    uint32_t left_id = (*(const struct topic *const *)left)->id;
    uint32_t right_id = (*(const struct topic *const *)right)->id;
    return (left_id > right_id) - (left_id < right_id);
}

/* Those that are named, or else those in which the group has an offset. Its dead letters
 * are no lag. In order of creation. */
static topic_list choose_topics(const struct catalog *catalog, struct bytes names,
                                const struct group *group)
{
    topic_list topics = {0};
    if (names.size == 0 && group)
        HASH_EACH (offset, group->offsets) {
            const struct topic *topic = catalog_topic(catalog, offset->id.topic);
            if (!is_own_dead_letter_topic(topic->name, group->name) ||
                group_subscription(group, topic->name))
                ARRAY_PUSH(&topics, topic);
        }
    while (names.size) {
        const struct topic *topic = catalog_topic_named(catalog, bytes_split(&names, ';'));
        if (topic)
            ARRAY_PUSH(&topics, topic);
    }
    if (topics.count)
        qsort((void *)topics.items, topics.count, sizeof(const struct topic *), compare_topics);

    size_t kept = 0;
    for (size_t i = 0; i < topics.count; i++)
        if (!topics.items[i]->internal && (kept == 0 || topics.items[kept - 1] != topics.items[i]))
            topics.items[kept++] = topics.items[i];
    topics.count = kept;
    return topics;
}

static enum status start_group_report(const struct op_call *call, const struct group *group,
                                      topic_list topics, struct error *error)
{
    size_t queue_count = 0;
    for (size_t i = 0; i < topics.count; i++)
        queue_count += topics.items[i]->config.read_queues;
    if (queue_count > REPORT_QUEUES_MAX) {
        error_set(error, STATUS_INVALID, "the group reads over %d queues", REPORT_QUEUES_MAX);
        return error_hint(error, "ask about one topic at a time");
    }

    struct seek_job *job = seek_job_create(call->request->group, finish_report);
    for (size_t i = 0; i < topics.count; i++) {
        const struct topic *topic = topics.items[i];
        for (struct queue_id id = {topic->id, 0}; id.queue < topic->config.read_queues;
             id.queue++) {
            const struct group_offset *known = group ? group_offset(group, id) : NULL;
            offset_search_add_last_before(&job->search, call->core, id, known ? known->offset : 0);
        }
    }
    return seek_job_start(call, job);
}

enum status op_group_progress(struct op_call *call, struct error *error)
{
    const struct group_progress_request *request = REQUEST_OF(call, struct group_progress_request);
    const struct catalog *catalog = core_catalog(call->core);
    TRY(name_check("group", request->head.group, GROUP_BYTES_MAX, error));
    TRY(op_await_search_turn(call));

    const struct group *group = catalog_group(catalog, request->head.group);
    topic_list topics = choose_topics(catalog, request->topics, group);
    enum status status = start_group_report(call, group, topics, error);
    free((void *)topics.items);
    return status;
}

static bool has_offset_in(const struct group *group, const struct topic *topic)
{
    if (HASH_COUNT(group->offsets) < topic->queues.count) {
        HASH_EACH (offset, group->offsets)
            if (offset->id.topic == topic->id)
                return true;
        return false;
    }
    for (uint32_t i = 0; i < topic->queues.count; i++)
        if (group_offset(group, (struct queue_id){topic->id, i}))
            return true;
    return false;
}

enum status op_topic_readers(struct op_call *call, struct error *error)
{
    (void)error;
    const struct catalog *catalog = core_catalog(call->core);
    const struct topic *topic = catalog_topic_named(catalog, call->request->topic);
    group_names names = {0};
    HASH_EACH (group, topic ? catalog->groups : NULL)
        if (has_offset_in(group, topic) ||
            (group_subscription(group, topic->name) && op_consumers(call, group->name)))
            ARRAY_PUSH(&names, group->name);
    op_answer(call, &names);
    free(names.items);
    return STATUS_OK;
}
