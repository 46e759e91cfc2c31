#include "broker/core/timers/key_overlay.h"

#include "base/random.h"
#include "store/log/log_read.h"

enum {
    ENTRY_BYTES_USUAL = 256,
    CHANGES_MIN = 4096,
    JOB_NAMES_MIN = 64,
    WHOLE_TIMERS_MAX = 1024,    /* at a time */
    WHOLE_BYTES_MAX = 24 * MIB, /* of those that have been read; the last may pass it */
    ANSWER_MS = 250,            /* how long an answer waits for its request to be tried again */
};

/* In place of a value's size: there was no room to read that whole timer. */
#define NOT_READ UINT32_MAX

enum lookup_state {
    ASKED,
    ANSWERED,
    FAILED
};

struct lookup {
    enum lookup_state state;
    bool whole;                   /* a whole timer, which is kept for a single turn */
    bool used;                    /* some request has had this answer */
    const struct lookup_job *job; /* if asked */
    uint64_t until_ms;            /* monotonic; if answered */
    struct bytes value;
    struct link link;
    UT_hash_handle hh;
    uint8_t name[];
};

struct lookup_job {
    struct job job;
    struct key_overlay *key_overlay;
    size_t count;
    struct buffer names;  /* each counted */
    struct buffer values; /* the same, in the same order */
    uint64_t committed;   /* how far the log may be read */
    size_t whole_bytes;   /* its part of the overlay's */
    bool too_early;       /* it must run again, once dispatch has got that far */
};

static struct key_filter *filter_of(const struct key_overlay *key_overlay)
{
    return &key_overlay->store->dispatch.keys.filter;
}

static struct lookup *find(const struct key_overlay *key_overlay, struct bytes name)
{
    if (!key_overlay->entries)
        return NULL;
    struct lookup *entry;
    unsigned hash = (unsigned)index_key_hash(name);
    HASH_FIND_BYHASHVALUE(hh, key_overlay->entries, name.data, (unsigned)name.size, hash, entry);
    return entry;
}

static struct lookup *add(struct key_overlay *key_overlay, struct bytes name)
{
    struct lookup *entry = memory_allocate(sizeof(*entry) + name.size);
    *entry = (struct lookup){.state = ASKED};
    memcpy(entry->name, name.data, name.size);
    HASH_ADD_BYHASHVALUE(hh, key_overlay->entries, name, (unsigned)name.size,
                         (unsigned)index_key_hash(name), entry);
    return entry;
}

static void forget(struct key_overlay *key_overlay, struct lookup *entry)
{
    if (entry->whole)
        key_overlay->whole_bytes -= entry->value.size;
    key_overlay->whole_count -= entry->whole;
    link_remove(&entry->link);
    ASSERT(key_overlay->entries);
    HASH_DELETE(hh, key_overlay->entries, entry);
    free((void *)entry->value.data);
    free(entry);
}

static void settle(struct key_overlay *key_overlay, struct lookup *entry, enum lookup_state state,
                   struct bytes value)
{
    ASSERT(entry->state == ASKED);
    entry->state = state;
    entry->until_ms = key_overlay->now_ms + ANSWER_MS;
    entry->value = bytes_of(value.size ? bytes_duplicate(value) : NULL, value.size);
    if (entry->whole)
        key_overlay->whole_bytes += value.size;
    list_push(entry->whole || state == FAILED ? &key_overlay->for_one_turn : &key_overlay->answered,
              &entry->link);
}

static void note_change(struct key_sink *sink, struct bytes name, struct bytes value,
                        uint64_t expires_ms)
{
    (void)expires_ms;
    struct key_overlay *key_overlay = CONTAINER_OF(sink, struct key_overlay, sink);
    if (index_key_kind(name) == INDEX_EVENT)
        return; /* these are only ever scanned, by the dispatch thread */
    key_changes_set(&key_overlay->changed, name, value, store_end(key_overlay->store),
                    key_overlay->applying_firing ? CHANGE_BY_FIRING : CHANGE_BY_REQUEST);
    struct lookup *overruled = find(key_overlay, name);
    if (overruled)
        forget(key_overlay, overruled);
}

void key_overlay_init(struct key_overlay *key_overlay, struct store *store, size_t budget_bytes)
{
    uint64_t changes_max = max_u64(budget_bytes / ENTRY_BYTES_USUAL, CHANGES_MIN);
    *key_overlay = (struct key_overlay){
        .store = store,
        .changes = {.limit = changes_max, .headroom = changes_max / 2},
        .sink.set = note_change,
    };
    key_changes_init(&key_overlay->changed, changes_max);
    list_init(&key_overlay->answered);
    list_init(&key_overlay->for_one_turn);
}

