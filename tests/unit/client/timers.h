/* timers.h: makes and schedules the timers that a test then inspects or changes. */
#pragma once

#include "tests/unit/client/rig.h"

static inline struct due_message keyed(const char *key, const char *text, uint64_t delay_ms)
{
    struct due_message message = message_of(text);
    message.key = key;
    message.delay_ms = delay_ms;
    return message;
}

static inline struct due_receipt schedule(const struct rig *rig, struct due_message message)
{
    struct due_receipt receipt = DUE_RECEIPT_INIT;
    MUST(due_send(rig->producer, rig->name, &message, &receipt, &error));
    return receipt;
}
