#include "tests/sim/engine/context.h"

static const uint64_t delays_us[] = {10, 200, 1000};
static const uint64_t odds[] = {0, 2, 4, 20};

/* A group's scenarios are too short for the default times. */
void context_draw_layout(struct context *context, struct node *node)
{
    struct settings usual;
    settings_init(&usual);
    if (context_has_group(context)) {
        usual.window_ms = usual.bucket_ms = 3 * SECOND_MS;
        usual.checkpoint_interval_ms = context_checkpoint_ms_max(context);
    }
    const uint64_t windows_ms[] = {100, SECOND_MS, min_u64(10 * SECOND_MS, usual.window_ms),
                                   usual.window_ms};
    const uint64_t buckets_ms[] = {100, SECOND_MS, MINUTE_MS, usual.bucket_ms};
    const uint64_t log_files[] = {4 * KIB, 64 * KIB, MIB, usual.log_file_bytes};
    const uint64_t checkpoints[] = {4 * KIB, 64 * KIB, MIB, usual.checkpoint_bytes};
    const uint64_t intervals_ms[] = {100, SECOND_MS, usual.checkpoint_interval_ms};
    const uint64_t memories[] = {MIB, MIB, 8 * MIB, usual.memory_bytes};

    struct random *random = context->random;
    struct settings *settings = &node->settings;
    settings->window_ms = ONE_OF(random, windows_ms);
    settings->bucket_ms = ONE_OF(random, buckets_ms);
    settings->log_file_bytes = ONE_OF(random, log_files);
    settings->checkpoint_bytes = ONE_OF(random, checkpoints);
    settings->checkpoint_interval_ms = ONE_OF(random, intervals_ms);
    settings->memory_bytes = ONE_OF(random, memories);
    /* Scrubbing never rests for good, so it must be off where years may pass. */
    settings->scrub_interval_ms =
        context_has_group(context) && one_in(random, 2) ? 3 * SECOND_MS : 0;

    if (context->groups && context->groups->small) { /* most of its time is idle */
        settings->checkpoint_interval_ms = MINUTE_MS;
        settings->scrub_interval_ms = 0;
        settings->window_ms = max_u64(settings->window_ms, 3 * SECOND_MS);
        settings->bucket_ms = one_in(random, 4) ? MINUTE_MS : 30 * MINUTE_MS;
        settings->log_file_bytes = 64 * KIB;
        settings->checkpoint_bytes = one_in(random, 2) ? 4 * KIB : 16 * KIB;
        return;
    }

    /* Or so little traffic would seldom fill a file. */
    if (context->pace == PACE_SHORT && one_in(random, 2))
        settings->log_file_bytes = settings->checkpoint_bytes = 4 * KIB;
}

/* Those that all nodes share, for the whole scenario. */
static void draw_policy(struct context *context)
{
    static const uint64_t timeouts_ms[PACE_COUNT][3] = {
        [PACE_SHORT] = {2000, 4000, 8000}, [PACE_LONG] = {500, 1000, 2000}};
    static const uint64_t snapshot_rates[] = {0, 8 * MIB, 200 * MIB};
    const uint64_t retentions_ms[] = {SECOND_MS, 10 * SECOND_MS, HOUR_MS,
                                      context->node->settings.retention_ms};

    struct random *random = context->random;
    size_t count = context->fleet->nodes.count;
    uint64_t retention_ms = ONE_OF(random, retentions_ms);
    uint64_t retention_bytes =
        one_in(random, 8) ? (context->pace == PACE_LONG ? 256 : 32) * KIB : 0;
    uint64_t reserve_bytes = count > 1 ? 8 * MIB : MIB; /* a slave takes a megabyte at a time */
    uint64_t min_in_sync = one_in(random, 4) ? between(random, 1, count) : 2;
    uint64_t failover_timeout_ms = ONE_OF(random, timeouts_ms[context->pace]);
    uint64_t snapshot_rate_bytes = ONE_OF(random, snapshot_rates);
    if (context->groups) { /* what has fired must wait for a consumer that rests */
        retention_ms = max_u64(retention_ms, HOUR_MS);
        retention_bytes = 0;
        reserve_bytes = 8 * MIB;
        failover_timeout_ms = context->groups->small ? 8 * SECOND_MS : failover_timeout_ms;
    }
    ARRAY_EACH (each, &context->nodes) {
        struct node *node = *each;
        node->settings.failover_timeout_ms =
            context->groups ? failover_timeout_ms : node->settings.failover_timeout_ms;
        node->settings.retention_ms = retention_ms;
        node->settings.retention_bytes = retention_bytes;
        node->settings.disk_reserve_bytes = reserve_bytes;
        node->settings.min_in_sync = min_in_sync;

        node->settings.snapshot_rate_bytes = snapshot_rate_bytes;
    }
    if (context_has_group(context))
        world_set_failover_timeout(context->world, failover_timeout_ms);
    SIM_NOTE(context->sim,
             "%zu nodes; retention %lu ms and %lu bytes; %lu in sync at least; failover in %lu ms",
             count, retention_ms, retention_bytes, min_in_sync, failover_timeout_ms);
}

static void draw_machine(struct node *node, struct random *random)
{
    node->disk_delay_us = ONE_OF(random, delays_us);
    node->disk.cache_miss_one_in = ONE_OF(random, odds);
    node->preempt_one_in = 4 * ONE_OF(random, odds);
    node->recovery_fault_one_in = ONE_OF(random, odds);
    for (size_t i = 0; i < BROKER_THREAD_COUNT; i++)
        node->threads[i].thread.jitter_us = ONE_OF(random, delays_us);
}

