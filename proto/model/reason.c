#include "proto/model/reason.h"

/* Clients rely on these. */
static const char *const names[REASON_COUNT] = {
    [REASON_NONE] = "",
    [REASON_NO_TOPIC] = "no_topic",
    [REASON_NO_GROUP] = "no_group",
    [REASON_NOT_PENDING] = "not_pending",
    [REASON_NO_QUEUE] = "no_queue",
    [REASON_NO_OFFSET] = "no_offset",
    [REASON_NO_SUBSCRIPTION] = "no_subscription",
    [REASON_STALE_SUBSCRIPTION] = "stale_subscription",
    [REASON_NOT_ONLINE] = "not_online",
    [REASON_NOT_MASTER] = "not_master",
    [REASON_WRONG_GROUP] = "wrong_group",
    [REASON_UNCONFIRMED] = "unconfirmed",
    [REASON_UNAUTHENTICATED] = "unauthenticated",
    [REASON_BAD_MESSAGE] = "bad_message",
    [REASON_BAD_FILTER] = "bad_filter",
    [REASON_HAS_TIMERS] = "has_timers",
};

const char *reason_name(enum reason reason)
{
    return names[reason];
}

enum reason reason_named(struct bytes name)
{
    for (enum reason reason = 0; reason < REASON_COUNT; reason++)
        if (bytes_equal(name, bytes_of_text(names[reason])))
            return reason;
    return REASON_NONE;
}