static void job_destroy(struct lookup_job *job)
{
    if (!job)
        return;
    buffer_deinit(&job->names);
    buffer_deinit(&job->values);
    free(job);
}

void key_overlay_deinit(struct key_overlay *key_overlay)
{
    job_destroy(key_overlay->for_reader);
    job_destroy(key_overlay->for_dispatch);
    job_destroy(key_overlay->for_dispatch_later);
    fair_share_deinit(&key_overlay->changes);
    key_changes_deinit(&key_overlay->changed);
    buffer_deinit(&key_overlay->scratch);
    while (key_overlay->entries)
        forget(key_overlay, key_overlay->entries);
}

static struct cancel_slot *cancel_slot(struct key_overlay *key_overlay, struct timer_key key)
{
    return &key_overlay->cancels[random_next(&(struct random){key.id}) % CANCEL_SLOTS];
}

bool key_overlay_may_be_cancelled(struct key_overlay *key_overlay, struct timer_key key,
                                  uint64_t position)
{
    const struct cancel_slot *slot = cancel_slot(key_overlay, key);
    return (slot->id == key.id ? slot->end : slot->previous_end) > position;
}

static bool ends_in_its_turn(const struct record *record)
{
    return record->type == RECORD_FIRE ||
           (record->type == RECORD_CANCEL && record->reason == CANCEL_EXPIRED);
}

bool key_overlay_skips(const struct key_overlay *key_overlay, const struct record *record)
{
    size_t uncounted =
        HASH_COUNT(key_overlay->entries) + key_overlay->changed.counts[CHANGE_BY_FIRING];
    return ends_in_its_turn(record) && !key_overlay->store->following &&
           uncounted >= key_overlay->changes.limit / 2;
}

void key_overlay_apply(struct key_overlay *key_overlay, const struct record *record)
{
    /* A slave counts these too, since nothing else keeps its replay from piling them up. */
    key_overlay->applying_firing =
        (record->repeats || ends_in_its_turn(record)) && !key_overlay->store->following;
    if (!ends_in_its_turn(record) ||
        (record->history.size && !key_overlay_skips(key_overlay, record)))
        keys_changed_by(record, &key_overlay->sink);
    if (record->type != RECORD_CANCEL)
        return;

    /* A later question about the timer waits for dispatch, so only present ones need telling. */
    struct cancel_slot *slot = cancel_slot(key_overlay, record->key);
    *slot = (struct cancel_slot){record->key.id, store_end(key_overlay->store), slot->end};
    if (!key_overlay->entries)
        return;
    for (enum index_key_kind kind = INDEX_TIMER_HEAD; kind <= INDEX_TIMER_WHOLE; kind++) {
        struct index_key space;
        struct bytes name = index_key_of_timer(&space, record->topic, kind, record->key);
        if (find(key_overlay, name))
            note_change(&key_overlay->sink, name, (struct bytes){0}, NEVER);
    }
}

/* A timer's id is the position of the record that scheduled it. False if no such record can be read
 * there, which proves nothing: the disk may have failed. */
static bool read_from_log(const struct job_tools *tools, struct index_key_parts timer, uint64_t end,
                          struct buffer *out)
{
    struct buffer bytes = {0};
    struct record record;
    struct error error;
    bool found = log_read_at(tools->cache->files, tools->log_files, timer.key.id, end, &bytes,
                             &record, &error) == STATUS_OK &&
                 record.type == RECORD_SCHEDULE && record.topic == timer.topic &&
                 timer_key_equal(record.key, timer.key);
    if (found)
        buffer_append(out, record.timer);
    buffer_deinit(&bytes);
    return found;
}

static bool names_timer(struct index_key_parts parts)
{
    return parts.kind == INDEX_TIMER_HEAD || parts.kind == INDEX_TIMER_WHOLE;
}

static enum status read_value(struct lookup_job *asked, const struct job_tools *tools,
                              struct bytes name, struct error *error)
{
    struct buffer *out = &asked->values;
    struct index_key_parts parts = index_key_split(name);
    if (!names_timer(parts))
        return tools->key_index->get(tools->key_index, name, out, error);

