#include "broker/core/consume/groups.h"

#include "broker/core/consume/interests.h"
#include "broker/core/topics.h"
#include "proto/model/reason.h"
#include "store/retention/backlogs.h"

const struct group_settings group_default_settings = GROUP_SETTINGS_DEFAULT;

const struct group_settings *group_settings_of(const struct core *core, struct bytes name)
{
    const struct group *group = catalog_group(&core->store.catalog, name);
    return group ? &group->settings : &group_default_settings;
}

bool group_reads_topic(const struct group *group, const struct topic *topic)
{
    if (!group_can_have_interest(group, topic))
        return false;
    for (uint32_t i = 0; i < topic->queues.count; i++)
        if (group_offset(group, (struct queue_id){topic->id, i}))
            return true;
    return group_subscription(group, topic->name) != NULL;
}

static enum status over_limit(const char *what, int limit, struct error *error)
{
    error_set(error, STATUS_DENIED, "the broker is at its limit of %d %s", limit, what);
    return error_hint(error, "delete groups that are no longer used");
}

enum status group_not_found(struct bytes name, struct error *error)
{
    error_set(error, STATUS_NOT_FOUND, "there is no group \"%s\"", bytes_show(name).text);
    return error_because(error, REASON_NO_GROUP);
}

enum status group_ensure(struct core *core, struct bytes name, struct group **group,
                         struct error *error)
{
    const struct catalog *catalog = &core->store.catalog;
    *group = catalog_group(catalog, name);
    if (*group)
        return STATUS_OK;
    TRY(name_check("group", name, GROUP_BYTES_MAX, error));
    if (HASH_COUNT(catalog->groups) >= GROUPS_MAX)
        return over_limit("groups", GROUPS_MAX, error);

    core_append(core, &(struct record){
                          .type = RECORD_GROUP, .group = name, .settings = group_default_settings});
    *group = catalog_group(catalog, name);
    return STATUS_OK;
}

void group_delete(struct core *core, struct bytes name)
{
    const struct group *group = catalog_group(&core->store.catalog, name);
    if (!group)
        return;
    inflight_drop(core, (struct consumer_key){.group = group->id});
    core_append(core, &(struct record){.type = RECORD_GROUP_DELETE, .group = name});
}

static bool supersedes(struct subscribe_request request, const struct subscription *known)
{
    bool same = request.filter.kind == known->filter_kind &&
                bytes_equal(request.filter.expression, known->expression);
    /* Version 0 is that of a consumer that sends no heartbeats. */
    bool drops_version = request.version == 0 && known->version != 0;
    return request.version > known->version || (request.alone && (!same || drops_version));
}

enum status group_subscribe(struct core *core, const struct group *group,
                            struct subscribe_request request, bool *changed, struct error *error)
{
    const struct subscription *known = group_subscription(group, request.topic_name);
    if (known && !supersedes(request, known))
        return STATUS_OK;
    if (!known && core->store.catalog.subscription_count >= SUBSCRIPTIONS_MAX)
        return over_limit("subscriptions", SUBSCRIPTIONS_MAX, error);
    TRY(filter_check_length(request.filter, error));
    if (core->store.catalog.expression_bytes + request.filter.expression.size >
        ALL_FILTERS_BYTES_MAX)
        return over_limit("bytes of filters", ALL_FILTERS_BYTES_MAX, error);

    /* Otherwise a consumer that starts before the first send finds the topic half a minute late. */
    struct topic *topic;
    *changed |= !known || !catalog_topic_named(&core->store.catalog, request.topic_name);
    TRY(name_check("topic", request.topic_name, TOPIC_BYTES_MAX, error));
    if (topic_may_appear(core, request.topic_name))
        TRY(topic_ensure(core, request.topic_name, TOPIC_QUEUES_DEFAULT, &topic, error));

    core_append(core, &(struct record){
                          .type = RECORD_SUBSCRIBE,
                          .group = group->name,
                          .topic_name = request.topic_name,
                          .filter_kind = request.filter.kind,
                          .expression = request.filter.expression,
                          .version = request.version,
                      });
    return STATUS_OK;
}

enum status group_commit(struct core *core, struct bytes name, struct queue_id queue,
                         uint64_t offset, struct error *error)
{
    return group_set_offset(core, name, queue, offset, false, error);
}

enum status group_set_offset(struct core *core, struct bytes name, struct queue_id queue,
                             uint64_t offset, bool reset, struct error *error)
{
    const struct catalog *catalog = &core->store.catalog;
    struct group *group;
    TRY(group_ensure(core, name, &group, error));

    if (!reset)
        interest_renew(core, (struct topic_read){name, queue.topic, NULL, READ_MODEL_COMMIT});

    const struct group_offset *known = group_offset(group, queue);
    bool same = known && known->offset == offset && !known->reset && !reset;
    if (same || offset > catalog_queue(catalog, queue)->end_offset)
        return STATUS_OK;
    if (!known && catalog->offset_count >= GROUP_OFFSETS_MAX)
        return over_limit("consumer offsets", GROUP_OFFSETS_MAX, error);

    core_append(core, &(struct record){.type = RECORD_OFFSET,
                                       .group = name,
                                       .topic = queue.topic,
                                       .queue = queue.queue,
                                       .offset = offset,
                                       .reset = reset});
    return STATUS_OK;
}
