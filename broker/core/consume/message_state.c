#include "broker/core/consume/message_state.h"

#include "broker/core/timers/history.h"
#include "proto/model/properties.h"
#include "proto/remoting/codes.h"

static bool is_in_open_pop(const struct group *group, struct queue_id queue, uint64_t offset)
{
    HASH_EACH (pop, group->open_pops)
        if (queue_id_equal(pop->source, queue) && open_pop_bit(pop, offset))
            return true;
    return false;
}

enum message_state message_state_of(const struct group *group, struct queue_id queue,
                                    uint64_t offset)
{
    const struct group_offset *known = group_offset(group, queue);
    if (known && offset < known->offset)
        return is_in_open_pop(group, queue, offset) ? MESSAGE_IN_FLIGHT : MESSAGE_PASSED;
    return known && known->pulled != NEVER && offset < known->pulled ? MESSAGE_IN_FLIGHT
                                                                     : MESSAGE_WAITING;
}

struct key_event message_state_retry_at(const struct record *copy)
{
    return (struct key_event){.kind = KEY_EVENT_RETRYING,
                              .origin.id = copy->topic,
                              .queue = copy->queue,
                              .offset = copy->offset};
}

enum message_state message_state_of_retry(const struct group *group, const struct key_event *mark)
{
    struct queue_id queue = {(uint32_t)mark->origin.id, mark->queue};
    return queue.topic && message_state_of(group, queue, mark->offset) == MESSAGE_PASSED
               ? MESSAGE_PASSED
               : MESSAGE_IN_FLIGHT;
}

void message_state_note(struct core *core, const struct group *group, const struct topic *source,
                        const struct message *message, struct key_event event)
{
    struct bytes topic_name =
        bytes_start_with(source->name, BYTES(RETRY_TOPIC_PREFIX))
            ? properties_find(message->properties, BYTES(PROPERTY_RETRY_TOPIC))
            : source->name;
    event.group = group->name;
    history_note_message(core, topic_name, message, event, true);
}

void message_state_note_sent(struct core *core, struct bytes topic_name,
                             const struct message *message, bool dead)
{
    if (!message->reconsume_times || !bytes_start_with(topic_name, BYTES(RETRY_TOPIC_PREFIX)))
        return;
    history_note_message(
        core, properties_find(message->properties, BYTES(PROPERTY_RETRY_TOPIC)), message,
        (struct key_event){dead ? KEY_EVENT_DEAD : KEY_EVENT_RETRYING,
                           .group = bytes_after(topic_name, strlen(RETRY_TOPIC_PREFIX))},
        true);
}
