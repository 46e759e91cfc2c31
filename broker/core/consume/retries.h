/* retries.h: when a message that a consumer group has failed to consume becomes a dead letter.
 *
 * A pulled message is retried through the group's retry topic, and a popped one through its
 * in-flight topic (inflight.h). Both follow the rules here. */
#pragma once

#include "broker/core/topics.h"
#include "proto/model/properties.h"

/* The broker's own values of PROPERTY_FAILURE. */
#define FAILURE_TIMED_OUT "not acknowledged in time"
#define FAILURE_EXPIRED   "expired"

#define BACKOFF_MAX_MS_DEFAULT (2 * HOUR_MS)

enum {
    FAILURE_BYTES_MAX = 256,
    FIRST_RETRY_LEVEL = 3,
};

/* As a limit on retries: the one in the consumer group's settings. */
#define RETRIES_OF_GROUP UINT64_MAX

/* How many retries a message of the group may have. `retries_max` is as for the next. */
uint64_t retries_limit(const struct core *core, struct bytes group, uint64_t retries_max);

/* Whether a message whose deliveries have failed `failure_count` times has had all its retries.
 * `retries_max` is the consumer's own limit, or RETRIES_OF_GROUP. */
bool retries_exhausted(const struct core *core, struct bytes group, uint64_t failure_count,
                       uint64_t retries_max);

/* How long a message waits after its deliveries have failed `failure_count` times. */
uint64_t retries_backoff_ms(const struct core *core, struct bytes group, uint64_t failure_count);

/* How many messages in the topic's queues lie beyond the group's offsets. */
uint64_t retries_count_unconsumed(const struct group *group, const struct topic *topic);

/* How many of the group's messages wait for a retry, or are in the middle of one. A popped message
 * counts from when it becomes a timer. */
uint64_t retries_count(const struct catalog *catalog, const struct group *group);

/* Gives the message a PROPERTY_FAILURE, unless `reason` is empty. Its properties are then in
 * `scratch`. The reason is cut to what there is room for, and control characters become spaces. */
void retries_set_reason(const struct core *core, struct message *message, struct bytes reason,
                        struct buffer *scratch);

struct bytes retries_reason_or(const struct message *message, struct bytes otherwise);

/* The consumer group's dead-letter topic if `exhausted`, and otherwise its retry topic. The group's
 * name must be valid. */
struct topic_name retries_topic_name(struct bytes group, bool exhausted);

/* Finds that topic, or creates it with one queue. Fails as topic_ensure does. */
enum status retries_ensure_topic(struct core *core, struct bytes group, bool exhausted,
                                 struct topic **topic, struct error *error);
