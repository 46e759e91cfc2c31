/* groups.h: the broker groups of a scenario that has several, under one etcd. The first is the
 * world's own fleet. */
#pragma once

#include "tests/sim/engine/world.h"

enum {
    GROUPS_MAX = 4
};

struct sim_group {
    struct fleet *fleet;
    struct monitor *monitor;
    enum {
        GROUP_UNBORN,
        GROUP_LIVE,
        GROUP_RETIRED /* drained, and stopped for good */
    } state;
};

struct groups {
    struct world *world;
    struct sim_group items[GROUPS_MAX];
    size_t count;
    bool small; /* as in struct profile */
};

static inline const char *sim_group_name(const struct sim_group *group)
{
    return group->fleet->nodes.items->settings.broker_name;
}

/* Draws their sizes and names. No node is started. */
struct groups *groups_create(struct world *world, bool small);
void groups_destroy(struct groups *groups);

/* Any group in that state; NULL if there is none. */
struct sim_group *groups_pick(struct groups *groups, unsigned state);

/* What the group's master says of itself. */
struct report sim_group_ask(const struct sim_group *group);
