/* cluster_actions.h: what a scenario with several broker groups does, besides the faults of any
 * scenario. Its groups come and go, and its operator rebalances and drains them. */
#pragma once

#include "tests/sim/engine/context.h"

/* Starts the first groups, and gives them timers. */
void cluster_actions_open(struct context *context, size_t first_count);

/* Once the faults have stopped: lets the moves end, and checks everything. */
void cluster_actions_close(struct context *context);

/* Its consumer is still to be added. */
void cluster_start_group(struct context *context, struct sim_group *group);

/* Runs until no group says that keys are moving. */
void cluster_await_moves(struct context *context);

void cluster_add_group(struct context *context);
void cluster_begin_rebalance(struct context *context);
void cluster_begin_drain(struct context *context);

/* Stops a group that says it has been drained, for good. */
void cluster_retire_group(struct context *context);

void cluster_pause_consumer(struct context *context);
void cluster_race_for_topic(struct context *context);
void cluster_begin_transaction(struct context *context);
void cluster_commit_transactions(struct context *context);

/* Empties etcd. The groups are promoted by force one at a time, with a race for a new topic. */
void fault_wipe_etcd(struct context *context);
