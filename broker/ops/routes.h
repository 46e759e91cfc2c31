/* routes.h: the name server's operations. Each takes a bare struct op_request. */
#pragma once

#include "broker/core/system_topics.h"
#include "broker/core/topology.h"
#include "broker/ops/ops.h"

struct route_entry {
    struct bytes broker_name;
    struct address master; /* zero if none is known */
    struct topic_config config;
    bool takes_keys;
    struct address slave; /* this node, if it is a slave of that group and knows of no master */
    bool draining;        /* `config` has lost its permission to write for that reason */
};

/* What OP_ROUTE gives for `head.topic`: every broker group, this one first; or for a topic that is
 * named after a broker group and not yet in use, that group. OP_BROKER_GROUPS gives all groups, for
 * no topic. */
struct topic_route {
    const char *cluster;
    size_t count;
    /* After those come the drained groups, each with the master of the group that answers for it.
     */
    size_t drained_count;
    bool any_drained; /* or draining */
    struct route_entry entries[2 * TOPOLOGY_GROUPS_MAX + 1];
};

struct named_config {
    struct bytes name;
    struct topic_config config;
    uint64_t message_type; /* an enum message_type */
};

/* What OP_TOPIC_NAMES gives for the whole cluster. OP_TOPIC_CONFIGS gives it for this broker group,
 * or with `head.topic` for that one, which need only have a route. */
struct topic_configs {
    ARRAY(struct named_config) topics;
    uint64_t version; /* rises with every change */
};
