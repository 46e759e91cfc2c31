/* pull.h: consuming by offset. The consumer keeps its own place in each queue, and sends back a
 * message that it wants to have again later. */
#pragma once

#include "broker/core/consume/pulls.h"
#include "broker/core/consume/retries.h"
#include "broker/ops/consume/message_batch.h"
#include "broker/ops/ops.h"

/* OP_PULL names a topic and a consumer group, and gives a pull_response. Closing the session
 * abandons it. Fails with REASON_NO_TOPIC, REASON_NO_QUEUE, REASON_BAD_FILTER,
 * REASON_NO_SUBSCRIPTION or REASON_STALE_SUBSCRIPTION. */
struct pull_request {
    struct op_request head;
    int64_t queue;
    int64_t offset;
    uint64_t count_max; /* 0 for 32; cut to 1,024 */
    uint64_t bytes_max; /* 0 for the limit, 256 KiB */
    uint64_t wait_ms;   /* cut to 60 s */

    /* Without `has_filter`, the group's subscription applies, and only the kind of `filter` is
     * used: with `subscription_version`, it describes the one that the consumer has. */
    bool has_filter;
    struct filter filter;
    int64_t subscription_version;

    int64_t done_offset; /* the consumer has finished with all before it; negative if not known */
    bool commit;         /* `done_offset` becomes the consumer group's offset */
};

struct pull_response {
    enum pull_outcome outcome; /* never PULL_FAILED or PULL_ABANDONED */
    struct message_batch messages;
    uint64_t next_offset;
    uint64_t min_offset;
    uint64_t max_offset;
};

/* OP_SEND_BACK names a consumer group, and copies a delivered message to its retry topic or its
 * dead-letter topic. It gives NULL. */
struct send_back_request {
    struct op_request head;
    uint64_t position;    /* of the message in the log */
    int64_t delay_level;  /* 0 for the back-off; negative for the dead-letter topic */
    uint64_t retries_max; /* or RETRIES_OF_GROUP */
    struct bytes reason;  /* may be empty */
};
