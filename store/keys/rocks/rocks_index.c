/* rocks_index.c: a stored value is the caller's, then the time from which compaction may drop it:
 *
 *     | value ... | expires_ms u64 |
 *
 * Once open, the database stays so until `clear` or the end, so look-ups take no lock of ours. */
#include "store/keys/rocks/rocks_index.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/pack.h"
#include "store/keys/key_history.h"
#include "store/keys/rocks/rocks_batch.h"
#include "store/keys/rocks/rocks_folder.h"
#include "store/keys/rocks/rocks_options.h"

#define EXPIRY_BYTES       sizeof(uint64_t)
#define REVIEW_INTERVAL_MS HOUR_MS

struct rocks_index {
    struct key_index interface;
    char *path;
    struct rocks_limits limits;
    struct clock *clock;
    rocksdb_readoptions_t *reading;
    rocksdb_readoptions_t *scanning;
    rocksdb_writeoptions_t *writing;

    pthread_mutex_t opening;       /* held to set the next two */
    _Atomic(rocksdb_t *) database; /* NULL until opened */
    atomic_bool absent;            /* the disk is known to hold none */

    /* The dispatch thread's own. */
    struct rocks_batch batch;
    struct buffer stored;

    uint64_t review_at_ms; /* monotonic time; only for the thread that flushes */
};

static struct rocks_index *rocks_of(struct key_index *index)
{
    return CONTAINER_OF(index, struct rocks_index, interface);
}

/* The C API reports failures only as text. */
static enum status status_of_fault(const char *fault)
{
    if (strstr(fault, strerror(ENOSPC)) || strstr(fault, strerror(EDQUOT)))
        return STATUS_NO_SPACE;
    if (strstr(fault, "Corruption: ") || strstr(fault, strerror(ENOENT)))
        return STATUS_DAMAGED;
    if (strstr(fault, strerror(EACCES)) || strstr(fault, strerror(EROFS)))
        return STATUS_DENIED;
    return STATUS_IO;
}

/* Takes `fault`, which is NULL after a success. */
static enum status outcome(const struct rocks_index *rocks, const char *verb, char *fault,
                           struct error *error)
{
    if (!fault)
        return STATUS_OK;
    error_set(error, status_of_fault(fault), "%s", fault);
    rocksdb_free(fault);
    /* A start reads too little of the index to find the same damage by itself. */
    if (error->status == STATUS_DAMAGED) {
        rocks_folder_mark_damaged(rocks->path);
        error_hint(error, "restart the broker, which will rebuild the index");
    }
    return error_wrap(error, "cannot %s the key index in \"%s\"", verb, rocks->path);
}

/* What one compaction drops. It is shown the entries in order. */
struct filter {
    uint64_t now_ms;
    struct event_counter events;
};

/* NOLINTBEGIN(readability-non-const-parameter): the signature is RocksDB's. */
static unsigned char is_dropped(void *state, int level, const char *key, size_t key_size,
                                const char *stored, size_t size, char **new_value, size_t *new_size,
                                unsigned char *changed)
{
    struct filter *filter = state;
    (void)level, (void)new_value, (void)new_size, (void)changed;
    if (size <= EXPIRY_BYTES)
        return false;
    uint64_t expires_ms = unpack_at((const uint8_t *)stored + size - EXPIRY_BYTES, EXPIRY_BYTES);
    return expires_ms <= filter->now_ms ||
           event_counter_is_surplus(&filter->events, bytes_of(key, key_size));
}
/* NOLINTEND(readability-non-const-parameter) */

static const char *filter_name(void *state)
{
    (void)state;
    return "duemq.expiry";
}

static rocksdb_compactionfilter_t *filter_create(void *clock,
                                                 rocksdb_compactionfiltercontext_t *context)
{
    (void)context;
    struct filter *filter = NEW(struct filter);
    filter->now_ms = clock_wall_ms(clock);
    return rocksdb_compactionfilter_create(filter, free, is_dropped, filter_name);
}

static void keep_clock(void *clock)
{
    (void)clock;
}

static enum status open_locked(struct rocks_index *rocks, bool create, struct error *error)
{
    bool exists;
    TRY(rocks_folder_inspect(rocks->path, &exists, error));
    if (!exists && !create) {
        rocks->absent = true;
        return STATUS_OK;
    }
    if (!exists)
        TRY(rocks_folder_create(rocks->path, error));
    TRY(rocks_folder_check_room(rocks->path, error));

