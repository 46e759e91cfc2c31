#include "broker/core/consume/retries.h"

#include "broker/core/consume/groups.h"
#include "broker/core/timers/schedule.h"
#include "proto/model/properties.h"

enum {
    LATER_PROPERTIES_BYTES = 400 /* a reason leaves room for its name, and the message's origin */
};

uint64_t retries_limit(const struct core *core, struct bytes group, uint64_t retries_max)
{
    const struct group_settings *settings = group_settings_of(core, group);
    if (!settings->retry_queues)
        return 0;
    return retries_max == RETRIES_OF_GROUP ? settings->retries_max : retries_max;
}

bool retries_exhausted(const struct core *core, struct bytes group, uint64_t failure_count,
                       uint64_t retries_max)
{
    return failure_count > retries_limit(core, group, retries_max);
}

uint64_t retries_backoff_ms(const struct core *core, struct bytes group, uint64_t failure_count)
{
    const struct group *known = catalog_group(&core->store.catalog, group);
    uint64_t earlier_count = min_u64(minus_u64(failure_count, 1), INT32_MAX);
    if (!known || !known->control.backoff_ms)
        return delay_level_ms(&core->settings->delay_levels,
                              FIRST_RETRY_LEVEL + (int64_t)earlier_count);

    struct group_control control = known->control;
    uint64_t wait_ms = control.backoff_ms;
    uint64_t max_ms =
        max_u64(wait_ms, control.backoff_max_ms ? control.backoff_max_ms : BACKOFF_MAX_MS_DEFAULT);
    for (; earlier_count && wait_ms < max_ms; earlier_count--)
        wait_ms *= 2;
    return min_u64(wait_ms, max_ms);
}

uint64_t retries_count_unconsumed(const struct group *group, const struct topic *topic)
{
    uint64_t count = 0;
    for (struct queue_id id = {topic->id, 0}; id.queue < topic->queues.count; id.queue++) {
        const struct queue *queue = &topic->queues.items[id.queue];
        const struct group_offset *known = group_offset(group, id);
        count +=
            minus_u64(queue->end_offset, max_u64(known ? known->offset : 0, queue->min_offset));
    }
    return count;
}

static uint64_t count_unfinished(const struct group *group, const struct topic *topic)
{
    return timer_counts_pending(&topic->counts) + retries_count_unconsumed(group, topic);
}

uint64_t retries_count(const struct catalog *catalog, const struct group *group)
{
    struct topic_name name = retries_topic_name(group->name, false);
    const struct topic *retries = catalog_topic_named(catalog, topic_name_bytes(&name));
    uint64_t count = group->open_retry_count + (retries ? count_unfinished(group, retries) : 0);
    HASH_EACH (offset, group->offsets) {
        const struct topic *topic = catalog_topic(catalog, offset->id.topic);
        if (topic->internal)
            count += count_unfinished(group, topic);
    }
    return count;
}

/* Does not split a character of UTF-8. */
static struct bytes cut_text(struct bytes text, size_t size)
{
    while (size && size < text.size && (text.data[size] & 0xc0) == 0x80)
        size--;
    return bytes_head(text, min_u64(size, text.size));
}

void retries_set_reason(const struct core *core, struct message *message, struct bytes reason,
                        struct buffer *scratch)
{
    uint64_t limit = core_format_level(core) >= FORMAT_LEVEL_2 ? STORED_PROPERTIES_BYTES_MAX
                                                               : PROPERTIES_BYTES_MAX;
    uint64_t room = minus_u64(limit, message->properties.size + LATER_PROPERTIES_BYTES);
    reason = cut_text(reason, min_u64(room, FAILURE_BYTES_MAX));
    if (!reason.size)
        return;
    uint8_t text[FAILURE_BYTES_MAX];
    for (size_t i = 0; i < reason.size; i++)
        text[i] = reason.data[i] < ' ' ? ' ' : reason.data[i];
    scratch->size = 0;
    properties_copy_without(scratch, message->properties, BYTES(PROPERTY_FAILURE));
    properties_append(scratch, BYTES(PROPERTY_FAILURE), bytes_of(text, reason.size));
    message->properties = buffer_bytes(scratch);
}

struct bytes retries_reason_or(const struct message *message, struct bytes otherwise)
{
    struct bytes reason = properties_find(message->properties, BYTES(PROPERTY_FAILURE));
    return reason.size ? reason : otherwise;
}

struct topic_name retries_topic_name(struct bytes group, bool exhausted)
{
    return topic_name_for_group(exhausted ? BYTES(DEAD_TOPIC_PREFIX) : BYTES(RETRY_TOPIC_PREFIX),
                                group);
}

enum status retries_ensure_topic(struct core *core, struct bytes group, bool exhausted,
                                 struct topic **topic, struct error *error)
{
    struct topic_name name = retries_topic_name(group, exhausted);
    return topic_ensure(core, topic_name_bytes(&name), 1, topic, error);
}