    size_t start = out->size;
    if (parts.key.id >= tools->timers->log->position && parts.key.id < asked->committed)
        asked->too_early |= !read_from_log(tools, parts, asked->committed, out);
    else if (parts.kind == INDEX_TIMER_WHOLE)
        TRY(timers_read(tools->timers, parts.topic, parts.key, out, error));
    else
        TRY(keys_find_timer(tools->key_index, tools->timers, parts.topic, parts.key, out, error));
    /* The body comes last. */
    if (parts.kind == INDEX_TIMER_HEAD && out->size > start)
        out->size -= timer_decode(bytes_after(buffer_bytes(out), start)).message.body.size;
    return STATUS_OK;
}

static enum status run(struct job *job, const struct job_tools *tools, struct error *error)
{
    struct lookup_job *asked = CONTAINER_OF(job, struct lookup_job, job);
    struct buffer *values = &asked->values;
    for (struct unpacker names = {.rest = buffer_bytes(&asked->names)}; names.rest.size;) {
        struct bytes name = unpack_counted(&names, 2);
        bool whole = index_key_kind(name) == INDEX_TIMER_WHOLE;
        pack_u32(values, NOT_READ);
        if (whole && asked->key_overlay->whole_bytes >= WHOLE_BYTES_MAX)
            continue;
        size_t start = values->size;
        TRY(read_value(asked, tools, name, error));
        size_t size = values->size - start;
        if (size == 0 && index_key_kind(name) == INDEX_BUSINESS_KEY)
            key_filter_note_vain_lookups(filter_of(asked->key_overlay), 1);
        pack_at(values->data + start - 4, size, 4);
        if (whole) {
            asked->whole_bytes += size;
            asked->key_overlay->whole_bytes += size;
        }
    }
    return STATUS_OK;
}

static void finish(struct job *job, bool ran)
{
    struct lookup_job *asked = CONTAINER_OF(job, struct lookup_job, job);
    struct key_overlay *key_overlay = asked->key_overlay;
    key_overlay->whole_bytes -= asked->whole_bytes;
    asked->whole_bytes = 0;
    if (ran && asked->too_early) {
        asked->too_early = false;
        asked->values.size = 0;
        job->position = asked->committed;
        store_ask_dispatch(key_overlay->store, job);
        return;
    }
    if (ran && job->status != STATUS_OK) {
        key_overlay->error = job->error;
        error_wrap(&key_overlay->error, "cannot look up a timer");
        key_overlay->error.status = STATUS_IO;
        log_event(key_overlay->store->options.logger, LOG_ERROR, "%s",
                  error_line(&key_overlay->error).text);
    }

    struct unpacker values = {.rest = buffer_bytes(&asked->values)};
    for (struct unpacker names = {.rest = buffer_bytes(&asked->names)}; ran && names.rest.size;) {
        struct lookup *entry = find(key_overlay, unpack_counted(&names, 2));
        uint32_t size = unpack_u32(&values);
        struct bytes value = unpack_bytes(&values, size == NOT_READ ? 0 : size);
        if (!entry || entry->state != ASKED || entry->job != asked)
            continue;
        if (job->status != STATUS_OK)
            settle(key_overlay, entry, FAILED, (struct bytes){0});
        else if (size == NOT_READ)
            forget(key_overlay, entry); /* its request will ask again */
        else
            settle(key_overlay, entry, ANSWERED, value);
    }
    job_destroy(asked);
}

static struct lookup_job **job_for(struct key_overlay *key_overlay, struct index_key_parts parts)
{
    if (!names_timer(parts))
        return &key_overlay->for_reader;
    bool must_catch_up =
        parts.key.id >= store_committed(key_overlay->store) ||
        key_overlay_may_be_cancelled(key_overlay, parts.key, store_dispatched(key_overlay->store));
    return must_catch_up ? &key_overlay->for_dispatch_later : &key_overlay->for_dispatch;
}

static bool has_room_for_whole(const struct key_overlay *key_overlay)
{
    return key_overlay->whole_count < WHOLE_TIMERS_MAX &&
           key_overlay->whole_bytes < WHOLE_BYTES_MAX;
}

