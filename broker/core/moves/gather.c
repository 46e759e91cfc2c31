#include "broker/core/moves/gather.h"

#include "base/arena.h"
#include "base/id_set.h"
#include "broker/core/moves/read_ahead.h"
#include "broker/core/topics.h"
#include "proto/model/properties.h"
#include "store/keys/handle_entry.h"
#include "store/keys/key_history.h"

/* A batch is one record, which has room for the largest timer and seven times this size: for each
 * of five kinds of entries, for the other timers, and for the changes. */
enum {
    BATCH_BYTES_MAX = 448 * KIB,

    ITEM_OVERHEAD_BYTES = 200, /* at most, in a batch: its lengths, and two homes */
    ITEMS_MAX = 2048,          /* of one kind, which bounds the work of one turn on both sides */
    VISITS_MAX = 16 * ITEMS_MAX,
    READ_MS_MAX = 10, /* on a slow disk, so that firings and look-ups get their turn */
};

/* The last change to one entry of the key index. */
struct change {
    struct gathered item;
    UT_hash_handle hh;
};

struct gather {
    struct job job;
    struct core *core;
    struct arena fixed;
    struct gather_plan plan;
    struct bytes self;
    struct bytes owners;
    struct bytes previous_owners;
    size_t bytes_max;
    struct key_choice to_move;
    _Atomic bool abandoned;

    /* The dispatch thread's, until it has finished. */
    struct read_ahead *read_ahead; /* only for GATHER_KEYS */
    bool has_read_ahead;           /* instead of gathering, which is still to be done */
    struct arena found;
    gathered_list items;
    size_t bytes;
    struct gather_cursor until;
    struct error obstacle;

    /* The event loop's. */
    bool finished;
    struct key_sink sink;
    const struct record *applying;
    struct arena noted;
    struct change *changes;
    size_t change_bytes;
    struct bytes limit; /* unless it is empty, no key from this one on may be given */
    struct id_set cancelled;
};

static bool is_moving(const struct gather *gather, struct bytes key)
{
    return bytes_equal(names_choose(gather->owners, key), gather->plan.taker) &&
           bytes_equal(names_choose(gather->previous_owners, key), gather->self);
}

static bool is_still_to_move(const struct key_choice *choice, struct bytes key)
{
    const struct gather *gather = CONTAINER_OF(choice, const struct gather, to_move);
    return !key_before(key, gather->plan.from.name) && is_moving(gather, key);
}

static struct bytes keep(struct arena *arena, struct bytes bytes)
{
    return bytes.size ? arena_copy(arena, bytes) : (struct bytes){0};
}

static struct gathered copy_entry(struct arena *arena, struct key_entry entry)
{
    return (struct gathered){
        .entry = {keep(arena, entry.key), keep(arena, entry.value), entry.expires_ms}};
}

static size_t size_of(const struct gathered *item)
{
    return ITEM_OVERHEAD_BYTES + item->timer.size + item->entry.key.size + item->entry.value.size;
}

/* Sets `*key` to the business key of the half message that a record stores, if that is moving. Such
 * a key stays until the transaction has ended, because only this group can commit it. */
static bool half_needs_key(const struct gather *gather, const struct catalog *catalog,
                           struct record record, struct bytes *key)
{
    if (!transaction_show_half(catalog, &record) || record.topic != gather->plan.topic)
        return false;
    *key = properties_find(record.message.properties, BYTES(PROPERTY_DUE_KEY));
    return key->size && !key_before(*key, gather->plan.from.name) && is_moving(gather, *key);
}

/* ---- On the dispatch thread ---- */

static void add(struct gather *gather, struct gathered item)
{
    gather->bytes += size_of(&item);
    ARRAY_PUSH(&gather->items, item);
}

static bool stop_at(struct gather *gather, struct bytes key)
{
    bool earlier = key_in_range(key, (struct bytes){0}, gather->until.name);
    if (earlier)
        gather->until.name = keep(&gather->found, key);
    return earlier;
}

/* Over the entries that start with `prefix`. */
struct index_scan {
    struct key_visitor visitor;
    struct gather *gather;
    struct bytes prefix;
    struct bytes first_key;
    size_t visits;
    size_t first_item;
    size_t first_bytes;
};

