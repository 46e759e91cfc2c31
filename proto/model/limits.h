/* limits.h: what the broker refuses to schedule, for clients that check before they send. */
#pragma once

#include "base/io/clock.h"

#define AHEAD_MS_MAX  (3653 * DAY_MS) /* any ten years */
#define JITTER_MS_MAX (366 * DAY_MS)

enum {
    EVERY_MS_MIN = 10,
    TOPIC_RATE_MAX = 1000000, /* timers a second */
    SENT_PROPERTIES_BYTES_MAX = 32767,
    TOPIC_QUEUES_MAX = 1024,
};
