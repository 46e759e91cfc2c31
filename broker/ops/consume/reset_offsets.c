#include "broker/ops/consume/reset_offsets.h"

#include <inttypes.h>

#include "broker/core/consume/groups.h"
#include "broker/core/topics.h"
#include "broker/ops/consume/handlers.h"
#include "broker/ops/consume/seek_job.h"

static bool must_wait(struct job *job)
{
    return core_metadata_must_wait(CONTAINER_OF(job, struct op_job, job)->call.core);
}

static enum status reset_all(const struct seek_job *job, struct progress_report *report,
                             struct error *error)
{
    struct core *core = job->job.call.core;
    if (!core_serving(core))
        return error_set(error, STATUS_BUSY, "the broker cannot commit a reset just now");
    ARRAY_EACH (seek, &job->search.list) {
        struct queue_id id = seek->range.queue;
        const struct topic *topic = catalog_topic(core_catalog(core), id.topic);
        if (!topic) {
            error_set(error, STATUS_NOT_FOUND, "the topic has been deleted");
            return error_because(error, REASON_NO_TOPIC);
        }
        const struct group_offset *known = catalog_offset(core_catalog(core), job->group, id);
        bool stays = job->only_back && known && known->offset <= seek->range.low;
        if (!stays)
            TRY(group_set_offset(core, job->group, id, seek->range.low, true, error));
        ARRAY_PUSH(&report->queues, {topic->name, id.queue,
                                     .group_offset = known ? known->offset : seek->range.low});
    }
    return STATUS_OK;
}

static enum status finish(struct op_job *op_job, struct error *error)
{
    const struct seek_job *job = seek_job_of(op_job);
    struct progress_report report = {.broker_name = op_job->call.core->settings->broker_name};
    enum status status = reset_all(job, &report, error);
    for (size_t i = 0; i < report.queues.count; i++) {
        struct bytes topic = report.queues.items[i].topic;
        if (i == 0 || !bytes_equal(topic, report.queues.items[i - 1].topic))
            op_audit(&op_job->call, "reset the offsets of the group \"%.*s\" in the topic \"%.*s\"",
                     BYTES_ARG(job->group), BYTES_ARG(topic));
    }
    if (status == STATUS_OK)
        op_answer(&op_job->call, &report);
    free(report.queues.items);
    return status;
}

static enum status check_target(const struct op_call *call, int64_t number, int64_t offset,
                                struct error *error)
{
    struct queue_id id;
    TRY(op_find_queue(call, number, &id, error));
    const struct queue *queue = catalog_queue(core_catalog(call->core), id);
    if (offset != -1 &&
        ((uint64_t)offset < queue->min_offset || (uint64_t)offset > queue->end_offset))
        return error_set(error, STATUS_INVALID,
                         "offset %" PRId64 " is not in the queue, which runs from %" PRIu64
                         " to %" PRIu64,
                         offset, queue->min_offset, queue->end_offset);
    return STATUS_OK;
}

enum status op_reset_offsets(struct op_call *call, struct error *error)
{
    const struct reset_offsets_request *request = REQUEST_OF(call, struct reset_offsets_request);
    struct core *core = call->core;
    int64_t number = request->queue;
    int64_t offset = number < 0 ? -1 : request->offset;
    struct topic_config config;
    TRY(topic_routed_config(core, request->head.topic, &config, error));
    const struct topic *topic = catalog_topic_named(core_catalog(core), request->head.topic);
    /* Routes name every broker group for a topic, so tools ask those that have not used it yet. */
    if (!topic)
        return op_answer(call, &(struct progress_report){0});
    TRY(op_await_search_turn(call));
    if (number >= 0)
        TRY(check_target(call, number, offset, error));
    if (!catalog_group(core_catalog(core), request->head.group))
        return group_not_found(request->head.group, error);

    struct seek_job *job = seek_job_create(request->head.group, finish);
    job->job.job.must_wait = must_wait;
    job->only_back = offset == -1 && !request->force;
    for (struct queue_id id = {topic->id, 0}; id.queue < topic->queues.count; id.queue++) {
        if (number < 0 ? id.queue >= topic->config.read_queues : id.queue != number)
            continue;
        if (offset == -1)
            offset_search_add_time(&job->search, core, id, request->time_ms);
        else
            ARRAY_PUSH(&job->search.list, {.range = {id, (uint64_t)offset, (uint64_t)offset}});
    }
    return seek_job_start(call, job);
}

enum status reset_offsets_to_time(const struct op_call *call, uint64_t time_ms)
{
    const struct catalog *catalog = core_catalog(call->core);
    const struct group *group = catalog_group(catalog, call->request->group);
    struct bytes name = call->request->topic;
    const struct topic *named = name.data ? catalog_topic_named(catalog, name) : NULL;
    struct seek_job *job = seek_job_create(group->name, finish);
    job->job.job.must_wait = must_wait;
    HASH_EACH (topic, catalog->topics)
        if (name.data ? topic == named : group_reads_topic(group, topic))
            for (uint32_t i = 0; i < topic->config.read_queues; i++)
                offset_search_add_time(&job->search, call->core, (struct queue_id){topic->id, i},
                                       time_ms);
    return seek_job_start(call, job);
}
