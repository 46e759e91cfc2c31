/* deliver.h: the last step before fetched messages go to a consumer. Those that have expired are
 * taken out and counted, retries that have expired or had all their attempts become dead letters,
 * and a pop puts the rest in flight. */
#pragma once

#include "broker/core/consume/inflight.h"

/* Puts what the fetch has read in flight, and moves the group's offset past it, all or nothing. */
enum status deliver_popped(struct core *core, struct pop_delivery *pop_delivery,
                           struct fetch *fetch, struct error *error);

/* For a pull. If an expired message cannot be logged just now, the fetch ends before it. True if
 * the fetch has changed, so that the answer must wait for the log. */
bool deliver_pulled(struct core *core, struct bytes group_name, struct fetch *fetch);

/* Whether a copy of a message may be logged now. */
bool deliver_may_log(const struct core *core);
