/* reason.h: why a request was refused, for programs. The text of an error is for people, and no
 * program may match it. A reason refines the status of a `struct error`, and every front end maps
 * it to a code of its own protocol. */
#pragma once

#include "base/bytes.h"
#include "base/error.h"

enum reason {
    REASON_NONE, /* the status says all there is to say */

    REASON_NO_TOPIC, /* STATUS_NOT_FOUND, as are all in this block */
    REASON_NO_GROUP,
    REASON_NOT_PENDING,
    REASON_NO_QUEUE,
    REASON_NO_OFFSET, /* the consumer group has committed none in the queue */
    REASON_NO_SUBSCRIPTION,
    REASON_STALE_SUBSCRIPTION, /* the consumer has a newer one than the broker */
    REASON_NOT_ONLINE, /* the client, or every member of the consumer group, is not connected */

    REASON_NOT_MASTER,  /* STATUS_BUSY, as is the next */
    REASON_WRONG_GROUP, /* another broker group owns the key; the error's subject names it */

    REASON_UNCONFIRMED, /* STATUS_IO: it was forwarded, and may or may not have taken effect */

    REASON_UNAUTHENTICATED, /* STATUS_DENIED: credentials are missing or wrong */

    REASON_BAD_MESSAGE, /* STATUS_INVALID, as are the rest */
    REASON_BAD_FILTER,
    REASON_HAS_TIMERS, /* the topic is not deleted unless that is forced */

    REASON_COUNT
};

/* Sets the reason of an error that has just been set. Returns its status. */
static inline enum status error_because(struct error *error, enum reason reason)
{
    error->reason = reason;
    return error->status;
}

/* The word that travels in the field `reason` of a refusal, such as "not_pending"; "" for none. */
const char *reason_name(enum reason reason);

/* REASON_NONE for a word that this release does not know. */
enum reason reason_named(struct bytes name);
