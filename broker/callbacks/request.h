/* request.h: the headers and body of the HTTP request that carries a message. It is signed twice:
 * in the header DueMQ-Signature, and as the Standard Webhooks specification says. */
#pragma once

#include "broker/callbacks/poster.h"
#include "proto/model/message.h"

/* Sets the headers and the body of `post`, whose `config` is set. They point into the result, which
 * the caller frees. */
struct buffer request_encode(struct post *post, const struct delivery *delivery, uint64_t wall_ms);
