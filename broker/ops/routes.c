#include "broker/ops/routes.h"

#include "broker/core/moves/members.h"
#include "broker/core/topics.h"
#include "broker/ops/handlers.h"

static void add_entry(const struct core *core, struct topic_route *route, struct route_entry entry,
                      struct bytes key_owners)
{
    enum member_state state = member_named(core, entry.broker_name).state;
    if (state == MEMBER_DRAINED)
        return;
    entry.draining = state == MEMBER_DRAINING && (entry.config.permissions & PERMISSION_WRITE);
    if (entry.draining)
        entry.config.permissions &= ~(uint32_t)PERMISSION_WRITE;
    entry.takes_keys = !key_owners.size || names_include(key_owners, entry.broker_name);
    route->entries[route->count++] = entry;
}

static void add_drained(const struct core *core, struct topic_route *route)
{
    MEMBERS_EACH(member, core_members(core))
    {
        route->any_drained |= member.heir.size > 0;
        struct bytes heir = member_successor(core, member.heir);
        for (size_t i = 0; i < route->count && member.state == MEMBER_DRAINED; i++) {
            size_t end = route->count + route->drained_count;
            if (bytes_equal(route->entries[i].broker_name, heir) && end < TOPOLOGY_GROUPS_MAX) {
                route->entries[end] = (struct route_entry){member.name, route->entries[i].master,
                                                           .config = {0, 1, PERMISSION_WRITE}};
                route->drained_count++;
            }
        }
    }
}

/* Tools name a broker group's system topic to reach that group alone. */
static void narrow_to_named_broker(const struct core *core, struct bytes topic_name,
                                   struct topic_route *route)
{
    if (route->count == 1 || catalog_topic_named(core_catalog(core), topic_name) ||
        topology_topic(&core->topology, topic_name))
        return;
    struct bytes broker_name = system_topic_broker(core, topic_name);
    for (size_t i = 0; i < route->count; i++) {
        if (bytes_equal(route->entries[i].broker_name, broker_name)) {
            route->entries[0] = route->entries[i];
            route->count = 1;
        }
    }
}

/* A broker group that lacks the topic creates it on first use, with `config`. One that owns keys is
 * named even if nothing else is known of it, or clients would send its keys elsewhere. */
static enum status answer_route(const struct op_call *call, struct bytes topic_name,
                                struct topic_config config, struct bytes key_owners)
{
    const struct core *core = call->core;
    const struct cluster *cluster = call->ops->cluster;
    struct bytes own_name = bytes_of_text(core->settings->broker_name);
    const struct replica_set *replica_set = &cluster->node_state.replica_set;
    const struct node *node = replica_set_find(replica_set, replica_set->master);
    struct address self = op_session_broker_address(call->caller.session);
    struct route_entry own = {own_name, self, .config = config};
    if (cluster->role == ROLE_SLAVE)
        own.master = node ? node_public_address(node) : (struct address){0};
    if (!ip_is_set(own.master.ip))
        own.slave = self;

    struct topic_route route = {.cluster = core->settings->cluster};
    add_entry(core, &route, own, key_owners);
    TOPOLOGY_EACH (group, &core->topology) {
        const struct topology_topic *topic = topology_group_topic(group, topic_name);
        add_entry(core, &route,
                  (struct route_entry){bytes_of_text(group->name), group->master,
                                       .config = topic ? topic->config : config},
                  key_owners);
    }
    for (struct bytes rest = key_owners; rest.size;) {
        struct bytes name = bytes_split(&rest, ',');
        if (!bytes_equal(name, own_name) && !topology_group(&core->topology, name))
            add_entry(core, &route, (struct route_entry){name, .config = config}, key_owners);
    }
    narrow_to_named_broker(core, topic_name, &route);
    add_drained(core, &route);
    return op_answer(call, &route);
}

enum status op_route(struct op_call *call, struct error *error)
{
    struct topic_config config = {0};
    struct bytes key_owners = {0};
    TRY(topic_find_route(call->core, call->request->topic, &config, &key_owners, error));
    return answer_route(call, call->request->topic, config, key_owners);
}

enum status op_broker_groups(struct op_call *call, struct error *error)
{
    (void)error;
    return answer_route(call, BYTES(DEFAULT_TOPIC), (struct topic_config){0}, (struct bytes){0});
}

static void add_own_topics(const struct core *core, struct topic_configs *list)
{
    HASH_EACH (topic, core_catalog(core)->topics)
        if (!topic->internal)
            ARRAY_PUSH(&list->topics, {topic->name, topic->config, topic->message_type});
}

static enum status answer_topics(const struct op_call *call, struct topic_configs *list)
{
    list->version = call->core->topics_changed;
    op_answer(call, list);
    free(list->topics.items);
    return STATUS_OK;
}

enum status op_topic_names(struct op_call *call, struct error *error)
{
    (void)error;
    const struct core *core = call->core;
    struct topic_configs list = {0};
    add_own_topics(core, &list);
    TOPOLOGY_EACH (group, &core->topology)
        HASH_EACH (topic, group->topics)
            if (topic == topology_topic(&core->topology, topic->name) &&
                !catalog_topic_named(core_catalog(core), topic->name))
                ARRAY_PUSH(&list.topics, {topic->name, .config = topic->config});
    return answer_topics(call, &list);
}

enum status op_topic_configs(struct op_call *call, struct error *error)
{
    struct topic_configs list = {0};
    struct named_config one = {.name = call->request->topic};
    if (one.name.data) {
        TRY(topic_routed_config(call->core, one.name, &one.config, error));
        const struct topic *topic = catalog_topic_named(core_catalog(call->core), one.name);
        one.message_type = topic ? topic->message_type : 0;
        ARRAY_PUSH(&list.topics, one);
    } else {
        add_own_topics(call->core, &list);
    }
    return answer_topics(call, &list);
}
