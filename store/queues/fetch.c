#include "store/queues/fetch.h"

#include <inttypes.h>

#include "store/log/log_read.h"

enum {
    WORK_MAX = 1 * MIB, /* of one fetch, in the units of sql_matches */
    ENTRY_WORK = WORK_MAX / (16 * 1024),
    READ_WORK = 1 * KIB, /* of a record that is read to be filtered, besides its bytes */
    OWED_FILE_WORK = 16 * KIB,
    GAP_BYTES_MAX = 2 * KIB, /* reading through this much costs less than another read */
};

void fetch_deinit(struct fetch *fetch)
{
    free(fetch->chosen.items);
    buffer_deinit(&fetch->bytes);
}

void fetch_rewind(struct fetch *fetch, uint64_t offset)
{
    fetch->next_offset = offset;
    fetch->chosen.count = fetch->chosen_bytes = fetch->read_count = 0;
    buffer_deinit(&fetch->bytes);
}

bool fetch_has_room(const struct fetch *fetch)
{
    return fetch->next_offset < fetch->end_offset && fetch->chosen.count < fetch->count_max &&
           fetch->work < WORK_MAX;
}

bool fetch_choose(struct fetch *fetch, const struct queue_entry *entries, size_t count)
{
    for (size_t i = 0; i < count && fetch_has_room(fetch); i++) {
        if (entries[i].size && selector_may_match(fetch->selector, entries[i].tag_hash)) {
            if (fetch->chosen.count && fetch->chosen_bytes + entries[i].size > fetch->bytes_max)
                return false;
            ARRAY_PUSH(&fetch->chosen, {.entry = entries[i], .offset = fetch->next_offset});
            fetch->chosen_bytes += entries[i].size;
        }
        fetch->next_offset++;
        fetch->work += ENTRY_WORK;
    }
    return fetch_has_room(fetch);
}

static void note_read(struct fetch *fetch, const struct record *record)
{
    fetch->may_expire |= (record->message.system_flag & MESSAGE_EXPIRES) != 0;
    fetch->has_keys |= record->business_key.size > 0;
}

/* Takes the message that the cursor is on. False if it has to be left for another fetch. */
static bool take_owed(struct fetch *fetch, const struct record *record, struct bytes encoded)
{
    if (selector_matches(fetch->selector, record, &fetch->work)) {
        if (fetch->chosen.count && fetch->chosen_bytes + record->size > fetch->bytes_max)
            return false;
        struct queue_entry entry = {record->position, record->time_ms, record->size,
                                    record->tag_hash};
        ARRAY_PUSH(&fetch->chosen, {entry, record->offset, fetch->bytes.size});
        buffer_append(&fetch->bytes, encoded);
        fetch->chosen_bytes += record->size;
        fetch->read_count++;
        note_read(fetch, record);
    } else {
        fetch->work += READ_WORK + record->size;
    }
    fetch->next_offset++;
    return true;
}

enum status fetch_read_owed(struct fetch *fetch, const struct owed_file *file,
                            struct block_cache *cache, bool *exhausted, struct error *error)
{
    ASSERT(fetch->read_count == fetch->chosen.count);
    struct run_cursor cursor;
    run_cursor_init(&cursor, cache, owed_file_id(file->number), file->messages);
    fetch->work += OWED_FILE_WORK;
    enum status status =
        run_cursor_seek(&cursor, owed_key(fetch->queue, fetch->next_offset), error);
    while (status == STATUS_OK && owed_cursor_is_in(&cursor, fetch->queue)) {
        struct record record;
        struct bytes encoded;
        fetch->next_offset = min_u64(cursor.item.key.minor, fetch->end_offset);
        if (!fetch_has_room(fetch))
            break;
        status = owed_cursor_record(&cursor, &record, &encoded, error);
        if (status != STATUS_OK || !take_owed(fetch, &record, encoded))
            break;
        status = run_cursor_next(&cursor, error);
    }
    *exhausted = status == STATUS_OK && !owed_cursor_is_in(&cursor, fetch->queue);
    run_cursor_deinit(&cursor);
    /* What comes before a damaged message can still be given out. */
    return fetch->chosen.count && status == STATUS_DAMAGED ? STATUS_OK : status;
}

