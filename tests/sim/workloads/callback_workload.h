/* callback_workload.h: an admin who keeps defining, deleting and reading one callback. It is
 * paused, so it posts nothing; scenarios/callbacks_test.c checks posts.
 *
 * Fails the simulation if a read shows anything but the last acknowledged change, or one whose
 * outcome is not known. */
#pragma once

#include "tests/sim/workloads/admin.h"

#define CALLBACK_WORKLOAD_HOST "hooks.test"

enum {
    CALLBACK_WORKLOAD_VERSIONS = 256
};

/* Each definition has its own version, as its `retries`. Version 0 means deleted. */
struct callback_workload {
    struct peer peer;
    struct call call;
    uint64_t last_version;
    uint64_t asked_version;
    uint64_t acknowledged_version;
    bool unknown[CALLBACK_WORKLOAD_VERSIONS]; /* it may take effect at any time */
};

void callback_workload_init(struct callback_workload *workload, struct admin *admin);

/* Sends one request. Does nothing while its last is under way. */
void callback_workload_step(struct callback_workload *workload);

/* With no fault on: reads the callback once more, deletes it, and hangs up. */
void callback_workload_finish(struct callback_workload *workload);
