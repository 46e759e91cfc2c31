/* commands.c: what an operator can ask of a broker group, and when that is refused. */
#include "broker/core/moves/commands.h"
#include "broker/cluster/cluster.h"

enum {
    HANDOVER_MS_MAX = 2000
};

static enum status check_promotable(const struct node_state *node_state, struct error *error)
{
    if (!replica_set_in_sync(&node_state->replica_set, node_state->self.id))
        error_set(error, STATUS_INVALID, "this node is detached, or has not caught up");
    else if (!node_state->verified)
        error_set(error, STATUS_INVALID,
                  "this node has not caught up with a master since it started or was told of being "
                  "detached, so it may lack acknowledged messages");
    else if (group_clocks_outvoted(&node_state->core->group_clocks, node_state->self.id))
        error_set(error, STATUS_INVALID, "this node's clock is far from the group's");
    else
        return STATUS_OK;
    return error_hint(error, "--force promotes it all the same: whatever it lacks is lost, and "
                             "timers may fire again");
}

/* A node that believes it is the master is one only if etcd agrees. */
static enum status promote_master(struct cluster *cluster, bool force, struct error *error)
{
    bool record_agrees = true;
    if (cluster->node_state.elects)
        TRY(election_confirm(&cluster->election, &record_agrees, error));
    if (record_agrees)
        return STATUS_OK;
    if (force)
        return election_force(&cluster->election, error);
    error_set(error, STATUS_INVALID, "etcd's record of the group is missing or out of date");
    return error_hint(error, "if etcd has lost data, and this was the last master, add --force");
}

static enum status promote_slave(struct cluster *cluster, bool force, struct error *error)
{
    if (force)
        return election_force(&cluster->election, error);
    TRY(check_promotable(&cluster->node_state, error));
    TRY(election_check_open(&cluster->election, error));
    struct replica_set replica_set = node_state_claim(&cluster->node_state);
    election_propose(&cluster->election, &replica_set);
    return STATUS_OK;
}

enum status cluster_promote(struct cluster *cluster, bool force, uint32_t *epoch,
                            struct error *error)
{
    const struct election *election = &cluster->election;
    TRY(cluster->role == ROLE_SLAVE ? promote_slave(cluster, force, error)
                                    : promote_master(cluster, force, error));
    *epoch = election->proposing == PROPOSING_NOTHING ? cluster->node_state.replica_set.epoch
                                                      : election->proposal.epoch;
    return STATUS_OK;
}

/* Of two nodes at one address, the one in sync. */
static enum status find_slave(const struct cluster *cluster, struct bytes name,
                              const struct node **found, struct error *error)
{
    const struct replica_set *replica_set = &cluster->node_state.replica_set;
    struct address address = {0};
    uint64_t id = 0;
    if (!address_read(name, &address) && !id_read(name, &id))
        return error_set(error, STATUS_INVALID, "\"%s\" is neither IP:PORT nor a node's id",
                         bytes_show(name).text);
    *found = NULL;
    for (const struct node *node = replica_set->nodes;
         node < replica_set->nodes + replica_set->count; node++)
        if (node->id != replica_set->master && (!*found || node->in_sync) &&
            (node->id == id || address_equal(node->address, address)))
            *found = node;
    if (*found)
        return STATUS_OK;
    error_set(error, STATUS_INVALID, "the master has no slave %s", bytes_show(name).text);
    return error_hint(error, "duectl cluster status lists them");
}

static enum status check_can_change(const struct cluster *cluster, struct error *error)
{
    TRY(cluster_check_master(cluster, error));
    if (cluster->role == ROLE_PROMOTING || cluster_handing_over(cluster) ||
        (cluster->role == ROLE_MASTER &&
         cluster->master_role.epoch != cluster->node_state.replica_set.epoch))
        return error_set(error, STATUS_BUSY, "the master is changing");
    return election_check_open(&cluster->election, error);
}

/* Without etcd, only the detached slave itself can refuse a later promotion. So it must confirm the
 * detach notice before the master commits anything without it. */
