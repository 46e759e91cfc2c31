#include "broker/core/timers/last_firing.h"

#include "broker/core/consume/message_state.h"

static const char *const state_names[] = {
    [MESSAGE_WAITING] = "waiting", [MESSAGE_IN_FLIGHT] = "in_flight", [MESSAGE_PASSED] = "done"};

/* The last match counts: the first entry repeats an event that a group may have gone beyond. */
static struct key_event outcome_of(const struct group *group, const struct key_event *fired,
                                   struct bytes outcomes)
{
    struct key_event outcome = {.kind = KEY_EVENT_NONE};
    for (struct key_event event; key_event_take(&outcomes, &event);)
        if (bytes_equal(event.group, group->name) && event.at_ms >= fired->at_ms &&
            bytes_equal(event.unique_key, fired->unique_key))
            outcome = event;
    return outcome;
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
        return state_names[message_state_of_retry(group, &outcome)];
    default:
        break;
    }

    struct queue_id queue = {topic->id, fired->queue};
    if (fired->epoch != history_place(core) || fired->queue >= topic->queues.count ||
        !(group_offset(group, queue) || group_interest(group, topic->id) ||
          group_subscription(group, topic->name)))
        return NULL;
    return state_names[message_state_of(group, queue, fired->offset)];
}
