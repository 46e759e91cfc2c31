/* gather.c: starts a gather, and notes the changes that override what it reads. */
#include "broker/core/moves/gather_internal.h"
#include "store/keys/key_history.h"

/* The last change to one entry of the key index. */
struct change {
    struct gathered item;
    UT_hash_handle hh;
};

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
    if (ran && gather->must_run_again && !gather->abandoned) {
        /* That took so long that the changes meanwhile would have cut the batch short. */
        gather->must_run_again = false;
        forget_changes(gather);
        ask_dispatch(gather);
        return;
    }
    if (!ran)
        read_ahead_destroy(gather->read_ahead);
    else if (gather->abandoned)
        read_ahead_discard(gather->core, &gather->read_ahead);
    else
        gather->core->moves.read_ahead = gather->read_ahead;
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
        .job = {.run = gather_read, .finish = finish},
        .core = core,
        .plan = plan,
        .self = core_name(core),
        /* A batch is an atomic group, which no checkpoint can fall inside. */
        .bytes_max = min_u64(core->store.options.checkpoint_bytes / 32 + 1, BATCH_BYTES_MAX),
        .read_ahead = read_ahead_claim(core, &plan),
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
