/* Cancels, moves and repeats. The model judges each history; these tests add what it must hold. */
#include "tests/sim/engine/rig.h"
#include "tests/sim/workloads/control_workload.h"

/* A running rig with a short window, small files and a control workload. */
struct bench {
    struct rig rig;
    struct control_workload *control_workload;
};

static struct bench bench_create(void)
{
    struct rig rig = rig_create();
    rig.settings->window_ms = rig.settings->bucket_ms = 10 * SECOND_MS;
    rig.settings->log_file_bytes = rig.settings->checkpoint_bytes = 64 * KIB;
    rig.settings->checkpoint_interval_ms = SECOND_MS;
    rig.settings->retention_ms = MINUTE_MS;
    node_start(rig.node);
    return (struct bench){rig, control_workload_open(rig.world)};
}

/* Lets all fire that will, which must come to `firings` since the start. */
static void bench_finish(struct bench *bench, uint64_t firings)
{
    control_workload_drain(bench->control_workload);
    cr_assert_not(bench->control_workload->control_consumer.missed_some);
    cr_assert_eq(bench->control_workload->control_consumer.offset, firings);
    control_workload_close(bench->control_workload);
    rig_finish(&bench->rig);
}

static uint64_t in_ms(const struct bench *bench, uint64_t delay_ms)
{
    return sim_wall_ms(bench->rig.sim) + delay_ms;
}

static struct slot *new_key(struct bench *bench)
{
    return history_add_slot(&bench->control_workload->history, true);
}

static struct control_request schedule(struct slot *slot, uint64_t due_ms)
{
    return (struct control_request){VERB_SCHEDULE, slot,
                                    .timing_request = {TIMING_DELIVER_MS, (int64_t)due_ms, 256}};
}

static struct control_request cancel(struct slot *slot)
{
    return (struct control_request){.verb = VERB_CANCEL, .slot = slot};
}

static struct control_request recall(const struct history_op *scheduled)
{
    return (struct control_request){VERB_CANCEL, scheduled->control_request.slot,
                                    .by_handle_of = scheduled};
}

static struct history_op *post(struct bench *bench, struct control_request control_request)
{
    return control_client_send(&bench->control_workload->control_client, control_request);
}

static struct history_op *expect(struct bench *bench, struct control_request control_request,
                                 enum outcome outcome)
{
    struct history_op *op = post(bench, control_request);
    control_client_await(&bench->control_workload->control_client);
    cr_assert_eq(op->outcome, outcome, "request %lu has outcome %d", op->id, op->outcome);
    return op;
}

static void restart(struct bench *bench)
{
    rig_end(&bench->rig, ENDING_POWER_CUT);
    node_start(bench->rig.node);
}

Test(control, a_cancel_within_5_ms_of_due_gives_a_true_answer)
{
    enum {
        COUNT = 1000
    };
    struct bench bench = bench_create();
    struct history_op *ops[COUNT];
    uint64_t due_ms = in_ms(&bench, MINUTE_MS);
    for (size_t i = 0; i < COUNT; i++)
        ops[i] = post(&bench,
                      schedule(history_add_slot(&bench.control_workload->history, i % 3), due_ms));

    world_run_until(bench.rig.world, due_ms - 5);
    for (size_t i = 0; i < COUNT; i++) {
        ops[i] = post(&bench, i % 3 == 1 ? cancel(ops[i]->control_request.slot) : recall(ops[i]));
        sim_run(bench.rig.sim, 10 * MS_US / COUNT);
    }
    control_client_await(&bench.control_workload->control_client);

    uint64_t too_late = 0;
    for (size_t i = 0; i < COUNT; i++)
        too_late += ops[i]->outcome == OUTCOME_NOT_PENDING;
    cr_assert(too_late > 0 && too_late < COUNT, "both answers should occur");
    bench_finish(&bench, too_late);
}

/* The broker commits the cancel, and the connection breaks before the answer has left. */
static struct history_op *lose_answer(struct bench *bench, struct control_request control_request)
{
    struct rig *rig = &bench->rig;
    rig_run(rig, 5 * SECOND_MS);
    struct history_op *op = post(bench, control_request);
    SIM_AWAIT(rig->sim, sim_disk_commit_ready(rig->disk));
    sim_net_reset(&rig->node->net);
    sim_disturb(rig->sim, 0);
    control_client_await(&bench->control_workload->control_client);
    cr_assert_eq(op->outcome, OUTCOME_UNKNOWN);
    return op;
}

