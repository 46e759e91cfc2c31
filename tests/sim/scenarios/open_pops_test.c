/* Pops that make no copy of their messages: they stay bounded, and lose nothing. */
#include "broker/ops/ops.h"
#include "tests/sim/engine/rig.h"
#include "tests/sim/faults/disk_fault.h"
#include "tests/sim/workloads/worker.h"
#include "tests/support/fakes/files.h"

/* Of messages that are in their first delivery, those with a copy. */
static uint64_t copy_count(struct rig *rig)
{
    return worker_figure(&rig->world->admin, "retrying");
}

static uint64_t log_start(struct rig *rig)
{
    json_t *status = admin_status(&rig->world->admin);
    uint64_t start = count_of(json_object_get(status, "log"), "start");
    json_decref(status);
    return start;
}

static void start(struct rig *rig, struct worker *worker)
{
    node_start(rig->node);
    admin_create_queues(&rig->world->admin, "tasks", 1);
    worker_init(worker, rig->fleet);
}

static void finish(struct rig *rig, struct worker *worker)
{
    worker_deinit(worker);
    world_destroy(rig->world);
    sim_check_leaks();
}

/* Pops one message, which there must be. */
static struct delivery pop_one(struct worker *worker, uint64_t invisible_ms,
                               struct receipt_handle *receipt)
{
    struct bytes records = worker_pop(worker, 1, invisible_ms);
    struct delivery delivery;
    cr_assert(delivery_decode(&records, &delivery));
    *receipt = worker->receipt;
    receipt->offset = delivery.offset;
    return delivery;
}

Test(open_pops, need_no_timer_and_no_look_up_if_acknowledged_in_time)
{
    struct rig rig = rig_create();
    struct worker worker;
    struct receipt_handle receipt;
    start(&rig, &worker);
    worker_send(&worker, 0, "", 1);
    pop_one(&worker, MINUTE_MS, &receipt);
    rig_end(&rig, ENDING_POWER_CUT);
    node_start(rig.node);
    rig_run(&rig, MINUTE_MS - 5 * SECOND_MS);

    cr_assert_eq(copy_count(&rig), 0);

    cr_assert(worker_ack(&worker, receipt));

    cr_assert_eq(ops_lookup_count(broker_ops(rig.node->broker)), 0);
    cr_assert_not(worker_ack(&worker, receipt));
    finish(&rig, &worker);
}

Test(open_pops, return_their_message_when_its_time_ends)
{
    struct rig rig = rig_create();
    struct worker worker;
    struct receipt_handle receipt;
    start(&rig, &worker);
    worker_send(&worker, 0, "", 1);
    pop_one(&worker, 2345, &receipt);
    uint64_t visible_ms = receipt.popped_ms + 2345;

    rig_run(&rig, 5 * SECOND_MS);

    cr_assert_leq(pop_one(&worker, MINUTE_MS, &receipt).store_ms - visible_ms, 2);
    finish(&rig, &worker);
}

Test(open_pops, outlast_a_bad_read_and_count_a_message_that_stays_unreadable)
{
    for (int lasts = 0; lasts < 2; lasts++) {
        struct rig rig = rig_create();
        struct worker worker;
        struct receipt_handle receipt;
        start(&rig, &worker);
        worker_send(&worker, 7, "", KIB);
        uint64_t position = pop_one(&worker, 5 * SECOND_MS, &receipt).position;
        rig_run(&rig, SECOND_MS);

        disk_fault_rot(rig.node, sim_files_first(&rig.node->disk, "log-"), position + KIB / 2,
                       (lasts ? 2 * MINUTE_MS : 30 * SECOND_MS) * MS_US);
        rig_run(&rig, 3 * MINUTE_MS);

        cr_assert_eq(worker_figure(&rig.world->admin, "dropped"), (uint64_t)lasts);
        if (!lasts)
            cr_assert_eq(pop_one(&worker, MINUTE_MS, &receipt).message.user_flag, 7);
        finish(&rig, &worker);
    }
}

Test(open_pops, keep_to_their_share_of_memory_and_give_it_back)
{
    enum {
        COUNT = 1500
    };
    struct rig rig = rig_create();
    struct worker worker;
    static struct receipt_handle receipts[COUNT];
    rig.settings->memory_bytes = 16 * MIB;
    start(&rig, &worker);
    for (uint32_t i = 0; i < COUNT; i++) {
        worker_send(&worker, i, "", 1);
        pop_one(&worker, DAY_MS, &receipts[i]);
    }
    uint64_t open_count = COUNT - copy_count(&rig);
    cr_assert(open_count > 500 && open_count * 100 < rig.settings->memory_bytes / 128);

    rig_run(&rig, 11 * MINUTE_MS);

    cr_assert_eq(copy_count(&rig), COUNT);
    cr_assert_eq(worker_figure(&rig.world->admin, "unacknowledged"), COUNT);
    for (size_t i = 0; i < COUNT; i++)
        cr_assert(worker_ack(&worker, receipts[i]));
    finish(&rig, &worker);
}

