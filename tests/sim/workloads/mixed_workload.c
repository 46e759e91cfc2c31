#include "tests/sim/workloads/mixed_workload.h"

#include "proto/model/message.h"

enum {
    STEPS_MAX = 24,
    TIME_MS_MAX = 3000, /* of a delay, an invisible time or a long poll */
};

void mixed_workload_draw_settings(struct world *world)
{
    struct random *random = &world->sim.random;
    ARRAY_EACH (node, &world->fleet.nodes) {
        node->settings.transaction_timeout_ms = 10 + any_scale(random, SECOND_MS);
        node->settings.transaction_check_interval_ms = between(random, 10, SECOND_MS);
        node->settings.transaction_checks = between(random, 1, 6);
        node_allow_callbacks(node, CALLBACK_WORKLOAD_HOST);
    }
}

struct mixed_workload *mixed_workload_open(struct world *world)
{
    struct mixed_workload *workload = NEW(struct mixed_workload);
    workload->sim = &world->sim;
    txn_workload_init(&workload->txn_workload, &world->admin);
    pop_workload_init(&workload->pop_workload, &world->admin);
    lock_workload_init(&workload->lock_workload, &world->admin);
    callback_workload_init(&workload->callback_workload, &world->admin);
    return workload;
}

static void step_txn_workload(struct txn_workload *txn_workload, struct random *random)
{
    static const int verdicts[] = {MESSAGE_COMMIT, MESSAGE_COMMIT, MESSAGE_COMMIT, MESSAGE_ROLLBACK,
                                   0};
    struct sim_txn txn = {.verdict = ONE_OF(random, verdicts)};
    txn.delay_ms = one_in(random, 3) ? any_scale(random, TIME_MS_MAX) : 0;
    txn.keyed = one_in(random, 4);
    txn.waits_to_be_asked = one_in(random, 2);
    if (one_in(random, 8))
        txn_workload_heartbeat(txn_workload);
    else if (txn_workload->count && one_in(random, 2))
        txn_workload_send_verdict(txn_workload,
                                  &txn_workload->txns[txn_workload->count - 1 -
                                                      any_scale(random, txn_workload->count - 1)]);
    else
        txn_workload_begin(txn_workload, txn);
}

static void step_pop_workload(struct pop_workload *pop_workload, struct random *random)
{
    uint64_t invisible_ms = any_scale(random, TIME_MS_MAX);
    if (one_in(random, 2))
        pop_workload_send_task(pop_workload);
    else if (one_in(random, 3))
        pop_workload_try_held_receipt(pop_workload);
    else
        pop_workload_pop(pop_workload, invisible_ms, any_scale(random, TIME_MS_MAX));
}

void mixed_workload_step(struct mixed_workload *workload)
{
    struct random *random = &workload->sim->random;
    if (one_in(random, 8))
        txn_workload_audit(&workload->txn_workload);
    for (uint64_t count = between(random, 1, STEPS_MAX); count; count--) {
        sim_run(workload->sim, any_scale(random, 20 * MS_US));
        if (one_in(random, 8))
            callback_workload_step(&workload->callback_workload);
        struct lock_client *client = &ONE_OF(random, workload->lock_workload.each);
        if (one_in(random, 4))
            lock_client_ask(client, one_in(random, 5) ? REQUEST_UNLOCK : REQUEST_LOCK);
        else if (one_in(random, 2))
            step_txn_workload(&workload->txn_workload, random);
        else
            step_pop_workload(&workload->pop_workload, random);
    }
}

void mixed_workload_close(struct mixed_workload *workload)
{
    callback_workload_finish(&workload->callback_workload);
    pop_workload_finish(&workload->pop_workload);
    txn_workload_finish(&workload->txn_workload);
    lock_workload_deinit(&workload->lock_workload);
    pop_workload_deinit(&workload->pop_workload);
    txn_workload_deinit(&workload->txn_workload);
    free(workload);
}
