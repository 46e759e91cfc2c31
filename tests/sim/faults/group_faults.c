#include "tests/sim/faults/group_faults.h"

#include "tests/sim/faults/disk_copy.h"
#include "tests/sim/faults/faults.h"

enum {
    FAILOVERS_MAX = 4
};

/* Too short for a failover, about as long as one, or well beyond. */
static uint64_t draw_duration_us(const struct context *context)
{
    uint64_t timeout_us = context->node->settings.failover_timeout_ms * MS_US;
    if (one_in(context->random, 4))
        return any_scale(context->random, timeout_us);
    bool beyond = one_in(context->random, context->pace == PACE_LONG ? 2 : 8);
    return between(context->random, timeout_us / 2, timeout_us * (beyond ? 6 : 2));
}

void fault_pause(struct context *context)
{
    node_pause(context->node, draw_duration_us(context));
}

static void cut(struct context *context, const struct node *from, const struct node *to,
                uint64_t duration_us)
{
    bool rejects = one_in(context->random, 4);
    SIM_NOTE(context->sim, "the path from node %zu to node %zu %s for %lu ms", node_number(from),
             node_number(to), rejects ? "rejects all" : "is cut", duration_us / MS_US);
    lan_cut(&context->sim->lan, from->net.number, to->net.number, duration_us, rejects);
    sim_disturb(context->sim, duration_us);
}

void fault_partition(struct context *context)
{
    uint64_t duration_us = draw_duration_us(context);
    bool scattered = one_in(context->random, 3);
    bool cuts_outgoing = !one_in(context->random, 4);
    bool cuts_incoming = !cuts_outgoing || !one_in(context->random, 3);
    ARRAY_EACH (sender, &context->nodes) {
        ARRAY_EACH (receiver, &context->nodes) {
            const struct node *from = *sender;
            const struct node *to = *receiver;
            if (from == to)
                continue;
            if (scattered && one_in(context->random, 3))
                cut(context, from, to, draw_duration_us(context));
            if (!scattered && ((cuts_outgoing && from == context->node) ||
                               (cuts_incoming && to == context->node)))
                cut(context, from, to, duration_us);
        }
    }
}

void fault_blackout(struct context *context)
{
    uint64_t spread_us = one_in(context->random, 2) ? 0 : 5 * MS_US;
    ARRAY_EACH (node, &context->nodes) {
        if ((*node)->broker)
            node_end(*node, ENDING_POWER_CUT, draw_duration_us(context));
        if (spread_us)
            sim_run(context->sim, any_scale(context->random, spread_us));
    }
    consumer_review(&context->world->consumer);
}

/* Any node but `other`. */
static struct node *draw_another(const struct context *context, const struct node *other)
{
    size_t count = context->fleet->nodes.count;
    size_t number =
        ((size_t)(other - context->fleet->nodes.items) + between(context->random, 1, count - 1)) %
        count;
    return &context->fleet->nodes.items[number];
}

/* Returns the master, with traffic under way. */
static struct node *await_whole(struct context *context)
{
    context_await_calm(context);
    struct node *master = monitor_await_whole(context->monitor);
    context_run_traffic(context, MS_US);
    return master;
}

/* What an operator does about a lost node where there is no etcd. Returns who is then master. */
static struct node *go_on_without(struct context *context, struct node *master, struct node *lost)
{
    sim_run(context->sim, any_scale(context->random, 3 * SECOND_US));
    if (lost != master) {
        world_detach(context->world, master, lost);
        return master;
    }
    struct node *transfer_target = draw_another(context, lost);
    world_promote(context->world, transfer_target);
    return transfer_target;
}

