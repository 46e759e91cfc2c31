#include "tests/sim/engine/scenario.h"

#include "tests/sim/engine/cluster_actions.h"
#include "tests/sim/faults/batch_faults.h"
#include "tests/sim/faults/clock_faults.h"
#include "tests/sim/faults/disk_faults.h"
#include "tests/sim/faults/faults.h"
#include "tests/sim/faults/group_faults.h"
#include "tests/support/fakes/files.h"

/* What a scenario must have for an action to be in it. */
enum need {
    MOVES = 1024,    /* with several broker groups, there are only these actions and the faults */
    ANYWHERE = 2048, /* and these, which need nothing */
    SLAVE = 4096,    /* the victim's group has more than one node, or else it is left out */
    FAULTS = 1,
    CONTROL = 2,
    GROUP = 4,
    ETCD = 8,
    MIXED_WORKLOAD = 16,
    CAMPAIGN = 32,
};

static void batch(struct context *context)
{
    traffic_batch(&context->traffic);
}

static void replace_topic(struct context *context)
{
    traffic_replace_topic(&context->traffic);
}

static void trickle_control_requests(struct context *context)
{
    control_requests_trickle(&context->control_requests);
}

static void batch_control_requests(struct context *context)
{
    control_requests_batch(&context->control_requests);
}

static void crowd(struct context *context)
{
    control_requests_crowd(&context->control_requests);
}

static void race(struct context *context)
{
    control_requests_race(&context->control_requests);
}

static void audit_control_requests(struct context *context)
{
    control_requests_audit(&context->control_requests);
}

static void step_resend_workload(struct context *context)
{
    resend_workload_step(context->resend_workload);
}

static void step_mixed_workload(struct context *context)
{
    mixed_workload_step(context->mixed_workload);
}

static void step_campaign(struct context *context)
{
    campaign_workload_step(context->campaign_workload);
}

static void linger(struct context *context)
{
    sim_run(context->sim,
            any_scale(context->random, 2 * context->traffic.delay_ms_max) * MS_US / 8);
}

/* So that the next action falls among firings. */
static void await_firing(struct context *context)
{
    world_settle(context->world);
    uint64_t due_ms = one_in(context->random, 2) ? context->traffic.favourite_ms
                                                 : consumer_next_due_ms(&context->world->consumer);
    if (due_ms != NEVER)
        world_run_until(context->world, due_ms);
}

static void audit(struct context *context)
{
    consumer_review(&context->world->consumer);
    if (one_in(context->random, 2))
        world_settle(context->world);
    admin_audit(&context->world->admin);
}

/* Long enough for a failover, or for a slave to catch up. */
static void run_traffic(struct context *context)
{
    context_run_traffic(context, between(context->random, SECOND_US / 2, 5 * SECOND_US));
}

static void await_master(struct context *context)
{
    fleet_await_master(context->fleet);
}

static void await_calm(struct context *context)
{
    sim_await_calm(context->sim);
    run_traffic(context);
}

static const struct action {
    void (*run)(struct context *context);
    uint64_t weight;
    unsigned needs;
} actions[] = {
    {context_trickle, 12, ANYWHERE},
    {batch, 4, 0},
    {context_burst, 4, 0},
    {linger, 4, 0},
    {await_firing, 4, 0},
    {audit, 2, 0},
    {replace_topic, 1, 0},
    {run_traffic, 8, GROUP | ANYWHERE},
    {await_master, 4, GROUP},
    {await_calm, 1, GROUP},
    {trickle_control_requests, 14, CONTROL},
    {batch_control_requests, 3, CONTROL},
    {crowd, 2, CONTROL},
    {race, 4, CONTROL},
    {audit_control_requests, 3, CONTROL},
    {step_resend_workload, 10, CONTROL},
    {step_mixed_workload, 30, MIXED_WORKLOAD},
    {step_campaign, 20, CAMPAIGN},
    {fault_lose_key_index, 1, FAULTS | CONTROL},
    {fault_fill_disk, 1, FAULTS},
    {fault_stop, 1, FAULTS},
    {fault_crash, 2, FAULTS},
    {fault_cut_power, 3, FAULTS},
    {fault_end_at_change, 5, FAULTS},
    {fault_change_layout, 1, FAULTS},
    {fault_stall, 3, FAULTS},
    {fault_break_connections, 1, FAULTS},
    {fault_step_clock, 2, FAULTS},
    {fault_wrong_clock, 2, FAULTS},
    {fault_spoil_checkpoint, 1, FAULTS},
    {fault_leave_garbage, 1, FAULTS},
    {fault_fail_calls, 4, FAULTS},
    {fault_fail_once, 2, FAULTS},
    {fault_exhaust_disk, 2, FAULTS},
    {fault_slow_disk, 2, FAULTS},
    {fault_flip_bit, 2, FAULTS},
    {fault_pause, 3, FAULTS | GROUP},
    {fault_partition, 5, FAULTS | GROUP},
    {fault_blackout, 1, FAULTS | GROUP},
    {fault_wipe, 2, FAULTS | GROUP | SLAVE},
    {fault_long_absence, 1, FAULTS | GROUP | SLAVE},
    {fault_isolate, 4, FAULTS | GROUP},
    {fault_switch_over, 3, FAULTS | GROUP},
    {fault_promote, 2, FAULTS | GROUP | SLAVE},
    {fault_trouble_etcd, 4, FAULTS | ETCD},
    {fault_lose_etcd_alone, 1, FAULTS | ETCD},
    {fault_roll_back, 3, FAULTS | ETCD | SLAVE},
    {fault_repeat_failovers, 3, FAULTS | ETCD},
    {fault_return_to_old_master, 2, FAULTS | ETCD | CONTROL},
    {cluster_add_group, 30, MOVES},
    {cluster_begin_rebalance, 8, MOVES},
    {cluster_begin_drain, 30, MOVES},
    {cluster_retire_group, 10, MOVES},
    {context_burst, 6, MOVES},
    {cluster_pause_consumer, 2, MOVES},
    {cluster_race_for_topic, 6, MOVES},
    {cluster_begin_transaction, 12, MOVES},
    {cluster_commit_transactions, 6, MOVES},
    {fault_strike_batch, 4, FAULTS | MOVES},
    {fault_lose_key_index, 1, FAULTS | MOVES},
    {fault_wipe_etcd, 2, FAULTS | MOVES},
};