    rocksdb_options_t *options = rocks_options_create(rocks->limits);
    rocksdb_options_set_create_if_missing(options, !exists);
    rocksdb_options_set_compaction_filter_factory(
        options, rocksdb_compactionfilterfactory_create(rocks->clock, keep_clock, filter_create,
                                                        filter_name));
    char *fault = NULL;
    rocks->database = rocksdb_open(options, rocks->path, &fault);
    rocksdb_options_destroy(options);
    return outcome(rocks, "open", fault, error);
}

/* Opens the database if need be. Unless `create` is set, gives NULL if there is none. */
static enum status reach(struct rocks_index *rocks, bool create, rocksdb_t **database,
                         struct error *error)
{
    /* RocksDB's perf counters cost several per cent, and the level is set for each thread. */
    rocksdb_set_perf_level(rocksdb_disable);
    *database = rocks->database;
    if (*database || (rocks->absent && !create))
        return STATUS_OK;

    pthread_mutex_lock(&rocks->opening);
    enum status status = rocks->database ? STATUS_OK : open_locked(rocks, create, error);
    *database = rocks->database;
    pthread_mutex_unlock(&rocks->opening);
    return status;
}

static void close_database(struct rocks_index *rocks)
{
    if (rocks->database)
        rocksdb_close(rocks->database);
    rocks->database = NULL;
    rocks->absent = false;
}

/* Splits a stored value into the entry's value and expiry time. */
static enum status split_stored(const struct rocks_index *rocks, struct bytes stored,
                                struct key_entry *entry, struct error *error)
{
    if (stored.size <= EXPIRY_BYTES)
        return error_set(error, STATUS_DAMAGED, "\"%s\" holds an entry that is too short",
                         rocks->path);
    entry->value = bytes_head(stored, stored.size - EXPIRY_BYTES);
    entry->expires_ms = unpack_at(stored.data + entry->value.size, EXPIRY_BYTES);
    return STATUS_OK;
}

static enum status index_get(struct key_index *index, struct bytes key, struct buffer *value,
                             struct error *error)
{
    struct rocks_index *rocks = rocks_of(index);
    rocksdb_t *database;
    TRY(reach(rocks, false, &database, error));
    if (!database)
        return STATUS_OK;

    char *fault = NULL;
    rocksdb_pinnableslice_t *found =
        rocksdb_get_pinned(database, rocks->reading, SLICE(key), &fault);
    if (!found)
        return outcome(rocks, "read", fault, error);

    struct bytes stored;
    struct key_entry entry = {0};
    stored.data = (const uint8_t *)rocksdb_pinnableslice_value(found, &stored.size);
    enum status status = split_stored(rocks, stored, &entry, error);
    buffer_append(value, entry.value);
    rocksdb_pinnableslice_destroy(found);
    return status;
}

static enum status visit_rest(const struct rocks_index *rocks, rocksdb_iterator_t *iterator,
                              struct key_visitor *visitor, struct error *error)
{
    for (; rocksdb_iter_valid(iterator); rocksdb_iter_next(iterator)) {
        struct key_entry entry = {0};
        struct bytes stored;
        entry.key.data = (const uint8_t *)rocksdb_iter_key(iterator, &entry.key.size);
        stored.data = (const uint8_t *)rocksdb_iter_value(iterator, &stored.size);
        TRY(split_stored(rocks, stored, &entry, error));
        if (!visitor->visit(visitor, entry))
            break;
    }
    char *fault = NULL;
    rocksdb_iter_get_error(iterator, &fault);
    return outcome(rocks, "scan", fault, error);
}

static enum status index_scan(struct key_index *index, struct bytes first,
                              struct key_visitor *visitor, struct error *error)
{
    struct rocks_index *rocks = rocks_of(index);
    rocksdb_t *database;
    TRY(reach(rocks, false, &database, error));
    if (!database)
        return STATUS_OK;

    rocksdb_iterator_t *iterator = rocksdb_create_iterator(database, rocks->scanning);
    rocksdb_iter_seek(iterator, first.size ? (const char *)first.data : "", first.size);
    enum status status = visit_rest(rocks, iterator, visitor, error);
    rocksdb_iter_destroy(iterator);
    return status;
}

static uint64_t index_estimate_bytes(struct key_index *index)
{
    rocksdb_t *database = rocks_of(index)->database;
    uint64_t bytes = 0;
    if (database)
        (void)rocksdb_property_int(database, "rocksdb.live-sst-files-size", &bytes);
    return bytes;
}

