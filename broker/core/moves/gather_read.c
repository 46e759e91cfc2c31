/* gather_read.c: finds the contents of a batch in the key index and the segments. */
#include "broker/core/moves/gather_internal.h"
#include "store/keys/handle_entry.h"
#include "store/keys/key_history.h"

enum {
    ITEMS_MAX = 2048, /* of one kind, which bounds the work of one turn on both sides */
    VISITS_MAX = 16 * ITEMS_MAX,
    READ_MS_MAX = 10, /* on a slow disk, so that firings and look-ups get their turn */
};

static size_t size_of(const struct gathered *item)
{
    return ITEM_OVERHEAD_BYTES + item->timer.size + item->entry.key.size + item->entry.value.size;
}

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

enum status gather_read(struct job *job, const struct job_tools *tools, struct error *error)
{
    struct gather *gather = CONTAINER_OF(job, struct gather, job);
    job->stays = gather->read_ahead && !gather->abandoned &&
                 read_ahead_fill(gather->read_ahead, tools->timers, gather);
    gather->must_run_again |= job->stays;
    if (gather->must_run_again || gather->abandoned)
        return STATUS_OK;
    if (gather->plan.kind == GATHER_KEYS)
        return read_keys(gather, tools, error);
    if (gather->plan.kind == GATHER_TIMERS)
        return read_any_timers(gather, tools->timers, error);
    return read_unkeyed(gather, tools->key_index, error);
}
