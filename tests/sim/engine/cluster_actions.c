#include "tests/sim/engine/cluster_actions.h"

#include "tests/sim/faults/batch_faults.h"

#define POLL_US  (500 * MS_US)
#define MOVES_US (120 * SECOND_US) /* without faults, for all that are under way */

void cluster_start_group(struct context *context, struct sim_group *group)
{
    SIM_NOTE(context->sim, "%s starts", sim_group_name(group));
    ARRAY_EACH (node, &group->fleet->nodes)
        ARRAY_PUSH(&context->nodes, node);
    fleet_start(group->fleet);
    group->state = GROUP_LIVE;
}

void cluster_actions_open(struct context *context, size_t first_count)
{
    struct groups *groups = context->groups;
    for (size_t i = 0; i < first_count; i++)
        cluster_start_group(context, &groups->items[i]);
    context->cluster_workload = cluster_workload_open(groups);
    context->key_probes = key_probes_open(groups);
    for (size_t i = 0; i < first_count; i++)
        cluster_workload_add_group(context->cluster_workload, &groups->items[i]);
    cluster_workload_crowd(context->cluster_workload);
    for (uint64_t count = between(context->random, 1, 8); count; count--)
        cluster_workload_trickle(context->cluster_workload);
}

/* A command that is refused, or whose answer is lost, is not given again. */
static void command(struct context *context, enum request_code code, json_t *fields)
{
    if (admin_command(context->fleet, context->node, code, fields) != RESPONSE_OK)
        return;
    static void (*const faults[])(struct context *) = {
        fault_strike_batch, fault_strike_batch, fault_strike_batch,  fault_strike_batch,
        fault_tear_batch,   fault_tear_batch,   fault_repeat_batches};
    if (context->has_faults && !one_in(context->random, 3)) {
        ONE_OF(context->random, faults)(context);
        context->faults++;
    } else {
        batches_meet_requests(context, between(context->random, 1, 3));
    }
}

void cluster_begin_rebalance(struct context *context)
{
    command(context, REQUEST_DUE_REBALANCE, json_object());
}

void cluster_begin_drain(struct context *context)
{
    const char *name = sim_group_name(groups_pick(context->groups, GROUP_LIVE));
    if (one_in(context->random, 2))
        cluster_pause_consumer(context);
    command(context, REQUEST_DUE_DRAIN, json_pack("{ss}", "brokerName", name));
}

void cluster_add_group(struct context *context)
{
    struct sim_group *group = groups_pick(context->groups, GROUP_UNBORN);
    if (!group)
        return;
    cluster_start_group(context, group);
    if (one_in(context->random, 2))
        key_probes_race(context->key_probes);
    cluster_workload_add_group(context->cluster_workload, group);
    context_draw_victim(context);
    if (!one_in(context->random, 4))
        cluster_begin_rebalance(context);
}

static void retire(struct context *context, struct sim_group *group)
{
    SIM_NOTE(context->sim, "%s is stopped for good", sim_group_name(group));
    group->state = GROUP_RETIRED;
    cluster_workload_drop_group(context->cluster_workload, group);
    key_probes_await_answers(context->key_probes);
    for (size_t i = context->nodes.count; i-- > 0;) {
        struct node *node = context->nodes.items[i];
        if (strcmp(node->settings.broker_name, sim_group_name(group)) != 0)
            continue;
        ARRAY_REMOVE(&context->nodes, i, 1);
        sim_disk_halt_at(&node->disk, 0);
        SIM_AWAIT(context->sim, node_running(node) && !node->disk.halted);
        uint64_t calm_since_us = context->sim->calm_since_us;
        node_end(node, ENDING_POWER_CUT, NEVER);
        context->sim->calm_since_us = calm_since_us; /* nothing may depend on it any more */
    }
}

void cluster_retire_group(struct context *context)
{
    ARRAY_EACH (group, context->groups) {
        struct report report =
            group->state == GROUP_LIVE ? sim_group_ask(group) : (struct report){0};
        if (report.drained && !report.moving)
            retire(context, group);
    }
}

