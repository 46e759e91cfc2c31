/* ordered_batch.h: keeps the messages of one orderly pop in order when some of them come again.
 *
 * An ordered topic (inflight.h) holds one batch. Its messages come back to the topic's queue in any
 * order, so each copy carries its offset in the queue that it came from, as PROPERTY_POP_PLACE.
 * Nothing is popped from there until none is in flight. The pop then reads them all, and if they
 * are not as they should be, writes them again.
 *
 * An acknowledgement is final only if no earlier message can come again. After any other, the
 * message goes back to that queue, marked as acknowledged. It is dropped once all before it are
 * done with, and delivered again if one of them is. */
#pragma once

#include "broker/core/consume/inflight.h"

struct open_pop;

/* Gives a message from the offset `offset` its place. Its properties are then in `scratch`. */
void ordered_batch_set_place(struct message *message, uint64_t offset, struct buffer *scratch);

/* Whether an acknowledgement is known to be final. `pop` holds the message as `bit`, or is NULL. */
bool ordered_batch_ack_is_final(const struct group *group, const struct topic *ordered,
                                const struct open_pop *pop, uint32_t bit);

/* For an acknowledgement that is not. Atomic with the next record. */
void ordered_batch_append_acked(struct core *core, const struct topic *ordered,
                                struct message message);

/* The fetch has read from the group's offset in an ordered topic of `source`, with no filter and no
 * limit. False if its messages may be delivered as they are. Otherwise it has written them again
 * and moved the offset, so the pop must start over. */
bool ordered_batch_rewrite(struct core *core, const struct group *group, const struct topic *source,
                           const struct fetch *fetch);
