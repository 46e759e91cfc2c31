#include "broker/cluster/replication/slave_role.h"

#include <inttypes.h>

#include "broker/cluster/election/candidacy.h"
#include "store/replica.h"

enum {
    REDIAL_MS = 100,
    STAGED_BYTES_MAX = 8 * MIB,
    UNREPLAYED_BYTES_MAX = 16 * MIB, /* of what is committed: a takeover has to wait for these */
    PARTIAL_BYTES_MAX = 64 * MIB,
};

static struct store *store_of(const struct slave_role *slave)
{
    return &slave->node_state->core->store;
}

/* A master must have every committed record, and every record that it sent itself. If it does not,
 * it has lost data, and this node may hold the last copy. */
static enum status check_master_log(const struct slave_role *slave, const struct repl_msg *msg,
                                    struct error *error)
{
    const struct store *store = store_of(slave);
    bool its_own = store->epochs.count && ARRAY_LAST(&store->epochs)->epoch >= slave->epoch;
    if (msg->position > store->log.synced)
        return error_set(error, STATUS_INVALID,
                         "its answer names a position beyond this node's log");
    if (node_state_is_empty(slave->node_state) ||
        (msg->salt == store->log.salt &&
         msg->position >= (its_own ? store->log.synced : replica_settled(store))))
        return STATUS_OK;
    error_set(error, STATUS_DAMAGED, "it lacks committed records that this node has");
    return error_hint(error, "keep them with duectl cluster promote --force on this node, or "
                             "give them up by starting it on an empty folder");
}

static enum status cut(struct slave_role *slave, uint64_t end, struct error *error)
{
    struct store *store = store_of(slave);
    log_event(slave->node_state->core->logger, LOG_WARNING,
              "cutting %" PRIu64 " uncommitted bytes from the log at position %" PRIu64,
              store->log.synced - end, end);
    if (replica_cut(store, end, error) == STATUS_OK)
        return STATUS_OK;
    slave->node_state->failure = *error;
    return error->status;
}

static enum status take_follow_answer(struct slave_role *slave, const struct repl_msg *msg,
                                      struct error *error)
{
    struct node_state *node_state = slave->node_state;
    struct replica_set its;
    TRY(node_state_hear(node_state, msg, error));
    TRY(replica_set_decode(msg->replica_set, &its, error));
    if (msg->sync_mode == SYNC_NONE || its.epoch != node_state->replica_set.epoch ||
        its.master != node_state->replica_set.master)
        return error_set(error, STATUS_BUSY, "it is not the master");
    slave->epoch = its.epoch;
    TRY(check_master_log(slave, msg, error));
    /* After a forced promotion, the new master may have different records below the old commit
     * limit. */
    replica_limit_commit(store_of(slave), replica_settled(store_of(slave)));

    if (msg->sync_mode == SYNC_FROM_SNAPSHOT) {
        node_state->verified = false;
        snapshot_receiver_begin(&slave->snapshot_receiver, node_state, &slave->master);
        slave->stage = SLAVE_ROLE_TAKING_SNAPSHOT;
    } else {
        if (msg->position < store_of(slave)->log.synced)
            TRY(cut(slave, msg->position, error));
        slave->stage = SLAVE_ROLE_COPYING;
        health_issue_set(&node_state->core->health, HEALTH_REPLICATION, NULL);
    }
    slave->master_stuck = slave->heard_commit = false;
    slave->heartbeat_ms = slave->attempts = slave->detach_notice = 0;
    return STATUS_OK;
}

/* Back-pressure: a slave that stops reading holds up commits, and so slows its master down or
 * leaves the in-sync set. */
static bool has_room(const struct slave_role *slave, uint64_t file_base)
{
    struct store *store = store_of(slave);
    return log_can_copy(&store->log, file_base) &&
           store->log.staged.bytes.size < STAGED_BYTES_MAX &&
           replica_settled(store) - store_end(store) < UNREPLAYED_BYTES_MAX &&
           backpressure_disk_state(&slave->node_state->core->backpressure) != DISK_FULL;
}

