/* commands.h: an operator's commands to rebalance and to drain. Each only raises the states of
 * members, and the rest follows by itself. Repeating one is harmless.
 *
 * They return STATUS_WOULD_BLOCK, or STATUS_BUSY, until this master has heard from all groups. */
#pragma once

#include "broker/core/core.h"

enum status moves_rebalance(struct core *core, struct error *error);

/* Only one group is drained at a time. So the first group by name decides, and any other refuses
 * with REASON_WRONG_GROUP. With `gone`, the group is given up with all that it holds. */
enum status moves_drain(struct core *core, struct bytes name, bool gone, struct error *error);
