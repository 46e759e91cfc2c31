/* ownership.h: which broker group answers for a business key, or for a handle, at this moment.
 *
 * A group goes by its own log alone. It owns a key from the record in which it takes it until the
 * record in which it gives it away, so no two groups ever own one. Where it does not, the group
 * that it names is only the next one to ask. */
#pragma once

#include "broker/core/moves/members.h"
#include "store/keys/handle_entry.h"

/* Whether keys of the topic are still to pass between this group and another. */
static inline bool topic_is_moving(const struct topic *topic)
{
    return topic->key_move.size && key_move_decode(topic->key_move).handovers.size;
}

/* False, leaving zeros, if no keys are still to pass that way. */
bool handover_find(struct key_move move, struct bytes peer, bool gives, struct handover *found);

/* OK if this group owns the key, and otherwise REASON_WRONG_GROUP. While the key is in a batch that
 * its taker has not acknowledged, STATUS_WOULD_BLOCK, or STATUS_BUSY once that has taken too long.
 * `topic` may be NULL for one that would be made with `owners`; otherwise those are its own. */
enum status ownership_check_key(struct core *core, const struct topic *topic, struct bytes owners,
                                struct bytes business_key, struct error *error);

/* REASON_WRONG_GROUP if another group has finished taking the key, whatever this group's log says.
 * That log has then lost the change, to a restore or with the topic. `topic` may be NULL. */
enum status ownership_check_not_taken(const struct core *core, struct bytes topic_name,
                                      const struct topic *topic, struct bytes business_key,
                                      struct error *error);

/* For a handle whose timer is not where the handle says: fails as above if another group may have
 * it. Otherwise `entry` tells where it was stored here, or is zeros. `topic` may be NULL. */
enum status ownership_check_handle(struct core *core, const struct topic *topic,
                                   struct timer_home home, uint32_t epoch,
                                   struct handle_entry *entry, struct error *error);

/* A draining group takes no new messages without a key: REASON_WRONG_GROUP names its heir. */
enum status ownership_check_unkeyed(const struct core *core, struct bytes topic_name,
                                    struct error *error);

/* STATUS_BUSY while some of the topic's keys or timers are on their way to another group. */
enum status ownership_check_settled(const struct core *core, const struct topic *topic,
                                    struct error *error);