/* The log is verified once it has all that earlier masters wrote, and all that this one has
 * committed. A detach notice ends that, since the master may then commit without this slave. */
static void review_own_log(struct slave_role *slave)
{
    const struct store *store = store_of(slave);
    if (slave->detach_notice || commitlog_end(&store->log) < store->commit_limit)
        slave->node_state->verified = false;
    else if (slave->heard_commit && candidacy_own_rank(slave->node_state).epoch == slave->epoch)
        slave->node_state->verified = true;
}

static enum status take_log(struct slave_role *slave, const struct repl_msg *msg,
                            struct bytes bytes, struct error *error)
{
    struct store *store = store_of(slave);
    struct buffer *partial = &slave->partial;
    slave->master_stuck = msg->stuck;
    group_clocks_take(&slave->node_state->core->group_clocks, msg->sender.clocks);
    if (slave->stage != SLAVE_ROLE_COPYING)
        return STATUS_OK;
    replica_raise_commit_limit(store, msg->committed);
    if (!slave->heard_commit)
        replica_expect_position(store, msg->committed);
    slave->heard_commit = true;
    if (bytes.size == 0 && msg->detach_notice != slave->detach_notice) {
        slave->detach_notice = msg->detach_notice;
        slave->heartbeat_ms = 0;
    }
    review_own_log(slave);
    if (bytes.size == 0)
        return STATUS_OK;
    if (msg->position != commitlog_end(&store->log) + partial->size ||
        partial->size > PARTIAL_BYTES_MAX)
        return error_set(error, STATUS_INVALID, "it sends the log out of order");
    if (!has_room(slave, msg->file_base))
        return STATUS_WOULD_BLOCK;

    buffer_append(partial, bytes);
    struct log_piece piece = {msg->file_base, buffer_bytes(partial)};
    TRY(log_copy(&store->log, &piece, &store->epochs, error));
    buffer_drop(partial, partial->size - piece.bytes.size);
    review_own_log(slave);
    return STATUS_OK;
}

static enum status receive(struct peer *master, const struct frame *frame, struct error *error)
{
    struct slave_role *slave = CONTAINER_OF(master, struct slave_role, master);
    bool answers = frame->flag & FRAME_FLAG_RESPONSE;
    if (answers && slave->stage == SLAVE_ROLE_TAKING_SNAPSHOT)
        return snapshot_receiver_take(&slave->snapshot_receiver, master, frame->body, error);

    struct repl_msg msg;
    struct bytes rest;
    TRY(repl_msg_decode(frame, &msg, &rest, error));
    if (msg.code == REQUEST_DUE_REPLICA_SET)
        return node_state_hear(slave->node_state, &msg, error);
    if (msg.code == REQUEST_DUE_FOLLOW && answers && slave->stage == SLAVE_ROLE_GREETING)
        return take_follow_answer(slave, &msg, error);
    if (msg.code == REQUEST_DUE_LOG && slave_role_linked(slave) &&
        msg.epoch == slave->node_state->replica_set.epoch)
        return take_log(slave, &msg, rest, error);
    return error_set(error, STATUS_BUSY, "it is not the master");
}

void slave_role_init(struct slave_role *slave, struct node_state *node_state, struct peers *peers)
{
    *slave = (struct slave_role){.node_state = node_state, .master = {peers, receive}};
}

bool slave_role_stop(struct slave_role *slave)
{
    peer_hang_up(&slave->master);
    buffer_deinit(&slave->partial);
    slave->stage = SLAVE_ROLE_DIALLING;
    if (store_of(slave)->following)
        replica_expect_position(store_of(slave), NEVER);
    if (slave->snapshot_receiver.busy)
        return false;
    snapshot_receiver_end(&slave->snapshot_receiver);
    return commitlog_synced(&store_of(slave)->log) && !slave->node_state->must_reopen;
}

bool slave_role_can_replay(const struct slave_role *slave)
{
    const struct core *core = slave->node_state->core;
    return store_end(&core->store) < replica_settled(&core->store) &&
           backpressure_allows_replay(&core->backpressure) &&
           key_overlay_have_room(&core->key_overlay);
}

