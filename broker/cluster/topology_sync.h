/* topology_sync.h: keeps `core->topology` up to date. etcd tells of the other broker groups, and
 * the log remembers them (core/moves/members.h). remote_group.h learns the rest from each one. */
#pragma once

#include "broker/cluster/election/election.h"
#include "broker/cluster/peer.h"

struct topology_sync {
    struct node_state *node_state;
    struct peers *peers;
    struct buffer names;
    struct buffer heir;
    bool listed;       /* etcd's last answer had this group, open for routes */
    uint64_t doubt_ms; /* only an etcd read begun from then on can clear topology.doubtful */
};

void topology_sync_init(struct topology_sync *sync, struct node_state *node_state,
                        struct peers *peers);
void topology_sync_deinit(struct topology_sync *sync);

/* For a new master, whose predecessor may have known a broker group that this node does not. Marks
 * the topology as doubtful until etcd has been read again. */
void topology_sync_doubt(struct topology_sync *sync);

void topology_sync_take_records(struct topology_sync *sync, const struct election *election,
                                const struct registry_answer *answer);

/* Brings the topology and the members in the log in step, if it is stale. It appends, if this node
 * `leads` its group and is serving. */
void topology_sync_settle(struct topology_sync *sync, bool leads);

/* Call it at least once a heartbeat interval. */
void topology_sync_step(struct topology_sync *sync);
