/* What a restart finds, and what it makes of it. */
#include "tests/sim/engine/rig.h"

static void end_in_a_burst(enum ending ending)
{
    struct rig rig = rig_create();
    rig.world->checker.lateness_ms_max = SECOND_MS;
    rig.settings->memory_bytes = MIB;
    rig.settings->checkpoint_bytes = 256 * KIB;
    node_start(rig.node);
    uint64_t due_ms = sim_wall_ms(rig.sim) + MINUTE_MS;
    for (size_t i = 0; i < 10000; i++)
        rig_send(&rig, TIMING_DELIVER_MS, due_ms);

    SIM_AWAIT(rig.sim, rig.queue->end_offset > 0);
    rig_end(&rig, ending);
    node_start(rig.node);
    cr_assert_gt(rig_count(&rig, "pending"), 0, "the burst was over too soon");
    world_finish(rig.world);

    cr_assert_eq(rig.queue->end_offset, 10000);
    rig_finish(&rig);
}

Test(recovery, a_stop_in_a_burst_fires_each_once)
{
    end_in_a_burst(ENDING_CLEAN);
}

Test(recovery, a_crash_in_a_burst_fires_each_once)
{
    end_in_a_burst(ENDING_CRASH);
}

Test(recovery, a_power_cut_in_a_burst_fires_each_once)
{
    end_in_a_burst(ENDING_POWER_CUT);
}

Test(recovery, after_30_days_down_all_that_is_overdue_fires_in_order)
{
    struct rig rig = rig_create();
    rig.world->checker.lateness_ms_max = 200;
    rig.settings->bucket_ms = rig.settings->window_ms = MINUTE_MS;
    node_start(rig.node);
    for (size_t i = 0; i < 2000; i++)
        rig_send(&rig, TIMING_DELAY_MS, MINUTE_MS + any_scale(&rig.sim->random, 29 * DAY_MS));
    const struct sent_message *later = rig_send(&rig, TIMING_DELAY_MS, 31 * DAY_MS);
    world_await_answers(rig.world);

    rig_end(&rig, ENDING_CLEAN);
    rig_run(&rig, 30 * DAY_MS);
    node_start(rig.node);
    rig_run(&rig, SECOND_MS);

    cr_assert_eq(rig.queue->end_offset, 2000);
    cr_assert_eq(rig.queue->expired_count, 0);
    cr_assert_not(later->seen);
    rig_finish(&rig);
}

Test(recovery, a_deleted_topics_timers_stay_dropped_and_counted)
{
    struct rig rig = rig_create();
    node_start(rig.node);
    rig_send(&rig, TIMING_DELAY_SEC, 10);
    rig_send(&rig, TIMING_DELAY_MS, YEAR_MS);
    world_await_answers(rig.world);
    rig_end(&rig, ENDING_CLEAN);
    node_start(rig.node);
    rig_send(&rig, TIMING_DELAY_SEC, 20);

    world_delete_topic(rig.world, rig_topic(&rig));
    rig.queue = &world_add_topic(rig.world, "orders", 1)->queues[0];
    rig_send(&rig, TIMING_DELAY_MS, 2 * YEAR_MS);
    world_await_answers(rig.world);
    node_end(rig.node, ENDING_POWER_CUT, SECOND_US);
    world_finish(rig.world);

    cr_assert_eq(rig.queue->end_offset, 1);
    cr_assert_eq(rig_count(&rig, "dropped"), 3);
    cr_assert_eq(rig_count(&rig, "finished"), 1);
    rig_finish(&rig);
}

#define OLD_SEGMENT "timers-00000000000000000000"
#define SPOOL       "timers-18446744073709551615"

/* Has crashed with a timer pending, and left a file that no checkpoint needs. */
static struct rig rig_with_leftover(const char *name)
{
    struct rig rig = rig_create();
    rig.settings->bucket_ms = rig.settings->window_ms = SECOND_MS;
    rig.settings->checkpoint_interval_ms = 100;
    node_start(rig.node);
    rig_send(&rig, TIMING_DELAY_SEC, 5);
    SIM_AWAIT(rig.sim, sim_file_exists(rig.disk, OLD_SEGMENT));
    rig_send(&rig, TIMING_DELAY_MS, DAY_MS);
    SIM_AWAIT(rig.sim, !sim_file_exists(rig.disk, OLD_SEGMENT));
    rig_end(&rig, ENDING_CRASH);

    static const uint8_t zeros[64 * KIB];
    sim_file_write(rig.disk, name, bytes_of(zeros, sizeof(zeros)));
    rig.settings->checkpoint_interval_ms = HOUR_MS;
    return rig;
}

Test(recovery, an_unneeded_segment_is_deleted_just_after_the_start)
{
    struct rig rig = rig_with_leftover(OLD_SEGMENT);

    node_start(rig.node);
    cr_assert(sim_file_exists(rig.disk, OLD_SEGMENT));
    rig_run(&rig, 100);

    cr_assert_not(sim_file_exists(rig.disk, OLD_SEGMENT));
    rig_finish(&rig);
}

Test(recovery, on_a_nearly_full_disk_the_start_deletes_an_unneeded_segment)
{
    struct rig rig = rig_with_leftover(OLD_SEGMENT);
    rig.settings->checkpoint_bytes = 4 * KIB;
    rig.disk->capacity_bytes = sim_files_bytes(rig.disk, "") + rig.settings->disk_reserve_bytes / 2;

    node_start(rig.node);

    cr_assert_not(sim_file_exists(rig.disk, OLD_SEGMENT));
    rig.disk->capacity_bytes = SIM_DISK_BYTES;
    rig_finish(&rig);
}

Test(recovery, the_start_deletes_an_unneeded_spool_and_keeps_the_timers)
{
    struct rig rig = rig_with_leftover(SPOOL);

    node_start(rig.node);

    cr_assert_not(sim_file_exists(rig.disk, SPOOL));
    rig_finish(&rig);
}

/* A short run, from the first start through checkpoints, a bucket's split, firing and retention.
 * Returns whether the power failed in it. */
static bool live_until_change(uint64_t nth)
{
    struct rig rig = rig_create();
    rig.disk->random.state = nth;
    rig.world->checker.lateness_ms_max = 100;
    rig.settings->window_ms = rig.settings->bucket_ms = 100;
    rig.settings->log_file_bytes = rig.settings->checkpoint_bytes = 4 * KIB;
    rig.settings->retention_ms = 5 * SECOND_MS;
    rig.body_bytes = 700;
    node_end_at_change(rig.node, ENDING_POWER_CUT, nth, MS_US);
    node_start(rig.node);
    for (uint64_t i = 0; i < 24; i++) {
        rig_send(&rig, i % 4 ? TIMING_DELAY_MS : TIMING_NONE, i * i * 20);
        rig_run(&rig, 10);
    }
    world_finish(rig.world);

    bool was_cut = rig.node->starts > 1;
    world_destroy(rig.world);
    return was_cut;
}

Test(recovery, the_power_can_fail_at_every_change_to_the_disk)
{
    uint64_t nth = 1;
    while (live_until_change(nth))
        nth++;
    cr_assert_gt(nth, 100);
    sim_check_leaks();
}
