#include "broker/core/topics.h"

#include "broker/core/moves/ownership.h"
#include "broker/core/system_topics.h"
#include "broker/core/timers/transactions.h"
#include "proto/model/system_names.h"

enum {
    DELETION_MS = 10000 /* for a topic to be deleted in every group */
};

struct topic_name topic_name_for_group(struct bytes prefix, struct bytes group)
{
    struct topic_name name = {.size = prefix.size + group.size};
    ASSERT(name.size <= sizeof(name.text));
    memcpy(mempcpy(name.text, prefix.data, prefix.size), group.data, group.size);
    return name;
}

struct topic_config topic_default_config(const struct core *core, struct bytes name,
                                         uint64_t queues)
{
    struct topic_config config;
    if (system_topic_config(core, name, &config))
        return config;
    uint32_t count =
        (uint32_t)min_u64(queues ? queues : TOPIC_QUEUES_DEFAULT, core->settings->auto_queues_max);
    if (topic_is_for_group(name))
        count = 1;
    return (struct topic_config){count, count, PERMISSION_READ | PERMISSION_WRITE};
}

static bool is_system_topic(const struct core *core, struct bytes name)
{
    struct topic_config config;
    return system_topic_config(core, name, &config);
}

bool topic_may_appear(const struct core *core, struct bytes name)
{
    if (core->settings->auto_create_topics == CHOICE_YES || topic_is_for_group(name))
        return true;
    return bytes_equal(name, BYTES(TRACE_TOPIC)) || bytes_equal(name, BYTES(UNDECIDED_TOPIC)) ||
           is_system_topic(core, name);
}

enum status topic_find(const struct core *core, struct bytes name, struct topic **topic,
                       struct error *error)
{
    *topic = catalog_topic_named(&core->store.catalog, name);
    if (*topic)
        return STATUS_OK;
    error_set(error, STATUS_NOT_FOUND, "there is no topic \"%s\"", bytes_show(name).text);
    return error_because(error, REASON_NO_TOPIC);
}

/* Whether a topic that the topology does not list is in no other broker group. */
static enum status await_topology(const struct core *core, struct error *error)
{
    if (topology_check_sure(&core->topology, error) == STATUS_OK)
        return STATUS_OK;
    if (clock_monotonic_ms(core->clock) < core->topology.patience_ms)
        error->status = STATUS_WOULD_BLOCK;
    return error->status;
}

enum status topic_check_exists(const struct core *core, struct bytes name, struct error *error)
{
    struct topic *topic;
    if (catalog_topic_named(&core->store.catalog, name) || topology_topic(&core->topology, name))
        return STATUS_OK;
    if (await_topology(core, error) != STATUS_OK)
        return error_wrap(error, "cannot tell whether there is a topic \"%s\"",
                          bytes_show(name).text);
    return topic_find(core, name, &topic, error);
}

enum status topic_check_readable(const struct topic *topic, struct error *error)
{
    if (topic->config.permissions & PERMISSION_READ)
        return STATUS_OK;
    return error_set(error, STATUS_DENIED, "topic %.*s is not readable", BYTES_ARG(topic->name));
}

static bool deleted_within(const struct core *core, uint64_t duration_ms)
{
    return core->topic_deleted_ms &&
           clock_monotonic_ms(core->clock) < core->topic_deleted_ms + duration_ms;
}

/* The key owners that a topic would get if it were made here now. */
static enum status plan_owners(const struct core *core, struct bytes name, struct bytes *owners,
                               struct error *error)
{
    const struct topology *topology = &core->topology;
    const struct topology_topic *elsewhere = topology_topic(topology, name);
    *owners = (struct bytes){0};
    if (topic_is_for_group(name))
        return STATUS_OK;
    *owners = elsewhere ? topology_topic_first_owners(elsewhere) : topology->names;
    /* The topology lags, so it may still list a topic that was just deleted. A broker group that
     * has heard of the deletion would give the new topic other owners. */
    if (!bytes_equal(*owners, topology->names) &&
        deleted_within(core, core->settings->failover_timeout_ms))
        return error_set(error, STATUS_WOULD_BLOCK, "the topic may just have been deleted");
    return elsewhere ? STATUS_OK : await_topology(core, error);
}

