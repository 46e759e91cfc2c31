#include "broker/cluster/topology_sync.h"

#include "broker/cluster/remote_group.h"
#include "broker/cluster/search_sync.h"
#include "broker/core/moves/search.h"
#include "broker/core/topics.h"

static struct topology *topology_of(const struct topology_sync *sync)
{
    return &sync->node_state->core->topology;
}

void topology_sync_init(struct topology_sync *sync, struct node_state *node_state,
                        struct peers *peers)
{
    *sync = (struct topology_sync){.node_state = node_state, .peers = peers};
}

void topology_sync_deinit(struct topology_sync *sync)
{
    TOPOLOGY_EACH (group, topology_of(sync))
        remote_group_destroy(remote_group_of(group));
    while (topology_of(sync)->searches)
        search_destroy(sync->node_state->core, topology_of(sync)->searches);
    buffer_deinit(&sync->names);
    buffer_deinit(&sync->heir);
}

static void extend_wait(struct topology_sync *sync)
{
    const struct node_state *node_state = sync->node_state;
    topology_of(sync)->patience_ms = node_state->now_ms + node_state->settings->failover_timeout_ms;
}

void topology_sync_doubt(struct topology_sync *sync)
{
    sync->doubt_ms = sync->node_state->now_ms;
    topology_of(sync)->doubtful = true;
    extend_wait(sync);
}

static struct remote_group *ensure_remote(struct topology_sync *sync, struct bytes name)
{
    const struct topology_group *known = topology_group(topology_of(sync), name);
    if (known)
        return remote_group_of(known);
    struct remote_group *remote = remote_group_create(sync->node_state, sync->peers, name);
    log_event(sync->node_state->core->logger, LOG_INFO, "routes now include the group %s",
              remote->group.name);
    return remote;
}

/* False unless it is of a group that is open for routes. */
static bool take_record(struct topology_sync *sync, struct bytes name, struct bytes record)
{
    const struct topology_group *known = topology_group(topology_of(sync), name);
    uint64_t digest = files_checksum(0, 0, record);
    if (known && remote_group_of(known)->digest == digest)
        return remote_group_of(known)->listed = true;
    struct replica_set replica_set;
    struct error error;
    if (replica_set_decode(record, &replica_set, &error) != STATUS_OK || !replica_set.opened)
        return false;

    struct remote_group *remote = ensure_remote(sync, name);
    if (replica_set.master != remote->replica_set.master)
        peer_hang_up(&remote->master);
    remote->replica_set = replica_set;
    remote->digest = digest;
    remote->group.master = node_public_address(replica_set_find(&replica_set, replica_set.master));
    return remote->listed = true;
}

static int compare_names(const void *left, const void *right)
{
    const struct bytes *a = left;
    const struct bytes *b = right;
    return key_before(*b, *a) - key_before(*a, *b);
}

static bool takes_new_keys(const struct core *core, struct bytes name, bool listed)
{
    enum member_state state = member_named(core, name).state;
    return state ? state < MEMBER_DRAINING : listed;
}

/* If they change, every broker group must agree again, on the new list. */
static void update_names(struct topology_sync *sync)
{
    const struct core *core = sync->node_state->core;
    struct topology *topology = topology_of(sync);
    struct bytes sorted[TOPOLOGY_GROUPS_MAX + 1] = {core_name(core)};
    size_t count = takes_new_keys(core, core_name(core), sync->listed);
    TOPOLOGY_EACH (group, topology)
        if (takes_new_keys(core, bytes_of_text(group->name), remote_group_of(group)->listed))
            sorted[count++] = bytes_of_text(group->name);
    qsort(sorted, count, sizeof(sorted[0]), compare_names);
    topology->doubtful |= count > TOPOLOGY_GROUPS_MAX;

    struct buffer names = {0};
    for (size_t i = 0; i < count && !list_empty(&topology->groups); i++)
        buffer_printf(&names, "%s%.*s", i ? "," : "", BYTES_ARG(sorted[i]));
    if (!bytes_equal(buffer_bytes(&names), topology->names)) {
        TOPOLOGY_EACH (group, topology)
            group->agrees = false;
        extend_wait(sync);
    }
    buffer_deinit(&sync->names);
    sync->names = names;
    topology->names = buffer_bytes(&sync->names);
}

/* Below format level 2 there are no members. A group that is not in etcd but still answers is then
 * kept, since etcd may have lost its record. */
