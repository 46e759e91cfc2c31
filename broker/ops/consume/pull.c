#include "broker/ops/consume/pull.h"

#include "broker/core/consume/deliver.h"
#include "broker/core/consume/group_rules.h"
#include "broker/core/consume/resets.h"
#include "broker/ops/consume/handlers.h"
#include "broker/ops/consume/session_read.h"
#include "proto/model/system_names.h"

enum {
    PULL_MESSAGES_DEFAULT = 32
};

static enum status check_consuming(const struct op_call *call, struct bytes group,
                                   struct error *error)
{
    const struct member_list *consumers = op_consumers(call, group);
    return group_check_consuming(call->core, group, consumers && !consumers->shares_queues, error);
}

static void answer(struct pull *pull, struct pull_result result)
{
    struct session_read *read = CONTAINER_OF(pull, struct session_read, pull);
    struct error error;
    bool has_withheld = false;
    if (result.outcome == PULL_FOUND) {
        /* Consuming may have been turned off while the pull waited. */
        if (check_consuming(&read->call, pull->group, &error) != STATUS_OK)
            result.error = &error;
        else
            has_withheld = deliver_pulled(read->call.core, pull->group, &pull->fetch);
        result.outcome = pull->fetch.chosen.count ? PULL_FOUND : PULL_AGAIN;
    }
    struct pull_response response = {.outcome = result.outcome,
                                     .next_offset = pull->fetch.next_offset,
                                     .min_offset = result.min_offset,
                                     .max_offset = result.max_offset};
    if (result.outcome == PULL_FOUND)
        response.messages = message_batch_of(&pull->fetch, result.topic);
    op_saw(&read->call, result.seen);
    /* A deposed master's queue may be short, and must not send its consumers back. */
    if (has_withheld || (result.outcome == PULL_OUT_OF_RANGE && read->call.core->replicated))
        read->call.barrier = BARRIER_LOG;
    session_read_finish(read, result.outcome == PULL_ABANDONED ? NULL : &response, result.error);
}

static enum status find_filter(const struct core *core, const struct pull_request *request,
                               struct filter *filter, struct error *error)
{
    *filter = request->filter;
    if (request->has_filter)
        return STATUS_OK;

    const struct group *group = catalog_group(core_catalog(core), request->head.group);
    const struct subscription *known =
        group ? group_subscription(group, request->head.topic) : NULL;
    bool is_newer = known && request->subscription_version > (int64_t)known->version;
    /* A Java consumer takes a new version at each rebalance, skips the heartbeat that would
     * announce it if another is under way, and sends the next 30 s later. Its tags may have
     * changed, but every client checks tags itself, since RocketMQ compares only their hashes. So
     * it gets everything. */
    if (is_newer && filter->kind == FILTER_TAGS) {
        filter->expression = BYTES("*");
        return STATUS_OK;
    }
    if (!known || is_newer) {
        error_set(error, STATUS_NOT_FOUND,
                  "the broker has not heard of this subscription of group \"%s\"",
                  bytes_show(request->head.group).text);
        error_hint(error, "send a heartbeat");
        return error_because(error, known ? REASON_STALE_SUBSCRIPTION : REASON_NO_SUBSCRIPTION);
    }
    *filter = (struct filter){known->filter_kind, known->expression};
    return STATUS_OK;
}

/* A member's first pull shows where its consumer group has chosen to start. If it stopped before
 * its first commit, it would otherwise choose again, and skip what had arrived meanwhile. */
static void note_read(struct core *core, const struct member_list *consumers,
                      struct topic_read read, struct queue_id queue, uint64_t offset)
{
    const struct catalog *catalog = core_catalog(core);
    struct error ignored; /* at the limit on offsets, the pull is still served */
    if (consumers)
        read.model = consumers->shares_queues ? READ_MODEL_CLUSTERING : READ_MODEL_BROADCASTING;
    interest_renew(core, read);
    if (read.model == READ_MODEL_CLUSTERING && catalog_queue(catalog, queue)->min_offset > 0 &&
        !catalog_offset(catalog, read.group, queue) && !bytes_equal(read.group, BYTES(TOOLS_GROUP)))
        group_commit(core, read.group, queue, offset, &ignored);
}

enum status op_pull(struct op_call *call, struct error *error)
{
    const struct pull_request *request = REQUEST_OF(call, struct pull_request);
    struct core *core = call->core;
    struct bytes group = request->head.group;
    struct topic *topic;
    struct queue_id queue;
    struct filter filter;
    TRY(name_check("group", group, GROUP_BYTES_MAX, error));
    if (request->commit)
        TRY(op_check_consuming_dead_letters(call, error));
    TRY(topic_ensure_if_routed(core, request->head.topic, &topic, error));
    TRY(op_find_queue(call, request->queue, &queue, error));
    TRY(topic_check_readable(topic, error));
    TRY(find_filter(core, request, &filter, error));
    if (request->offset < 0)
        return error_set(error, STATUS_INVALID, "the field queueOffset is negative");
    TRY(check_consuming(call, group, error));

    bool commits = request->commit && request->done_offset >= 0;
    const struct member_list *consumers = op_consumers(call, group);
    if (commits)
        TRY(consume_commit(call, queue, (uint64_t)request->done_offset, error));
    else if (!consumers || !consumers->shares_queues)
        TRY(reset_end_if_taken_up(core, group, queue, error));

    struct session_read *read;
    TRY(session_read_create(call, filter, &read, error));
    note_read(core, consumers, (struct topic_read){group, queue.topic, &filter, READ_MODEL_UNKNOWN},
              queue, (uint64_t)request->offset);

    struct pull *pull = &read->pull;
    pull->fetch.queue = queue;
    pull->fetch.next_offset = (uint64_t)request->offset;
    pull->fetch.count_max = min_u64(request->count_max ? request->count_max : PULL_MESSAGES_DEFAULT,
                                    core->settings->pull_messages_max);
    pull->fetch.bytes_max = min_u64(request->bytes_max ? request->bytes_max : UINT64_MAX,
                                    core->settings->pull_bytes_max);
    pull->wait_ms = min_u64(request->wait_ms, READ_WAIT_MS_MAX);
    pull->outlived_topic =
        request->done_offset > (int64_t)topic->queues.items[queue.queue].end_offset;
    pull->keeps_place = true;
    pull->has_unfinished = commits && request->done_offset != request->offset;
    pull->answer = answer;
    pull_start(&core->pulls, pull);
    return STATUS_OK;
}
