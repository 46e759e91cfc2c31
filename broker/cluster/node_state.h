/* node_state.h: the state that all parts of the cluster share: this node's identity, and the newest
 * replica set that it knows.
 *
 * Invariant: a replica set is saved to the file `replica` before the node acts on it. */
#pragma once

#include "broker/cluster/repl_msg.h"
#include "broker/cluster/replica_meta.h"
#include "broker/core/core.h"
#include "broker/net/server.h"

struct node_state {
    struct core *core;
    const struct settings *settings;
    bool elects;       /* the master is elected through etcd */
    uint64_t now_ms;   /* monotonic, as of this turn */
    uint64_t awoke_ms; /* when this process last resumed after a long pause */

    /* Its ip is 0 if it listens on all interfaces and has no `node-address`. `in_sync` is
     * unused. */
    struct node self;
    struct replica_set replica_set;
    /* Since the start, its log has been shown to hold every record that it ever acknowledged. See
     * election/candidacy.h. */
    bool verified;
    uint32_t spent_epoch; /* with etcd, it may be the master only in a later epoch than this */
    /* Indexed like `replica_set.nodes`: the node's id if a different node now answers at its
     * address. */
    uint64_t replaced[REPLICA_SET_NODES_MAX];
    bool wants_turn; /* something has happened that calls for another turn */

    struct error failure; /* its status is STATUS_OK unless the node cannot go on */
    bool must_reopen;
};

/* `replica_meta` is as it was read before the store was opened. */
enum status node_state_init(struct node_state *state, struct core *core,
                            const struct replica_meta *meta, bool elects, struct error *error);

/* Whether the node belongs to a broker group, or is configured to join one. */
static inline bool node_state_has_group(const struct node_state *state)
{
    return state->replica_set.group || state->elects || ip_is_set(state->settings->slave_of.ip);
}

static inline bool node_state_is_master(const struct node_state *state)
{
    return state->replica_set.master == state->self.id;
}

static inline bool node_state_is_empty(const struct node_state *state)
{
    return commitlog_end(&state->core->store.log) == 0;
}

/* Whether another node answers at the address of `node`, which points into `replica_set`. */
static inline bool node_state_knows_replaced(const struct node_state *state,
                                             const struct node *node)
{
    return state->replaced[node - state->replica_set.nodes] == node->id;
}

static inline size_t node_state_min_in_sync(const struct node_state *state)
{
    return state->elects ? state->settings->min_in_sync : 1;
}

/* The interval between heartbeats. */
static inline uint64_t node_state_heartbeat_ms(const struct node_state *state)
{
    return min_u64(state->settings->failover_timeout_ms / 8, SECOND_MS);
}

/* Reads the clock. */
void node_state_tick(struct node_state *state);

/* How long another node has been silent, not counting time in which this process was paused. */
static inline uint64_t node_state_since_ms(const struct node_state *state, uint64_t heard_ms)
{
    return minus_u64(state->now_ms, max_u64(heard_ms, state->awoke_ms));
}

static inline bool node_state_timed_out(const struct node_state *state, uint64_t heard_ms)
{
    return node_state_since_ms(state, heard_ms) >= state->settings->failover_timeout_ms;
}

/* This node's entry, as the replica set should have it. */
struct node node_state_node(const struct node_state *state);

/* The replica set with which this node would become the master, or found a broker group. */
struct replica_set node_state_claim(struct node_state *state);

/* Saves and adopts `replica_set` if it is newer. Fails if it is of a broker group that this node
 * cannot join. */
enum status node_state_adopt(struct node_state *state, const struct replica_set *replica_set,
                             struct error *error);

/* The same for the replica set in a greeting, whose cluster and broker names must match this
 * node's. */
enum status node_state_hear(struct node_state *state, const struct repl_msg *msg,
                            struct error *error);

/* As repl_msg_begin, for a node of the same broker group: it also fills in `sender`. */
struct frame_writer node_state_begin_repl_msg(const struct node_state *state, struct buffer *out,
                                              struct repl_msg msg);

/* Sends a greeting with this node's names and replica set. */
void node_state_greet(const struct node_state *state, struct connection *connection,
                      struct repl_msg msg);
