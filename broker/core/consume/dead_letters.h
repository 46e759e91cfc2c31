/* dead_letters.h: counting, reading and resending a consumer group's dead letters.
 *
 * They are resent or discarded oldest first. The group's own offset in its dead-letter queue marks
 * how far, and moves atomically with the copies, so none is resent twice. */
#pragma once

#include "broker/core/core.h"

/* NULL if the group, whose name is valid, has had none. */
const struct topic *dead_letters_topic(const struct catalog *catalog, struct bytes group);

/* Appends a dead letter to `dead`, the group's topic for them, atomically with the next record.
 * `source` is the topic from which the group got the message. `reason` may be empty. */
void dead_letters_append(struct core *core, const struct topic *dead, const struct group *group,
                         const struct topic *source, struct message message, struct bytes reason);

/* The offset of the first dead letter that has been neither resent nor discarded. The queue exists.
 */
uint64_t dead_letters_first(const struct catalog *catalog, struct bytes group,
                            struct queue_id queue);

/* How many have been neither resent nor discarded. */
uint64_t dead_letters_count(const struct catalog *catalog, const struct group *group);

/* The same by the group's name, which is valid. The group need not exist. */
uint64_t dead_letters_count_named(const struct catalog *catalog, struct bytes group);

/* Points a fetch, which has only its limits set, at the first committed dead letters in the range.
 * The queue exists. Returns the offset at which it starts. */
uint64_t dead_letters_plan_read(const struct core *core, struct offset_range range,
                                struct fetch *fetch);

/* Performs that fetch, in a job on the reader. */
enum status dead_letters_read(struct fetch *fetch, const struct job_tools *tools,
                              struct error *error);

/* Copies the fetched dead letters that still wait to a topic that only this group reads, with all
 * their retries restored. The fetch must have begun at or before dead_letters_first. Stops before a
 * dead letter that no consumer of the group would get, and fails if that is the first. */
enum status dead_letters_resend(struct core *core, struct bytes group, const struct fetch *fetch,
                                uint64_t *count, struct error *error);
