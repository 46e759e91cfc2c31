/* give.h: the giver's side of a batch. A group has one batch under way at a time, in its outbox.
 *
 * One atomic append fills the outbox, cancels the batch's timers here and moves the handover's
 * cursor. From then on the batch is the taker's: it is sent until it is acknowledged, and never
 * taken back. Only a serving master at format level 2 may call these. */
#pragma once

#include "broker/core/core.h"

/* Starts to read the next batch, if there is anything to give. */
void give_prepare(struct core *core);

/* The group that the batch in the outbox, or else the next one, is for. Empty if there is none. */
struct bytes give_taker(const struct core *core);

/* Fills the outbox, if it is empty and the next batch has been read. `taken` is the sequence number
 * of the last batch that the taker says it has had from this group. */
void give_batch(struct core *core, uint64_t taken);

/* Empties the outbox, whose batch the taker has committed. */
void give_forget(struct core *core);