/* After an outage, retention is ready to remove the message before the master has copied it. */
Test(open_pops, outlast_retention_and_hold_it_up_only_briefly)
{
    for (int way = 0; way < 4; way++) {
        bool by_size = way & 1;
        bool with_outage = way & 2;
        struct rig rig = rig_create();
        struct worker worker;
        struct receipt_handle receipt;
        rig.settings->log_file_bytes = 16 * KIB;
        rig.settings->checkpoint_interval_ms = 200;
        rig.settings->retention_ms = by_size ? DAY_MS : 4 * SECOND_MS;
        rig.settings->retention_bytes = by_size ? 128 * KIB : 0;
        start(&rig, &worker);
        worker_send(&worker, 7, "", KIB);
        uint64_t position = pop_one(&worker, 5 * MINUTE_MS, &receipt).position;
        rig_run(&rig, SECOND_MS);
        cr_assert_eq(copy_count(&rig), 0);

        if (with_outage) {
            rig_end(&rig, ENDING_CRASH);
            rig_run(&rig, 10 * SECOND_MS);
            node_start(rig.node);
            rig_run(&rig, 100);
        }
        admin_create_queues(&rig.world->admin, "filler", 1);
        for (int i = 0; i < 40; i++) {
            char keys[8 * KIB] = "KEYS\001";
            memset(keys + strlen(keys), 'k', sizeof(keys) - 16);
            admin_ask(&rig.world->admin, REQUEST_SEND,
                      json_pack("{sssiss}", "topic", "filler", "queueId", 0, "properties", keys));
        }
        rig_run(&rig, 20 * SECOND_MS);
        cr_assert_gt(log_start(&rig), position, "way %d", way);
        rig_run(&rig, 5 * MINUTE_MS);

        cr_assert_eq(pop_one(&worker, MINUTE_MS, &receipt).message.user_flag, 7);
        cr_assert_eq(worker_figure(&rig.world->admin, "dropped"), 0);
        finish(&rig, &worker);
    }
}

/* The master starts with an old commit point, and cannot raise it while its slave is away. */
Test(open_pops, wait_until_a_restarted_master_knows_their_messages_to_be_committed)
{
    struct rig rig = rig_create_group(FLEET_MANUAL, 2);
    struct worker worker;
    struct receipt_handle receipt;
    rig.settings->checkpoint_interval_ms = HOUR_MS;
    fleet_start(rig.fleet);
    sim_await_calm(rig.sim);
    admin_create_queues(&rig.world->admin, "tasks", 1);
    worker_init(&worker, rig.fleet);
    worker_send(&worker, 7, "", 1);
    pop_one(&worker, SECOND_MS, &receipt);

    node_end(&rig.fleet->nodes.items[1], ENDING_POWER_CUT, 20 * SECOND_US);
    node_end(rig.node, ENDING_POWER_CUT, 5 * SECOND_US);
    rig_run(&rig, MINUTE_MS);
    sim_await_calm(rig.sim);

    cr_assert_eq(worker_figure(&rig.world->admin, "dropped"), 0);
    cr_assert_eq(pop_one(&worker, MINUTE_MS, &receipt).message.user_flag, 7);
    finish(&rig, &worker);
}

/* On a full disk, a copy is made only if it lets retention go on. */
Test(open_pops, take_acknowledgements_and_lose_nothing_on_a_full_disk)
{
    for (int expires = 0; expires < 2; expires++) {
        struct rig rig = rig_create();
        struct worker worker;
        struct receipt_handle acknowledged;
        struct receipt_handle forgotten;
        rig.settings->log_file_bytes = 16 * KIB;
        rig.settings->checkpoint_interval_ms = 200;
        rig.settings->retention_ms = expires ? MINUTE_MS : DAY_MS;
        start(&rig, &worker);
        worker_send(&worker, 1, "", 20 * KIB);
        worker_send(&worker, 2, "", 20 * KIB);
        pop_one(&worker, 10 * SECOND_MS, &acknowledged);
        uint64_t position = pop_one(&worker, 10 * SECOND_MS, &forgotten).position;

        rig.disk->capacity_bytes =
            sim_files_bytes(rig.disk, "") + rig.settings->disk_reserve_bytes / 4;
        rig_run(&rig, 20 * SECOND_MS);
        cr_assert_eq(copy_count(&rig), 0);
        cr_assert(worker_ack(&worker, acknowledged));
        rig_run(&rig, 15 * MINUTE_MS);
        cr_assert_eq(copy_count(&rig), expires);
        cr_assert_eq(log_start(&rig) > position, expires);

        rig.disk->capacity_bytes = GIB;
        rig_run(&rig, 5 * SECOND_MS);
        cr_assert_eq(pop_one(&worker, MINUTE_MS, &forgotten).message.user_flag, 2);
        cr_assert_eq(worker_pop(&worker, 1, MINUTE_MS).size, 0);
        finish(&rig, &worker);
    }
}
