/* take.h: the taker's side of a batch. */
#pragma once

#include "broker/core/core.h"

/* Appends all of the batch atomically, unless it has been taken before. Sets `*sequence` to that of
 * the last batch taken from its giver, which may be told once the log is committed. After a failure
 * or STATUS_WOULD_BLOCK, it has taken nothing. Only for a serving master. */
enum status take_batch(struct core *core, struct bytes encoded, uint64_t *sequence,
                       struct error *error);
