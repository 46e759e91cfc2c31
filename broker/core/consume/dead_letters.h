/* dead_letters.h: counting, reading and resending a consumer group's dead letters.
 *
 * The group's own offset in its dead-letter queue marks the oldest that has been neither resent nor
 * discarded. Those that are chosen from beyond it are noted in store/catalog/settled.h. Both move
 * atomically with the copies, so none is resent twice. */
#pragma once

#include "broker/core/consume/letter_choice.h"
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

/* The first offset from `offset` on that has not been resent or discarded out of turn. */
uint64_t dead_letters_skip(const struct catalog *catalog, struct bytes group, struct queue_id queue,
                           uint64_t offset);

/* How many of those in the range have been neither. `range.low` is not before the first. */
uint64_t dead_letters_count_in(const struct catalog *catalog, struct bytes group,
                               struct offset_range range);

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

/* Leaves in the fetch those from `from_offset` on that `choice` takes, and that have not been
 * resent or discarded out of turn. */
void dead_letters_select(const struct catalog *catalog, struct bytes group,
                         const struct letter_choice *choice, uint64_t from_offset,
                         struct fetch *fetch);

/* Resends or discards the dead letters in the fetch, all of which still wait. A resent one goes to
 * a topic that only this group reads, with all its retries and with no expiry.
 *
 * If they were `chosen`, that needs FORMAT_LEVEL_2, and fails if no consumer of the group would get
 * one of them. Otherwise the fetch must hold all that wait before its next offset. It is then cut
 * before such a letter, and fails only if that is the first. */
struct letter_settlement {
    bool resends;
    bool chosen;
};
enum status dead_letters_settle(struct core *core, struct bytes group, struct fetch *fetch,
                                struct letter_settlement how, struct error *error);