static void draw_network(struct context *context)
{
    static const uint64_t buffer_sizes[] = {8 * KIB, 64 * KIB, 256 * KIB};
    struct stream_quality *quality = &context->sim->lan.quality;
    quality->delay_us = ONE_OF(context->random, delays_us);
    quality->buffer_bytes = ONE_OF(context->random, buffer_sizes);
    quality->split_one_in = ONE_OF(context->random, odds);
    context->fleet->etcd.delay_us = 20 * ONE_OF(context->random, delays_us);
}

/* A group is started later, and counts among the nodes only from then on. */
static void fit_groups(struct context *context)
{
    ARRAY_EACH (group, context->groups)
        ARRAY_EACH (node, &group->fleet->nodes)
            node->settings.min_in_sync =
                min_u64(node->settings.min_in_sync, group->fleet->nodes.count);
    context->nodes.count = 0;
}

void context_init(struct context *context, uint64_t seed)
{
    static const size_t group_sizes[] = {2, 2, 3, 3, 3, 3, 3, 3, 3, 5};
    static const uint64_t send_back_odds[] = {0, 10, 200};
    struct random first = {~seed};
    struct profile profile = profile_of(seed);
    size_t count = profile.mode == FLEET_ALONE ? 1 : ONE_OF(&first, group_sizes);
    if (profile.moves)
        count = between(&first, 1, profile.small ? 2 : 3);
    struct world *world = world_create(seed, profile.mode, count);
    *context = (struct context){
        .pace = profile.pace,
        .world = world,
        .sim = &world->sim,
        .random = &world->sim.random,
        .fleet = &world->fleet,
        .monitor = &world->monitor,
        .node = world->fleet.nodes.items,
        .groups = profile.moves ? groups_create(world, profile.small) : NULL,
    };
    for (size_t i = 0; i < (profile.moves ? context->groups->count : 1); i++)
        ARRAY_EACH (node, i ? &context->groups->items[i].fleet->nodes : &world->fleet.nodes)
            ARRAY_PUSH(&context->nodes, node);

    draw_policy(context);
    draw_network(context);
    ARRAY_EACH (node, &context->nodes) {
        context_draw_layout(context, *node);
        draw_machine(*node, context->random);
    }
    if (profile.moves)
        fit_groups(context);
    world->consumer.send_back_one_in = ONE_OF(context->random, send_back_odds);
}

void context_deinit(struct context *context)
{
    if (context->groups)
        groups_destroy(context->groups);
    world_destroy(context->world);
    free((void *)context->nodes.items);
}

void context_turn_to(struct context *context, const struct sim_group *group)
{
    context->fleet = group->fleet;
    context->monitor = group->monitor;
}

void context_trickle(struct context *context)
{
    if (context->groups)
        cluster_workload_trickle(context->cluster_workload);
    else
        traffic_trickle(&context->traffic);
}

void context_burst(struct context *context)
{
    if (context->groups)
        cluster_workload_crowd(context->cluster_workload);
    else
        traffic_burst(&context->traffic);
}

void context_wipe_key_index(struct context *context, struct node *node)
{
    if (context->resend_workload)
        resend_workload_note_lost_key_index(context->resend_workload);
    if (context->control_requests.control_workload)
        control_workload_wipe_key_index(context->control_requests.control_workload, node);
    if (!context->groups)
        return;
    sim_key_index_wipe(&node->key_index);
    context->cluster_workload->history.cancel_tokens_lost_us = sim_now_us(context->sim);
}

void context_draw_victim(struct context *context)
{
    if (context->groups)
        context_turn_to(context, groups_pick(context->groups, GROUP_LIVE));
    SIM_AWAIT(context->sim, (context->node = fleet_pick(context->fleet, node_running)) != NULL);
    struct node *master = fleet_pick(context->fleet, node_serving);
    if (master && one_in(context->random, 3))
        context->node = master;
}

void context_run_traffic(struct context *context, uint64_t duration_us)
{
    struct random *random = context->random;
    for (uint64_t until_us = sim_now_us(context->sim) + duration_us;
         sim_now_us(context->sim) < until_us;) {
        sim_run(context->sim, between(random, 0, duration_us / 4));
        if (context->mixed_workload && one_in(random, 3))
            mixed_workload_step(context->mixed_workload);
        else if (context->control_requests.control_workload && one_in(random, 2))
            control_requests_trickle(&context->control_requests);
        else if (one_in(random, 8))
            context_burst(context);
        else
            context_trickle(context);
    }
}

void context_await_calm(struct context *context)
{
    uint64_t recovery_odds[LAN_MACHINES_MAX] = {0};
    ARRAY_EACH (each, &context->nodes) {
        struct node *node = *each;
        recovery_odds[node->net.number] = node->recovery_fault_one_in;
        node->recovery_fault_one_in = 0;
        sim_disk_halt_at(&node->disk, 0);
        node->disk.fail_at_call = 0;
    }
    ARRAY_EACH (each, &context->nodes)
        SIM_AWAIT(context->sim, node_running(*each) && !(*each)->disk.halted);
    sim_await_calm(context->sim); /* a failing disk may still cause restarts in this time */
    ARRAY_EACH (each, &context->nodes)
        (*each)->recovery_fault_one_in = recovery_odds[(*each)->net.number];
}
