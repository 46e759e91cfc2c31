/* drain.h: how a draining group empties itself, once it owns no keys.
 *
 * It gives its other timers to its heir. What is left cannot move: messages that have fired, with
 * their retries, and open transactions. It waits for those, gives the heir what the key index still
 * holds, and then logs that it has left. */
#pragma once

#include "broker/core/moves/gather.h"

/* Whether this group is to give all the topic's timers to its heir now. */
bool drain_moves_timers(const struct core *core, const struct topic *topic);

/* STATUS_BUSY, saying what it is, while this group holds something that it has to wait for. */
enum status drain_check_empty(const struct core *core, struct error *error);

/* When there are no timers to give. True if there are entries, and `plan` says which. */
bool drain_step(struct core *core, struct gather_plan *plan);
