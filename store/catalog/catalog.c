#include "store/catalog/catalog.h"

#include "store/catalog/catalog_groups.h"
#include "store/catalog/catalog_moves.h"
#include "store/log/log_scan.h"

struct topic *catalog_topic(const struct catalog *catalog, uint32_t id)
{
    struct topic *topic;
    HASH_FIND(hh, catalog->topics, &id, sizeof(id), topic);
    return topic;
}

static struct topic *find_named(const struct catalog *catalog, struct bytes name)
{
    struct topic *topic;
    HASH_FIND(by_name, catalog->topics_by_name, name.data, (unsigned)name.size, topic);
    return topic;
}

static bool is_internal(struct bytes name)
{
    return bytes_start_with(name, BYTES(INTERNAL_TOPIC_PREFIX));
}

struct topic *catalog_topic_named(const struct catalog *catalog, struct bytes name)
{
    return is_internal(name) ? NULL : find_named(catalog, name);
}

struct topic *catalog_internal_topic(const struct catalog *catalog, struct bytes name)
{
    return is_internal(name) ? find_named(catalog, name) : NULL;
}

struct queue *catalog_queue(const struct catalog *catalog, struct queue_id id)
{
    struct topic *topic = catalog_topic(catalog, id.topic);
    return topic && id.queue < topic->queues.count ? &topic->queues.items[id.queue] : NULL;
}

static void remove_topic(struct catalog *catalog, struct topic *topic)
{
    catalog_remove_topic_from_groups(catalog, topic);
    catalog->totals.dropped += timer_counts_pending(&topic->counts);
    if (topic->internal)
        catalog->internal_topic_count--;
    else
        catalog->client_totals.dropped += timer_counts_pending(&topic->counts);
    catalog->queue_count -= topic->queues.count;

    HASH_DELETE(hh, catalog->topics, topic);
    HASH_DELETE(by_name, catalog->topics_by_name, topic);
    ARRAY_EACH (queue, &topic->queues)
        free(queue->recent.items);
    free(topic->queues.items);
    free(topic->fired.items);
    disown(topic->name);
    disown(topic->key_owners);
    disown(topic->key_move);
    free(topic);
}

void catalog_deinit(struct catalog *catalog)
{
    catalog_remove_groups(catalog);
    while (catalog->topics)
        remove_topic(catalog, catalog->topics);
    free(catalog->epochs.items);
    disown(catalog->members);
    disown(catalog->outbox);
    setting_versions_deinit(&catalog->setting_versions);
    *catalog = (struct catalog){0};
}

static bool apply_topic(struct catalog *catalog, struct topic *topic, const struct record *record)
{
    if (topic != find_named(catalog, record->topic_name))
        return false;
    if (!topic) {
        if (record->topic <= catalog->last_topic_id)
            return false;
        topic = NEW(struct topic);
        topic->id = catalog->last_topic_id = record->topic;
        topic->name = own(record->topic_name);
        topic->internal = is_internal(topic->name);
        catalog->internal_topic_count += topic->internal;
        topic->key_owners = own(record->key_owners);
        HASH_ADD(hh, catalog->topics, id, sizeof(topic->id), topic);
        HASH_ADD_KEYPTR(by_name, catalog->topics_by_name, topic->name.data,
                        (unsigned)topic->name.size, topic);
    }
    topic->config = record->config;
    topic->message_type = record->message_type;
    while (topic->queues.count < max_u64(topic->config.read_queues, topic->config.write_queues)) {
        ARRAY_PUSH(&topic->queues, {0});
        catalog->queue_count++;
    }
    return true;
}

static bool apply_enqueued(struct topic *topic, const struct record *record)
{
    if (record->queue >= topic->queues.count)
        return false;
    struct queue *queue = &topic->queues.items[record->queue];
    if (record->offset != queue->end_offset)
        return false;
    ARRAY_PUSH(&queue->recent, {record->position, record->time_ms, record->size, record->tag_hash});
    queue->end_offset++;
    return true;
}

