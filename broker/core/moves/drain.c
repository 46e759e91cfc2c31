#include "broker/core/moves/drain.h"

#include <inttypes.h>

#include "broker/core/consume/dead_letters.h"
#include "broker/core/consume/retries.h"
#include "broker/core/moves/plan.h"
#include "broker/core/topics.h"

static bool is_movable(const struct topic *topic)
{
    return !topic->internal && !topic_is_for_group(topic->name);
}

bool drain_moves_timers(const struct core *core, const struct topic *topic)
{
    return core->topology.heir.size && is_movable(topic) && !topic_is_moving(topic) &&
           !names_include(topic_key_owners(core, topic), core_name(core));
}

/* The messages that retention would keep for the group, and those that it has in flight. */
static uint64_t count_owed(const struct catalog *catalog, const struct group *group)
{
    uint64_t count = inflight_count(catalog, group);
    HASH_EACH (entry, group->interests) {
        const struct topic *topic = catalog_topic(catalog, entry->topic);
        if (entry->interest.state == INTEREST_READING && !topic->internal)
            count += retries_count_unconsumed(group, topic);
    }
    HASH_EACH (offset, group->offsets) {
        const struct topic *topic = catalog_topic(catalog, offset->id.topic);
        count += topic->internal ? retries_count_unconsumed(group, topic) : 0;
    }
    struct topic_name name = retries_topic_name(group->name, false);
    const struct topic *retries = catalog_topic_named(catalog, topic_name_bytes(&name));
    if (retries && !group_interest(group, retries->id))
        count += retries_count_unconsumed(group, retries);
    return count + (retries ? timer_counts_pending(&retries->counts) : 0);
}

enum status drain_check_empty(const struct core *core, struct error *error)
{
    const struct catalog *catalog = &core->store.catalog;
    if (transactions_open(core))
        return error_set(error, STATUS_BUSY, "%" PRIu64 " transactions are open",
                         transactions_open(core));
    HASH_EACH (group, catalog->groups) {
        uint64_t dead = dead_letters_count(catalog, group);
        uint64_t owed = count_owed(catalog, group);
        if (dead) {
            error_set(error, STATUS_BUSY, "the consumer group %.*s has %" PRIu64 " dead letters",
                      BYTES_ARG(group->name), dead);
            return error_hint(error, "resend or discard them");
        }
        if (owed) {
            error_set(error, STATUS_BUSY,
                      "the consumer group %.*s has %" PRIu64 " messages to consume",
                      BYTES_ARG(group->name), owed);
            return error_hint(error, "run its consumers, or delete it");
        }
    }
    uint64_t pending = timer_counts_pending(&catalog->totals);
    if (pending)
        return error_set(error, STATUS_BUSY, "%" PRIu64 " timers are left", pending);
    return STATUS_OK;
}

/* A group that agrees has listed every topic that it made before it knew of the drain. */
static bool is_needed_by_others(const struct core *core)
{
    struct error error;
    if (topology_check_sure(&core->topology, &error) != STATUS_OK)
        return true;
    TOPOLOGY_EACH (group, &core->topology)
        HASH_EACH (topic, group->topics)
            if (names_include(topic->key_owners, core_name(core)) ||
                (topic->moving && names_include(topic->previous_owners, core_name(core))))
                return true;
    return false;
}

bool drain_step(struct core *core, struct gather_plan *plan)
{
    struct moves *moves = &core->moves;
    struct member self = member_named(core, core_name(core));
    struct error error;
    if (self.state != MEMBER_DRAINING || core->store.catalog.outbox.size)
        return false;
    if (plan_topics_left(core) || drain_check_empty(core, &error) != STATUS_OK ||
        is_needed_by_others(core))
        return false;

    HASH_EACH (topic, core->store.catalog.topics) {
        *plan = (struct gather_plan){GATHER_ENTRIES, topic->id,
                                     .taker = member_successor(core, self.heir)};
        if (topic->id > moves->entries_topic && is_movable(topic))
            return true;
    }
    self.state = MEMBER_DRAINED;
    members_raise(core, self);
    return false;
}
