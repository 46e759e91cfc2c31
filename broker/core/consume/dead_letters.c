#include "broker/core/consume/dead_letters.h"

#include <inttypes.h>

#include "broker/core/consume/groups.h"
#include "broker/core/consume/inflight.h"
#include "broker/core/consume/retries.h"
#include "broker/core/timers/produce.h"
#include "proto/model/properties.h"

const struct topic *dead_letters_topic(const struct catalog *catalog, struct bytes group)
{
    struct topic_name name = retries_topic_name(group, true);
    return catalog_topic_named(catalog, topic_name_bytes(&name));
}

void dead_letters_append(struct core *core, const struct topic *dead, const struct group *group,
                         const struct topic *source, struct message message, struct bytes reason)
{
    retries_set_reason(core, &message, reason, &core->timer_properties);
    produce_name_origin(core, message.properties, source, group->name);
    message.properties = buffer_bytes(&core->properties);
    produce_atomic(core, dead, message);
}

uint64_t dead_letters_first(const struct catalog *catalog, struct bytes group,
                            struct queue_id queue)
{
    const struct group *known = catalog_group(catalog, group);
    const struct group_offset *mark = known ? group_offset(known, queue) : NULL;
    return max_u64(mark ? mark->offset : 0, catalog_queue(catalog, queue)->min_offset);
}

uint64_t dead_letters_count(const struct catalog *catalog, const struct group *group)
{
    return dead_letters_count_named(catalog, group->name);
}

uint64_t dead_letters_count_named(const struct catalog *catalog, struct bytes group)
{
    const struct topic *topic = dead_letters_topic(catalog, group);
    uint64_t count = 0;
    for (uint32_t i = 0; topic && i < topic->queues.count; i++)
        count += topic->queues.items[i].end_offset -
                 dead_letters_first(catalog, group, (struct queue_id){topic->id, i});
    return count;
}

uint64_t dead_letters_plan_read(const struct core *core, struct offset_range range,
                                struct fetch *fetch)
{
    static const struct selector all;
    const struct queue *queue = catalog_queue(&core->store.catalog, range.queue);
    uint64_t from = min_u64(max_u64(range.low, queue->min_offset), queue->end_offset);
    uint64_t end =
        max_u64(from, min_u64(range.high, queue_end_at(queue, store_committed(&core->store))));
    uint64_t recent = queue_recent_offset(queue);

    fetch->queue = range.queue;
    fetch->next_offset = from;
    fetch->end_offset = from < recent ? min_u64(end, recent) : end;
    fetch->selector = &all;
    if (from >= recent && from < end)
        fetch_choose(fetch, &queue->recent.items[from - recent], end - from);
    return from;
}

enum status dead_letters_read(struct fetch *fetch, const struct job_tools *tools,
                              struct error *error)
{
    if (fetch->chosen.count == 0 && fetch_has_room(fetch))
        TRY(fetch_choose_stored(fetch, tools, error));
    return fetch_read(fetch, tools->cache->files, tools->log_files, true, error);
}

/* Sets `*destination` to a topic that the group reads. Stock consumers read its retry topic. HTTP
 * consumers and callbacks only pop, which reads the in-flight topic of the topic that the letter
 * came from. It may append records, but not when it is called again for the same letter. */
static enum status find_destination(struct core *core, const struct group *group,
                                    const struct topic *retries, const struct record *letter,
                                    const struct topic **destination, struct error *error)
{
    const struct catalog *catalog = &core->store.catalog;
    struct bytes name = properties_find(letter->message.properties, BYTES(PROPERTY_RETRY_TOPIC));
    bool was_popped = properties_find(letter->message.properties, BYTES(PROPERTY_FIRST_POP)).size;
    const struct topic *origin = catalog_topic_named(catalog, name);
    const struct subscription *subscription = origin ? group_subscription(group, name) : NULL;
    bool has_stock_consumers = group_subscription(group, retries->name);

    *destination = retries;
    /* Only a heartbeat gives a subscription a version. */
    if (has_stock_consumers && (!subscription || subscription->version != 0))
        return STATUS_OK;
    if (origin && (inflight_topic(catalog, (struct consumer_key){origin->id, group->id}) ||
                   (subscription && was_popped))) {
        struct topic *inflight;
        TRY(inflight_ensure_topic(core, origin, group, &inflight, error));
        *destination = inflight;
        return STATUS_OK;
    }
    if (has_stock_consumers || !was_popped)
        return STATUS_OK;
    error_set(error, STATUS_INVALID,
              "the dead letter at offset %" PRIu64
              " would reach nobody: the group does not receive from its topic \"%s\"",
              letter->offset, bytes_show(name).text);
    return error_hint(error, "receive from that topic once, or copy the letter and discard it");
}

/* Sets `*end` past the letters from `first` on that have a destination. Fails if there are none. */
static enum status prepare_destinations(struct core *core, const struct group *group,
                                        const struct topic *retries, const struct fetch *fetch,
                                        uint64_t first, uint64_t *end, struct error *error)
{
    *end = fetch->next_offset;
    ARRAY_EACH (fetched, &fetch->chosen) {
        struct record letter;
        const struct topic *destination;
        if (fetched->offset < first)
            continue;
        fetch_record(fetch, fetched, &letter);
        if (find_destination(core, group, retries, &letter, &destination, error) != STATUS_OK) {
            *end = fetched->offset;
            return *end > first ? STATUS_OK : error->status;
        }
    }
    return STATUS_OK;
}

enum status dead_letters_resend(struct core *core, struct bytes group, const struct fetch *fetch,
                                uint64_t *count, struct error *error)
{
    const struct catalog *catalog = &core->store.catalog;
    uint64_t first = dead_letters_first(catalog, group, fetch->queue);
    *count = 0;
    if (fetch->next_offset <= first)
        return STATUS_OK;

    /* Whatever can fail comes first, since the copies are atomic with the offset after them. */
    struct topic *retries;
    struct group *known;
    TRY(backpressure_check_disk(&core->backpressure, error));
    TRY(retries_ensure_topic(core, group, false, &retries, error));
    TRY(group_ensure(core, group, &known, error));
    TRY(group_commit(core, group, fetch->queue, first, error));
    uint64_t end;
    TRY(prepare_destinations(core, known, retries, fetch, first, &end, error));

    ARRAY_EACH (fetched, &fetch->chosen) {
        struct record letter;
        const struct topic *destination;
        if (fetched->offset < first || fetched->offset >= end)
            continue;
        fetch_record(fetch, fetched, &letter);
        enum status status = find_destination(core, known, retries, &letter, &destination, error);
        ASSERT(status == STATUS_OK);
        letter.message.reconsume_times = 0;
        produce_atomic(core, destination, letter.message);
    }
    core_append(core, &(struct record){.type = RECORD_OFFSET,
                                       .group = group,
                                       .topic = fetch->queue.topic,
                                       .queue = fetch->queue.queue,
                                       .offset = end});
    *count = end - first;
    return STATUS_OK;
}