enum status topic_check_key(struct core *core, struct bytes name, struct bytes business_key,
                            struct error *error)
{
    const struct topic *topic = catalog_topic_named(&core->store.catalog, name);
    struct bytes owners = topic ? topic->key_owners : (struct bytes){0};
    if (!topic && !topic_is_for_group(name) &&
        member_named(core, core_name(core)).state == MEMBER_DRAINED)
        return members_redirect(core, member_named(core, core_name(core)).heir,
                                "this group has left the cluster, and its requests go to", error);
    if (!topic)
        TRY(plan_owners(core, name, &owners, error));
    if (owners.size)
        TRY(ownership_check_key(core, topic, owners, business_key, error));
    return ownership_check_not_taken(core, name, topic, business_key, error);
}

/* Just after a deletion, the other broker groups are about to delete the topic too, so their copy
 * must not bring it back here. */
bool topic_is_routed_here(const struct core *core, struct bytes name)
{
    return bytes_start_with(name, BYTES(RETRY_TOPIC_PREFIX)) || is_system_topic(core, name) ||
           (!deleted_within(core, DELETION_MS) && topology_topic(&core->topology, name));
}

/* Whether a topic that does not exist yet has a route all the same. */
static bool config_to_come(const struct core *core, struct bytes name, struct topic_config *config)
{
    if (!topic_may_appear(core, name))
        return false;
    if (bytes_equal(name, BYTES(DEFAULT_TOPIC))) {
        *config = topic_default_config(core, name, UINT64_MAX);
        config->permissions |= PERMISSION_INHERIT;
        return true;
    }
    *config = topic_default_config(core, name, 1);
    /* Consumers ask before their first heartbeat, and not again for half a minute. And with no
     * default topic to go by, a producer needs a route to one that will appear. */
    return bytes_start_with(name, BYTES(RETRY_TOPIC_PREFIX)) || is_system_topic(core, name) ||
           (core->settings->auto_create_topics == CHOICE_NO && !topic_is_for_group(name));
}

enum status topic_find_route(const struct core *core, struct bytes name,
                             struct topic_config *config, struct bytes *key_owners,
                             struct error *error)
{
    struct topic *topic;
    const struct topology_topic *elsewhere = topology_topic(&core->topology, name);
    if (topic_find(core, name, &topic, error) == STATUS_OK) {
        *config = topic->config;
        *key_owners = topic_key_owners(core, topic);
    } else if (elsewhere) {
        *config = elsewhere->config;
        *key_owners = elsewhere->key_owners;
    } else if (!config_to_come(core, name, config)) {
        return error->status;
    }
    if (topic_is_for_group(name))
        key_owners->size = 0;
    return STATUS_OK;
}

enum status topic_routed_config(const struct core *core, struct bytes name,
                                struct topic_config *config, struct error *error)
{
    struct bytes key_owners;
    TRY(name_check("topic", name, TOPIC_BYTES_MAX, error));
    return topic_find_route(core, name, config, &key_owners, error);
}

enum status topic_ensure(struct core *core, struct bytes name, uint64_t queues,
                         struct topic **topic, struct error *error)
{
    *topic = catalog_topic_named(&core->store.catalog, name);
    if (*topic)
        return STATUS_OK;
    const struct topology_topic *elsewhere = topology_topic(&core->topology, name);
    if (!elsewhere && !topic_may_appear(core, name)) {
        topic_find(core, name, topic, error);
        return error_hint(error, "create it first, since auto-create-topics is off");
    }
    TRY(topic_set(core, name,
                  elsewhere ? elsewhere->config : topic_default_config(core, name, queues), error));
    return topic_find(core, name, topic, error);
}

enum status topic_ensure_if_routed(struct core *core, struct bytes name, struct topic **topic,
                                   struct error *error)
{
    if (topic_is_routed_here(core, name))
        return topic_ensure(core, name, 1, topic, error);
    return topic_find(core, name, topic, error);
}

static enum status check_config(struct topic_config config, struct error *error)
{
    if (!topic_config_is_valid(config))
        return error_set(error, STATUS_INVALID,
                         "a topic has 1 to %d queues, for reading and for writing",
                         TOPIC_QUEUES_MAX);
    if (config.permissions > (PERMISSION_READ | PERMISSION_WRITE | PERMISSION_INHERIT))
        return error_set(error, STATUS_INVALID,
                         "a topic's permissions are 2 (write), 4 (read) or 6 (both)");
    return STATUS_OK;
}

