/* mixed_workload.h: the transactions, pops, locks and callback of a scenario. No action waits for
 * its answers, so the next fault falls among them. */
#pragma once

#include "tests/sim/engine/world.h"
#include "tests/sim/workloads/callback_workload.h"
#include "tests/sim/workloads/lock_workload.h"
#include "tests/sim/workloads/pop_workload.h"
#include "tests/sim/workloads/txn_workload.h"

struct mixed_workload {
    struct sim *sim;
    struct txn_workload txn_workload;
    struct pop_workload pop_workload;
    struct lock_workload lock_workload;
    struct callback_workload callback_workload;
};

/* Before any node starts: makes checks quick enough for a scenario. */
void mixed_workload_draw_settings(struct world *world);

struct mixed_workload *mixed_workload_open(struct world *world);

/* A few steps of each client, with pauses between them. */
void mixed_workload_step(struct mixed_workload *workload);

/* With no fault on: runs until all is settled, checks the counts, and frees the workload. */
void mixed_workload_close(struct mixed_workload *workload);
