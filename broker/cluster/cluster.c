#include "broker/cluster/cluster.h"

#include "broker/cluster/remote_group.h"
#include "broker/cluster/search_sync.h"
#include "proto/model/reason.h"
#include "store/replica.h"

static struct store *store_of(const struct cluster *cluster)
{
    return &cluster->node_state.core->store;
}

static bool should_be_master(const struct cluster *cluster)
{
    const struct node_state *node_state = &cluster->node_state;
    return node_state_is_master(node_state) &&
           (!node_state->elects || node_state->replica_set.epoch > node_state->spent_epoch);
}

static void become_master(struct cluster *cluster)
{
    cluster->role = ROLE_MASTER;
    core_set_replicated(cluster->node_state.core);
    cluster->handover_ms = 0;
    master_role_init(&cluster->master_role, &cluster->node_state, &cluster->election);
    if (cluster->node_state.elects) {
        topology_sync_doubt(&cluster->topology_sync);
        cluster->election.ask_ms = 0;
    }
}

/* The catalog cannot be rolled back, so a node that has applied uncommitted records must reopen its
 * store. */
static void become_slave(struct cluster *cluster)
{
    struct store *store = store_of(cluster);
    if (cluster->role == ROLE_MASTER)
        cluster->node_state.spent_epoch = cluster->master_role.epoch;
    master_role_deinit(&cluster->master_role);
    health_issue_set(&cluster->node_state.core->health, HEALTH_REPLICATION, NULL);
    cluster->role = ROLE_SLAVE;
    core_set_readable_format(cluster->node_state.core, FORMAT_LEVEL_1);
    core_set_replicated(cluster->node_state.core);
    if (store_committed(store) == store_end(store))
        replica_follow(store);
    else
        cluster->node_state.must_reopen = true;
}

static void replay(struct cluster *cluster, uint64_t end)
{
    struct error error;
    if (core_replay(cluster->node_state.core, end, &error) != STATUS_OK)
        cluster->node_state.failure = error;
}

/* A new master keeps its whole log: any of it may have been committed. */
static void promote(struct cluster *cluster)
{
    struct store *store = store_of(cluster);
    if (!slave_role_stop(&cluster->slave_role))
        return;
    replay(cluster, store->log.synced);
    cluster->node_state.wants_turn = true;
    if (replica_caught_up(store) && cluster->node_state.failure.status == STATUS_OK) {
        replica_lead(store);
        become_master(cluster);
    }
}

static void take_role(struct cluster *cluster)
{
    const struct node_state *node_state = &cluster->node_state;
    bool deposed =
        cluster->role == ROLE_MASTER && cluster->master_role.epoch != node_state->replica_set.epoch;
    if (cluster->role != ROLE_SLAVE && (deposed || !should_be_master(cluster)))
        become_slave(cluster);
    if (node_state->must_reopen || store_of(cluster)->stopping)
        return;

    if (cluster->role == ROLE_SLAVE && should_be_master(cluster))
        cluster->role = ROLE_PROMOTING;
    if (cluster->role == ROLE_PROMOTING)
        promote(cluster);
    else if (cluster->role == ROLE_SLAVE && slave_role_can_replay(&cluster->slave_role))
        replay(cluster, replica_settled(store_of(cluster)));
}

/* Proposes the switchover once the whole log is committed and synced on the target. By then every
 * accepted request has its answer. */
static void hand_over(struct cluster *cluster)
{
    const struct node_state *node_state = &cluster->node_state;
    struct store *store = store_of(cluster);
    struct error error;
    bool handing_over = cluster_handing_over(cluster);
    replica_quiesce(store, handing_over);
    const struct node *transfer_target =
        replica_set_find(&node_state->replica_set, cluster->transfer_target);
    /* A target that reconnected with a rolled-back data folder may lack even committed records. */
    const struct slave *slave =
        transfer_target ? master_role_slave(&cluster->master_role, transfer_target->id) : NULL;
    if (!handing_over || !slave || !transfer_target->in_sync || slave->synced < store_end(store) ||
        store_committed(store) < store_end(store) ||
        election_check_open(&cluster->election, &error) != STATUS_OK)
        return;
    struct replica_set next = replica_set_led_by(&node_state->replica_set, *transfer_target);
    if (cluster->leaving && replica_set_in_sync_count(&next) > node_state_min_in_sync(node_state))
        replica_set_set_in_sync(&next, node_state->self.id, false);
    cluster->transfer_target = 0;
    election_propose(&cluster->election, &next);
}

struct master_addresses cluster_master(const struct cluster *cluster)
{
    return node_state_is_master(&cluster->node_state)
               ? (struct master_addresses){0}
               : replica_set_master_addresses(&cluster->node_state.replica_set);
}

struct master_addresses cluster_master_of(const struct cluster *cluster, struct bytes broker_name)
{
    const struct topology_group *group =
        topology_group(&cluster->node_state.core->topology, broker_name);
    return group ? replica_set_master_addresses(remote_group_replica_set(group))
                 : (struct master_addresses){0};
}