static bool is_full(struct index_scan *scan)
{
    const struct gather *gather = scan->gather;
    return ++scan->visits > VISITS_MAX || gather->items.count - scan->first_item >= ITEMS_MAX ||
           gather->bytes - scan->first_bytes >= gather->bytes_max;
}

/* The index keeps a cancel token under its id, and a copy under its key for this scan to find. */
static void add_token(struct gather *gather, struct key_entry copy, struct bytes key)
{
    struct index_key name;
    struct bytes start =
        key_history_name(&name, gather->plan.topic, INDEX_TOKEN_BY_KEY, key, (struct bytes){0});
    uint8_t bytes[CANCEL_TOKEN_BYTES_MAX];
    struct buffer token = BUFFER_OVER(bytes);
    pack_counted(&token, bytes_head(bytes_after(copy.key, start.size), UINT8_MAX), 1);
    buffer_append(&token, key);
    copy.key = index_key_of(&name, gather->plan.topic, INDEX_CANCEL_TOKEN, buffer_bytes(&token));
    add(gather, copy_entry(&gather->found, copy));
}

/* The scan always gets past its first key, and never stops in the middle of one. */
static bool visit_keyed(struct key_visitor *visitor, struct key_entry entry)
{
    struct index_scan *scan = CONTAINER_OF(visitor, struct index_scan, visitor);
    struct gather *gather = scan->gather;
    struct index_key space;
    struct bytes key = index_key_owner(entry.key, &space);
    if (!bytes_start_with(entry.key, scan->prefix) ||
        !key_in_range(key, (struct bytes){0}, gather->until.name))
        return false;
    if (!scan->first_key.size)
        scan->first_key = keep(&gather->found, key);
    if (is_full(scan) && !bytes_equal(key, scan->first_key))
        return !stop_at(gather, key);
    if (!is_moving(gather, key) || gather->bytes - scan->first_bytes > BATCH_BYTES_MAX)
        return true; /* a single key with so many entries loses the rest */

    enum index_key_kind kind = index_key_kind(entry.key);
    struct key_state state =
        kind == INDEX_BUSINESS_KEY ? key_state_decode(entry.value, key) : (struct key_state){0};
    if (state.kind == KEY_PENDING)
        entry.value.size = 0; /* the timer stands for it */
    struct gathered item = copy_entry(&gather->found, entry);
    item.key = state.timer.key;
    add(gather, item);
    if (kind == INDEX_TOKEN_BY_KEY)
        add_token(gather, entry, key);
    return true;
}

static enum status scan_keyed(struct gather *gather, struct key_index *index,
                              enum index_key_kind kind, struct error *error)
{
    /* The least key there is, since the entries before it belong to none. */
    struct bytes from = gather->plan.from.name.size ? gather->plan.from.name : BYTES("\0");
    struct index_key prefix;
    struct index_key first;
    struct index_scan scan = {{visit_keyed},
                              gather,
                              index_key_of(&prefix, gather->plan.topic, kind, (struct bytes){0}),
                              .first_item = gather->items.count,
                              .first_bytes = gather->bytes};
    return index->scan(index,
                       kind == INDEX_BUSINESS_KEY
                           ? index_key_of(&first, gather->plan.topic, kind, from)
                           : key_history_name(&first, gather->plan.topic, kind, from, BYTES("")),
                       &scan.visitor, error);
}

struct timer_scan {
    struct timer_walk walk;
    struct gather *gather;
    const struct catalog *catalog;
};

static bool visit_half(struct timer_walk *walk, struct timer_key timer_key, struct bytes value)
{
    struct timer_scan *scan = CONTAINER_OF(walk, struct timer_scan, walk);
    struct gather *gather = scan->gather;
    struct record record = {RECORD_SCHEDULE, .topic = walk->topic, .key = timer_key,
                            .timer = value};
    struct bytes key;
    if (walk->repair != REPAIR_NONE) {
        error_set(&gather->obstacle, STATUS_DAMAGED, "an open transaction is damaged on the disk");
        return false;
    }
    if (half_needs_key(gather, scan->catalog, record, &key) && stop_at(gather, key))
        error_set(&gather->obstacle, STATUS_BUSY, "an open transaction has the key \"%s\"",
                  bytes_show(key).text);
    return true;
}