void fault_wipe(struct context *context)
{
    struct node *master = await_whole(context);
    struct node *victim = context->node;
    node_end(victim, ENDING_POWER_CUT, NEVER);
    node_wipe(victim);
    if (context->fleet->mode == FLEET_MANUAL) {
        if (victim == master)
            master = go_on_without(context, master, victim);
        victim->settings.slave_of = master->net.address;
        /* Until the master has noticed, it could hand over to it, and nobody would promote. */
        uint64_t noticed_us = 2 * master->settings.failover_timeout_ms * MS_US;
        sim_disturb(context->sim, noticed_us);
        sim_run(context->sim, noticed_us);
    }
    node_start_in(victim, draw_duration_us(context));
}

void fault_long_absence(struct context *context)
{
    struct node *master = await_whole(context);
    struct node *absent = context->node;
    uint64_t duration_us = context->sim->recovery_us + between(context->random, 1, 20) * SECOND_US;
    node_end(absent, one_in(context->random, 2) ? ENDING_CRASH : ENDING_POWER_CUT, NEVER);
    if (context->fleet->mode == FLEET_MANUAL)
        go_on_without(context, master, absent);
    else if (context->fleet->nodes.count <= absent->settings.min_in_sync)
        sim_disturb(context->sim, duration_us);

    agenda_plan(&context->sim->agenda, &absent->restart, duration_us);
    context_run_traffic(context, duration_us / 2);
    context_run_traffic(context, duration_us / 2);
}

void fault_isolate(struct context *context)
{
    fleet_isolate(context->fleet, context->node, draw_duration_us(context));
}

void fault_trouble_etcd(struct context *context)
{
    struct sim_etcd *etcd = &context->world->fleet.etcd;
    uint64_t duration_us = 2 * draw_duration_us(context);
    uint64_t until_us = sim_now_us(context->sim) + duration_us;
    if (one_in(context->random, 2)) {
        SIM_NOTE(context->sim, "etcd is flaky for %lu ms", duration_us / MS_US);
        etcd->flaky_until_us = until_us;
    } else if (one_in(context->random, 2)) {
        SIM_NOTE(context->sim, "etcd is down for %lu ms", duration_us / MS_US);
        etcd->down_until_us = until_us;
    } else {
        NODE_NOTE(context->node, "cut off from etcd for %lu ms", duration_us / MS_US);
        context->node->registry.cut_until_us = until_us;
    }
    sim_disturb(context->sim, duration_us + SIM_ETCD_LATE_US);
}

void fault_lose_etcd_alone(struct context *context)
{
    context_await_calm(context);
    uint64_t duration_us = 2 * draw_duration_us(context);
    SIM_NOTE(context->sim, "etcd alone is down for %lu ms", duration_us / MS_US);
    context->world->fleet.etcd.down_until_us = sim_now_us(context->sim) + duration_us;
    context_run_traffic(context, duration_us + SIM_ETCD_LATE_US);
}

void fault_return_to_old_master(struct context *context)
{
    struct control_client *control_client =
        &context->control_requests.control_workload->control_client;
    struct node *old = fleet_await_master(context->fleet);
    uint64_t timeout_us = old->settings.failover_timeout_ms * MS_US;
    control_client_await(control_client);
    sim_run(context->sim, 300 * MS_US);
    fleet_isolate(context->fleet, old, 2 * timeout_us + 3 * SECOND_US);
    sim_run(context->sim, 3 * timeout_us / 2 + SECOND_US);

    struct node *turns[] = {fleet_pick(context->fleet, node_serving), old};
    for (size_t i = 0; i < COUNT_OF(turns); i++) {
        peer_turn_to(&control_client->peer, turns[i]);
        control_requests_trickle(&context->control_requests);
        sim_run(context->sim, 100 * MS_US);
    }
}

void fault_strike(struct context *context)
{
    static void (*const faults[])(struct context *) = {
        fault_crash, fault_cut_power, fault_end_at_change, fault_stop,
        fault_pause, fault_isolate,   fault_isolate,       fault_partition,
    };
    ONE_OF(context->random, faults)(context);
}

/* Runs until etcd has taken a swap, or for as long as a failover should take. Returns the node
 * that asked for it, if that is known and still runs. */