/* The next offset is in no span. Retention adds an owed file before it drops a span, so all that is
 * kept below the oldest span, as found first, is in the files that are found afterwards. */
static enum status read_before_spans(struct fetch *fetch, const struct job_tools *tools,
                                     struct error *error)
{
    uint64_t end_offset;
    TRY(queue_index_first_offset(tools->queue_index, tools->cache, fetch->queue, &end_offset,
                                 error));
    if (fetch->next_offset >= end_offset)
        return error_set(error, STATUS_NOT_FOUND, "offset %" PRIu64 " is not in the index",
                         fetch->next_offset);

    end_offset = min_u64(end_offset, fetch->end_offset);
    for (bool exhausted = true;
         exhausted && fetch->next_offset < end_offset && fetch_has_room(fetch);) {
        struct owed_file file;
        uint64_t file_end = end_offset;
        TRY(owed_files_find(&tools->queue_index->owed, tools->cache, fetch->queue,
                            fetch->next_offset, &file, error));
        if (file.size) {
            TRY(owed_file_queue_end(&file, tools->cache, fetch->queue, &file_end, error));
            TRY(fetch_read_owed(fetch, &file, tools->cache, &exhausted, error));
        }
        /* Offsets between two files are in the later one's range. */
        if (exhausted)
            fetch->next_offset = min_u64(max_u64(file_end, fetch->next_offset), fetch->end_offset);
    }
    return STATUS_OK;
}

enum status fetch_choose_stored(struct fetch *fetch, const struct job_tools *tools,
                                struct error *error)
{
    queue_entries entries = {0};
    enum status status;
    do {
        entries.count = 0;
        status = queue_index_read(tools->queue_index, tools->cache, fetch->queue,
                                  fetch->next_offset, &entries, error);
    } while (status == STATUS_OK && fetch_choose(fetch, entries.items, entries.count));
    free(entries.items);
    if (status == STATUS_NOT_FOUND && fetch->read_count == fetch->chosen.count)
        return read_before_spans(fetch, tools, error);
    return status;
}

static uint64_t end_of(const struct fetched *fetched)
{
    return fetched->entry.position + fetched->entry.size;
}

void fetch_stop_before(struct fetch *fetch, size_t index)
{
    fetch->next_offset = fetch->chosen.items[index].offset;
    while (fetch->chosen.count > index)
        fetch->chosen_bytes -= fetch->chosen.items[--fetch->chosen.count].entry.size;
}

static enum status read_chosen(struct fetch *fetch, struct files *files,
                               struct log_files *log_files, bool may_block, struct error *error)
{
    struct fetched *chosen = fetch->chosen.items;
    for (size_t first = fetch->read_count, end = first + 1; first < fetch->chosen.count;
         first = end++) {
        uint64_t position = chosen[first].entry.position;
        struct log_file file;
        TRY(log_files_find(log_files, position, &file, error));
        while (end < fetch->chosen.count &&
               chosen[end].entry.position <
                   min_u64(end_of(&chosen[end - 1]) + GAP_BYTES_MAX, file.end))
            end++;

        size_t at = fetch->bytes.size;
        struct extent extent = {position - file.base, end_of(&chosen[end - 1]) - position};
        TRY(files_read(files, log_file_id(file.base), extent, may_block, &fetch->bytes, error));

        for (struct fetched *each = &chosen[first]; each < chosen + end; each++) {
            struct record record;
            each->at = at + (each->entry.position - position);
            if (record_decode(bytes_after(buffer_bytes(&fetch->bytes), each->at),
                              each->entry.position, files->salt, &record)) {
                note_read(fetch, &record);
                continue;
            }
            if (each == chosen)
                return files_damaged(files, log_file_id(file.base), position - file.base,
                                     "a record fails its checksum", error);
            fetch_stop_before(fetch, (size_t)(each - chosen));
            fetch->end_offset = fetch->next_offset;
            return STATUS_OK;
        }
    }
    return STATUS_OK;
}

