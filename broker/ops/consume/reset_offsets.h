/* reset_offsets.h: moving a consumer group's offsets in a topic, even while its consumers run.
 * broker/core/consume/resets.h says how they learn of it. */
#pragma once

#include "broker/ops/consume/progress.h"

/* OP_RESET_OFFSETS names a topic and a consumer group, and gives a progress_report in which only
 * `group_offset` is set. Fails with REASON_NO_GROUP, REASON_NO_TOPIC or REASON_NO_QUEUE. */
struct reset_offsets_request {
    struct op_request head;
    int64_t queue;    /* negative for all */
    int64_t offset;   /* for one queue; -1 to go by `time_ms` */
    uint64_t time_ms; /* NEVER for the end */
    bool force;       /* by time, offsets may move forward too */
};

struct op_call;

/* For operations: moves the offsets of the request's group to a time, and answers in the same way.
 * Without a topic, it is done in all that the group reads, except its retries and dead letters. The
 * group exists, and the caller has passed op_await_search_turn. */
enum status reset_offsets_to_time(const struct op_call *call, uint64_t time_ms);