static uint64_t draw_action_count(const struct context *context)
{
    if (context->pace == PACE_LONG)
        return between(context->random, 10, 150);
    if (context->groups && context->groups->small)
        return between(context->random, 3, 6);
    return between(context->random, 8, context_has_group(context) ? 20 : 36);
}

/* Each scenario leaves out some kinds of action, and a few have no fault at all. */
static void play_actions(struct context *context)
{
    bool dense = context->pace == PACE_SHORT;
    struct random *random = context->random;
    unsigned has = (one_in(random, dense ? 30 : 6) ? 0U : FAULTS) |
                   (context->control_requests.control_workload ? CONTROL : 0U) |
                   (context->mixed_workload ? MIXED_WORKLOAD : 0U) |
                   (context->campaign_workload ? CAMPAIGN : 0U) |
                   (context_has_group(context) ? GROUP : 0U) |
                   (context->fleet->mode == FLEET_ETCD ? ETCD : 0U);
    has |= ANYWHERE | SLAVE | (context->groups ? MOVES : 0U);
    context->has_faults = has & FAULTS;
    uint64_t thresholds[COUNT_OF(actions)];
    uint64_t total = 0;
    for (size_t i = 0; i < COUNT_OF(actions); i++) {
        bool left_out = actions[i].needs & ~has ||
                        (has & MOVES && !(actions[i].needs & (MOVES | FAULTS | ANYWHERE))) ||
                        (i > 0 && one_in(random, actions[i].needs & MOVES ? 10 : 4));
        uint64_t weight = actions[i].weight * (dense && actions[i].needs & FAULTS ? 3 : 2);
        thresholds[i] = total += left_out ? 0 : weight;
    }

    for (uint64_t count = draw_action_count(context); count; count--) {
        size_t chosen = 0;
        for (uint64_t roll = random_below(random, total); roll >= thresholds[chosen];)
            chosen++;
        context_draw_victim(context);
        if (actions[chosen].needs & SLAVE && context->fleet->nodes.count == 1)
            continue;
        actions[chosen].run(context);
        context->faults += actions[chosen].needs & FAULTS;
        sim_run(context->sim, any_scale(random, 30 * MS_US));
    }
}

static void examine_each_copy(struct context *context)
{
    struct world *world = context->world;
    context_await_calm(context);
    ARRAY_EACH (node, &context->fleet->nodes) {
        struct node *master = monitor_await_whole(&world->monitor);
        if (node != master)
            world_switch_over(world, master, node);
        sim_await_calm(context->sim);
        SIM_CHECK(context->sim, node_serving(node), "node %zu has not taken over",
                  node_number(node));
        consumer_review(&world->consumer);
        world_settle(world);
        admin_audit(&world->admin);
        if (context->control_requests.control_workload)
            control_workload_audit(context->control_requests.control_workload);
    }
}

/* Clients see only masters, so a copy is judged by making it one. A short scenario has time for
 * one.
 */
static void examine_copies(struct context *context)
{
    if (context->pace == PACE_LONG) {
        examine_each_copy(context);
    } else if (one_in(context->random, 2)) {
        context_draw_victim(context);
        fault_switch_over(context);
    }
}

