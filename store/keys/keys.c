#include "store/keys/keys.h"

#include <xxhash.h>

#include "proto/model/handle.h"
#include "proto/model/properties.h"
#include "store/keys/handle_entry.h"
#include "store/keys/key_history.h"
#include "store/log/log_read.h"

enum {
    KEY_STATE_BYTES_MAX = 512 + KEY_EVENTS_BYTES_MAX,
    HAS_HISTORY = 0x80, /* added to a state's kind */
    HAS_HOME = 0x80,    /* added to whether a timer repeats */
    REBUILD_BATCH = 4096,
    REBUILD_READS = 10 /* attempts at a damaged timer before its header is used */
};

struct bytes index_key_of(struct index_key *name, uint32_t topic, enum index_key_kind kind,
                          struct bytes rest)
{
    ASSERT(rest.size <= CANCEL_TOKEN_BYTES_MAX);
    struct buffer out = BUFFER_OVER(name->data);
    pack_u32(&out, topic);
    pack_u8(&out, (uint8_t)kind);
    buffer_append(&out, rest);
    return buffer_bytes(&out);
}

struct bytes index_key_of_timer(struct index_key *name, uint32_t topic, enum index_key_kind kind,
                                struct timer_key key)
{
    uint8_t bytes[sizeof(key)];
    struct buffer rest = BUFFER_OVER(bytes);
    struct codec codec = codec_writer(&rest);
    timer_key_codec(&codec, &key);
    return index_key_of(name, topic, kind, buffer_bytes(&rest));
}

uint64_t index_key_hash(struct bytes name)
{
    return XXH3_64bits(name.data, name.size);
}

struct index_key_parts index_key_split(struct bytes name)
{
    struct index_key_parts parts = {0};
    struct codec codec = codec_reader(name);
    CODEC(&codec, parts.topic, 4);
    CODEC(&codec, parts.kind, 1);
    timer_key_codec(&codec, &parts.key);
    return parts;
}

struct timer_ref timer_ref_of(struct timer_key key, const struct timer *timer)
{
    struct bytes unique_key =
        properties_find(timer->message.properties, BYTES(PROPERTY_UNIQUE_KEY));
    struct timer_key first = timer->home.size ? timer_home_decode(timer->home).origin : key;
    return (struct timer_ref){
        .key = key,
        .origin = timer->repeat.origin.id ? timer->repeat.origin : first,
        .home = timer->home,
        .epoch = timer->epoch,
        .queue = timer->queue,
        /* A timer with a stamp may be postponed, and its handle must outlast that in the same
         * way. */
        .repeats = timer->repeats || timer->stamp.boot_id,
        .unique_key = timer->lost ? (struct bytes){0} : handle_unique_key(unique_key),
        .business_key = timer->business_key,
    };
}

static void timer_ref_codec(struct codec *codec, struct timer_ref *ref)
{
    timer_key_codec(codec, &ref->key);
    CODEC(codec, ref->epoch, 4);
    CODEC(codec, ref->queue, 2);
    unsigned flags = ref->repeats | (ref->home.size ? HAS_HOME : 0);
    CODEC(codec, flags, 1);
    ref->repeats = flags & ~(unsigned)HAS_HOME;
    if (flags & HAS_HOME)
        codec_counted(codec, &ref->home, 1);
    if (ref->repeats)
        timer_key_codec(codec, &ref->origin);
    else
        ref->origin = ref->home.size ? timer_home_decode(ref->home).origin : ref->key;
    codec_rest(codec, &ref->unique_key);
}

static void key_state_codec(struct codec *codec, struct key_state *state)
{
    unsigned kind = state->kind | (state->history.size ? HAS_HISTORY : 0);
    CODEC(codec, kind, 1);
    state->kind = kind & ~(unsigned)HAS_HISTORY;
    if (kind & HAS_HISTORY)
        codec_counted(codec, &state->history, 2);
    if (state->kind == KEY_PENDING)
        timer_ref_codec(codec, &state->timer);
    if (state->kind == KEY_CANCELLED) {
        CODEC(codec, state->cancelled_ms, 8);
        codec_rest(codec, &state->request_id);
    }
}

struct key_state key_state_decode(struct bytes value, struct bytes business_key)
{
    struct key_state state = {.timer.business_key = business_key};
    struct codec codec = codec_reader(value);
    key_state_codec(&codec, &state);
    return state;
}

void key_state_encode(struct buffer *out, struct key_state state)
{
    struct codec codec = codec_writer(out);
    key_state_codec(&codec, &state);
}

