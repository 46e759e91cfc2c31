#include "store/timers/timers.h"

enum {
    ITEM_COST_BYTES = 64 /* for a flush's budget, beside the value */
};

static struct memtable_timers *find_memtable(const struct timers *timers, uint32_t topic)
{
    struct memtable_timers *memtable;
    HASH_FIND(hh, timers->memtable, &topic, sizeof(topic), memtable);
    return memtable;
}

static void drop_memtable(struct timers *timers)
{
    HASH_EACH (memtable, timers->memtable) {
        HASH_DELETE(hh, timers->memtable, memtable);
        timer_map_clear(&memtable->timer_map);
        free(memtable);
    }
    arena_clear(&timers->memtable_values);
}

const struct timer_map *timers_memtable(const struct timers *timers, uint32_t topic)
{
    static const struct timer_map empty;
    const struct memtable_timers *memtable = find_memtable(timers, topic);
    return memtable ? &memtable->timer_map : &empty;
}

void timers_deinit(struct timers *timers)
{
    segment_writer_deinit(&timers->flush.segment_writer);
    drop_memtable(timers);
    segments_deinit(&timers->segments);
    buffer_deinit(&timers->repaired);
}

/* A timer's id is the position of the record that scheduled it. */
static bool copy_from_log(const struct log_scan *log, uint64_t id, struct buffer *value)
{
    struct log_scan scan;
    struct record record;
    struct error error;
    log_scan_init(&scan, log->files, log->log_files, id);
    bool found = id < log->position &&
                 log_scan_next(&scan, log->position, &record, &error) == STATUS_OK &&
                 record.type == RECORD_SCHEDULE;
    if (found)
        buffer_append(value, record.timer);
    log_scan_deinit(&scan);
    return found;
}

enum repair_state timers_value(struct timers *timers, struct run_cursor *cursor,
                               struct bytes *value)
{
    *value = run_cursor_value(cursor);
    bool sound = value->size == 0 ||
                 (timer_is_valid(*value) && timer_key_is_valid(timer_key_of_run(cursor->item.key)));
    if (sound && !cursor->header_only &&
        (value->size == 0 || timer_header(*value).size < value->size))
        return REPAIR_NONE;
    if (!sound)
        *value = TIMER_HEADER_BLANK;

    struct run_key key = cursor->item.key;
    enum repair_state state = REPAIR_FAILED;
    timers->repaired.size = 0;
    if (timers->log && copy_from_log(timers->log, key.minor, &timers->repaired))
        state = REPAIR_NONE;
    else if (timers->repair_queue)
        state = repair_queue_ask(timers->repair_queue, key, *value, &timers->repaired);
    if (state == REPAIR_NONE)
        *value = buffer_bytes(&timers->repaired);
    return state;
}

void timers_apply(struct timers *timers, const struct record *record)
{
    if (record->type != RECORD_SCHEDULE && record->type != RECORD_FIRE &&
        record->type != RECORD_CANCEL)
        return;
    ASSERT(!timers->flush.running);

    struct memtable_timers *memtable = find_memtable(timers, record->topic);
    if (!memtable) {
        memtable = NEW(struct memtable_timers);
        memtable->topic = record->topic;
        memtable->timer_map.arena = &timers->memtable_values;
        HASH_ADD(hh, timers->memtable, topic, sizeof(memtable->topic), memtable);
    }

    if (record->type == RECORD_SCHEDULE)
        timer_map_insert(&memtable->timer_map, record->key, record->timer);
    else if (!timer_map_remove(&memtable->timer_map, record->key) &&
             record->type == RECORD_CANCEL && record->reason != CANCEL_EXPIRED)
        timer_map_insert(&memtable->timer_map, record->key, (struct bytes){0});
}

static void begin_topic(struct timers *timers, const struct topic *topic)
{
    timers->flush.topic = topic;
    if (topic)
        timers->flush.cursor = timer_map_seek(timers_memtable(timers, topic->id), TIMER_KEY_FIRST);
}

static enum status write_memtables(struct timers *timers, size_t budget_bytes, struct error *error)
{
    struct memtable_flush *flush = &timers->flush;
    for (size_t spent = 0; flush->topic && spent < budget_bytes;) {
        const struct timer_map_item *item = timer_map_next(&flush->cursor);
        if (!item) {
            begin_topic(timers, flush->topic->hh.next);
            continue;
        }
        timer_map_prefetch(&flush->cursor);
        spent += ITEM_COST_BYTES + item->value.size;
        if (!fired_watermark_covers(&flush->topic->fired, item->key))
            TRY(segment_writer_add(&flush->segment_writer,
                                   run_key_of_timer(flush->topic->id, item->key), item->value,
                                   error));
    }
    return flush->topic ? STATUS_OK : segment_writer_finish(&flush->segment_writer, error);
}

enum status timers_flush(struct timers *timers, uint64_t now_ms, size_t budget_bytes,
                         struct error *error)
{
    struct memtable_flush *flush = &timers->flush;
    if (!flush->running) {
        flush->segment_writer = (struct segment_writer){
            .segments = &timers->segments,
            .files = timers->cache->files,
            .narrow_ms = timers->narrow_ms,
            .now_ms = now_ms,
        };
        begin_topic(timers, timers->catalog->topics);
    }
    enum status status = write_memtables(timers, budget_bytes, error);
    flush->running = status == STATUS_OK && flush->topic;
    if (flush->running)
        return STATUS_OK;

    segment_writer_deinit(&flush->segment_writer);
    if (status == STATUS_OK)
        drop_memtable(timers);
    return status;
}
