#include "broker/core/moves/commands.h"

#include "broker/core/moves/plan.h"
#include "broker/core/topics.h"

static enum status refuse_for_format(const char *group, struct error *error)
{
    error_set(error, STATUS_INVALID,
              "keys cannot move while a node of the group %s runs an older release", group);
    return error_hint(error, "upgrade the node that \"duectl health\" names");
}

/* `gone` names a group that need not answer. */
static enum status check_groups(const struct core *core, struct bytes gone, struct error *error)
{
    const struct topology *topology = &core->topology;
    enum status later =
        clock_monotonic_ms(core->clock) < topology->patience_ms ? STATUS_WOULD_BLOCK : STATUS_BUSY;
    if (core_format_level(core) < FORMAT_LEVEL_2)
        return refuse_for_format(core->settings->broker_name, error);
    if (topology->stale)
        return error->status = STATUS_WOULD_BLOCK;
    if (topology->doubtful)
        return error_set(error, later, "etcd has not told this master of all groups");
    TOPOLOGY_EACH (group, topology) {
        if (bytes_equal(bytes_of_text(group->name), gone))
            continue;
        if (!group->agrees || !group->answers)
            return error_set(error, later, "the master of the group %s does not answer",
                             group->name);
        if (!group->report.size)
            return refuse_for_format(group->name, error);
    }
    return STATUS_OK;
}

/* Logs that every group that stays is to own keys, and at the same time what becomes of `other`. */
static void balance(struct core *core, struct member other)
{
    struct buffer members = {0};
    struct codec codec = codec_writer(&members);
    MEMBERS_EACH(member, core_members(core))
    {
        struct member raised = {member.name, .state = MEMBER_BALANCED};
        member_codec(&codec, bytes_equal(member.name, other.name) ? &other : &raised);
    }
    members_merge(core, buffer_bytes(&members));
    buffer_deinit(&members);
}

enum status moves_rebalance(struct core *core, struct error *error)
{
    /* No other group reads the members of one that has left. */
    if (member_named(core, core_name(core)).state == MEMBER_DRAINED)
        return members_redirect(core, member_named(core, core_name(core)).heir,
                                "a rebalance is begun by", error);
    TRY(check_groups(core, (struct bytes){0}, error));
    balance(core, (struct member){0});
    return STATUS_OK;
}

static bool owns_keys(const struct core *core, struct bytes name)
{
    HASH_EACH (topic, core->store.catalog.topics)
        if (names_include(topic->key_owners, name))
            return true;
    return false;
}

static enum status refuse_for_taking(struct bytes name, struct error *error)
{
    error_set(error, STATUS_INVALID, "timers are on their way to the group %.*s", BYTES_ARG(name));
    return error_hint(error, "start an empty group under its name, and drain that");
}

/* This master's lists of the others' topics lag. But a list that came with word that its group has
 * lost touch with `gone` shows every move towards that which there will ever be. */
static enum status check_out_of_touch(const struct core *core, const struct topology_group *gone,
                                      struct error *error)
{
    bool patient =
        clock_monotonic_ms(core->clock) < gone->heard_ms + core->settings->failover_timeout_ms;
    TOPOLOGY_EACH (group, &core->topology) {
        if (group == gone ||
            !names_include(buffer_bytes(&group->in_touch), bytes_of_text(gone->name)))
            continue;
        error_set(error, patient ? STATUS_WOULD_BLOCK : STATUS_BUSY,
                  "the group %s still reaches the group %s, or is about to give it keys",
                  group->name, gone->name);
        return error_hint(error, "stop all nodes of %s, and try again", gone->name);
    }
    return plan_may_give_to(core, gone) ? refuse_for_taking(bytes_of_text(gone->name), error)
                                        : STATUS_OK;
}

/* A batch is never taken back, so a group cannot be given up while it may have some to take. */
static enum status check_gone(const struct core *core, struct bytes name, struct error *error)
{
    const struct topology_group *gone = topology_group(&core->topology, name);
    if (bytes_equal(name, core_name(core)) || (gone && gone->answers)) {
        error_set(error, STATUS_INVALID, "the group %.*s is running", BYTES_ARG(name));
        return error_hint(error, "drain it without force, or stop all its nodes first");
    }
    MEMBERS_EACH(member, core_members(core))
    if (member.state == MEMBER_DRAINING && bytes_equal(member.heir, name))
        return refuse_for_taking(name, error);
    HASH_EACH (topic, core->store.catalog.topics)
        if (topic_is_moving(topic) && names_include(topic->key_owners, name))
            return refuse_for_taking(name, error);
    TOPOLOGY_EACH (group, &core->topology)
        HASH_EACH (topic, group == gone ? NULL : group->topics)
            if (topic->moving && names_include(topic->key_owners, name))
                return refuse_for_taking(name, error);
    return gone ? check_out_of_touch(core, gone, error) : STATUS_OK;
}

/* The first member, other than `but`, whose state is at most `state`. Empty if there is none. */
static struct bytes first_member(const struct core *core, enum member_state state, struct bytes but)
{
    MEMBERS_EACH(member, core_members(core))
    if (member.state <= state && !bytes_equal(member.name, but))
        return member.name;
    return (struct bytes){0};
}

static enum status check_drainable(const struct core *core, struct bytes name, bool gone,
                                   struct error *error)
{
    if (!member_named(core, name).state && !bytes_equal(name, core_name(core)) &&
        !(gone && owns_keys(core, name))) {
        error_set(error, STATUS_INVALID, "the cluster has no broker group \"%s\"",
                  bytes_show(name).text);
        return error_hint(error, "\"duectl cluster status\" lists them");
    }
    if (!first_member(core, MEMBER_BALANCED, name).size) {
        error_set(error, STATUS_INVALID, "no other group could take the timers of %.*s",
                  BYTES_ARG(name));
        return error_hint(error, "add a group first");
    }
    MEMBERS_EACH(member, gone ? (struct bytes){0} : core_members(core))
    if (member.state == MEMBER_DRAINING)
        return error_set(error, STATUS_INVALID, "the group %.*s is still being drained",
                         BYTES_ARG(member.name));
    return gone ? check_gone(core, name, error) : STATUS_OK;
}

enum status moves_drain(struct core *core, struct bytes name, bool gone, struct error *error)
{
    struct bytes skipped = gone ? name : (struct bytes){0};
    enum member_state state = gone ? MEMBER_DRAINED : MEMBER_DRAINING;
    if (member_named(core, name).state >= state)
        return STATUS_OK;
    struct bytes first = first_member(core, MEMBER_DRAINING, skipped);
    if (first.size && !bytes_equal(first, core_name(core)))
        return members_redirect(core, first, "a drain is begun by", error);
    TRY(check_groups(core, skipped, error));
    TRY(check_drainable(core, name, gone, error));

    if (!member_named(core, name).state)
        members_raise(core, (struct member){name, .state = MEMBER_JOINED});
    balance(core, (struct member){name, state, .heir = first_member(core, MEMBER_BALANCED, name)});
    return STATUS_OK;
}
