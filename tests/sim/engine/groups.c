#include "tests/sim/engine/groups.h"

#include "base/memory.h"

static void add_group(struct groups *groups, size_t node_count)
{
    struct world *world = groups->world;
    struct sim_group *group = &groups->items[groups->count++];
    *group = (struct sim_group){NEW(struct fleet), NEW(struct monitor), GROUP_UNBORN};
    fleet_init_beside(group->fleet, &world->fleet, node_count);
    monitor_init(group->monitor, group->fleet);
}

/* The order of the names decides who leads a move, and who is the heir in a drain. */
struct groups *groups_create(struct world *world, bool small)
{
    const char *names[GROUPS_MAX] = {"east", "north", "south", "west"};
    struct random *random = &world->sim.random;
    struct groups *groups = NEW(struct groups);
    *groups = (struct groups){world, {{&world->fleet, &world->monitor, GROUP_UNBORN}}, 1, small};
    for (uint64_t count = between(random, 2, GROUPS_MAX - small); groups->count < count;)
        add_group(groups, one_in(random, 4) == small ? 2 : 1);

    size_t left = GROUPS_MAX;
    ARRAY_EACH (group, groups) {
        const char **name = &names[random_below(random, left)];
        ARRAY_EACH (node, &group->fleet->nodes)
            (void)snprintf(node->settings.broker_name, sizeof(node->settings.broker_name), "%s",
                           *name);
        SIM_NOTE(&world->sim, "%s has %zu nodes, from node %zu on", *name,
                 group->fleet->nodes.count, node_number(group->fleet->nodes.items));
        *name = names[--left];
    }
    return groups;
}

void groups_destroy(struct groups *groups)
{
    for (size_t i = 1; i < groups->count; i++)
        monitor_deinit(groups->items[i].monitor);
    /* The machines of a network know of each other, so all are stopped before any is freed. */
    ARRAY_EACH (group, groups)
        ARRAY_EACH (node, &group->fleet->nodes)
            if (node->broker)
                node_end(node, ENDING_CRASH, NEVER);
    for (size_t i = 1; i < groups->count; i++) {
        fleet_deinit(groups->items[i].fleet);
        free(groups->items[i].fleet);
        free(groups->items[i].monitor);
    }
    free(groups);
}

struct sim_group *groups_pick(struct groups *groups, unsigned state)
{
    struct sim_group *picked = NULL;
    uint64_t seen = 0;
    ARRAY_EACH (group, groups)
        if (group->state == state && one_in(&groups->world->sim.random, ++seen))
            picked = group;
    return picked;
}

struct report sim_group_ask(const struct sim_group *group)
{
    return monitor_ask(group->monitor, fleet_await_master(group->fleet));
}
