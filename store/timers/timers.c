#include "store/timers/timers.h"

#include "store/timers/segment_writer.h"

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

static enum status write_memtables(const struct timers *timers,
                                   struct segment_writer *segment_writer, struct error *error)
{
    HASH_EACH (topic, timers->catalog->topics) {
        struct timer_map_cursor cursor =
            timer_map_seek(timers_memtable(timers, topic->id), TIMER_KEY_FIRST);
        for (const struct timer_map_item *item; (item = timer_map_next(&cursor));) {
            timer_map_prefetch(&cursor);
            if (!fired_watermark_covers(&topic->fired, item->key))
                TRY(segment_writer_add(segment_writer, run_key_of_timer(topic->id, item->key),
                                       item->value, error));
        }
    }
    return segment_writer_finish(segment_writer, error);
}

enum status timers_flush(struct timers *timers, uint64_t now_ms, struct error *error)
{
    struct segment_writer segment_writer = {
        .segments = &timers->segments,
        .files = timers->cache->files,
        .narrow_ms = timers->narrow_ms,
        .now_ms = now_ms,
    };
    enum status status = write_memtables(timers, &segment_writer, error);
    segment_writer_deinit(&segment_writer);
    TRY(status);

    drop_memtable(timers);
    return segments_sync(&timers->segments, timers->cache->files, error);
}
