/* Failover, by hand and through etcd. */
#include "tests/sim/engine/rig.h"

enum {
    BURST = 5000
};

/* Started and whole, with no fault on. `rig.node` is the master. */
static struct rig group_rig(enum fleet_mode mode, size_t node_count)
{
    struct rig rig = rig_create_group(mode, node_count);
    rig.world->checker.lateness_ms_max = SECOND_MS;
    ARRAY_EACH (node, &rig.fleet->nodes) {
        node->settings.log_file_bytes = node->settings.checkpoint_bytes = 64 * KIB;
        node->settings.checkpoint_interval_ms = SECOND_MS;
        node->settings.retention_ms = 30 * SECOND_MS;
    }
    fleet_start(rig.fleet);
    sim_await_calm(rig.sim);
    rig.node = monitor_await_whole(&rig.world->monitor);
    return rig;
}

static struct node *a_slave(const struct rig *rig)
{
    return &rig->fleet->nodes.items[(rig->node->net.number + 1) % rig->fleet->nodes.count];
}

static struct report ask(const struct rig *rig, const struct node *node)
{
    return monitor_ask(&rig->world->monitor, node);
}

/* Sends until one message is acknowledged. Returns how long that took. */
static uint64_t await_acknowledgement_ms(struct rig *rig)
{
    uint64_t from_us = sim_now_us(rig->sim);
    const struct sent_message *sent;
    do {
        sent = rig_send(rig, TIMING_NONE, 0);
        SIM_AWAIT(rig->sim, sent->fate != FATE_UNANSWERED);
    } while (sent->fate != FATE_ACCEPTED);
    return (sim_now_us(rig->sim) - from_us) / MS_US;
}

Test(groups, a_slave_fires_nothing_until_it_is_promoted_and_shows_what_is_overdue)
{
    struct rig rig = group_rig(FLEET_MANUAL, 2);
    struct node *slave = a_slave(&rig);
    for (size_t i = 0; i < 7; i++)
        rig_send(&rig, TIMING_DELAY_SEC, 5);
    rig_send(&rig, TIMING_DELAY_SEC, 120);
    world_await_answers(rig.world);
    rig_run(&rig, SECOND_MS);
    struct report before = ask(&rig, slave);

    node_end(rig.node, ENDING_POWER_CUT, MINUTE_MS * MS_US);
    rig_run(&rig, 30 * SECOND_MS);
    struct report waiting = ask(&rig, slave);
    cr_assert_not(waiting.master);
    cr_assert_eq(waiting.synced, before.synced);
    cr_assert_eq(waiting.pending, 8);
    cr_assert_eq(before.overdue, 0);
    cr_assert_eq(waiting.overdue, 7);
    cr_assert_eq(rig.queue->end_offset, 0);

    world_promote(rig.world, slave);
    rig_run(&rig, 2 * SECOND_MS);
    cr_assert_eq(rig.queue->end_offset, 7);
    cr_assert_eq(ask(&rig, slave).overdue, 0);
    rig_finish(&rig);
}

static void lose_the_master_in_a_burst(enum fleet_mode mode, enum ending ending)
{
    struct rig rig = group_rig(mode, 3);
    uint64_t due_ms = sim_wall_ms(rig.sim) + 10 * SECOND_MS;
    for (size_t i = 0; i < BURST; i++)
        rig_send(&rig, TIMING_DELIVER_MS, due_ms + i / 100);
    SIM_AWAIT(rig.sim, rig.queue->end_offset > 0);
    node_end(rig.node, ending, NEVER);
    cr_assert_gt(ask(&rig, a_slave(&rig)).pending, 0, "the burst was over too soon");

    if (mode == FLEET_MANUAL)
        world_promote(rig.world, a_slave(&rig));
    uint64_t epochs = rig.node->epochs;
    rig_run(&rig, 5 * SECOND_MS);
    cr_assert_eq(rig.queue->end_offset, BURST);

    node_start(rig.node);
    cr_assert_neq(monitor_await_whole(&rig.world->monitor), rig.node);
    world_finish(rig.world);
    cr_assert_eq(rig.node->epochs, epochs, "the old master has served again");
    cr_assert_eq(rig.queue->end_offset, BURST);
    rig_finish(&rig);
}

