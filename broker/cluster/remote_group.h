/* remote_group.h: what this node knows of one other broker group. It polls that group's master once
 * a heartbeat interval, for its topics and for its report on moving keys. */
#pragma once

#include "broker/cluster/peer.h"

struct remote_group {
    struct topology_group group;
    struct node_state *node_state;
    struct replica_set replica_set;
    uint64_t digest; /* of its text in etcd, which seldom changes */
    bool listed;     /* in etcd's last answer */

    struct peer master;
    bool asking;
    uint64_t ask_ms;
    uint64_t topics_altered;
    uint32_t next_topic;                    /* 0 at the start of a connection */
    struct topology_topic *reloaded_topics; /* the pages so far, when all are read anew */
    bool reloading;
    struct error conflict; /* its status is STATUS_OK unless a topic has two sets of key owners */
};

static inline struct remote_group *remote_group_of(const struct topology_group *group)
{
    return CONTAINER_OF(group, struct remote_group, group);
}

static inline const struct replica_set *remote_group_replica_set(const struct topology_group *group)
{
    return &remote_group_of(group)->replica_set;
}

/* Adds it to `core->topology`. The name must be valid. */
struct remote_group *remote_group_create(struct node_state *node_state, struct peers *peers,
                                         struct bytes name);
void remote_group_destroy(struct remote_group *remote);

/* Dials its master, or asks the next question, if it is time to. */
void remote_group_poll(struct remote_group *remote);

/* Answers another broker group's REQUEST_DUE_TOPOLOGY. This node must be a serving master. */
void remote_group_answer(struct core *core, struct connection *connection,
                         const struct repl_msg *question);
