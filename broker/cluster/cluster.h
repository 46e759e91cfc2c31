/* cluster.h: gives this node the role that the newest replica set assigns to it, and sets the
 * core's `serve_state` to match.
 *
 *   slave -> promoting -> master -> slave
 *
 * A deposed master with uncommitted records in memory cannot undo them, so it reopens the store.
 *
 * A standalone broker (ROLE_ALONE) serves as a master without any replication, until a slave
 * connects and so founds a broker group. */
#pragma once

#include "broker/cluster/election/gossip.h"
#include "broker/cluster/mover.h"
#include "broker/cluster/replication/commit_file.h"
#include "broker/cluster/replication/format_level.h"
#include "broker/cluster/replication/repair.h"
#include "broker/cluster/replication/slave_role.h"
#include "broker/cluster/topology_sync.h"

enum role {
    ROLE_ALONE,
    ROLE_SLAVE,
    ROLE_PROMOTING, /* it replays the rest of its log before it serves */
    ROLE_MASTER
};

struct cluster {
    struct node_state node_state;
    enum role role;

    struct peers peers;
    struct election election;
    struct master_role master_role;
    struct slave_role slave_role;
    struct gossip gossip;
    struct repair repair;
    struct topology_sync topology_sync;
    struct mover mover;
    struct commit_file commit_file;
    struct format_watch format_watch;

    /* A switchover: until `handover_ms`, new requests wait, so that the target can catch up. */
    uint64_t transfer_target; /* a node id; 0 if none, or once the change has been proposed */
    uint64_t handover_ms;
    bool leaving; /* this node stops afterwards, so the new master must not wait for it */
};

/* All but `replica_meta` is borrowed until deinit. */
struct cluster_options {
    struct core *core;
    const struct replica_meta *replica_meta;
    struct registry *registry; /* NULL without etcd */
    struct server_options server;
};

/* `cluster` must not move until deinit. After a failure there is nothing to deinit. */
enum status cluster_init(struct cluster *cluster, struct cluster_options options,
                         struct error *error);

/* After every connection has been closed, and the store has given back all jobs. */
void cluster_deinit(struct cluster *cluster);

void cluster_begin_turn(struct cluster *cluster);

/* After the core has ended its turn. Returns the monotonic time at which to take another. */
uint64_t cluster_end_turn(struct cluster *cluster);

/* Handles a frame from a node that has connected to this one and proved the secret, and sends any
 * answer. STATUS_WOULD_BLOCK if the frame must be offered again later. */
enum status cluster_receive(struct cluster *cluster, struct connection *connection,
                            const struct frame *frame, struct error *error);

/* On a slave, fails with REASON_NOT_MASTER and a message that starts with REMARK_NOT_MASTER. */
enum status cluster_check_master(const struct cluster *cluster, struct error *error);

/* Where to redirect a REASON_NOT_MASTER. Zero unless another node is known to be the master. */
struct master_addresses cluster_master(const struct cluster *cluster);

/* Where to redirect a REASON_WRONG_GROUP. Zero if no other broker group has that name. */
struct master_addresses cluster_master_of(const struct cluster *cluster, struct bytes broker_name);

/* An operator's commands, in election/commands.c. Each begins a change, or refuses: with
 * STATUS_BUSY if trying again may help. `node` is an address or a node id. */

/* Makes this node the master. The change is complete once it serves in `*epoch` or a later one. */
enum status cluster_promote(struct cluster *cluster, bool force, uint32_t *epoch,
                            struct error *error);

struct detached {
    struct node node;
    bool unaware; /* it may believe that it is still in sync, so it must not be promoted */
};
enum status cluster_detach(struct cluster *cluster, struct bytes node, bool force,
                           struct detached *detached, struct error *error);

/* Hands the master's role to `node` or, if that is empty, to the best slave. Sets
 * `*transfer_target` to that slave's address. */
enum status cluster_switch_over(struct cluster *cluster, struct bytes node,
                                struct address *transfer_target, struct error *error);

/* As in broker/core/moves/commands.h, once etcd has been asked for any group that has just come. */
enum status cluster_rebalance(struct cluster *cluster, struct error *error);
enum status cluster_drain(struct cluster *cluster, struct bytes name, bool gone,
                          struct error *error);

/* Before a graceful stop: an elected master begins a switchover, if a slave can take over. */
void cluster_leave(struct cluster *cluster);

static inline bool cluster_handing_over(const struct cluster *cluster)
{
    return cluster->role == ROLE_MASTER && cluster->node_state.now_ms < cluster->handover_ms;
}
