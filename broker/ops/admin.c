#include "broker/ops/admin.h"

#include <inttypes.h>

#include "base/units.h"
#include "broker/core/consume/groups.h"
#include "broker/core/format_check.h"
#include "broker/core/moves/ownership.h"
#include "broker/core/topics.h"
#include "broker/ops/handlers.h"
#include "broker/ops/shared_settings.h"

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
    const struct topology_topic *elsewhere =
        topic_is_routed_here(call->core, name) ? topology_topic(&call->core->topology, name) : NULL;
    if (topic || elsewhere)
        config = topic ? topic->config : elsewhere->config;
    struct topic_config old = config;
    config.write_queues = number_or(request->write_queues, config.write_queues);
    config.read_queues =
        number_or(request->read_queues, (uint32_t)max_u64(config.read_queues, config.write_queues));
    config.permissions = number_or(request->permissions, config.permissions);

    bool changes_type =
        request->sets_message_type && request->message_type != (topic ? topic->message_type : 0);
    TRY(topic_set(call->core, name, config, error));
    if (request->sets_message_type)
        topic_set_message_type(call->core, catalog_topic_named(core_catalog(call->core), name),
                               request->message_type);
    if (topic || elsewhere) /* a new topic's config travels with the routes */
        shared_settings_note_config(call->core, name, old, config);
    if (changes_type)
        shared_settings_note(call->core, SHARED_TOPIC_TYPE, name);
    op_audit(call,
             "created or changed a topic, topic=%.*s, readQueueNums=%u, writeQueueNums=%u, perm=%u",
             BYTES_ARG(name), config.read_queues, config.write_queues, config.permissions);
    return op_answer(call, NULL);
}

static enum status read_expire(struct bytes text, uint64_t *expire_ms, struct error *error)
{
    *expire_ms = 0;
    if (bytes_equal_any_case(bytes_trim(text), BYTES("none")))
        return STATUS_OK;
    if (units_parse_duration(text, expire_ms, error) != STATUS_OK)
        return error_wrap(error, "expire");
    if (*expire_ms > AHEAD_MS_MAX)
        return error_set(error, STATUS_INVALID, "expire is over the limit of 10 years");
    return STATUS_OK;
}

static enum status read_controls(const struct control_topic_request *request,
                                 struct topic_controls *controls, struct error *error)
{
    if (!request->paused.given && !request->rate.given && !request->expire.size)
        return error_set(error, STATUS_INVALID, "give at least one of paused, rate and expire");
    if (request->rate.value < 0 || request->rate.value > TOPIC_RATE_MAX)
        return error_set(error, STATUS_INVALID,
                         "a rate is from 1 to %d timers a second, or 0 for no limit",
                         TOPIC_RATE_MAX);
    if (request->paused.given)
        controls->paused = request->paused.value != 0;
    if (request->rate.given)
        controls->rate = (uint64_t)request->rate.value;
    return request->expire.size ? read_expire(request->expire, &controls->expire_ms, error)
                                : STATUS_OK;
}

enum status op_control_topic(struct op_call *call, struct error *error)
{
    struct core *core = call->core;
    struct bytes name = call->request->topic;
    const struct control_topic_request *request = REQUEST_OF(call, struct control_topic_request);
    struct topic_controls controls = {0};
    struct topic *topic;
    TRY(read_controls(request, &controls, error)); /* so that a refusal creates no topic */
    TRY(topic_check_exists(core, name, error));
    TRY(format_check(core, "a topic's pause, rate or expiry", error));

    TRY(topic_ensure(core, name, 0, &topic, error));
    controls = topic->controls;
    TRY(read_controls(request, &controls, error));
    topic_set_controls(core, topic, controls);
    if (request->paused.given)
        shared_settings_note(core, SHARED_TOPIC_PAUSED, name);
    if (request->rate.given)
        shared_settings_note(core, SHARED_TOPIC_RATE, name);
    if (request->expire.size)
        shared_settings_note(core, SHARED_TOPIC_EXPIRE, name);
    op_audit(call, "changed a topic's controls, topic=%.*s, paused=%s, rate=%" PRIu64 ", expire=%s",
             BYTES_ARG(name), controls.paused ? "true" : "false", controls.rate,
             controls.expire_ms ? units_show_duration(controls.expire_ms).text : "none");
    return op_answer(call, NULL);
}

enum status op_delete_topic(struct op_call *call, struct error *error)
{
    struct bytes name = call->request->topic;
    const struct topic *topic = catalog_topic_named(core_catalog(call->core), name);
    uint64_t pending = topic ? timer_counts_pending(&topic->counts) : 0;
    if (topic)
        TRY(ownership_check_settled(call->core, topic, error));
    if (pending && !REQUEST_OF(call, struct delete_topic_request)->force) {
        error_set(error, STATUS_INVALID, "the topic \"%.*s\" has %" PRIu64 " pending timer%s",
                  BYTES_ARG(name), pending, pending == 1 ? "" : "s");
        return error_because(error, REASON_HAS_TIMERS);
    }
    if (topic)
        op_audit(call, "deleted the topic \"%.*s\", dropping its %" PRIu64 " pending timers",
                 BYTES_ARG(name), pending);
    topic_delete(call->core, name);
    shared_settings_note(call->core, SHARED_TOPIC_DELETED, name);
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
    shared_settings_note(call->core, SHARED_GROUP_DELETED, name);
    return op_answer(call, NULL);
}