static void check_disk_emptied(const struct node *node)
{
    const struct sim_disk *disk = &node->disk;
    size_t timer_files = sim_files_count(disk, "timers-");
    size_t queue_files = sim_files_count(disk, "queues-") + sim_files_count(disk, "owed-");
    size_t log_files = sim_files_count(disk, "log-");
    /* A segment that could not be read is kept aside until a scrub, or until its bucket is past. */
    bool may_keep = node->may_fail && !node->settings.scrub_interval_ms;
    SIM_CHECK(node->sim, log_files <= 1 && (!timer_files || may_keep) && !queue_files,
              "with nothing to keep, node %zu has %zu log, %zu timer and %zu queue files",
              node_number(node), log_files, timer_files, queue_files);
    uint64_t held_bytes = sim_folder_used_bytes(&disk->folder) - sim_files_bytes(disk, "");
    SIM_CHECK(node->sim, !held_bytes, "%lu bytes are deleted, but still open", held_bytes);
}

/* With nothing pending or owed, and all past retention, next to nothing may be left. Where a group
 * would idle for days, the clock is set forward instead. */
static void outlast_retention(struct context *context)
{
    static const char *const groups[] = {"readers", "workers"};
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        admin_ask(&context->world->admin, REQUEST_DELETE_GROUP,
                  json_pack("{ss}", "groupName", groups[i]));
    if (context->mixed_workload) /* the end of a lock is logged too, up to 70 s after its last
                                    renewal */
        sim_run(context->sim, 75 * SECOND_MS * MS_US);
    uint64_t reached_ms = sim_wall_range(context->sim, 0, sim_now_us(context->sim)).high;
    /* What a start finds stamped over a day ahead expires by the monotonic clock instead, which a
     * group's scenario skips. */
    uint64_t believed_ms = context_has_group(context) ? NEVER : reached_ms + DAY_MS;
    reached_ms = max_u64(reached_ms, min_u64(context->sim->stamped_ms, believed_ms));
    uint64_t until_ms = reached_ms + 2 * context->world->checker.settings->retention_ms + HOUR_MS;
    if (context_has_group(context)) {
        uint64_t interval_ms = context_checkpoint_ms_max(context);
        /* Retention counts from a checkpoint, and owed files go only after a recount. */
        sim_run(context->sim, (4 * interval_ms + 3 * SECOND_MS) * MS_US);
        sim_set_clock(context->sim, until_ms - 4 * interval_ms);
        ARRAY_EACH (node, &context->fleet->nodes)
            sim_thread_wake(&node->threads[BROKER_DISPATCH].thread);
    }
    world_run_until(context->world, until_ms);
    /* A snapshot whose receiver has vanished pins the log until its connection is found idle. */
    ARRAY_EACH (node, &context->fleet->nodes)
        if (context_has_group(context) && sim_files_count(&node->disk, "log-") > 1)
            sim_run(context->sim,
                    (node->settings.idle_timeout_ms + 3 * context_checkpoint_ms_max(context)) *
                        MS_US);
    ARRAY_EACH (node, &context->fleet->nodes)
        check_disk_emptied(node);
}

static struct scenario_summary summarise(const struct context *context)
{
    const struct world *world = context->world;
    struct scenario_summary summary = {
        .messages = world->ledger.count + context->messages,
        .epochs = world->monitor.high_water.epoch,
        .faults = context->faults,
        .trace = world->sim.trace,
    };
    ARRAY_EACH (node, &context->nodes)
        summary.starts += (*node)->starts + (*node)->reopenings;
    return summary;
}

static struct scenario_summary run_moves(struct context *context)
{
    size_t most = context->groups->count - one_in(context->random, 2);
    cluster_actions_open(context, between(context->random, 1, most));
    play_actions(context);
    SIM_NOTE(context->sim, "no more faults");
    cluster_actions_close(context);
    struct scenario_summary summary = summarise(context);
    context_deinit(context);
    return summary;
}

struct scenario_summary scenario_run(uint64_t seed)
{
    struct context context;
    context_init(&context, seed);
    if (context.groups)
        return run_moves(&context);
    struct world *world = context.world;
    if (one_in(context.random, 8))
        fault_end_at_change(&context);
    mixed_workload_draw_settings(world);
    fleet_start(context.fleet);
    traffic_init(&context.traffic, world, context.pace);
    if (!one_in(context.random, 4)) {
        control_requests_init(&context.control_requests, &context.traffic);
        context.resend_workload = resend_workload_open(&world->admin);
    }
    if (one_in(context.random, 3))
        context.mixed_workload = mixed_workload_open(world);
    if (one_in(context.random, 5))
        context.campaign_workload = campaign_workload_open(world);

    play_actions(&context);

    SIM_NOTE(context.sim, "no more faults");
    if (context_has_group(&context))
        examine_copies(&context);
    context_await_calm(&context);
    if (context.campaign_workload)
        campaign_workload_close(context.campaign_workload);
    if (context.mixed_workload)
        mixed_workload_close(context.mixed_workload);
    if (context.resend_workload)
        resend_workload_close(context.resend_workload);
    if (context.control_requests.control_workload)
        control_requests_finish(&context.control_requests);
    world_finish(world);
    outlast_retention(&context);

    struct scenario_summary summary = summarise(&context);
    context_deinit(&context);
    return summary;
}