struct key_state key_state_of_timer(struct timer_key key, const struct timer *timer)
{
    return (struct key_state){KEY_PENDING, timer_ref_of(key, timer), .history = timer->history};
}

/* An entry with a history also outlasts every resend id that its key has been sent with. */
static uint64_t expiry_of(const struct key_sink *sink, const struct key_state *state)
{
    if (state->kind == KEY_PENDING)
        return NEVER;
    return state->cancelled_ms +
           max_u64(CANCEL_TOKEN_MS, state->history.size ? sink->retention_ms : 0);
}

static void set_key_state(struct key_sink *sink, uint32_t topic, struct bytes business_key,
                          struct key_state state)
{
    uint8_t bytes[KEY_STATE_BYTES_MAX];
    struct buffer value = BUFFER_OVER(bytes);
    if (state.kind != KEY_FREE || state.history.size)
        key_state_encode(&value, state);

    struct index_key name;
    sink->set(sink, index_key_of(&name, topic, INDEX_BUSINESS_KEY, business_key),
              buffer_bytes(&value), expiry_of(sink, &state));
}

static void set_key(struct key_sink *sink, uint32_t topic, struct timer_key key, struct bytes value)
{
    struct timer timer = timer_decode(value);
    if (timer.business_key.size)
        set_key_state(sink, topic, timer.business_key, key_state_of_timer(key, &timer));
    if (timer.home.size)
        handle_entry_set(sink, topic, key.due_ms, &timer,
                         (struct handle_entry){.key = key, .business_key = timer.business_key});
}

static void copy_token_by_key(const struct record *record, struct bytes time, struct key_sink *sink)
{
    struct index_key name;
    struct unpacker key = {.rest = record->cancel_token};
    struct bytes id = unpack_counted(&key, 1);
    if (key.rest.size && key.rest.size <= BUSINESS_KEY_BYTES_MAX)
        sink->set(sink, key_history_name(&name, record->topic, INDEX_TOKEN_BY_KEY, key.rest, id),
                  time, record->time_ms + CANCEL_TOKEN_MS);
}

static void set_entry(const struct record *record, struct key_sink *sink)
{
    struct index_key name;
    struct bytes given = record->entry_name;
    sink->set(sink, index_key_of(&name, record->topic, given.data[0], bytes_after(given, 1)),
              record->value, record->expires_ms);
}

void keys_changed_by(const struct record *record, struct key_sink *sink)
{
    if (record->type == RECORD_SCHEDULE)
        set_key(sink, record->topic, record->key, record->timer);
    if (record->type == RECORD_KEY_ENTRY)
        set_entry(record, sink);
    if (record->type == RECORD_KEY_EVENTS)
        key_history_store(sink, record->topic, record->history_key, record->history);
    if (record->repeats && record->history.size)
        key_history_store(sink, record->topic, record->business_key, record->history);

    /* After a repeat fires, the RECORD_SCHEDULE that follows overwrites the key's entry. The same
     * holds after a replacement, whose RECORD_CANCEL therefore names no key. */
    bool in_key_state = record->reason == CANCEL_BY_KEY && record->cancel_token.size;
    if (record->business_key.size && !record->repeats)
        set_key_state(sink, record->topic, record->business_key,
                      (struct key_state){
                          in_key_state ? KEY_CANCELLED : KEY_FREE, .cancelled_ms = record->time_ms,
                          .request_id = record->cancel_token, .history = record->history});

    if (record->cancel_token.size && !in_key_state) {
        struct index_key name;
        uint8_t time[8];
        pack_at(time, record->time_ms, sizeof(time));
        sink->set(sink,
                  index_key_of(&name, record->topic, INDEX_CANCEL_TOKEN, record->cancel_token),
                  bytes_of(time, sizeof(time)), record->time_ms + CANCEL_TOKEN_MS);
        if (record->type == RECORD_CANCEL_TOKEN)
            copy_token_by_key(record, bytes_of(time, sizeof(time)), sink);
    }
}

static void set_in_index(struct key_sink *sink, struct bytes name, struct bytes value,
                         uint64_t expires_ms)
{
    struct keys *keys = CONTAINER_OF(sink, struct keys, sink);
    if (index_key_kind(name) == INDEX_BUSINESS_KEY) {
        uint64_t hash = index_key_hash(name);
        key_filter_prefetch(&keys->filter, hash);
        recent_keys_prefetch(&keys->recent, hash);
        ARRAY_PUSH(&keys->changed, {hash, keys->applying});
    }
    if (value.size)
        keys->index->put(keys->index, name, value, expires_ms);
    else
        keys->index->remove(keys->index, name);
    keys->unapplied = true;
}