static void update_groups(struct topology_sync *sync)
{
    const struct core *core = sync->node_state->core;
    struct topology *topology = topology_of(sync);
    MEMBERS_EACH(member, core_members(core))
    if (member.state != MEMBER_DRAINED && !bytes_equal(member.name, core_name(core)))
        ensure_remote(sync, member.name);

    size_t count = 0;
    TOPOLOGY_EACH (group, topology) {
        struct remote_group *remote = remote_group_of(group);
        enum member_state state = member_named(core, bytes_of_text(group->name)).state;
        bool stays = state ? state != MEMBER_DRAINED : remote->listed || remote->master.trusted;
        group->draining = state == MEMBER_DRAINING;
        count += stays;
        topology->doubtful |= count > TOPOLOGY_GROUPS_MAX;
        if (!stays || count > TOPOLOGY_GROUPS_MAX)
            remote_group_destroy(remote);
    }
    sync->heir.size = 0;
    buffer_append(&sync->heir, member_named(core, core_name(core)).heir);
    topology->heir = buffer_bytes(&sync->heir);
    update_names(sync);
}

/* False if a group has to be logged, and cannot be now. */
static bool log_member(struct core *core, struct bytes name)
{
    if (!member_named(core, name).state && core_serving(core))
        members_raise(core, (struct member){name, .state = MEMBER_JOINED});
    return member_named(core, name).state;
}

/* A master uses a list of groups only once all of them are in its log. So neither it nor its
 * successors can forget one, whatever becomes of etcd. */
void topology_sync_settle(struct topology_sync *sync, bool leads)
{
    struct core *core = sync->node_state->core;
    struct topology *topology = topology_of(sync);
    if (!topology->stale)
        return;
    bool logged = true;
    if (leads && core_format_level(core) >= FORMAT_LEVEL_2)
        TOPOLOGY_EACH (group, topology)
            logged &=
                log_member(core, core_name(core)) && log_member(core, bytes_of_text(group->name));
    update_groups(sync);
    topology->stale = !logged;
}

static bool has_record(const struct election *election, const struct registry_answer *answer,
                       struct bytes name)
{
    struct bytes other;
    ARRAY_EACH (entry, &answer->entries)
        if (election_is_record(election, entry, &other) && bytes_equal(other, name))
            return true;
    return false;
}

/* Live nodes announce themselves again when etcd has lost its data, but their group's record comes
 * back only with an operator's help. A new group has no other way to learn of that one. */
static bool lacks_a_record(const struct topology_sync *sync, const struct election *election,
                           const struct registry_answer *answer)
{
    const struct core *core = sync->node_state->core;
    struct bytes name;
    ARRAY_EACH (entry, &answer->entries)
        if (election_is_node_with_data(election, entry, &name) && !member_named(core, name).state &&
            !has_record(election, answer, name))
            return true;
    return false;
}

/* An etcd that lacks this broker group's record has lost data, so its list of the others is
 * ignored. */
void topology_sync_take_records(struct topology_sync *sync, const struct election *election,
                                const struct registry_answer *answer)
{
    const struct core *core = sync->node_state->core;
    struct topology *topology = topology_of(sync);
    if (!election->record.group)
        return;
    TOPOLOGY_EACH (group, topology)
        remote_group_of(group)->listed = false;

    sync->listed = election->record.opened;
    size_t count = sync->listed;
    ARRAY_EACH (entry, &answer->entries) {
        struct bytes name;
        if (election_is_record(election, entry, &name) && name_is_valid(name) &&
            !bytes_equal(name, core_name(core)) &&
            member_named(core, name).state != MEMBER_DRAINED && count <= TOPOLOGY_GROUPS_MAX)
            count += take_record(sync, name, entry->value);
    }
    topology->doubtful = election->asked_ms < sync->doubt_ms || count > TOPOLOGY_GROUPS_MAX ||
                         !sync->listed || lacks_a_record(sync, election, answer);
    topology->stale = true;
}

void topology_sync_step(struct topology_sync *sync)
{
    struct node_state *node_state = sync->node_state;
    struct error issue;
    issue.status = STATUS_OK;
    TOPOLOGY_EACH (group, topology_of(sync)) {
        struct remote_group *remote = remote_group_of(group);
        remote_group_poll(remote);
        if (remote->conflict.status != STATUS_OK) {
            issue = remote->conflict;
        } else if (!group->agrees && node_state->now_ms >= topology_of(sync)->patience_ms) {
            issue = remote->master.error;
            issue.status = STATUS_BUSY;
            error_wrap(&issue, "no topic can be made until the master of %s answers", group->name);
            error_hint(&issue, "if it is gone for good, run duectl cluster drain --force %s",
                       group->name);
        }
    }
    if (topology_of(sync)->searches)
        search_sync_step(node_state);
    if (topology_of(sync)->heir.size &&
        member_named(node_state->core, core_name(node_state->core)).state == MEMBER_DRAINED) {
        error_set(&issue, STATUS_INVALID, "a group of this name has been drained");
        error_hint(&issue, "stop its nodes; a new group needs another name");
    }
    health_issue_set(&node_state->core->health, HEALTH_OTHER_GROUPS,
                     issue.status == STATUS_OK ? NULL : &issue);
}
