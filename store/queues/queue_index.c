#include "store/queues/queue_index.h"

#include <inttypes.h>

enum {
    ITEM_ENTRIES_MAX = 256,
    ENTRY_BYTES = 24
};

void queue_index_init(struct queue_index *queue_index)
{
    *queue_index = (struct queue_index){0};
    pthread_mutex_init(&queue_index->mutex, NULL);
    owed_files_init(&queue_index->owed);
}

void queue_index_deinit(struct queue_index *queue_index)
{
    pthread_mutex_destroy(&queue_index->mutex);
    free(queue_index->list.items);
    owed_files_deinit(&queue_index->owed);
    message_index_deinit(&queue_index->gathered);
}

uint64_t queue_index_start(const struct queue_index *queue_index)
{
    return queue_index_start_of(queue_index, 0);
}

uint64_t queue_index_start_of(const struct queue_index *queue_index, size_t index)
{
    return index < queue_index->list.count ? queue_index->list.items[index].start
                                           : queue_index->end;
}

bool queue_index_overgrown(const struct queue_index *queue_index, uint64_t position,
                           uint64_t checkpoint_bytes)
{
    return queue_index->gathered.list.count * sizeof(uint64_t) > checkpoint_bytes / 4 ||
           position - queue_index->end > UINT32_MAX / 2;
}

static void entry_codec(struct codec *codec, struct queue_entry *entry)
{
    CODEC(codec, entry->position, 8);
    CODEC(codec, entry->store_ms, 8);
    CODEC(codec, entry->size, 4);
    CODEC(codec, entry->tag_hash, 4);
}

static void span_codec(struct codec *codec, struct span *span)
{
    CODEC(codec, span->start, 8);
    CODEC(codec, span->earliest_ms, 8);
    CODEC(codec, span->end_ms, 8);
    CODEC(codec, span->file, 8);
    CODEC(codec, span->file_size, 8);
    run_codec(codec, &span->run);
    run_codec(codec, &span->message_index);
}

void queue_index_codec(struct codec *codec, struct queue_index *queue_index)
{
    CODEC(codec, queue_index->end, 8);
    CODEC(codec, queue_index->next_file, 8);
    CODEC_ARRAY(codec, &queue_index->list, span_codec);
}

static enum status write_queue(struct run_writer *writer, struct queue_id id,
                               const struct queue *queue, uint64_t *latest_ms, struct error *error)
{
    uint8_t bytes[ITEM_ENTRIES_MAX * ENTRY_BYTES];
    size_t written = 0;
    do {
        struct buffer value = BUFFER_OVER(bytes);
        struct codec codec = codec_writer(&value);
        for (; written < queue->recent.count && value.size < sizeof(bytes); written++) {
            entry_codec(&codec, &queue->recent.items[written]);
            *latest_ms = max_u64(*latest_ms, queue->recent.items[written].store_ms);
        }
        struct run_key key = {id.topic, id.queue, queue_recent_offset(queue) + written};
        TRY(run_writer_add(writer, key, buffer_bytes(&value), error));
    } while (written < queue->recent.count);
    return STATUS_OK;
}

static enum status write_queues(struct run_writer *writer, struct catalog *catalog,
                                uint64_t *latest_ms, struct error *error)
{
    HASH_EACH (topic, catalog->topics) {
        for (uint32_t i = 0; i < topic->queues.count; i++) {
            struct queue *queue = &topic->queues.items[i];
            if (queue->end_offset)
                TRY(write_queue(writer, (struct queue_id){topic->id, i}, queue, latest_ms, error));
        }
    }
    return STATUS_OK;
}

/* Finishes the run unless writing it has failed, and frees the writer. */
static enum status end_run(struct run_writer *writer, enum status status, struct span *span,
                           struct run *run, struct error *error)
{
    if (status == STATUS_OK)
        status = run_writer_finish(writer, error);
    *run = writer->run;
    span->file_size = writer->file_size;
    run_writer_deinit(writer);
    return status;
}

enum status queue_index_add(struct queue_index *queue_index, struct catalog *catalog,
                            struct files *files, struct span_order order, struct error *error)
{
    struct span span = {.start = queue_index->end,
                        .earliest_ms = queue_index->gathered.earliest_ms,
                        .end_ms = order.now_ms,
                        .made_ms = order.monotonic_ms};
    const struct span *last = queue_index->list.count ? ARRAY_LAST(&queue_index->list) : NULL;
    bool shares_file = last && last->file_size < order.file_bytes;
    span.file = shares_file ? last->file : queue_index->next_file;

    struct run_writer writer;
    run_writer_init(&writer, files, span_file(&span), shares_file ? last->file_size : 0);
    enum status status = write_queues(&writer, catalog, &span.end_ms, error);
    TRY(end_run(&writer, status, &span, &span.run, error));

    run_writer_init(&writer, files, span_file(&span), span.file_size);
    status = message_index_write(&queue_index->gathered, &writer, error);
    TRY(end_run(&writer, status, &span, &span.message_index, error));