enum status cluster_check_master(const struct cluster *cluster, struct error *error)
{
    if (cluster->role != ROLE_SLAVE)
        return STATUS_OK;
    struct address master = cluster_master(cluster).main;
    if (master.port)
        error_set(error, STATUS_BUSY, REMARK_NOT_MASTER ", which is %s", address_show(master).text);
    else
        error_set(error, STATUS_BUSY, REMARK_NOT_MASTER ": the group has none yet");
    return error_because(error, REASON_NOT_MASTER);
}

static enum serve_state find_serve_state(struct cluster *cluster, struct error *refusal)
{
    if (cluster_check_master(cluster, refusal) != STATUS_OK)
        return SERVE_NOT_MASTER;
    if (cluster->role == ROLE_PROMOTING)
        return SERVE_PAUSED;

    bool commits = master_role_check(&cluster->master_role, refusal) == STATUS_OK;
    bool established = master_role_established(&cluster->master_role);
    health_issue_set(&cluster->node_state.core->health, HEALTH_REPLICATION,
                     commits ? NULL : refusal);
    if (!commits)
        return established ? SERVE_NO_QUORUM : SERVE_NOT_MASTER;
    return established && !cluster_handing_over(cluster) ? SERVE_ACTIVE : SERVE_PAUSED;
}

static struct election_input election_input_of(const struct cluster *cluster)
{
    const struct slave_role *slave_role = &cluster->slave_role;
    struct core *core = cluster->node_state.core;
    return (struct election_input){
        .leading = should_be_master(cluster),
        .stuck = cluster->role == ROLE_MASTER && master_role_stuck(&cluster->master_role),
        .master_serves = slave_role_linked(slave_role) && !slave_role->master_stuck,
        .may_stand = !core->store.stopping && core->store.log.error.status == STATUS_OK &&
                     !group_clocks_outvoted(&core->group_clocks, cluster->node_state.self.id),
    };
}

enum status cluster_init(struct cluster *cluster, struct cluster_options options,
                         struct error *error)
{
    struct core *core = options.core;
    struct node_state *node_state = &cluster->node_state;
    *cluster = (struct cluster){0};
    TRY(node_state_init(node_state, core, options.replica_meta, options.registry != NULL, error));
    peers_init(&cluster->peers, options.server, node_state);
    election_init(&cluster->election, node_state, options.registry);
    slave_role_init(&cluster->slave_role, node_state, &cluster->peers);
    gossip_init(&cluster->gossip, node_state, &cluster->peers);
    repair_init(&cluster->repair, node_state, &cluster->peers);
    topology_sync_init(&cluster->topology_sync, node_state, &cluster->peers);
    mover_init(&cluster->mover, node_state, &cluster->peers);
    commit_file_init(&cluster->commit_file, &core->store);
    if (node_state_has_group(node_state)) {
        become_slave(cluster);
        core_set_serve_state(core, SERVE_PAUSED, NULL);
    } else {
        core_set_readable_format(core, FORMAT_LEVEL_MAX);
    }
    return STATUS_OK;
}

void cluster_deinit(struct cluster *cluster)
{
    slave_role_stop(&cluster->slave_role);
    topology_sync_deinit(&cluster->topology_sync);
    moves_stop(cluster->node_state.core);
    server_close_all(&cluster->peers.server);
    peers_deinit(&cluster->peers);
}

void cluster_begin_turn(struct cluster *cluster)
{
    struct node_state *node_state = &cluster->node_state;
    node_state_tick(node_state);
    node_state->wants_turn = false;
    if (cluster->role == ROLE_ALONE) {
        /* An empty folder must stay empty, so that it can still become a slave's. */
        if (!node_state_is_empty(node_state) && core_serving(node_state->core))
            core_raise_format(node_state->core);
        format_level_report(&cluster->format_watch, node_state);
        return;
    }

    const struct registry_answer *answer =
        election_collect(&cluster->election, election_input_of(cluster));
    if (answer)
        topology_sync_take_records(&cluster->topology_sync, &cluster->election, answer);
    take_role(cluster);
    if (cluster->role == ROLE_MASTER) {
        master_role_review(&cluster->master_role, cluster_handing_over(cluster));
        hand_over(cluster);
    }
    if (cluster->role != ROLE_SLAVE || node_state->core->store.stopping)
        slave_role_stop(&cluster->slave_role);
    format_level_report(&cluster->format_watch, node_state);
    server_resume(&cluster->peers.server);

    struct error refusal;
    core_set_serve_state(node_state->core, find_serve_state(cluster, &refusal), &refusal);
    if (node_state->elects) {
        topology_sync_settle(&cluster->topology_sync, cluster->role == ROLE_MASTER);
        mover_step(&cluster->mover, cluster->role == ROLE_MASTER);
    }
}

