/* resend_workload.h: a client that gives every send an id, and tries each request until it has an
 * answer.
 *
 * It takes one key after another through its life: scheduled, perhaps replaced, and then cancelled
 * or fired, by key or by prefix. Then it sends the same messages again, and reads the history. It
 * fails the simulation if a resend is taken for a new request, or if the history is not that life.
 *
 * A key is given up once its ids may rightly have expired, or the key index has been lost. */
#pragma once

#include "tests/sim/workloads/admin.h"

struct resend_workload;

struct resend_workload *resend_workload_open(struct admin *admin);

/* A few requests. Never waits for a fault to end. */
void resend_workload_step(struct resend_workload *workload);

void resend_workload_note_lost_key_index(struct resend_workload *workload);

/* Once the faults have stopped. Deletes its topic, and frees it. */
void resend_workload_close(struct resend_workload *workload);