static void ask(struct key_overlay *key_overlay, struct bytes name)
{
    struct index_key_parts parts = index_key_split(name);
    enum index_key_kind kind = parts.kind;
    if (kind == INDEX_TIMER_WHOLE && !has_room_for_whole(key_overlay)) {
        key_overlay->deferred_whole = true;
        return;
    }
    struct lookup_job **job = job_for(key_overlay, parts);
    if (!*job) {
        *job = NEW(struct lookup_job);
        **job =
            (struct lookup_job){.job = {.run = run, .finish = finish}, .key_overlay = key_overlay};
    }
    pack_counted(&(*job)->names, name, 2);

    struct lookup *entry = add(key_overlay, name);
    entry->job = *job;
    entry->whole = kind == INDEX_TIMER_WHOLE;
    key_overlay->whole_count += entry->whole;
    key_overlay->asked_count += !entry->whole;

    /* In small jobs, the loop works on the first answers while the reader finds the next. */
    if (job == &key_overlay->for_reader &&
        ++(*job)->count >= JOB_NAMES_MIN + key_overlay->turn_count++ / 4) {
        store_ask_keys(key_overlay->store, &(*job)->job);
        *job = NULL;
    }
}

/* Finds a business key's value without another thread. If that takes a read, it is kept for
 * key_overlay_peek like a change that has been dispatched. */
static bool know_at_once(struct key_overlay *key_overlay, struct bytes name, struct bytes *value)
{
    if (!key_filter_may_hold(filter_of(key_overlay), index_key_hash(name)))
        return true;
    struct buffer *read = &key_overlay->scratch;
    read->size = 0;
    if (key_overlay->changed.counts[CHANGE_READ] >= key_overlay->changes.limit / 2 ||
        !store_read_recent_key(key_overlay->store, name, read))
        return false;
    *value = key_changes_set(&key_overlay->changed, name, buffer_bytes(read), 0, CHANGE_READ);
    return true;
}

enum status key_overlay_get(struct key_overlay *key_overlay, struct bytes name, struct bytes *value,
                            struct error *error)
{
    *value = (struct bytes){0};
    if (key_changes_find(&key_overlay->changed, name, value))
        return STATUS_OK;
    struct lookup *entry = find(key_overlay, name);
    if (!entry && index_key_kind(name) == INDEX_BUSINESS_KEY &&
        know_at_once(key_overlay, name, value))
        return STATUS_OK;
    if (!entry)
        ask(key_overlay, name);
    if (!entry || entry->state == ASKED)
        return error->status = STATUS_WOULD_BLOCK;
    *value = entry->value;
    entry->used = true;
    if (entry->state == FAILED) {
        *error = key_overlay->error;
        return error->status;
    }

    /* Its request may be waiting for a second answer, and must not lose this one meanwhile. */
    if (entry->state == ANSWERED && !entry->whole) {
        entry->until_ms = key_overlay->now_ms + ANSWER_MS;
        link_remove(&entry->link);
        list_push(&key_overlay->answered, &entry->link);
    }
    return STATUS_OK;
}

struct bytes key_overlay_peek(const struct key_overlay *key_overlay, struct bytes name)
{
    struct bytes value = {0};
    if (key_changes_find(&key_overlay->changed, name, &value))
        return value;
    const struct lookup *entry = find(key_overlay, name);
    return entry ? entry->value : value;
}

static void forget_old_answers(struct key_overlay *key_overlay)
{
    LIST_EACH (entry, &key_overlay->answered, struct lookup, link) {
        if (entry->until_ms > key_overlay->now_ms)
            break;
        forget(key_overlay, entry);
    }
}

void key_overlay_begin_turn(struct key_overlay *key_overlay)
{
    key_overlay->now_ms = clock_monotonic_ms(key_overlay->store->options.clock);
    key_changes_forget(&key_overlay->changed, store_dispatched(key_overlay->store));
}

bool key_overlay_end_turn(struct key_overlay *key_overlay, bool requests_wait)
{
    LIST_EACH (entry, &key_overlay->for_one_turn, struct lookup, link)
        if (entry->used || !requests_wait)
            forget(key_overlay, entry);
    if (!requests_wait)
        forget_old_answers(key_overlay);

    struct store *store = key_overlay->store;
    if (key_overlay->for_reader)
        store_ask_keys(store, &key_overlay->for_reader->job);
    if (key_overlay->for_dispatch) {
        key_overlay->for_dispatch->committed = store_committed(store);
        store_ask_dispatch(store, &key_overlay->for_dispatch->job);
    }
    if (key_overlay->for_dispatch_later) {
        key_overlay->for_dispatch_later->job.position = store_end(store);
        store_ask_dispatch(store, &key_overlay->for_dispatch_later->job);
    }
    key_overlay->for_reader = key_overlay->for_dispatch = key_overlay->for_dispatch_later = NULL;
    key_overlay->turn_count = 0;
    bool can_ask_again = key_overlay->deferred_whole && has_room_for_whole(key_overlay);
    key_overlay->deferred_whole = false;
    return can_ask_again;
}