    HASH_EACH (topic, catalog->topics)
        ARRAY_EACH (queue, &topic->queues)
            queue_forget(queue, UINT64_MAX);
    message_index_deinit(&queue_index->gathered);
    queue_index->next_file += !shares_file;

    pthread_mutex_lock(&queue_index->mutex);
    ARRAY_PUSH(&queue_index->list, span);
    pthread_mutex_unlock(&queue_index->mutex);
    queue_index->end = order.end;
    return STATUS_OK;
}

void queue_index_drop(struct queue_index *queue_index, size_t oldest_count)
{
    pthread_mutex_lock(&queue_index->mutex);
    ARRAY_REMOVE(&queue_index->list, 0, oldest_count);
    queue_index->dropped += oldest_count;
    pthread_mutex_unlock(&queue_index->mutex);
}

/* Copies the span with that lasting number. False if it has been dropped. */
static bool copy_span(struct queue_index *queue_index, uint64_t number, struct span *span)
{
    pthread_mutex_lock(&queue_index->mutex);
    bool kept = number >= queue_index->dropped;
    if (kept)
        *span = queue_index->list.items[number - queue_index->dropped];
    pthread_mutex_unlock(&queue_index->mutex);
    return kept;
}

bool queue_index_before(struct queue_index *queue_index, uint64_t position, struct span *span)
{
    pthread_mutex_lock(&queue_index->mutex);
    size_t count;
    BISECT(count, 0, queue_index->list.count, queue_index->list.items[count].start >= position);
    if (count)
        *span = queue_index->list.items[count - 1];
    pthread_mutex_unlock(&queue_index->mutex);
    return count > 0;
}

enum status queue_index_first_offset(struct queue_index *queue_index, struct block_cache *cache,
                                     struct queue_id id, uint64_t *offset, struct error *error)
{
    pthread_mutex_lock(&queue_index->mutex);
    bool has_spans = queue_index->list.count > 0;
    struct span oldest = has_spans ? queue_index->list.items[0] : (struct span){0};
    pthread_mutex_unlock(&queue_index->mutex);

    struct run_cursor cursor;
    run_cursor_init(&cursor, cache, span_file(&oldest), oldest.run);
    enum status status = run_cursor_seek(&cursor, (struct run_key){id.topic, id.queue, 0}, error);
    *offset = has_spans ? 0 : NEVER;
    if (status == STATUS_OK && owed_cursor_is_in(&cursor, id))
        *offset = minus_u64(cursor.item.key.minor, run_cursor_value(&cursor).size / ENTRY_BYTES);
    run_cursor_deinit(&cursor);
    return status;
}

enum side {
    ENDS_BEFORE,
    HOLDS,
    BEGINS_AFTER
};

/* Tells where the cursor's span lies from `offset`, taking the entries if it holds them. */
static enum status probe(struct run_cursor *cursor, struct queue_id id, uint64_t offset,
                         enum side *side, queue_entries *entries, struct error *error)
{
    TRY(run_cursor_seek(cursor, (struct run_key){id.topic, id.queue, offset + 1}, error));
    struct run_key key = cursor->item.key;
    *side = ENDS_BEFORE;
    if (!cursor->valid || key.topic != id.topic || key.major != id.queue)
        return STATUS_OK;

    struct bytes value = run_cursor_value(cursor);
    uint64_t wanted = key.minor - offset;
    *side = wanted <= value.size / ENTRY_BYTES ? HOLDS : BEGINS_AFTER;
    if (*side == HOLDS) {
        struct codec codec = codec_reader(bytes_after(value, value.size - wanted * ENTRY_BYTES));
        while (codec.in.rest.size) {
            ARRAY_PUSH(entries, {0});
            entry_codec(&codec, ARRAY_LAST(entries));
        }
    }
    return STATUS_OK;
}

enum status queue_index_read(struct queue_index *queue_index, struct block_cache *cache,
                             struct queue_id id, uint64_t offset, queue_entries *entries,
                             struct error *error)
{
    pthread_mutex_lock(&queue_index->mutex);
    uint64_t low = queue_index->dropped;
    uint64_t high = low + queue_index->list.count;
    pthread_mutex_unlock(&queue_index->mutex);

    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        enum side side = ENDS_BEFORE;
        struct span span;
        if (copy_span(queue_index, middle, &span)) {
            struct run_cursor cursor;
            run_cursor_init(&cursor, cache, span_file(&span), span.run);
            enum status status = probe(&cursor, id, offset, &side, entries, error);
            run_cursor_deinit(&cursor);
            TRY(status);
        }
        if (side == HOLDS)
            return STATUS_OK;
        if (side == ENDS_BEFORE)
            low = middle + 1;
        else
            high = middle;
    }
    return error_set(error, STATUS_NOT_FOUND, "offset %" PRIu64 " is no longer kept", offset);
}
