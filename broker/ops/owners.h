/* owners.h: which broker group must handle a request that names a key, a receipt or a transaction.
 * The core finds the owner of the keys of a batch, and of a recall handle whose topic it has. */
#pragma once

#include "broker/ops/op.h"

/* Fails with REASON_WRONG_GROUP if the request is another broker group's. */
enum status op_check_owner(const struct op_call *call, struct error *error);

/* Whether a request of this operation may be another broker group's. */
bool op_may_be_foreign(const struct ops *ops, enum op_id op);

/* The same as op_check_owner for a node that is not the master, and may be out of date. It fails in
 * no other way. */
enum status op_guess_owner(const struct op_call *call, struct error *error);

/* The broker group of the key in a message's properties; empty if it has none. It may point into
 * `scratch`. */
struct bytes ops_owner_of(const struct ops *ops, struct bytes topic, struct bytes properties,
                          struct error *scratch);

/* Whether timers of the topic, or of any if its `data` is NULL, are passing between this broker
 * group and another. A sum over the groups may then miss some, or count them twice. */
bool ops_timers_are_moving(const struct ops *ops, struct bytes topic_name);

/* For a request that names the broker group of its queue: REASON_WRONG_GROUP if that is another. */
enum status ops_check_named_group(const struct ops *ops, struct bytes name, struct error *error);

/* Whether routes give that other broker group the same address as this one: a load balancer's. */
bool ops_shares_address(const struct ops *ops, struct bytes name);
