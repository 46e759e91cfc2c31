#include "broker/core/timers/last_firing.h"

#include "broker/core/consume/message_state.h"
#include "broker/core/consume/retries.h"

static struct key_event outcome_of(const struct group *group, const struct key_event *fired,
                                   struct bytes outcomes)
{
    for (struct key_event event; key_event_take(&outcomes, &event);) {
        if (bytes_equal(event.group, group->name) && event.at_ms >= fired->at_ms &&
            bytes_equal(event.unique_key, fired->unique_key))
            return event;
    }
    return (struct key_event){0};
}

/* A pull consumer acknowledges a retry only by its offset, which names no message. So a retry that
 * it has sent back is known to be done once the group has none left. */
static bool has_retries(const struct core *core, const struct group *group)
{
    struct topic_name name = retries_topic_name(group->name, false);
    const struct topic *topic = catalog_topic_named(&core->store.catalog, topic_name_bytes(&name));
    if (!topic)
        return false;
    for (uint32_t i = 0; i < topic->queues.count; i++) {
        const struct group_offset *known = group_offset(group, (struct queue_id){topic->id, i});
        if ((known ? known->offset : 0) < topic->queues.items[i].end_offset)
            return true;
    }
    return timer_counts_pending(&topic->counts) > 0;
}

const char *last_firing_state(const struct core *core, const struct topic *topic,
                              const struct group *group, const struct key_event *fired,
                              struct bytes outcomes)
{
    struct key_event outcome = outcome_of(group, fired, outcomes);
    switch (outcome.kind) {
    case KEY_EVENT_DEAD:
        return "dead";
    case KEY_EVENT_EXPIRED:
        return "expired";
    case KEY_EVENT_DONE:
        return "done";
    case KEY_EVENT_RETRYING:
        if (outcome.sent_back)
            return has_retries(core, group) ? "in_flight" : "done";
        return message_state_of_retry(group, &outcome) == MESSAGE_PASSED ? "done" : "in_flight";
    default:
        break;
    }

    struct queue_id queue = {topic->id, fired->queue};
    if (fired->epoch != history_place(core) || fired->queue >= topic->queues.count ||
        !(group_offset(group, queue) || group_interest(group, topic->id) ||
          group_subscription(group, topic->name)))
        return NULL;
    enum message_state state = message_state_of(group, queue, fired->offset);
    if (state == MESSAGE_PASSED)
        return "done";
    return state == MESSAGE_IN_FLIGHT ? "in_flight" : "waiting";
}