Test(control, a_resent_cancel_succeeds_for_an_hour_and_stops_nothing_more)
{
    struct bench bench = bench_create();
    struct slot *key = new_key(&bench);
    struct control_request by_key = cancel(key);
    expect(&bench, schedule(key, in_ms(&bench, DAY_MS)), OUTCOME_DONE);
    struct control_request by_handle =
        recall(expect(&bench, schedule(new_key(&bench), in_ms(&bench, DAY_MS)), OUTCOME_DONE));
    by_key.resend_of = lose_answer(&bench, by_key);
    lose_answer(&bench, by_handle);
    cr_assert_eq(rig_count(&bench.rig, "cancelled"), 2);
    expect(&bench, schedule(key, in_ms(&bench, 59 * MINUTE_MS)), OUTCOME_DONE);

    for (size_t round = 0; round < 3; round++) {
        expect(&bench, by_key, OUTCOME_DONE);
        expect(&bench, by_handle, OUTCOME_DONE);
        cr_assert_eq(rig_count(&bench.rig, "cancelled"), 2);
        restart(&bench);
        rig_run(&bench.rig, 25 * MINUTE_MS);
    }
    expect(&bench, by_key, OUTCOME_NOT_PENDING);
    expect(&bench, by_handle, OUTCOME_NOT_PENDING);
    bench_finish(&bench, 1);
}

Test(control, a_far_cancel_holds_through_log_expiry_bucket_splits_and_restarts)
{
    struct bench bench = bench_create();
    uint64_t due_ms = in_ms(&bench, YEAR_MS);
    struct history_op *scheduled[30];
    for (size_t i = 0; i < COUNT_OF(scheduled); i++)
        scheduled[i] = post(&bench, schedule(new_key(&bench), due_ms + i));
    rig_run(&bench.rig, MINUTE_MS);
    for (size_t i = 0; i < COUNT_OF(scheduled); i += 3) {
        expect(&bench, cancel(scheduled[i]->control_request.slot), OUTCOME_DONE);
        expect(&bench, recall(scheduled[i + 1]), OUTCOME_DONE);
    }

    for (uint64_t left_ms = YEAR_MS / 2; left_ms > SECOND_MS; left_ms /= 4) {
        world_run_until(bench.rig.world, due_ms - left_ms);
        rig_send_plain(&bench.rig, 64 * KIB);
        restart(&bench);
        control_workload_audit(bench.control_workload);
    }
    cr_assert_not(sim_file_exists(bench.rig.disk, "log-00000000000000000000"));
    bench_finish(&bench, COUNT_OF(scheduled) / 3);
}

Test(control, a_key_moved_1000_times_in_and_out_of_the_window_fires_once_at_the_last_time)
{
    struct bench bench = bench_create();
    struct slot *key = new_key(&bench);
    uint64_t due_ms = 0;
    for (size_t i = 0; i <= 1000; i++) {
        due_ms = in_ms(&bench, i % 2 ? DAY_MS : 5 * SECOND_MS);
        struct control_request control_request = schedule(key, due_ms);
        control_request.verb = i % 3 ? VERB_MOVE : VERB_SCHEDULE;
        post(&bench, control_request);
        rig_run(&bench.rig, any_scale(&bench.rig.sim->random, 500));
    }

    world_run_until(bench.rig.world, due_ms - 1);
    cr_assert_eq(key->firing_count, 0);
    rig_run(&bench.rig, 100);
    cr_assert_eq(key->firing_count, 1);
    cr_assert_eq(rig_count(&bench.rig, "replaced"), 1000);
    bench_finish(&bench, 1);
}

Test(control, when_95_percent_are_cancelled_the_space_comes_back_and_the_rest_fire_on_time)
{
    enum {
        COUNT = 4000
    };
    struct bench bench = bench_create();
    const struct history *history = &bench.control_workload->history;
    uint64_t due_ms = in_ms(&bench, 30 * DAY_MS);
    for (size_t i = 0; i < COUNT; i++)
        post(&bench, schedule(new_key(&bench), due_ms + i * SECOND_MS));
    rig_run(&bench.rig, HOUR_MS);
    uint64_t full_bytes = sim_files_bytes(bench.rig.disk, "timers-");

    for (size_t i = 0; i < COUNT; i++)
        if (i % 20)
            post(&bench, cancel(history->slots.items[i]));
    rig_run(&bench.rig, HOUR_MS);

    cr_assert_eq(rig_count(&bench.rig, "pending"), COUNT / 20);
    uint64_t left_bytes = sim_files_bytes(bench.rig.disk, "timers-");
    cr_assert_lt(left_bytes, full_bytes / 4, "%lu of %lu bytes are left", left_bytes, full_bytes);
    bench_finish(&bench, COUNT / 20);
}

