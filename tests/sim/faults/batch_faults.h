/* batch_faults.h: faults that are aimed at the batches in which timers move between broker groups.
 * Each first waits a little for a batch to be under way, and does nothing if none is. */
#pragma once

#include "tests/sim/engine/context.h"

/* Any fault of one node, in the giver or the taker. */
void fault_strike_batch(struct context *context);

/* Cuts the power of the giver or of the taker while it writes a batch to its log. */
void fault_tear_batch(struct context *context);

/* Each batch reaches its taker a second time, as from a connection that its giver had given up. */
void fault_repeat_batches(struct context *context);

/* No fault: sends requests while each of the next batches is under way. */
void batches_meet_requests(struct context *context, uint64_t batch_count);
