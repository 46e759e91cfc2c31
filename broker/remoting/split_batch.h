/* split_batch.h: a batch whose keys belong to several broker groups. Each group gets a share, which
 * it stores whole or not at all, and the client gets one answer.
 *
 * A share is a REQUEST_DUE_BATCH_PART. Its body is the client's whole frame, so that the signature
 * stays valid, and its field `entries` has a '1' for each entry that is to be stored. */
#pragma once

#include "broker/remoting/request.h"

struct split;

/* Replaces a share's frame with the client's, and sets `*entries`. */
enum status share_unwrap(struct remoting *remoting, struct frame *frame, struct bytes *entries,
                         struct error *error);

/* The body of a batch with only those entries. It lasts until the next call. */
struct bytes share_select(struct remoting *remoting, struct bytes body, struct bytes entries);

/* Of a send. */
bool frame_is_batch(const struct frame *frame);

/* `raw` is a batch, or a share, that is refused with REASON_WRONG_GROUP. Returns STATUS_NOT_FOUND,
 * having done nothing, unless it is for several broker groups. Otherwise as session_forward. */
enum status split_batch(struct session *session, struct request_tag tag, struct bytes raw,
                        struct error *error);

/* Exactly one of these is called for each share. `refusal` is NULL if the client has gone. */
void split_take_answer(struct split *split, const char *group, const struct frame *answer,
                       struct bytes raw);
void split_take_refusal(struct split *split, const struct error *refusal);
