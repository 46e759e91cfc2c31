/* admin.h: changes to topics and consumer groups. Each operation gives NULL. */
#pragma once

#include "broker/ops/ops.h"
#include "proto/model/message_type.h"

struct optional_number {
    bool given;
    int64_t value;
};

/* OP_SET_TOPIC creates or changes `head.topic`. What is not given stays as it is, or else takes its
 * default; but `read_queues` then grows to `write_queues`, so that every queue can be read. */
struct set_topic_request {
    struct op_request head;
    struct optional_number read_queues;
    struct optional_number write_queues;
    struct optional_number permissions;
    bool sets_message_type;
    enum message_type message_type;
};

/* OP_CONTROL_TOPIC changes how the timers of `head.topic` are released, which must exist in some
 * broker group. What is not given stays as it is. Each broker group must be asked. */
struct control_topic_request {
    struct op_request head;
    struct optional_number paused; /* 0 or 1 */
    struct optional_number rate;   /* timers a second, for the whole cluster; 0 for no limit */
    struct bytes expire;           /* a duration, or "none"; empty if it is not given */
};

/* OP_DELETE_TOPIC. It succeeds if there is no such topic. */
struct delete_topic_request {
    struct op_request head;
    bool force; /* without it, a topic with pending timers is refused with REASON_HAS_TIMERS */
};

/* OP_DELETE_GROUP takes a bare struct op_request, and succeeds if there is no such `group`.
 *
 * OP_DELETE_ROUTE is the name server's half of deleting a topic, and does nothing. A route goes
 * with its topic, and deleting again could remove a topic that has just been created anew. */