static enum status stop_at_halves(struct gather *gather, struct timers *timers, struct error *error)
{
    const struct topic *halves = catalog_internal_topic(timers->catalog, BYTES(TRANSACTIONS_TOPIC));
    if (!halves || timer_counts_pending(&halves->counts) == 0)
        return STATUS_OK;
    struct timer_scan scan = {
        {halves->id, .until_ms = NEVER, .visit = visit_half}, gather, timers->catalog};
    while (scan.walk.from.due_ms != NEVER && gather->obstacle.status != STATUS_DAMAGED)
        TRY(timers_walk(timers, &scan.walk, error));
    if (gather->obstacle.status != STATUS_DAMAGED)
        return STATUS_OK;
    *error = gather->obstacle;
    return error->status;
}

static void note_damage(struct gather *gather, struct bytes business_key)
{
    error_set(&gather->obstacle, STATUS_DAMAGED,
              "a timer with the key \"%s\" is damaged on the disk", bytes_show(business_key).text);
    error_hint(&gather->obstacle, "wait while another node's copy is fetched, or cancel it");
}

static enum status read_timers(struct gather *gather, struct timers *timers, struct error *error)
{
    struct buffer value = {0};
    enum status status = STATUS_OK;
    size_t bytes = 0;
    struct clock *clock = gather->core->clock;
    uint64_t until_ms = clock_monotonic_ms(clock) + READ_MS_MAX;
    ARRAY_EACH (item, &gather->items) {
        struct index_key space;
        struct bytes key = index_key_owner(item->entry.key, &space);
        if (!item->key.id || !key_in_range(key, (struct bytes){0}, gather->until.name))
            continue;
        if (bytes >= gather->bytes_max || (bytes && clock_monotonic_ms(clock) > until_ms)) {
            stop_at(gather, key);
            break;
        }
        value.size = 0;
        status = read_ahead_get(gather->read_ahead, timers, key, item->key, &value, error);
        if (status != STATUS_OK)
            break;
        if (value.size && timer_decode(buffer_bytes(&value)).lost) {
            stop_at(gather, key);
            note_damage(gather, key);
            break;
        }
        item->timer = keep(&gather->found, buffer_bytes(&value));
        bytes += value.size;
    }
    buffer_deinit(&value);
    return status;
}

static enum status read_keys(struct gather *gather, const struct job_tools *tools,
                             struct error *error)
{
    static const enum index_key_kind kinds[] = {INDEX_BUSINESS_KEY, INDEX_RESEND,
                                                INDEX_TOKEN_BY_KEY, INDEX_OUTCOME, INDEX_EVENT};
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        TRY(scan_keyed(gather, tools->key_index, kinds[i], error));
    TRY(stop_at_halves(gather, tools->timers, error));
    return read_timers(gather, tools->timers, error);
}

static bool visit_timer(struct timer_walk *walk, struct timer_key key, struct bytes value)
{
    struct gather *gather = CONTAINER_OF(walk, struct timer_scan, walk)->gather;
    if (walk->repair != REPAIR_NONE)
        note_damage(gather, timer_decode(value).business_key);
    else
        add(gather, (struct gathered){.timer = keep(&gather->found, value), .key = key});
    return gather->bytes < gather->bytes_max && gather->items.count < ITEMS_MAX;
}

static enum status read_any_timers(struct gather *gather, struct timers *timers,
                                   struct error *error)
{
    struct timer_scan scan = {
        {gather->plan.topic, gather->plan.from.timer, NEVER, .visit = visit_timer},
        .gather = gather};
    TRY(timers_walk(timers, &scan.walk, error));
    gather->until.timer = scan.walk.from;
    return STATUS_OK;
}

static bool visit_unkeyed(struct key_visitor *visitor, struct key_entry entry)
{
    struct index_scan *scan = CONTAINER_OF(visitor, struct index_scan, visitor);
    struct gather *gather = scan->gather;
    if (!bytes_start_with(entry.key, scan->prefix))
        return false;
    if (is_full(scan))
        return !stop_at(gather, entry.key);
    /* The heir knows better what has become of the timers that it was given. */
    if (index_key_kind(entry.key) != INDEX_HANDLE ||
        !bytes_equal(handle_entry_decode(entry.value).taker, gather->plan.taker))
        add(gather, copy_entry(&gather->found, entry));
    return true;
}

/* The tokens of cancels by handle, the resend ids of sends without a key, and where handles lead.
 */