static enum status give_notice(struct cluster *cluster, const struct node *node, bool force,
                               bool *unaware, struct error *error)
{
    struct slave *slave = master_role_slave(&cluster->master_role, node->id);
    struct address_text address = address_show(node->address);
    enum notice notice =
        slave && slave->log_sender.connection
            ? log_sender_give_notice(&slave->log_sender, cluster->node_state.now_ms)
            : NOTICE_UNANSWERED;
    if (notice == NOTICE_PENDING)
        return error_set(error, STATUS_BUSY, "%s has not confirmed yet", address.text);
    *unaware = notice == NOTICE_UNANSWERED;
    if (!*unaware || force)
        return STATUS_OK;
    error_set(error, STATUS_INVALID,
              "the slave %s cannot be told that it is detached: it is away, does not answer, or "
              "runs an older release",
              address.text);
    return error_hint(error,
                      "--force detaches it all the same; then never promote %s until it has "
                      "rejoined, or all that is acknowledged from now on is lost",
                      address.text);
}

enum status cluster_detach(struct cluster *cluster, struct bytes node, bool force,
                           struct detached *detached, struct error *error)
{
    const struct node_state *node_state = &cluster->node_state;
    const struct node *found = NULL;
    TRY(check_can_change(cluster, error));
    TRY(find_slave(cluster, node, &found, error));

    struct replica_set replica_set = node_state->replica_set;
    replica_set.version++;
    replica_set_remove(&replica_set, found->id);
    if (found->in_sync &&
        replica_set_in_sync_count(&replica_set) < node_state_min_in_sync(node_state)) {
        error_set(error, STATUS_INVALID, "that would leave fewer copies than min-in-sync");
        return error_hint(error, "start another node first");
    }
    *detached = (struct detached){.node = *found};
    if (!node_state->elects && found->in_sync)
        TRY(give_notice(cluster, found, force, &detached->unaware, error));
    log_event(
        node_state->core->logger, LOG_WARNING, "detaching %s%s", address_show(found->address).text,
        detached->unaware ? ", which cannot be told: never promote it until it has rejoined" : "");
    struct slave *slave = master_role_slave(&cluster->master_role, found->id);
    if (slave)
        slave->detached = slave->log_sender.connection != NULL;
    election_propose(&cluster->election, &replica_set);
    return STATUS_OK;
}

enum status cluster_switch_over(struct cluster *cluster, struct bytes node,
                                struct address *transfer_target, struct error *error)
{
    struct node_state *node_state = &cluster->node_state;
    const struct node *named = NULL;
    TRY(check_can_change(cluster, error));
    if (node.size)
        TRY(find_slave(cluster, node, &named, error));

    if (named && group_clocks_outvoted(&node_state->core->group_clocks, named->id)) {
        error_set(error, STATUS_INVALID, "that slave's clock is far from the group's");
        return error_hint(error, "set its clock right first");
    }
    const struct slave *slave = named ? master_role_slave(&cluster->master_role, named->id)
                                      : master_role_transfer_target(&cluster->master_role);
    if (!master_role_may_hand_to(&cluster->master_role, slave)) {
        error_set(error, STATUS_INVALID, "%s slave is %sconnected and in sync",
                  named ? "that" : "no", named ? "not " : "");
        return error_hint(error, "see duectl cluster status");
    }
    log_event(node_state->core->logger, LOG_INFO, "handing over to %s",
              address_show(slave->node.address).text);
    *transfer_target = slave->node.address;
    cluster->transfer_target = slave->node.id;
    cluster->handover_ms = clock_monotonic_ms(node_state->core->clock) + HANDOVER_MS_MAX;
    node_state->wants_turn = true;
    return STATUS_OK;
}

void cluster_leave(struct cluster *cluster)
{
    struct address transfer_target;
    struct error error;
    cluster->leaving = true;
    if (cluster->node_state.elects)
        cluster_switch_over(cluster, (struct bytes){0}, &transfer_target, &error);
}

/* An operator gives these commands just after starting a group, which this master may not have
 * heard of yet. */
static enum status await_all_groups(struct cluster *cluster, struct error *error)
{
    struct election *election = &cluster->election;
    bool record_agrees;
    if (!election->registry)
        return STATUS_OK;
    enum status status = election_confirm(election, &record_agrees, error);
    if (status == STATUS_OK || !election->reachable)
        return status;
    election->ask_ms = 0;
    return error->status = STATUS_WOULD_BLOCK;
}

enum status cluster_rebalance(struct cluster *cluster, struct error *error)
{
    TRY(await_all_groups(cluster, error));
    return moves_rebalance(cluster->node_state.core, error);
}

enum status cluster_drain(struct cluster *cluster, struct bytes name, bool gone,
                          struct error *error)
{
    TRY(await_all_groups(cluster, error));
    return moves_drain(cluster->node_state.core, name, gone, error);
}