static void index_put(struct key_index *index, struct bytes key, struct bytes value,
                      uint64_t expires_ms)
{
    ASSERT(value.size > 0);
    struct rocks_index *rocks = rocks_of(index);
    rocks->stored.size = 0;
    buffer_append(&rocks->stored, value);
    pack_u64(&rocks->stored, expires_ms);
    rocks_batch_set(&rocks->batch, key, buffer_bytes(&rocks->stored));
}

static void index_remove(struct key_index *index, struct bytes key)
{
    rocks_batch_set(&rocks_of(index)->batch, key, (struct bytes){0});
}

static void index_remove_range(struct key_index *index, struct bytes first, struct bytes end)
{
    rocks_batch_remove_range(&rocks_of(index)->batch, first, end);
}

static enum status index_apply(struct key_index *index, struct error *error)
{
    struct rocks_index *rocks = rocks_of(index);
    rocksdb_writebatch_t *sorted = rocks_batch_sort(&rocks->batch);
    if (rocksdb_writebatch_count(sorted) == 0)
        return STATUS_OK;

    rocksdb_t *database;
    TRY(reach(rocks, rocks->batch.has_puts, &database, error));
    char *fault = NULL;
    if (database)
        rocksdb_write(database, rocks->writing, sorted, &fault);
    TRY(outcome(rocks, "write to", fault, error));
    rocks_batch_clear(&rocks->batch);
    return STATUS_OK;
}

/* RocksDB looks for tables old enough to compact only when its tables or options change. Restating
 * an option makes it look, so that space comes back even after keys have fallen out of use. */
static enum status review_old_tables(struct rocks_index *rocks, struct error *error)
{
    uint64_t now_ms = clock_monotonic_ms(rocks->clock);
    if (now_ms < rocks->review_at_ms)
        return STATUS_OK;
    rocks->review_at_ms = now_ms + REVIEW_INTERVAL_MS;

    char *fault = NULL;
    rocksdb_set_options(rocks->database, 1, (const char *[]){"disable_auto_compactions"},
                        (const char *[]){"false"}, &fault);
    return outcome(rocks, "compact", fault, error);
}

static enum status index_flush(struct key_index *index, struct error *error)
{
    struct rocks_index *rocks = rocks_of(index);
    if (!rocks->database)
        return STATUS_OK;

    rocksdb_flushoptions_t *waiting = rocksdb_flushoptions_create();
    char *fault = NULL;
    rocksdb_flush(rocks->database, waiting, &fault);
    rocksdb_flushoptions_destroy(waiting);
    TRY(outcome(rocks, "flush", fault, error));
    return review_old_tables(rocks, error);
}

static enum status index_clear(struct key_index *index, struct error *error)
{
    struct rocks_index *rocks = rocks_of(index);
    rocks_batch_clear(&rocks->batch);
    close_database(rocks);
    return rocks_folder_remove(rocks->path, error);
}

struct key_index *rocks_index_create(const char *path, struct rocks_limits limits,
                                     struct clock *clock)
{
    struct rocks_index *rocks = memory_resize(NULL, 1, sizeof(*rocks));
    *rocks = (struct rocks_index){
        .interface = {.get = index_get,
                      .scan = index_scan,
                      .estimate_bytes = index_estimate_bytes,
                      .put = index_put,
                      .remove = index_remove,
                      .remove_range = index_remove_range,
                      .apply = index_apply,
                      .flush = index_flush,
                      .clear = index_clear},
        .path = bytes_duplicate(bytes_of_text(path)),
        .limits = limits,
        .clock = clock,
        .reading = rocksdb_readoptions_create(),
        .scanning = rocksdb_readoptions_create(),
        .writing = rocksdb_writeoptions_create(),
        .opening = PTHREAD_MUTEX_INITIALIZER,
        .review_at_ms = clock_monotonic_ms(clock) + REVIEW_INTERVAL_MS,
    };
    rocks_batch_init(&rocks->batch);
    rocksdb_readoptions_set_fill_cache(rocks->scanning, false); /* that is for look-ups */
    rocksdb_writeoptions_disable_WAL(rocks->writing, true);
    return &rocks->interface;
}

void rocks_index_destroy(struct key_index *index)
{
    if (!index)
        return;
    struct rocks_index *rocks = rocks_of(index);
    close_database(rocks);
    buffer_deinit(&rocks->stored);
    rocks_batch_deinit(&rocks->batch);
    pthread_mutex_destroy(&rocks->opening);
    rocksdb_writeoptions_destroy(rocks->writing);
    rocksdb_readoptions_destroy(rocks->scanning);
    rocksdb_readoptions_destroy(rocks->reading);
    free(rocks->path);
    free(rocks);
}