Test(groups, a_promotion_in_a_burst_fires_each_once_and_the_old_master_none)
{
    lose_the_master_in_a_burst(FLEET_MANUAL, ENDING_CRASH);
}

Test(groups, a_crash_in_a_burst_is_over_within_5_seconds)
{
    lose_the_master_in_a_burst(FLEET_ETCD, ENDING_CRASH);
}

Test(groups, a_power_cut_in_a_burst_is_over_within_5_seconds)
{
    lose_the_master_in_a_burst(FLEET_ETCD, ENDING_POWER_CUT);
}

/* The old master logs sends and firings that no slave gets. Its successor logs others there. */
Test(groups, a_tail_that_is_cut_leaves_no_trace_in_what_takes_its_place)
{
    struct rig rig = group_rig(FLEET_ETCD, 3);
    struct node *old = rig.node;
    const struct sent_message *kept = rig_send(&rig, TIMING_DELAY_MS, 500);
    world_await_answers(rig.world);
    uint64_t shared = ask(&rig, old).synced;

    fleet_isolate(rig.fleet, old, 10 * SECOND_US);
    rig.producer->peer.patient = true;
    uint64_t first_cut = rig.world->ledger.count;
    for (uint64_t i = 0; i < 40; i++)
        rig_send(&rig, i % 2 ? TIMING_DELAY_MS : TIMING_NONE, 1000 * i);
    uint64_t end_cut = rig.world->ledger.count;
    rig_run(&rig, SECOND_MS);
    cr_assert_geq(ask(&rig, old).synced, shared + 40 * rig.body_bytes);

    SIM_AWAIT(rig.sim, !node_serving(old));
    rig.producer = &rig.world->producers[1];
    rig.body_bytes = 150;
    for (uint64_t i = 0; i < 40; i++) {
        await_acknowledgement_ms(&rig);
        rig_send(&rig, TIMING_DELAY_MS, 1000 * i);
    }
    sim_await_calm(rig.sim);
    world_switch_over(rig.world, monitor_await_whole(&rig.world->monitor), old);
    world_finish(rig.world);

    cr_assert(node_serving(old));
    cr_assert(kept->seen);
    for (uint64_t id = first_cut; id < end_cut; id++)
        cr_assert_eq(rig.world->ledger.messages[id]->fate, FATE_ABSENT);
    rig_finish(&rig);
}

Test(groups, a_switchover_takes_under_a_second)
{
    struct rig rig = group_rig(FLEET_ETCD, 3);
    world_switch_over(rig.world, rig.node, a_slave(&rig));
    cr_assert_lt(await_acknowledgement_ms(&rig), SECOND_MS);
    cr_assert(broker_serving(a_slave(&rig)->broker));
    rig_finish(&rig);
}

Test(groups, a_master_that_is_stopped_hands_over_first)
{
    struct rig rig = group_rig(FLEET_ETCD, 3);
    node_end(rig.node, ENDING_CLEAN, 10 * SECOND_US);
    cr_assert_lt(await_acknowledgement_ms(&rig), SECOND_MS);
    rig_finish(&rig);
}

Test(groups, losing_etcd_alone_stops_nothing_and_moves_nothing)
{
    struct rig rig = group_rig(FLEET_ETCD, 3);
    uint64_t epoch = ask(&rig, rig.node).epoch;
    rig.fleet->etcd.down_until_us = sim_now_us(rig.sim) + MINUTE_MS * MS_US;
    for (size_t second = 0; second < 90; second++) {
        rig_send(&rig, TIMING_DELAY_SEC, 3);
        cr_assert_lt(await_acknowledgement_ms(&rig), SECOND_MS / 2);
        rig_run(&rig, SECOND_MS);
    }
    cr_assert_eq(ask(&rig, rig.node).epoch, epoch);
    rig_finish(&rig);
}