uint64_t cluster_end_turn(struct cluster *cluster)
{
    struct node_state *node_state = &cluster->node_state;
    uint64_t again_ms = repair_step(&cluster->repair);
    if (cluster->role == ROLE_ALONE)
        return again_ms;

    again_ms = min_u64(again_ms, node_state->now_ms + node_state_heartbeat_ms(node_state) / 2);
    bool follows = cluster->role == ROLE_SLAVE && !store_of(cluster)->stopping &&
                   !node_state->must_reopen && !node_state_is_master(node_state);
    if (follows)
        again_ms = min_u64(again_ms, slave_role_step(&cluster->slave_role));
    if (cluster->role == ROLE_MASTER && cluster->master_role.epoch == node_state->replica_set.epoch)
        master_role_push(&cluster->master_role);
    if (slave_role_linked(&cluster->slave_role))
        peer_hang_up(&cluster->gossip.peer);
    else
        gossip_step(&cluster->gossip, &cluster->master_role);

    topology_sync_step(&cluster->topology_sync);
    mover_push(&cluster->mover);
    again_ms = min_u64(again_ms, commit_file_step(&cluster->commit_file, node_state->now_ms));
    again_ms = min_u64(again_ms, election_ask(&cluster->election, election_input_of(cluster)));
    again_ms = min_u64(again_ms, server_flush(&cluster->peers.server, 0));
    return node_state->wants_turn || (follows && slave_role_can_replay(&cluster->slave_role))
               ? 0
               : again_ms;
}

/* The first slave with an empty log turns a standalone broker into the master of a new broker
 * group. */
static enum status found_group(struct cluster *cluster, const struct connection *connection,
                               const struct repl_msg *msg, struct error *error)
{
    struct node_state *node_state = &cluster->node_state;
    if (msg->position > 0 || store_of(cluster)->stopping) {
        error_set(error, STATUS_DENIED, "the broker there has never had this slave");
        return error_hint(error,
                          "if it has lost its data, run duectl cluster promote on the slave");
    }
    node_state->self.address = address_or(node_state->self.address, connection->local);
    struct replica_set replica_set = node_state_claim(node_state);
    TRY(node_state_adopt(node_state, &replica_set, error));
    core_set_readable_format(node_state->core, FORMAT_LEVEL_1);
    become_master(cluster);
    return STATUS_OK;
}

static enum status take_slave(struct cluster *cluster, struct connection *connection,
                              struct repl_msg *msg, struct error *error)
{
    struct node_state *node_state = &cluster->node_state;
    /* A slave with an empty log may hold any broker group's replica set, so that is ignored. */
    if (msg->position == 0)
        msg->replica_set.size = 0;
    if (cluster->role != ROLE_ALONE || msg->position == 0)
        TRY(node_state_hear(node_state, msg, error));
    if (cluster->role != ROLE_SLAVE)
        TRY(format_level_admit(&cluster->format_watch, node_state, connection, msg, error));
    if (cluster->role == ROLE_ALONE)
        TRY(found_group(cluster, connection, msg, error));

    if (!should_be_master(cluster)) {
        node_state_greet(node_state, connection,
                         (struct repl_msg){.code = msg->code, .flag = FRAME_FLAG_RESPONSE});
        return STATUS_OK;
    }
    if (cluster->role != ROLE_MASTER || cluster->master_role.epoch != node_state->replica_set.epoch)
        return STATUS_WOULD_BLOCK;
    node_state->self.address = address_or(node_state_node(node_state).address, connection->local);
    enum status status = master_role_admit(&cluster->master_role, connection, msg, error);
    node_state->wants_turn |=
        status != STATUS_WOULD_BLOCK; /* otherwise the awaited sync wakes the loop */
    return status;
}

enum status cluster_receive(struct cluster *cluster, struct connection *connection,
                            const struct frame *frame, struct error *error)
{
    struct repl_msg msg;
    struct bytes rest;
    TRY(repl_msg_decode(frame, &msg, &rest, error));
    node_state_tick(&cluster->node_state);

    switch (msg.code) {
    case REQUEST_DUE_SYNCED:
        return master_role_take_ack(&cluster->master_role, connection, &msg, error);
    case REQUEST_DUE_FOLLOW:
        return take_slave(cluster, connection, &msg, error);
    case REQUEST_DUE_TOPOLOGY:
        if (msg.search_id)
            return search_sync_answer(cluster->node_state.core, connection, &msg, rest, error);
        remote_group_answer(cluster->node_state.core, connection, &msg);
        return STATUS_OK;
    case REQUEST_DUE_BATCH:
        return mover_take(&cluster->mover, connection, rest, error);
    default:
        TRY(node_state_hear(&cluster->node_state, &msg, error));
        node_state_greet(
            &cluster->node_state, connection,
            (struct repl_msg){.code = REQUEST_DUE_REPLICA_SET, .flag = FRAME_FLAG_RESPONSE});
        return STATUS_OK;
    }
}
