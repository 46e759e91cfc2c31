#include "broker/ops/consume/assignment.h"

#include "broker/core/consume/group_rules.h"
#include "broker/core/topics.h"
#include "broker/ops/consume/handlers.h"
#include "broker/ops/shared_settings.h"

struct broker_queues {
    const char *name;
    uint32_t count;
};

/* A topic's readable queues in all broker groups. Sorted by name, so that all brokers agree. */
struct topic_queues {
    size_t queue_count;
    size_t broker_count;
    struct broker_queues brokers[TOPOLOGY_GROUPS_MAX + 1];
};

/* A member's place among its group's, by client id. */
struct share {
    size_t place;
    size_t member_count; /* 0 if it is no member */
    size_t also;         /* it has the queues of so many members after it too */
    bool by_circle;      /* queues are dealt out one at a time, not in runs */
};

enum status op_set_mode(struct op_call *call, struct error *error)
{
    const struct set_mode_request *request = REQUEST_OF(call, struct set_mode_request);
    struct bytes group = request->head.group;
    TRY(group_set_mode(call->core, group, request->head.topic,
                       (struct request_mode){request->pops, request->shared_with}, error));
    shared_settings_note_mode(call->core, group, request->head.topic);
    op_audit(call,
             "set how a group consumes a topic: {\"consumerGroup\": \"%.*s\", "
             "\"topic\": \"%.*s\", \"mode\": \"%s\", \"popShareQueueNum\": %u}",
             BYTES_ARG(group), BYTES_ARG(request->head.topic), request->pops ? "POP" : "PULL",
             request->shared_with);

    struct member_list *consumers = op_consumers(call, group);
    if (consumers)
        memberships_announce_topics(&call->ops->consume.memberships, consumers);
    return op_answer(call, NULL);
}

static void add_broker(struct topic_queues *queues, const char *name, struct topic_config config)
{
    if (!(config.permissions & PERMISSION_READ))
        return;
    size_t at = queues->broker_count++;
    for (; at > 0 && strcmp(queues->brokers[at - 1].name, name) > 0; at--)
        queues->brokers[at] = queues->brokers[at - 1];
    queues->brokers[at] = (struct broker_queues){name, config.read_queues};
    queues->queue_count += config.read_queues;
}

static enum status find_topic_queues(struct core *core, struct bytes name,
                                     struct topic_queues *queues, struct error *error)
{
    struct topic *topic;
    TRY(topic_ensure_if_routed(core, name, &topic, error));
    add_broker(queues, core->settings->broker_name, topic->config);
    TOPOLOGY_EACH (group, &core->topology) {
        const struct topology_topic *elsewhere = topology_group_topic(group, name);
        add_broker(queues, group->name, elsewhere ? elsewhere->config : topic->config);
    }
    return STATUS_OK;
}

static enum status find_share(const struct member_list *consumers,
                              const struct assign_request *request, struct share *share,
                              struct error *error)
{
    struct bytes strategy = request->strategy;
    share->by_circle = bytes_equal(strategy, BYTES("AVG_BY_CIRCLE"));
    if (!share->by_circle && !bytes_equal(strategy, BYTES("AVG"))) {
        error_set(error, STATUS_INVALID, "the broker cannot share out queues by \"%s\"",
                  bytes_show(strategy).text);
        return error_hint(error, "use AVG or AVG_BY_CIRCLE, or let the client rebalance");
    }
    if (!consumers || client_id_check(request->client_id, &(struct error){0}) != STATUS_OK)
        return STATUS_OK;
    char client_id[CLIENT_ID_BYTES_MAX + 1] = "";
    memcpy(client_id, request->client_id.data, request->client_id.size);
    LIST_EACH (member, &consumers->members, struct membership, list_link) {
        int order = strcmp(member->client_id, client_id);
        share->place += order < 0;
        if (order == 0)
            share->member_count = consumers->count;
    }
    return STATUS_OK;
}

/* The place of the member that a queue falls to. In runs, the first members have one more. */
static size_t owner_of(size_t queue, size_t queue_count, const struct share *share)
{
    size_t run = queue_count / share->member_count;
    size_t in_long_runs = queue_count % share->member_count * (run + 1);
    if (share->by_circle || run == 0)
        return queue % share->member_count;
    return queue < in_long_runs ? queue / (run + 1)
                                : in_long_runs / (run + 1) + (queue - in_long_runs) / run;
}

static bool is_shared_to(size_t queue, size_t queue_count, const struct share *share, bool pops)
{
    if (share->member_count == 0)
        return false;
    /* With more members than queues, none that pops is left idle. */
    if (pops && share->member_count > queue_count)
        return queue == share->place % queue_count;
    size_t owner = owner_of(queue, queue_count, share);
    return (owner + share->member_count - share->place) % share->member_count <= share->also;
}

enum status op_assign_queues(struct op_call *call, struct error *error)
{
    const struct assign_request *request = REQUEST_OF(call, struct assign_request);
    struct bytes topic = request->head.topic;
    struct topic_queues queues = {0};
    TRY(op_check_group(call, request->head.group, error));
    TRY(op_check_topic(call, RIGHT_READ, topic, error));
    TRY(find_topic_queues(call->core, topic, &queues, error));

    const struct group *group = catalog_group(core_catalog(call->core), request->head.group);
    const struct topic_mode *known = group ? group_mode(group, topic) : NULL;
    bool pops = known && !request->broadcasts;
    struct share share = {.member_count = request->broadcasts,
                          .also = pops ? known->mode.shared_with : 0};
    if (!request->broadcasts)
        TRY(find_share(op_consumers(call, request->head.group), request, &share, error));
    bool pops_all = pops && (share.also == 0 || share.also + 1 >= share.member_count);

    struct assignment assignment = {.topic = topic, .pops = pops};
    size_t number = 0;
    for (struct broker_queues *broker = queues.brokers;
         broker < queues.brokers + queues.broker_count; broker++) {
        if (pops_all)
            ARRAY_PUSH(&assignment.queues, {broker->name, -1});
        for (int queue = 0; !pops_all && queue < (int)broker->count; queue++)
            if (is_shared_to(number++, queues.queue_count, &share, pops))
                ARRAY_PUSH(&assignment.queues, {broker->name, queue});
    }
    op_answer(call, &assignment);
    free(assignment.queues.items);
    return STATUS_OK;
}