Test(groups, with_too_few_copies_sends_and_firing_stop)
{
    struct rig rig = group_rig(FLEET_ETCD, 3);
    rig_send(&rig, TIMING_DELAY_SEC, 5);
    world_await_answers(rig.world);
    ARRAY_EACH (node, &rig.fleet->nodes)
        if (node != rig.node)
            node_end(node, ENDING_CRASH, 20 * SECOND_US);
    const struct sent_message *stranded = rig_send(&rig, TIMING_NONE, 0);
    rig_run(&rig, 19 * SECOND_MS);

    cr_assert_neq(stranded->fate, FATE_ACCEPTED);
    cr_assert_eq(rig.queue->end_offset, 0);
    cr_assert_not(ask(&rig, rig.node).serving);
    rig_finish(&rig);
}

Test(groups, a_slave_that_the_log_has_left_behind_takes_a_snapshot)
{
    struct rig rig = group_rig(FLEET_ETCD, 3);
    struct node *stale = a_slave(&rig);
    node_end(stale, ENDING_CLEAN, NEVER);
    sim_await_calm(rig.sim);
    const struct sent_message *timer = rig_send(&rig, TIMING_DELAY_SEC, 180);
    while (sim_file_exists(&rig.node->disk, "log-00000000000000000000")) {
        rig_send_plain(&rig, 16 * KIB);
        rig_run(&rig, SECOND_MS);
    }

    uint64_t reopenings = stale->reopenings;
    node_start(stale);
    sim_await_calm(rig.sim);
    cr_assert_eq(stale->reopenings, reopenings + 1);
    world_switch_over(rig.world, rig.node, stale);
    cr_assert_not(timer->seen);
    world_finish(rig.world);
    cr_assert(timer->seen && node_serving(stale));
    rig_finish(&rig);
}

Test(groups, without_etcd_a_master_waits_for_its_slave_through_a_restart_until_it_is_detached)
{
    struct rig rig = group_rig(FLEET_MANUAL, 2);
    const struct sent_message *timer = rig_send(&rig, TIMING_DELAY_SEC, 5);
    world_await_answers(rig.world);
    node_end(a_slave(&rig), ENDING_POWER_CUT, MINUTE_MS * MS_US);
    node_end(rig.node, ENDING_CRASH, SECOND_US);
    rig_run(&rig, 30 * SECOND_MS);
    cr_assert_not(timer->seen);
    cr_assert_eq(rig.node->epochs, 1);

    world_detach(rig.world, rig.node, a_slave(&rig));
    rig_run(&rig, 2 * SECOND_MS);
    cr_assert(timer->seen);
    sim_await_calm(rig.sim);
    rig_finish(&rig);
}

Test(groups, a_slave_that_may_have_been_detached_is_not_promoted_without_force)
{
    struct rig rig = group_rig(FLEET_MANUAL, 2);
    struct node *slave = a_slave(&rig);
    node_end(slave, ENDING_CRASH, NEVER);
    world_detach(rig.world, rig.node, slave);
    await_acknowledgement_ms(&rig);
    node_end(rig.node, ENDING_POWER_CUT, 5 * SECOND_US);
    node_start(slave);

    cr_assert_eq(admin_command(rig.fleet, slave, REQUEST_DUE_PROMOTE, json_object()),
                 RESPONSE_ILLEGAL_OPERATION);
    cr_assert_eq(monitor_await_whole(&rig.world->monitor), rig.node);
    rig_finish(&rig);
}

static struct node *other_master(struct fleet *fleet, const struct node *old)
{
    ARRAY_EACH (node, &fleet->nodes)
        if (node != old && node_serving(node))
            return node;
    return NULL;
}

Test(groups, a_master_that_does_not_know_it_is_deposed_answers_no_read)
{
    struct world *world = world_create(1, FLEET_ETCD, 3);
    struct fleet *fleet = &world->fleet;
    fleet_start(fleet);
    sim_await_calm(&world->sim);
    struct node *old = monitor_await_whole(&world->monitor);
    fleet_isolate(fleet, old, 20 * SECOND_US);
    SIM_AWAIT(&world->sim, other_master(fleet, old));
    cr_assert(node_serving(old));

    int32_t code =
        admin_command(fleet, old, REQUEST_DUE_TIMER_COUNT, json_pack("{ss}", "edges", "1"));

    cr_assert_neq(code, RESPONSE_OK);
    world_destroy(world);
}