/* `topic` is NULL for a new one. */
static enum status check_room(const struct catalog *catalog, const struct topic *topic,
                              struct topic_config config, struct error *error)
{
    size_t added = minus_u64(max_u64(config.read_queues, config.write_queues),
                             topic ? topic->queues.count : 0);
    if (catalog->queue_count + added > QUEUES_MAX ||
        (!topic && HASH_COUNT(catalog->topics) >= TOPICS_MAX)) {
        error_set(error, STATUS_DENIED, "the broker is at its limit of %d topics or %d queues",
                  TOPICS_MAX, QUEUES_MAX);
        return error_hint(error, "delete topics that are no longer used");
    }
    return STATUS_OK;
}

/* A topic that another broker group has already is held here as it is there. But just after a
 * deletion, the topology may still describe the old topic. */
static struct topic_controls inherited_controls(const struct core *core, struct bytes name)
{
    const struct topology_topic *elsewhere = topology_topic(&core->topology, name);
    if (!elsewhere || deleted_within(core, DELETION_MS) || core_format_level(core) < FORMAT_LEVEL_2)
        return (struct topic_controls){0};
    return elsewhere->controls;
}

enum status topic_set(struct core *core, struct bytes name, struct topic_config config,
                      struct error *error)
{
    const struct catalog *catalog = &core->store.catalog;
    TRY(name_check("topic", name, TOPIC_BYTES_MAX, error));
    TRY(check_config(config, error));
    if (bytes_equal(name, BYTES(DEFAULT_TOPIC)))
        return error_set(error, STATUS_INVALID, "the topic name " DEFAULT_TOPIC " is reserved");

    const struct topic *topic = catalog_topic_named(catalog, name);
    TRY(check_room(catalog, topic, config, error));

    struct record record = {.type = RECORD_TOPIC,
                            .topic = topic ? topic->id : catalog->last_topic_id + 1,
                            .topic_name = name,
                            .config = config,
                            .message_type = topic ? topic->message_type : 0};
    if (!topic)
        TRY(plan_owners(core, name, &record.key_owners, error));
    struct topic_controls controls =
        topic ? (struct topic_controls){0} : inherited_controls(core, name);
    record.more = controls.paused || controls.rate || controls.expire_ms;
    core_append(core, &record);
    if (record.more)
        topic_set_controls(core, catalog_topic(catalog, record.topic), controls);
    core->topics_altered = topic ? core->topics_changed : core->topics_altered;
    return STATUS_OK;
}

void topic_set_message_type(struct core *core, const struct topic *topic, enum message_type type)
{
    ASSERT(topic);
    if (topic->message_type != type && core_format_level(core) >= FORMAT_LEVEL_2)
        core_append(core, &(struct record){.type = RECORD_TOPIC,
                                           .topic = topic->id,
                                           .topic_name = topic->name,
                                           .config = topic->config,
                                           .message_type = type});
}

enum status topic_ensure_internal(struct core *core, struct bytes name, struct topic **topic,
                                  struct error *error)
{
    const struct catalog *catalog = &core->store.catalog;
    const struct topic_config config = {1, 1, PERMISSION_READ};
    *topic = catalog_internal_topic(catalog, name);
    if (*topic)
        return STATUS_OK;
    TRY(check_room(catalog, NULL, config, error));
    core_append(core, &(struct record){.type = RECORD_TOPIC,
                                       .topic = catalog->last_topic_id + 1,
                                       .topic_name = name,
                                       .config = config});
    *topic = catalog_internal_topic(catalog, name);
    ASSERT(*topic);
    return STATUS_OK;
}

void topic_delete(struct core *core, struct bytes name)
{
    const struct topic *topic = catalog_topic_named(&core->store.catalog, name);
    if (topic || topology_topic(&core->topology, name))
        core->topic_deleted_ms = clock_monotonic_ms(core->clock);
    if (!topic)
        return;
    inflight_drop(core, (struct consumer_key){.topic = topic->id});
    core_append(core, &(struct record){.type = RECORD_TOPIC_DELETE, .topic = topic->id});
    core->topics_altered = core->topics_changed;
}

void topic_set_controls(struct core *core, const struct topic *topic,
                        struct topic_controls controls)
{
    ASSERT(core_format_level(core) >= FORMAT_LEVEL_2);
    controls.released_ms = topic->controls.released_ms;
    if (memcmp(&controls, &topic->controls, sizeof(controls)) == 0)
        return;
    if (topic_holds_timers(topic) && !controls.paused && !controls.rate)
        controls.released_ms = clock_wall_ms(core->clock);
    core_append(core, &(struct record){
                          .type = RECORD_TOPIC_CONTROLS, .topic = topic->id, .controls = controls});
    core->topics_altered = core->topics_changed = store_end(&core->store);
}
