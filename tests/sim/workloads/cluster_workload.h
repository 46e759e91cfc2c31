/* cluster_workload.h: one topic's timers, scheduled, cancelled and moved through any broker group
 * while their keys change groups. Their history is held to the same model as in a single group.
 *
 * Requests for one slot may take different paths, so a slot has one under way at a time. */
#pragma once

#include "tests/sim/engine/groups.h"
#include "tests/sim/workloads/cluster_consumer.h"

struct cluster_workload {
    struct groups *groups;
    struct sim *sim;
    struct history history;
    ARRAY(struct control_client *) clients;
    ARRAY(struct cluster_consumer *) consumers;
    uint64_t busy_slots; /* half of all requests are for the first so many */
};

/* Creates the topic, so a group must be live. */
struct cluster_workload *cluster_workload_open(struct groups *groups);

/* For a group that has just been started, and is about to count as live. */
void cluster_workload_add_group(struct cluster_workload *workload, struct sim_group *group);

/* For a group that is about to be stopped. Whatever it has fired must have been read already. */
void cluster_workload_drop_group(struct cluster_workload *workload, struct sim_group *group);

/* Neither waits for a fault to end. The second adds many timers, most of them far off. */
void cluster_workload_trickle(struct cluster_workload *workload);
void cluster_workload_crowd(struct cluster_workload *workload);

/* Has one group's consumer rest for some seconds. */
void cluster_workload_pause_consumer(struct cluster_workload *workload);

/* Once the faults have stopped: shows every timer by key and by handle, lets all fire, judges the
 * whole history, and frees the workload. */
void cluster_workload_close(struct cluster_workload *workload);
