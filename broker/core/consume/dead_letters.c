#include "broker/core/consume/dead_letters.h"

#include <inttypes.h>

#include "broker/core/consume/groups.h"
#include "broker/core/consume/inflight.h"
#include "broker/core/consume/message_state.h"
#include "broker/core/consume/retries.h"
#include "broker/core/timers/produce.h"
#include "proto/model/expiry.h"
#include "proto/model/properties.h"
#include "store/catalog/settled.h"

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
    message_state_note(
        core, group, source, &message,
        (struct key_event){KEY_EVENT_DEAD, .reason = retries_reason_or(&message, reason)});
}

uint64_t dead_letters_skip(const struct catalog *catalog, struct bytes group, struct queue_id queue,
                           uint64_t offset)
{
    const struct group *known = catalog_group(catalog, group);
    return known ? settled_skip(known, queue, offset) : offset;
}

uint64_t dead_letters_first(const struct catalog *catalog, struct bytes group,
                            struct queue_id queue)
{
    const struct group_offset *mark = catalog_offset(catalog, group, queue);
    return dead_letters_skip(
        catalog, group, queue,
        max_u64(mark ? mark->offset : 0, catalog_queue(catalog, queue)->min_offset));
}

uint64_t dead_letters_count_in(const struct catalog *catalog, struct bytes group,
                               struct offset_range range)
{
    const struct group *known = catalog_group(catalog, group);
    return minus_u64(range.high, range.low) -
           (known ? settled_count(known, range.queue, (struct settled_range){range.low, range.high})
                  : 0);
}

uint64_t dead_letters_count(const struct catalog *catalog, const struct group *group)
{
    return dead_letters_count_named(catalog, group->name);
}

uint64_t dead_letters_count_named(const struct catalog *catalog, struct bytes group)
{
    const struct topic *topic = dead_letters_topic(catalog, group);
    uint64_t count = 0;
    for (uint32_t i = 0; topic && i < topic->queues.count; i++) {
        struct queue_id id = {topic->id, i};
        count +=
            dead_letters_count_in(catalog, group,
                                  (struct offset_range){id, dead_letters_first(catalog, group, id),
                                                        topic->queues.items[i].end_offset});
    }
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

void dead_letters_select(const struct catalog *catalog, struct bytes group,
                         const struct letter_choice *choice, uint64_t from_offset,
                         struct fetch *fetch)
{
    const struct group *known = catalog_group(catalog, group);
    size_t kept = 0;
    ARRAY_EACH (fetched, &fetch->chosen) {
        struct record letter;
        fetch_record(fetch, fetched, &letter);
        if (letter.offset >= from_offset && letter_choice_takes(choice, &letter) &&
            !(known && settled_has(known, fetch->queue, letter.offset)))
            fetch->chosen.items[kept++] = *fetched;
    }
    fetch->chosen.count = kept;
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

/* Makes every letter's destination. */
static enum status prepare_resend(struct core *core, const struct group *group, struct fetch *fetch,
                                  bool chosen, struct topic **retries, struct error *error)
{
    TRY(backpressure_check_disk(&core->backpressure, error));
    TRY(retries_ensure_topic(core, group->name, false, retries, error));
    for (size_t i = 0; i < fetch->chosen.count; i++) {
        struct record letter;
        const struct topic *destination;
        fetch_record(fetch, &fetch->chosen.items[i], &letter);
        if (find_destination(core, group, *retries, &letter, &destination, error) == STATUS_OK)
            continue;
        if (chosen || i == 0)
            return error->status;
        fetch_stop_before(fetch, i);
    }
    return STATUS_OK;
}

/* Atomic with the next record. */
static void resend(struct core *core, const struct group *group, const struct topic *retries,
                   const struct record *letter)
{
    const struct topic *destination;
    enum status status =
        find_destination(core, group, retries, letter, &destination, &(struct error){0});
    ASSERT(status == STATUS_OK);
    struct message message = letter->message;
    message.reconsume_times = 0;
    core->timer_properties.size = core->properties.size = 0;
    message_clear_expiry(&message, &core->timer_properties);
    properties_copy_without(&core->properties, message.properties, BYTES(PROPERTY_FAILURE));
    message.properties = buffer_bytes(&core->properties);
    produce_atomic(core, destination, message);
    message_state_note(core, group, retries, &message,
                       (struct key_event){.kind = KEY_EVENT_RETRYING});
}

static enum status check_room(const struct core *core, const struct group *group,
                              const struct fetch *fetch, struct error *error)
{
    if (settled_has_room(&core->store.catalog, group, fetch->queue, fetch->chosen.count))
        return STATUS_OK;
    error_set(error, STATUS_INVALID,
              "resent and discarded dead letters have left too many gaps among those that wait: "
              "a queue may have %d, and the broker %d",
              SETTLED_QUEUE_RANGES_MAX, SETTLED_RANGES_MAX);
    return error_hint(error, "resend or discard the oldest ones");
}

enum status dead_letters_settle(struct core *core, struct bytes group, struct fetch *fetch,
                                struct letter_settlement how, struct error *error)
{
    const struct catalog *catalog = &core->store.catalog;
    struct queue_id queue = fetch->queue;
    uint64_t first = dead_letters_first(catalog, group, queue);
    if (how.chosen ? !fetch->chosen.count : fetch->next_offset <= first)
        return STATUS_OK;

    /* Whatever can fail comes first, since the copies are atomic with the offset after them. */
    struct topic *retries = NULL;
    struct group *known;
    TRY(group_ensure(core, group, &known, error));
    if (how.chosen)
        TRY(check_room(core, known, fetch, error));
    if (how.resends)
        TRY(prepare_resend(core, known, fetch, how.chosen, &retries, error));
    TRY(group_commit(core, group, queue, first, error));

    ARRAY_EACH (fetched, &fetch->chosen) {
        struct record letter;
        fetch_record(fetch, fetched, &letter);
        if (how.resends)
            resend(core, known, retries, &letter);
        if (how.chosen)
            core_append(core, &(struct record){.type = RECORD_SETTLE,
                                               .more = true,
                                               .group = group,
                                               .topic = queue.topic,
                                               .queue = queue.queue,
                                               .offset = letter.offset,
                                               .settlement.count = 1});
    }
    uint64_t mark = settled_skip(known, queue, how.chosen ? first : fetch->next_offset);
    core_append(core, &(struct record){.type = RECORD_OFFSET,
                                       .group = group,
                                       .topic = queue.topic,
                                       .queue = queue.queue,
                                       .offset = mark});
    return STATUS_OK;
}