void keys_init(struct keys *keys, struct key_index *index, uint64_t retention_ms,
               size_t filter_bytes)
{
    *keys = (struct keys){index, .sink = {set_in_index, retention_ms}};
    key_filter_init(&keys->filter, filter_bytes);
    recent_keys_init(&keys->recent, 2 * filter_bytes);
}

void keys_deinit(struct keys *keys)
{
    free(keys->changed.items);
    recent_keys_deinit(&keys->recent);
    key_filter_deinit(&keys->filter);
}

/* The filter and the cache are updated only now, when the prefetches have had time to arrive. */
static enum status apply_batch(struct keys *keys, struct error *error)
{
    ARRAY_EACH (key, &keys->changed) {
        key_filter_add(&keys->filter, key->hash);
        recent_keys_note(&keys->recent, key->hash, key->record);
    }
    keys->changed.count = 0;
    return keys->index->apply(keys->index, error);
}

void keys_apply(struct keys *keys, const struct record *record)
{
    keys->applying = (struct extent){record->position, record->size};
    keys_changed_by(record, &keys->sink);

    if (record->type == RECORD_TOPIC_DELETE && keys->changed_at) {
        struct index_key first;
        struct index_key end;
        keys->index->remove_range(keys->index,
                                  index_key_of(&first, record->topic, 0, (struct bytes){0}),
                                  index_key_of(&end, record->topic + 1, 0, (struct bytes){0}));
        keys->unapplied = true;
    }
    if (keys->unapplied)
        keys->changed_at = record->position + record->size;
}

struct key_entry keys_progress(struct progress_entry *space, uint64_t salt, uint64_t position)
{
    pack_at(space->value, salt, 8);
    pack_at(space->value + 8, position, 8);
    return (struct key_entry){index_key_of(&space->name, 0, INDEX_PROGRESS, (struct bytes){0}),
                              bytes_of(space->value, sizeof(space->value)), NEVER};
}

enum status keys_publish(struct keys *keys, uint64_t salt, struct error *error)
{
    if (!keys->unapplied)
        return STATUS_OK;
    /* Replay never lowers the progress of an index that is ahead of it. */
    keys->reached = max_u64(keys->reached, keys->changed_at);
    struct progress_entry space;
    struct key_entry progress = keys_progress(&space, salt, keys->reached);
    keys->index->put(keys->index, progress.key, progress.value, progress.expires_ms);

    TRY(apply_batch(keys, error));
    keys->unapplied = false;
    return STATUS_OK;
}

enum status keys_check(struct keys *keys, uint64_t salt, uint64_t log_end, struct error *error)
{
    struct index_key name;
    struct buffer progress = {0};
    enum status status = keys->index->get(
        keys->index, index_key_of(&name, 0, INDEX_PROGRESS, (struct bytes){0}), &progress, error);
    struct unpacker in = {.rest = buffer_bytes(&progress)};
    uint64_t owner = unpack_u64(&in);
    uint64_t position = unpack_u64(&in);
    buffer_deinit(&progress);
    TRY(status);

    if (!in.failed && owner != salt)
        return error_set(error, STATUS_DAMAGED, "it belongs to another data folder");
    if (position < keys->changed_at)
        return error_set(error, STATUS_DAMAGED, "it is missing, or older than the checkpoint");
    if (position > log_end)
        return error_set(error, STATUS_DAMAGED, "it is ahead of the log");
    keys->reached = position;
    if (in.failed)
        key_filter_trust(&keys->filter); /* every batch has the progress, so there has been none */
    return STATUS_OK;
}

struct entry_search {
    struct key_sink sink;
    struct bytes name;
    struct buffer *value;
    bool found;
};

static void keep_if_sought(struct key_sink *sink, struct bytes name, struct bytes value,
                           uint64_t expires_ms)
{
    (void)expires_ms;
    struct entry_search *search = CONTAINER_OF(sink, struct entry_search, sink);
    if (!bytes_equal(name, search->name))
        return;
    search->found = true;
    buffer_append(search->value, value);
}

bool keys_read_recent(const struct keys *keys, struct files *files, struct log_files *log_files,
                      uint64_t log_end, struct bytes name, struct buffer *value)
{
    struct extent place = recent_keys_find(&keys->recent, index_key_hash(name), log_end);
    uint8_t space[RECENT_RECORD_BYTES_MAX];
    struct record record;
    struct entry_search search = {{.set = keep_if_sought}, name, .value = value};
    if (place.size && log_read_cached(files, log_files, place, &BUFFER_OVER(space), &record))
        keys_changed_by(&record, &search.sink);
    return search.found;
}