/* The configured address may be the only way to reach the master, so every second attempt uses
 * it. */
static struct address next_address(struct slave_role *slave)
{
    const struct node_state *node_state = slave->node_state;
    const struct node *master =
        replica_set_find(&node_state->replica_set, node_state->replica_set.master);
    bool as_given = ip_is_set(node_state->settings->slave_of.ip) && slave->attempts++ % 2;
    return master && !as_given ? master->address : node_state->settings->slave_of;
}

/* While it alternates between two addresses, only failures at the replica set's address are
 * reported. */
static void report_failure(struct slave_role *slave)
{
    struct peer *master = &slave->master;
    struct node_state *node_state = slave->node_state;
    const struct node *known =
        replica_set_find(&node_state->replica_set, node_state->replica_set.master);
    if (master->error.status != STATUS_OK &&
        (!known || address_equal(known->address, master->address))) {
        error_wrap(&master->error, "cannot follow the master %s",
                   address_show(master->address).text);
        health_issue_set(&node_state->core->health, HEALTH_REPLICATION, &master->error);
    }
    master->error.status = STATUS_OK;
}

static void dial(struct slave_role *slave)
{
    const struct node_state *node_state = slave->node_state;
    report_failure(slave);
    if (!slave_role_stop(slave) || node_state->now_ms < slave->dial_ms)
        return;
    slave->dial_ms = node_state->now_ms + REDIAL_MS;
    struct address address = next_address(slave);
    if (ip_is_set(address.ip))
        peer_dial(&slave->master, address);
}

static void greet(struct slave_role *slave)
{
    struct store *store = store_of(slave);
    struct buffer epochs = {0};
    struct codec codec = codec_writer(&epochs);
    epoch_history_codec(&codec, &store->epochs);
    slave->stage = SLAVE_ROLE_GREETING;
    node_state_greet(slave->node_state, slave->master.connection,
                     (struct repl_msg){.code = REQUEST_DUE_FOLLOW,
                                       .node = slave->node_state->self,
                                       .epochs = buffer_bytes(&epochs),
                                       .position = store->log.synced});
    buffer_deinit(&epochs);
}

static void acknowledge(struct slave_role *slave)
{
    const struct node_state *node_state = slave->node_state;
    uint64_t synced = store_of(slave)->log.synced;
    bool heartbeat_due =
        node_state->now_ms >= slave->heartbeat_ms + node_state_heartbeat_ms(node_state);
    if (synced == slave->acked && !heartbeat_due)
        return;
    slave->acked = synced;
    if (heartbeat_due)
        slave->heartbeat_ms = node_state->now_ms;
    struct buffer *out = peer_output(&slave->master);
    struct repl_msg msg = {.code = REQUEST_DUE_SYNCED,
                           .flag = FRAME_FLAG_ONE_WAY,
                           .epoch = slave->epoch,
                           .position = synced,
                           .detach_notice = slave->detach_notice};
    struct frame_writer writer =
        heartbeat_due ? node_state_begin_repl_msg(node_state, out, msg) : repl_msg_begin(out, msg);
    frame_end(&writer);
}

uint64_t slave_role_step(struct slave_role *slave)
{
    const struct node_state *node_state = slave->node_state;
    struct peer *master = &slave->master;
    if (slave->epoch != node_state->replica_set.epoch) {
        peer_hang_up(master);
        master->error.status = STATUS_OK;
        slave->epoch = node_state->replica_set.epoch;
        slave->dial_ms = slave->attempts = 0;
    }

    peer_check(master);
    if (!master->connection)
        dial(slave);
    else if (master->trusted && slave->stage == SLAVE_ROLE_DIALLING)
        greet(slave);
    else if (slave->stage == SLAVE_ROLE_COPYING)
        acknowledge(slave);

    if (slave->stage == SLAVE_ROLE_COPYING)
        return slave->heartbeat_ms + node_state_heartbeat_ms(node_state);
    return node_state->now_ms + REDIAL_MS;
}
