#include "broker/ops/admin.h"

#include <inttypes.h>

#include "broker/core/consume/groups.h"
#include "broker/core/topics.h"
#include "broker/ops/handlers.h"

/* A number out of range becomes one that topic_set refuses. */
static uint32_t number_or(struct optional_number number, uint32_t fallback)
{
    return number.given ? (uint32_t)min_u64((uint64_t)number.value, UINT32_MAX) : fallback;
}

enum status op_set_topic(struct op_call *call, struct error *error)
{
    const struct set_topic_request *request = REQUEST_OF(call, struct set_topic_request);
    struct bytes name = request->head.topic;
    const struct topic *topic = catalog_topic_named(core_catalog(call->core), name);
    struct topic_config config = {.write_queues = TOPIC_QUEUES_DEFAULT,
                                  .permissions = PERMISSION_READ | PERMISSION_WRITE};
    if (topic)
        config = topic->config;
    config.write_queues = number_or(request->write_queues, config.write_queues);
    config.read_queues =
        number_or(request->read_queues, (uint32_t)max_u64(config.read_queues, config.write_queues));
    config.permissions = number_or(request->permissions, config.permissions);

    TRY(topic_set(call->core, name, config, error));
    if (request->sets_message_type)
        topic_set_message_type(call->core, catalog_topic_named(core_catalog(call->core), name),
                               request->message_type);
    op_audit(call,
             "created or changed a topic, topic=%.*s, readQueueNums=%u, writeQueueNums=%u, perm=%u",
             BYTES_ARG(name), config.read_queues, config.write_queues, config.permissions);
    return op_answer(call, NULL);
}

enum status op_delete_topic(struct op_call *call, struct error *error)
{
    struct bytes name = call->request->topic;
    const struct topic *topic = catalog_topic_named(core_catalog(call->core), name);
    uint64_t pending = topic ? timer_counts_pending(&topic->counts) : 0;
    if (pending && !REQUEST_OF(call, struct delete_topic_request)->force) {
        error_set(error, STATUS_INVALID, "the topic \"%.*s\" has %" PRIu64 " pending timer%s",
                  BYTES_ARG(name), pending, pending == 1 ? "" : "s");
        return error_because(error, REASON_HAS_TIMERS);
    }
    if (topic)
        op_audit(call, "deleted the topic \"%.*s\", dropping its %" PRIu64 " pending timers",
                 BYTES_ARG(name), pending);
    topic_delete(call->core, name);
    return op_answer(call, NULL);
}

enum status op_delete_route(struct op_call *call, struct error *error)
{
    (void)error;
    return op_answer(call, NULL);
}

enum status op_delete_group(struct op_call *call, struct error *error)
{
    struct bytes name = call->request->group;
    const struct group *group = catalog_group(core_catalog(call->core), name);
    if (group && group->callback.size) {
        error_set(error, STATUS_INVALID, "the group \"%.*s\" belongs to a callback",
                  BYTES_ARG(name));
        return error_hint(error, "delete the callback, and the group goes with it");
    }
    if (group)
        op_audit(call, "deleted the group \"%.*s\"", BYTES_ARG(name));
    group_delete(call->core, name);
    return op_answer(call, NULL);
}