static enum status names_timer(struct key_index *index, uint32_t topic, struct bytes business_key,
                               struct timer_key key, bool *names, struct error *error)
{
    struct index_key name;
    struct buffer entry = {0};
    enum status status = index->get(
        index, index_key_of(&name, topic, INDEX_BUSINESS_KEY, business_key), &entry, error);
    struct key_state state = key_state_decode(buffer_bytes(&entry), business_key);
    *names = state.kind == KEY_PENDING && timer_key_equal(state.timer.key, key);
    buffer_deinit(&entry);
    return status;
}

enum status keys_find_timer(struct key_index *index, struct timers *timers, uint32_t topic,
                            struct timer_key key, struct buffer *value, struct error *error)
{
    size_t start = value->size;
    TRY(timers_read(timers, topic, key, value, error));
    if (value->size == start)
        return STATUS_OK;
    struct bytes business_key = timer_decode(bytes_after(buffer_bytes(value), start)).business_key;
    bool is_pending = false;
    if (business_key.size)
        TRY(names_timer(index, topic, business_key, key, &is_pending, error));
    if (is_pending)
        return STATUS_OK;
    value->size = start;
    return timers_find(timers, topic, key, value, error);
}

struct rebuild {
    struct timer_walk walk;
    struct keys *keys;
    size_t count;
    size_t failed_reads;     /* in a row */
    struct timer_key unread; /* to be tried again */
};

static bool rebuild_one(struct timer_walk *walk, struct timer_key key, struct bytes value)
{
    struct rebuild *rebuild = CONTAINER_OF(walk, struct rebuild, walk);
    if (walk->repair != REPAIR_NONE && ++rebuild->failed_reads < REBUILD_READS) {
        rebuild->unread = key;
        return false;
    }
    rebuild->failed_reads = 0;
    set_key(&rebuild->keys->sink, walk->topic, key, value);
    return ++rebuild->count % REBUILD_BATCH != 0;
}

/* A schedule is passed over, since the record that ended its timer may be unreadable. So is the
 * rest of a file after damage. */
static enum status replay_file(struct keys *keys, const struct timers *timers, uint64_t start,
                               uint64_t end, struct error *error)
{
    struct log_scan scan;
    struct record record;
    struct error unreadable;
    enum status status = STATUS_OK;
    log_scan_init(&scan, timers->log->files, timers->log->log_files, start);
    for (size_t count = 1; status == STATUS_OK && scan.position < end &&
                           log_scan_next(&scan, end, &record, &unreadable) == STATUS_OK;
         count++) {
        if (record.type != RECORD_SCHEDULE && !handle_entry_sets_marker(&record) &&
            catalog_topic(timers->catalog, record.topic))
            keys_changed_by(&record, &keys->sink);
        if (count % REBUILD_BATCH == 0)
            status = apply_batch(keys, error);
    }
    log_scan_deinit(&scan);
    return status;
}

static enum status replay_log(struct keys *keys, const struct timers *timers, struct error *error)
{
    const struct log_files *log_files = timers->log->log_files;
    uint64_t end = timers->log->position;
    for (size_t i = 0; i < log_files->bases.count; i++) {
        uint64_t next = i + 1 < log_files->bases.count ? log_files->bases.items[i + 1] : end;
        TRY(replay_file(keys, timers, log_files->bases.items[i], min_u64(next, end), error));
    }
    return STATUS_OK;
}

enum status keys_rebuild(struct keys *keys, struct timers *timers, struct error *error)
{
    TRY(keys->index->clear(keys->index, error));
    if (keys->changed_at == 0)
        return STATUS_OK;

    TRY(replay_log(keys, timers, error));
    HASH_EACH (topic, timers->catalog->topics) {
        struct rebuild rebuild = {{.topic = topic->id, .until_ms = NEVER, .visit = rebuild_one},
                                  .keys = keys};
        while (rebuild.walk.from.due_ms != NEVER) {
            rebuild.unread = TIMER_KEY_NEVER;
            TRY(timers_walk(timers, &rebuild.walk, error));
            rebuild.walk.from = timer_key_min(rebuild.walk.from, rebuild.unread);
            TRY(apply_batch(keys, error));
        }
    }
    /* The progress goes in last, so a rebuild that is cut short starts again. */
    keys->unapplied = true;
    return keys_publish(keys, timers->cache->files->salt, error);
}
