/* expiry.h: the time after which a queued message must not be handed to a consumer.
 *
 * The broker works it out when the message enters its queue, from DUE_EXPIRE or the topic's
 * default. It stores the time as a property, and sets MESSAGE_EXPIRES, so that a message without
 * one costs a test of that flag. A copy of the message, such as a retry, keeps both. */
#pragma once

#include "base/io/clock.h"
#include "proto/model/message.h"

/* The last millisecond at which the message may be delivered. It asks for nothing on input. */
#define PROPERTY_EXPIRES_MS "TIMER_EXPIRES_MS"

/* NEVER if the message does not expire. */
uint64_t message_expires_ms(const struct message *message);

static inline bool message_has_expired(const struct message *message, uint64_t now_ms)
{
    return (message->system_flag & MESSAGE_EXPIRES) && now_ms > message_expires_ms(message);
}

/* Each replaces the message's properties by a changed copy, which it appends to `out`. They must
 * not point into `out` already. */
void message_set_expiry(struct message *message, uint64_t expires_ms, struct buffer *out);
void message_clear_expiry(struct message *message, struct buffer *out);