/* Adds one to a count of the topic, and to the same count in the totals. */
#define COUNT(catalog, topic, name)                                                                \
    ((catalog)->totals.name++, (catalog)->client_totals.name += !(topic)->internal,                \
     (topic)->counts.name++)

static bool apply_to_topic(struct catalog *catalog, struct topic *topic,
                           const struct record *record)
{
    bool may_be_pending = timer_counts_pending(&topic->counts) > 0 &&
                          !fired_watermark_covers(&topic->fired, record->key);

    switch (record->type) {
    case RECORD_MESSAGE:
        return apply_enqueued(topic, record);
    case RECORD_SCHEDULE:
        if (record->taken)
            COUNT(catalog, topic, taken);
        else if (!record->repeats)
            COUNT(catalog, topic, accepted);
        return true;
    case RECORD_FIRE:
        if (!may_be_pending || !apply_enqueued(topic, record))
            return false;
        fired_watermark_advance(&topic->fired, record->key, record->position);
        if (record->repeats)
            topic->repeat_fired_ms = max_u64(topic->repeat_fired_ms, record->time_ms);
        else
            COUNT(catalog, topic, finished);
        return true;
    case RECORD_CANCEL:
        if (!may_be_pending)
            return false;
        if (record->reason == CANCEL_EXPIRED) {
            /* Timers expire in the order in which they would fire, so they need no tombstones. */
            fired_watermark_advance(&topic->fired, record->key, record->position);
            COUNT(catalog, topic, expired);
            if (record->more) /* as it is when a repeat's next occurrence follows */
                topic->repeat_fired_ms = max_u64(topic->repeat_fired_ms, record->time_ms);
            return true;
        }
        if (record->reason == CANCEL_REPLACED)
            COUNT(catalog, topic, replaced);
        else if (record->reason == CANCEL_GIVEN)
            COUNT(catalog, topic, given);
        else if (record->reason == CANCEL_LOST)
            COUNT(catalog, topic, dropped);
        else
            COUNT(catalog, topic, cancelled);
        return true;
    case RECORD_KEY_EVENTS:
        return true;
    case RECORD_CANCEL_TOKEN:
        topic->moved_tokens_ms = max_u64(topic->moved_tokens_ms, record->time_ms + CANCEL_TOKEN_MS);
        return true;
    case RECORD_TOPIC_CONTROLS:
        topic->controls = record->controls;
        return true;
    case RECORD_TOPIC_DELETE:
        remove_topic(catalog, topic);
        return true;
    default:
        return false;
    }
}

bool catalog_apply(struct catalog *catalog, const struct record *record)
{
    if (record->group.size)
        return catalog_apply_to_group(catalog, record);

    struct topic *topic = catalog_topic(catalog, record->topic);
    switch (record->type) {
    case RECORD_MARK:
    case RECORD_END:
        return true;
    case RECORD_EPOCH:
        if (record->epoch_entry.epoch < catalog_epoch(catalog))
            return false;
        epoch_history_note(&catalog->epochs, record);
        return true;
    case RECORD_FORMAT:
        if (record->format_level <= catalog_format_level(catalog) ||
            record->format_level > FORMAT_LEVEL_MAX)
            return false;
        catalog->raised_format = record->format_level;
        return true;
    case RECORD_TOPIC:
        return apply_topic(catalog, topic, record);
    case RECORD_SETTING_VERSION:
        setting_versions_apply(&catalog->setting_versions, record);
        return true;
    case RECORD_MEMBERS:
    case RECORD_KEY_OWNERS:
    case RECORD_OUTBOX:
    case RECORD_KEY_ENTRY:
        return catalog_apply_to_moves(catalog, topic, record);
    default:
        return topic && apply_to_topic(catalog, topic, record);
    }
}

enum status catalog_replay(struct catalog *catalog, struct log_scan *scan, uint64_t end,
                           struct record *record, struct error *error)
{
    TRY(log_scan_next(scan, end, record, error));
    if (catalog_apply(catalog, record))
        return STATUS_OK;
    return files_damaged(scan->files, log_file_id(scan->file.base),
                         record->position - scan->file.base, "a record contradicts those before it",
                         error);
}