static struct node *await_swap(struct context *context)
{
    const struct sim_etcd *etcd = &context->world->fleet.etcd;
    uint64_t swaps = etcd->swaps;
    uint64_t until_us = sim_now_us(context->sim) + context->sim->recovery_us / 2;
    while (etcd->swaps == swaps && agenda_advance(&context->sim->agenda, until_us))
        continue;
    ARRAY_EACH (node, &context->fleet->nodes)
        if (etcd->swaps != swaps && etcd->last_swapper == &node->registry && node_running(node))
            return node;
    return NULL;
}

void fault_repeat_failovers(struct context *context)
{
    context->node = fleet_await_master(context->fleet);
    for (uint64_t count = between(context->random, 2, FAILOVERS_MAX); count; count--) {
        fault_strike(context);
        context_trickle(context);
        context->node = await_swap(context);
        if (!context->node)
            return;
        if (one_in(context->random, 2))
            context_run_traffic(context, 1 + any_scale(context->random, SECOND_US));
        else
            sim_run(context->sim, any_scale(context->random, 500 * MS_US));
        if (!node_running(context->node))
            return;
    }
}

/* Ends the victim, and whoever dies with it. Returns how long the victim stays down. */
static uint64_t end_for_rollback(struct context *context, struct node *victim, struct node *master)
{
    uint64_t down_us = any_scale(context->random, draw_duration_us(context));
    enum {
        ALONE,
        WITH_MASTER,
        WITH_ALL
    } victims = between(context->random, ALONE, WITH_ALL);
    node_end(victim, ENDING_POWER_CUT, NEVER);
    ARRAY_EACH (node, &context->fleet->nodes)
        if (node->broker && (victims == WITH_ALL || (victims == WITH_MASTER && node == master)))
            node_end(node, ENDING_CRASH, down_us + draw_duration_us(context));
    return down_us;
}

void fault_roll_back(struct context *context)
{
    struct node *victim = context->node;
    await_whole(context); /* or the copy could hold the damage of another fault */
    struct disk_copy copy = disk_copy_take(victim);
    context_run_traffic(context, between(context->random, 10 * MS_US, SECOND_US));
    if (one_in(context->random, 3)) { /* so that the copy is of an earlier epoch */
        context->node = fleet_await_master(context->fleet);
        fault_strike(context);
    }

    struct node *master = await_whole(context);
    uint64_t down_us = end_for_rollback(context, victim, master);
    disk_copy_put_back(&copy, victim);
    context_wipe_key_index(context, victim);
    node_start_in(victim, down_us);
    consumer_review(&context->world->consumer);

    /* The master may die while the victim, which it still counts as in sync, is catching up. */
    sim_run(context->sim, down_us + any_scale(context->random, 200 * MS_US));
    if (node_running(master) && one_in(context->random, 2))
        node_end(master, ENDING_CRASH, draw_duration_us(context));
    context_run_traffic(context, draw_duration_us(context));
    await_whole(context); /* the group promises to survive only one such node at a time */
}

void fault_promote(struct context *context)
{
    context->node = await_whole(context);
    if (!one_in(context->random, 4))
        fault_strike(context);
    context_run_traffic(context, MS_US);
    struct node *transfer_target = draw_another(context, context->node);
    sim_disturb(context->sim, 0);
    admin_command(context->fleet, transfer_target, REQUEST_DUE_PROMOTE, json_object());
    sim_disturb(context->sim, 0);
}

void fault_switch_over(struct context *context)
{
    struct node *master = fleet_await_master(context->fleet);
    struct address_text successor = address_show(context->node->net.address);
    json_t *fields = json_pack("{ss*}", "node", context->node == master ? NULL : successor.text);
    sim_disturb(context->sim, 0);
    admin_command(context->fleet, master, REQUEST_DUE_SWITCHOVER, fields);
    sim_disturb(context->sim, 0);
}