/* Keeps those just read that the filter accepts, with their bytes moved down to `at`. */
static void apply_filter(struct fetch *fetch, size_t at)
{
    size_t kept = fetch->read_count;
    for (size_t i = kept; i < fetch->chosen.count; i++) {
        if (i > fetch->read_count && fetch->work >= WORK_MAX) {
            fetch_stop_before(fetch, i);
            break;
        }
        struct fetched each = fetch->chosen.items[i];
        struct record record;
        fetch_record(fetch, &each, &record);
        if (selector_matches(fetch->selector, &record, &fetch->work)) {
            memmove(fetch->bytes.data + at, fetch->bytes.data + each.at, each.entry.size);
            each.at = at;
            at += each.entry.size;
            fetch->chosen.items[kept++] = each;
        } else {
            fetch->work += READ_WORK + each.entry.size;
            fetch->chosen_bytes -= each.entry.size;
        }
    }
    fetch->chosen.count = kept;
    fetch->bytes.size = at;
}

enum status fetch_read(struct fetch *fetch, struct files *files, struct log_files *log_files,
                       bool may_block, struct error *error)
{
    size_t size = fetch->bytes.size;
    if (read_chosen(fetch, files, log_files, may_block, error) != STATUS_OK) {
        fetch->bytes.size = size;
        return error->status;
    }
    if (!selector_takes_all(fetch->selector))
        apply_filter(fetch, size);
    fetch->read_count = fetch->chosen.count;
    return STATUS_OK;
}

void fetch_record(const struct fetch *fetch, const struct fetched *fetched, struct record *record)
{
    record_reread(bytes_after(buffer_bytes(&fetch->bytes), fetched->at), fetched->entry.position,
                  record);
}

enum status fetch_record_at(const struct job_tools *tools, uint64_t position, uint64_t end,
                            struct buffer *bytes, struct record *record, struct error *error)
{
    enum status status =
        log_read_at(tools->cache->files, tools->log_files, position, end, bytes, record, error);
    if (status != STATUS_NOT_FOUND)
        return status;
    return owed_files_read_at(&tools->queue_index->owed, tools->cache, position, bytes, record,
                              error);
}

enum status fetch_at(const struct job_tools *tools, uint64_t position, uint64_t end,
                     struct buffer *bytes, struct record *record, struct error *error)
{
    TRY(fetch_record_at(tools, position, end, bytes, record, error));
    if (record->type == RECORD_MESSAGE || record->type == RECORD_FIRE)
        return STATUS_OK;
    return error_set(error, STATUS_NOT_FOUND, "no message is at position %" PRIu64, position);
}

/* Raises `range->low` to the first message of the range that is kept, and sets `*store_ms` to when
 * it was delivered, or to NEVER if there is none. */
static enum status find_first(const struct job_tools *tools, struct offset_range *range,
                              uint64_t *store_ms, struct error *error)
{
    static const struct selector all;
    struct fetch fetch = {range->queue, range->low, range->high, &all, .count_max = 1};
    enum status status = STATUS_OK;
    while (status == STATUS_OK && fetch.chosen.count == 0 && fetch.next_offset < range->high) {
        fetch.work = 0;
        status = fetch_choose_stored(&fetch, tools, error);
    }
    range->low = fetch.chosen.count ? fetch.chosen.items[0].offset : fetch.next_offset;
    *store_ms = fetch.chosen.count ? fetch.chosen.items[0].entry.store_ms : NEVER;
    fetch_deinit(&fetch);
    /* What retention has just taken is older than anything. */
    if (status == STATUS_NOT_FOUND)
        *store_ms = 0;
    return status == STATUS_NOT_FOUND ? STATUS_OK : status;
}

enum status fetch_seek(const struct job_tools *tools, struct offset_range *range, uint64_t time_ms,
                       uint64_t *store_ms, struct error *error)
{
    for (uint64_t high = range->high; range->low < high;) {
        uint64_t middle = range->low + (high - range->low) / 2;
        struct offset_range rest = {range->queue, middle, high};
        uint64_t first_ms;
        TRY(find_first(tools, &rest, &first_ms, error));
        if (first_ms == 0 || first_ms < time_ms) {
            range->low = rest.low + 1;
        } else {
            high = middle;
            *store_ms = first_ms == NEVER ? *store_ms : first_ms;
        }
    }
    return STATUS_OK;
}