void cluster_pause_consumer(struct context *context)
{
    cluster_workload_pause_consumer(context->cluster_workload);
}

void cluster_race_for_topic(struct context *context)
{
    key_probes_race(context->key_probes);
}

void cluster_begin_transaction(struct context *context)
{
    key_probes_begin_transaction(context->key_probes);
}

void cluster_commit_transactions(struct context *context)
{
    key_probes_commit_transactions(context->key_probes);
}

static void promote_by_force(struct context *context, struct sim_group *group, struct node *master)
{
    sim_disturb(context->sim, 0);
    while (admin_command(group->fleet, master, REQUEST_DUE_PROMOTE,
                         json_pack("{ss}", "force", "true")) != RESPONSE_OK) {
        sim_disturb(context->sim, 0);
        sim_run(context->sim, POLL_US);
    }
    sim_disturb(context->sim, 0);
    fleet_await_master(group->fleet);
}

/* Either every node dies too, so that only the logs remember the groups; or they run on, and a new
 * group comes, which has only etcd to go by. */
void fault_wipe_etcd(struct context *context)
{
    struct node *masters[GROUPS_MAX] = {0};
    struct groups *groups = context->groups;
    context_await_calm(context);
    key_probes_await_answers(context->key_probes);
    ARRAY_EACH (group, groups)
        if (group->state == GROUP_LIVE)
            masters[group - groups->items] = monitor_await_whole(group->monitor);
    key_probes_begin_race(context->key_probes);
    key_probes_join_race(context->key_probes, groups_pick(groups, GROUP_LIVE));
    key_probes_await_answers(context->key_probes);

    SIM_NOTE(context->sim, "etcd loses its data");
    sim_etcd_wipe(&context->world->fleet.etcd);
    sim_disturb(context->sim, 0);
    struct sim_group *newcomer =
        one_in(context->random, 2) ? groups_pick(groups, GROUP_UNBORN) : NULL;
    if (newcomer) {
        sim_run(context->sim, 2 * SECOND_US);
        cluster_start_group(context, newcomer);
        fleet_await_master(newcomer->fleet);
        key_probes_join_race(context->key_probes, newcomer);
        key_probes_await_answers(context->key_probes);
    } else {
        ARRAY_EACH (node, &context->nodes)
            node_end(*node, ENDING_CRASH, NEVER);
    }

    ARRAY_EACH (group, groups) {
        if (!masters[group - groups->items])
            continue;
        fleet_start(group->fleet);
        promote_by_force(context, group, masters[group - groups->items]);
        key_probes_join_race(context->key_probes, group);
        key_probes_await_answers(context->key_probes);
    }
    sim_disturb(context->sim, 0);
    if (newcomer)
        cluster_workload_add_group(context->cluster_workload, newcomer);
}

void cluster_await_moves(struct context *context)
{
    struct sim *sim = context->sim;
    uint64_t began_us = sim_now_us(sim);
    for (bool moving = true; moving; sim_run(sim, POLL_US)) {
        SIM_CHECK(sim, sim_calm_us(sim, began_us) < MOVES_US, "a rebalance or a drain never ends");
        moving = false;
        ARRAY_EACH (group, context->groups)
            moving |= group->state == GROUP_LIVE && sim_group_ask(group).moving;
    }
}

void cluster_actions_close(struct context *context)
{
    struct sim *sim = context->sim;
    context_await_calm(context);
    key_probes_commit_transactions(context->key_probes);
    cluster_await_moves(context);
    cluster_retire_group(context);

    uint64_t expected = key_probes_close(context->key_probes);
    context->messages = context->cluster_workload->history.ops.count;
    cluster_workload_close(context->cluster_workload);
    uint64_t pending = 0;
    ARRAY_EACH (group, context->groups) {
        if (group->state != GROUP_LIVE)
            continue;
        monitor_compare(group->monitor);
        pending += sim_group_ask(group).pending;
    }
    SIM_CHECK(sim, pending == expected, "%lu timers are pending in the end, not %lu", pending,
              expected);
}