static enum status read_unkeyed(struct gather *gather, struct key_index *index, struct error *error)
{
    struct index_key spaces[3];
    uint32_t topic = gather->plan.topic;
    const struct bytes prefixes[] = {
        index_key_of(&spaces[0], topic, INDEX_CANCEL_TOKEN, BYTES("\0")),
        key_history_name(&spaces[1], topic, INDEX_RESEND, BYTES(""), BYTES("")),
        index_key_of(&spaces[2], topic, INDEX_HANDLE, BYTES("")),
    };
    struct bytes from = gather->plan.from.name;
    struct index_scan scan = {{visit_unkeyed}, .gather = gather};
    for (size_t i = 0; i < COUNT_OF(prefixes) && !gather->until.name.size; i++) {
        scan.prefix = prefixes[i];
        TRY(index->scan(index, key_before(from, prefixes[i]) ? prefixes[i] : from, &scan.visitor,
                        error));
    }
    return STATUS_OK;
}

static enum status run(struct job *job, const struct job_tools *tools, struct error *error)
{
    struct gather *gather = CONTAINER_OF(job, struct gather, job);
    job->stays = gather->read_ahead && !gather->abandoned &&
                 read_ahead_fill(gather->read_ahead, tools->timers, &gather->to_move);
    gather->has_read_ahead |= job->stays;
    if (gather->has_read_ahead || gather->abandoned)
        return STATUS_OK;
    if (gather->plan.kind == GATHER_KEYS)
        return read_keys(gather, tools, error);
    if (gather->plan.kind == GATHER_TIMERS)
        return read_any_timers(gather, tools->timers, error);
    return read_unkeyed(gather, tools->key_index, error);
}

/* ---- On the event loop ---- */

static void forget_changes(struct gather *gather)
{
    struct change *first = gather->changes;
    HASH_CLEAR(hh, gather->changes);
    HASH_EACH (change, first)
        free(change);
    arena_clear(&gather->noted);
    gather->change_bytes = gather->limit.size = 0;
}

static void ask_dispatch(struct gather *gather)
{
    gather->job.position = store_end(&gather->core->store);
    store_ask_dispatch(&gather->core->store, &gather->job);
}

static void finish(struct job *job, bool ran)
{
    struct gather *gather = CONTAINER_OF(job, struct gather, job);
    if (ran && gather->has_read_ahead && !gather->abandoned) {
        /* That took so long that the changes meanwhile would have cut the batch short. */
        gather->has_read_ahead = false;
        forget_changes(gather);
        ask_dispatch(gather);
        return;
    }
    if (ran && gather->read_ahead && !gather->abandoned)
        read_ahead_keep(gather->core, gather->read_ahead);
    else
        read_ahead_destroy(gather->read_ahead);
    gather->finished = true;
    if (!ran)
        job->status = error_set(&job->error, STATUS_BUSY, "the broker is stopping");
    if (gather->abandoned)
        gather_destroy(gather);
}

static void limit_to(struct gather *gather, struct bytes key)
{
    if (key_in_range(key, (struct bytes){0}, gather->limit))
        gather->limit = keep(&gather->noted, key);
}

static void note_change(struct key_sink *sink, struct bytes name, struct bytes value,
                        uint64_t expires_ms)
{
    struct gather *gather = CONTAINER_OF(sink, struct gather, sink);
    const struct record *record = gather->applying;
    struct index_key space;
    struct bytes key = index_key_owner(name, &space);
    if (!key.size || !key_in_range(key, gather->plan.from.name, gather->limit) ||
        (gather->finished && !key_in_range(key, (struct bytes){0}, gather->until.name)) ||
        !is_moving(gather, key))
        return;
    gather->change_bytes += ITEM_OVERHEAD_BYTES + name.size + value.size + record->timer.size;
    if (gather->change_bytes > BATCH_BYTES_MAX) {
        limit_to(gather, key);
        return;
    }

    struct gathered item = copy_entry(&gather->noted, (struct key_entry){name, value, expires_ms});
    if (record->type == RECORD_SCHEDULE) {
        item.timer = keep(&gather->noted, record->timer);
        item.key = record->key;
    }
    struct change *change;
    HASH_FIND(hh, gather->changes, name.data, (unsigned)name.size, change);
    if (!change) {
        change = NEW(struct change);
        HASH_ADD_KEYPTR(hh, gather->changes, item.entry.key.data, (unsigned)name.size, change);
    }
    change->item = item;
}

