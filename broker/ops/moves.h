/* moves.h: moving keys between broker groups.
 *
 * OP_REBALANCE and OP_DRAIN take a struct node_command, whose `node` is the broker name to drain.
 * Each only begins the work, and gives the JSON report below. */
#pragma once

#include <jansson.h>

#include "broker/ops/node.h"

struct core;

/* Monotonic: when this master last took keys from another broker group; 0 if it never has. */
uint64_t moves_taken_ms(const struct ops *ops);

/* How far every broker group has got, as this node last heard. A new reference. */
json_t *moves_report(struct core *core);
