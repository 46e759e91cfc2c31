/* query.c: finding one timer, and counting many, from the runs' indexes alone. */
#include "store/timers/timers.h"

struct finding {
    struct timers *timers;
    struct run_key key;
    struct buffer *value;
    bool cancelled;
};

static enum status find_in_run(struct run_cursor *cursor, struct finding *finding,
                               struct error *error)
{
    TRY(run_cursor_seek(cursor, finding->key, error));
    if (!cursor->valid || run_key_before(finding->key, cursor->item.key))
        return STATUS_OK;
    struct bytes value;
    timers_value(finding->timers, cursor, &value);
    buffer_append(finding->value, value);
    finding->cancelled |= value.size == 0;
    return STATUS_OK;
}

static enum status find(struct timers *timers, uint32_t topic_id, struct timer_key key,
                        bool may_be_cancelled, struct buffer *value, struct error *error)
{
    const struct topic *topic = catalog_topic(timers->catalog, topic_id);
    if (!topic || fired_watermark_covers(&topic->fired, key))
        return STATUS_OK;
    const struct timer_map_item *memtable = timer_map_find(timers_memtable(timers, topic_id), key);
    if (memtable) {
        buffer_append(value, memtable->value);
        return STATUS_OK;
    }

    timers->was_searched = true;
    size_t start = value->size;
    struct finding finding = {timers, run_key_of_timer(topic_id, key), value, false};
    ARRAY_EACH (each, &timers->segments.list) {
        if (!bucket_holds((*each)->bucket, key.due_ms))
            continue;
        ARRAY_EACH (run, &(*each)->runs) {
            /* Ids rise with time, so this spares nearly all runs. */
            if (key.id < run->minor_min || key.id > run->minor_max)
                continue;
            struct run_cursor cursor;
            run_cursor_init(&cursor, timers->cache, segment_file(*each), *run);
            enum status status = find_in_run(&cursor, &finding, error);
            run_cursor_deinit(&cursor);
            TRY(status);
            if (finding.cancelled)
                value->size = start;
            if (finding.cancelled || (!may_be_cancelled && value->size > start))
                return STATUS_OK;
        }
    }
    return STATUS_OK;
}

enum status timers_find(struct timers *timers, uint32_t topic, struct timer_key key,
                        struct buffer *value, struct error *error)
{
    return find(timers, topic, key, true, value, error);
}

enum status timers_read(struct timers *timers, uint32_t topic, struct timer_key key,
                        struct buffer *value, struct error *error)
{
    return find(timers, topic, key, false, value, error);
}

/* The balance (values minus tombstones) of a key range is the difference of the cursor's ranks at
 * its two ends. A timer and its tombstone cancel out in the sum over all runs. Fired timers are
 * left out by starting at the fired watermark. */
static enum status count_in_run(struct run_cursor *cursor, const struct topic *topic,
                                struct bucket bucket, struct timer_tally *tally,
                                struct error *error)
{
    struct timer_key from =
        timer_key_max(fired_watermark_floor(&topic->fired, cursor->run.minor_max),
                      (struct timer_key){bucket.start_ms, 0});
    bool sought = false;
    for (size_t i = 0; i < tally->edge_count && from.due_ms < bucket_end_ms(bucket); i++) {
        if (tally->edges_ms[i] <= from.due_ms)
            continue;
        if (!sought)
            TRY(run_cursor_seek(cursor, run_key_of_timer(topic->id, from), error));
        sought = true;
        int64_t rank = cursor->rank;
        from = (struct timer_key){tally->edges_ms[i], 0};
        TRY(run_cursor_seek(cursor, run_key_of_timer(topic->id, from), error));
        tally->counts[i] += cursor->rank - rank;
    }
    return STATUS_OK;
}

static enum status count_in_segment(struct timers *timers, const struct segment *segment,
                                    struct bucket within, const struct topic *topic,
                                    struct timer_tally *tally, struct error *error)
{
    ARRAY_EACH (run, &segment->runs) {
        struct run_cursor cursor;
        run_cursor_init(&cursor, timers->cache, segment_file(segment), *run);
        enum status status = count_in_run(&cursor, topic, within, tally, error);
        run_cursor_deinit(&cursor);
        TRY(status);
    }
    return STATUS_OK;
}

enum status timers_count_held(struct timers *timers, const struct segment *segment,
                              struct bucket within, int64_t *count, struct error *error)
{
    struct timer_tally tally = {.edge_count = 1, .edges_ms = {bucket_end_ms(within)}};
    HASH_EACH (topic, timers->catalog->topics)
        if (topic_holds_timers(topic) && timer_counts_pending(&topic->counts))
            TRY(count_in_segment(timers, segment, within, topic, &tally, error));
    *count += tally.counts[0];
    return STATUS_OK;
}

static void count_memtable(const struct timers *timers, const struct topic *topic,
                           struct timer_tally *tally)
{
    struct timer_map_cursor cursor =
        timer_map_seek(timers_memtable(timers, topic->id), TIMER_KEY_FIRST);
    size_t i = 0;
    for (const struct timer_map_item *item; (item = timer_map_next(&cursor));) {
        while (i < tally->edge_count && item->key.due_ms >= tally->edges_ms[i])
            i++;
        if (i == tally->edge_count)
            return;
        if (!fired_watermark_covers(&topic->fired, item->key))
            tally->counts[i] += item->value.size ? 1 : -1;
    }
}

enum status timers_count(struct timers *timers, uint32_t topic_id, struct timer_tally *tally,
                         struct error *error)
{
    memset(tally->counts, 0, sizeof(tally->counts));
    const struct topic *topic = catalog_topic(timers->catalog, topic_id);
    if (!topic)
        return STATUS_OK;

    count_memtable(timers, topic, tally);
    ARRAY_EACH (each, &timers->segments.list)
        TRY(count_in_segment(timers, *each, (*each)->bucket, topic, tally, error));

    int64_t rest = (int64_t)timer_counts_pending(&topic->counts);
    for (size_t i = 0; i < tally->edge_count; i++)
        rest -= tally->counts[i];
    tally->counts[tally->edge_count] = rest;
    return STATUS_OK;
}