struct gather *gather_start(struct core *core, struct gather_plan plan)
{
    const struct topic *topic = catalog_topic(&core->store.catalog, plan.topic);
    struct gather *gather = NEW(struct gather);
    *gather = (struct gather){
        .job = {.run = run, .finish = finish},
        .core = core,
        .plan = plan,
        .self = core_name(core),
        /* A batch is an atomic group, which no checkpoint can fall inside. */
        .bytes_max = min_u64(core->store.options.checkpoint_bytes / 32 + 1, BATCH_BYTES_MAX),
        .to_move.includes = is_still_to_move,
        .read_ahead = plan.kind == GATHER_KEYS ? read_ahead_claim(core, &plan) : NULL,
        .sink = {.set = note_change, .retention_ms = core->settings->retention_ms},
    };
    gather->plan.taker = keep(&gather->fixed, plan.taker);
    gather->plan.from.name = keep(&gather->fixed, plan.from.name);
    gather->owners = keep(&gather->fixed, topic->key_owners);
    gather->previous_owners =
        keep(&gather->fixed, key_move_decode(topic->key_move).previous_owners);
    ask_dispatch(gather);
    return gather;
}

void gather_destroy(struct gather *gather)
{
    if (!gather)
        return;
    gather->abandoned = true;
    if (!gather->finished)
        return;
    forget_changes(gather);
    id_set_deinit(&gather->cancelled);
    free(gather->items.items);
    arena_clear(&gather->found);
    arena_clear(&gather->fixed);
    free(gather);
}

void gather_apply(struct gather *gather, const struct record *record)
{
    struct bytes key;
    bool ours = record->topic == gather->plan.topic;
    if (gather->plan.kind == GATHER_TIMERS && ours && record->type == RECORD_CANCEL)
        id_set_add(&gather->cancelled, record->key.id);
    if (gather->plan.kind != GATHER_KEYS)
        return;
    gather->applying = record;
    if (ours)
        keys_changed_by(record, &gather->sink);
    else if (record->type == RECORD_SCHEDULE &&
             half_needs_key(gather, &gather->core->store.catalog, *record, &key))
        limit_to(gather, key);
}

const struct gather_plan *gather_plan(const struct gather *gather)
{
    return &gather->plan;
}

bool gather_finished(const struct gather *gather)
{
    return gather->finished;
}

static bool is_given(const struct gather *gather, const struct gathered *item, struct bytes until)
{
    struct index_key space;
    if (gather->plan.kind == GATHER_KEYS)
        return (item->timer.size || item->entry.value.size) &&
               key_in_range(index_key_owner(item->entry.key, &space), (struct bytes){0}, until);
    const struct topic *topic = catalog_topic(&gather->core->store.catalog, gather->plan.topic);
    return !item->timer.size || (!fired_watermark_covers(&topic->fired, item->key) &&
                                 !id_set_contains(&gather->cancelled, item->key.id));
}

static int compare_items(const void *left, const void *right)
{
    const struct gathered *a = left;
    const struct gathered *b = right;
    if (!a->timer.size != !b->timer.size)
        return a->timer.size ? -1 : 1;
    if (a->timer.size)
        return timer_key_before(b->key, a->key) - timer_key_before(a->key, b->key);
    return bytes_compare(a->entry.key, b->entry.key);
}

void gather_result(const struct gather *gather, struct gather_result *result)
{
    if (gather->job.status != STATUS_OK) {
        *result = (struct gather_result){.stuck = true, .obstacle = gather->job.error};
        return;
    }
    *result = (struct gather_result){gather->until, .obstacle = gather->obstacle};
    struct bytes *until = &result->until.name;
    if (gather->limit.size && key_in_range(gather->limit, (struct bytes){0}, *until))
        *until = gather->limit;
    ARRAY_EACH (item, &gather->items) {
        const struct change *change;
        HASH_FIND(hh, gather->changes, item->entry.key.data, (unsigned)item->entry.key.size,
                  change);
        if (!change && is_given(gather, item, *until))
            ARRAY_PUSH(&result->items, *item);
    }
    HASH_EACH (change, gather->changes)
        if (is_given(gather, &change->item, *until))
            ARRAY_PUSH(&result->items, change->item);
    if (result->items.count > 1)
        qsort(result->items.items, result->items.count, sizeof(struct gathered), compare_items);
    result->stuck = until->size && bytes_equal(*until, gather->plan.from.name);
}