Test(control, requests_for_one_key_take_effect_in_order_in_a_batch_and_down_a_connection)
{
    struct bench bench = bench_create();
    struct slot *key = new_key(&bench);
    struct control_request replace = schedule(key, in_ms(&bench, HOUR_MS));
    struct control_request keep = schedule(key, in_ms(&bench, DAY_MS));
    keep.keep = true;

    post(&bench, keep);
    const struct history_op *first = post(&bench, cancel(key));
    const struct history_op *second = post(&bench, cancel(key));
    const struct control_request batch[] = {keep, replace, keep};
    control_client_send_batch(&bench.control_workload->control_client, batch, COUNT_OF(batch));
    const struct history_op *shown =
        expect(&bench, (struct control_request){.verb = VERB_SHOW, .slot = key}, OUTCOME_DONE);

    cr_assert_eq(first->outcome, OUTCOME_DONE);
    cr_assert_eq(second->outcome, OUTCOME_NOT_PENDING);
    cr_assert_eq(shown->observation.due_ms, (uint64_t)replace.timing_request.value);
    bench_finish(&bench, 1);
}

Test(control, a_repeat_misses_an_outage_as_one_and_keeps_its_first_handle)
{
    struct bench bench = bench_create();
    struct control_request control_request = schedule(new_key(&bench), in_ms(&bench, SECOND_MS));
    control_request.plan.period_ms = 15 * SECOND_MS;
    const struct history_op *scheduled = expect(&bench, control_request, OUTCOME_DONE);
    rig_run(&bench.rig, 20 * SECOND_MS);
    cr_assert_eq(control_request.slot->firing_count, 2);

    node_end(bench.rig.node, ENDING_POWER_CUT, HOUR_MS * MS_US);
    rig_run(&bench.rig, HOUR_MS + SECOND_MS);
    cr_assert_eq(control_request.slot->firing_count, 3);
    rig_run(&bench.rig, 15 * SECOND_MS);
    expect(&bench, recall(scheduled), OUTCOME_DONE);
    cr_assert_eq(rig_count(&bench.rig, "accepted"), 1);
    bench_finish(&bench, 4);
}

Test(control, cancels_work_while_a_full_disk_refuses_sends_and_moves)
{
    struct bench bench = bench_create();
    struct sim_disk *disk = bench.rig.disk;
    struct control_request by_key = schedule(new_key(&bench), in_ms(&bench, DAY_MS));
    struct control_request by_handle = schedule(new_key(&bench), in_ms(&bench, DAY_MS));
    post(&bench, by_key);
    const struct history_op *scheduled = expect(&bench, by_handle, OUTCOME_DONE);

    disk->capacity_bytes = bench.rig.settings->disk_reserve_bytes;
    sim_disturb(bench.rig.sim, MINUTE_MS * MS_US);
    rig_run(&bench.rig, 5 * SECOND_MS);
    expect(&bench, by_key, OUTCOME_REFUSED);
    by_key.verb = VERB_MOVE;
    expect(&bench, by_key, OUTCOME_REFUSED);
    expect(&bench, cancel(by_key.slot), OUTCOME_DONE);
    expect(&bench, recall(scheduled), OUTCOME_DONE);

    disk->capacity_bytes = GIB;
    bench_finish(&bench, 0);
}

Test(control, a_lost_key_index_is_rebuilt_from_the_pending_timers)
{
    struct bench bench = bench_create();
    struct slot *near = new_key(&bench);
    struct slot *far = new_key(&bench);
    struct slot *gone = new_key(&bench);
    post(&bench, schedule(near, in_ms(&bench, 15 * SECOND_MS)));
    post(&bench, schedule(far, in_ms(&bench, YEAR_MS)));
    post(&bench, schedule(gone, in_ms(&bench, YEAR_MS)));
    struct control_request resend = cancel(gone);
    resend.resend_of = expect(&bench, resend, OUTCOME_DONE);
    rig_run(&bench.rig, 10 * SECOND_MS);

    rig_end(&bench.rig, ENDING_CLEAN);
    control_workload_wipe_key_index(bench.control_workload, bench.rig.node);
    node_start(bench.rig.node);

    expect(&bench, resend, OUTCOME_DONE); /* its cancel token comes back from the log */
    expect(&bench, cancel(near), OUTCOME_DONE);
    expect(&bench, schedule(far, in_ms(&bench, DAY_MS)), OUTCOME_DONE);
    cr_assert_eq(rig_count(&bench.rig, "replaced"), 1);
    bench_finish(&bench, 1);
}
