#include "tests/sim/engine/fleet.h"

static void wake_watchers(struct waker *waker)
{
    struct fleet *fleet = CONTAINER_OF(waker, struct fleet, state_waker);
    LIST_EACH (watcher, &fleet->watchers, struct watcher, link)
        watcher->waker->wake(watcher->waker);
}

static void configure_member(const struct fleet *fleet, struct node *node)
{
    struct settings *settings = &node->settings;
    struct buffer secret = BUFFER_OVER(settings->secret.data);
    buffer_append(&secret, BYTES("known to every simulated node"));
    settings->secret.size = secret.size;
    settings->bind = node->net.address.ip;

    if (fleet->mode == FLEET_ETCD) {
        (void)snprintf(settings->etcd.urls, sizeof(settings->etcd.urls), "http://simulated");
        node->host.registry = &node->registry.interface;
    } else if (node != fleet->nodes.items) {
        settings->slave_of = fleet->nodes.items[0].net.address;
    }
}

static void init(struct fleet *fleet, struct sim *sim, enum fleet_mode mode, size_t count,
                 struct sim_etcd *etcd)
{
    *fleet = (struct fleet){.sim = sim, .mode = mode, .state_waker.wake = wake_watchers};
    while (fleet->nodes.count < count)
        ARRAY_PUSH(&fleet->nodes, {0});
    list_init(&fleet->watchers);
    sim_etcd_init(&fleet->etcd, &sim->agenda, ~sim->seed);
    ARRAY_EACH (node, &fleet->nodes) {
        node_init(node, sim, etcd, &fleet->state_waker);
        if (mode != FLEET_ALONE)
            configure_member(fleet, node);
    }
}

void fleet_init(struct fleet *fleet, struct sim *sim, enum fleet_mode mode, size_t count)
{
    init(fleet, sim, mode, count, &fleet->etcd);
}

void fleet_init_beside(struct fleet *fleet, struct fleet *first, size_t count)
{
    init(fleet, first->sim, FLEET_ETCD, count, &first->etcd);
}

void fleet_deinit(struct fleet *fleet)
{
    ARRAY_EACH (node, &fleet->nodes)
        node_deinit(node);
    free(fleet->nodes.items);
    sim_etcd_deinit(&fleet->etcd);
}

void fleet_start(struct fleet *fleet)
{
    ARRAY_EACH (node, &fleet->nodes)
        if (!node->broker)
            node_start(node);
}

struct node *fleet_pick(struct fleet *fleet, bool (*test)(const struct node *node))
{
    struct node *picked = NULL;
    uint64_t seen = 0;
    ARRAY_EACH (node, &fleet->nodes)
        if (test(node) && (++seen == 1 || one_in(&fleet->sim->random, seen)))
            picked = node;
    return picked;
}

struct node *fleet_await_master(struct fleet *fleet)
{
    struct node *master;
    SIM_AWAIT(fleet->sim, (master = fleet_pick(fleet, node_serving)) != NULL);
    return master;
}

void fleet_isolate(struct fleet *fleet, struct node *node, uint64_t duration_us)
{
    struct sim *sim = fleet->sim;
    NODE_NOTE(node, "cut off from all for %lu ms", duration_us / MS_US);
    for (size_t other = 0; other < sim->lan.count; other++) {
        lan_cut(&sim->lan, node->net.number, other, duration_us, false);
        lan_cut(&sim->lan, other, node->net.number, duration_us, false);
    }
    node->registry.cut_until_us = sim_now_us(sim) + duration_us;
    sim_disturb(sim, duration_us);
}
