#include "broker/core/consume/pop_timeouts.h"

#include "broker/clock/delay_stamps.h"
#include "broker/core/consume/inflight_timers.h"
#include "broker/core/consume/message_state.h"

#define OPEN_MS_MAX       (10 * MINUTE_MS)
#define UNREADABLE_MS_MAX MINUTE_MS /* a bad read may be temporary */

enum {
    LEAD_MS = 100, /* a copy is made from twice this to this long before it is due */
    INVISIBLE_MS_MIN = 5 * LEAD_MS,
    SCAN_INTERVAL_MS = 1000,
    MEMORY_SHARE = 128,           /* of the memory budget, for each of the two catalogs */
    MEMORY_BYTES_MAX = 4 * MIB,   /* bounds a scan, and what a checkpoint gains */
    MESSAGE_BYTES_MAX = 64 * MIB, /* bounds the log that copies may still add */
    READ_BYTES_MAX = 1 * MIB,
    READ_MESSAGES_MAX = 1024,
};

/* Half way, by age. By size a quarter, since owed files may take half of retention-size. */
static bool is_near_retention(const struct core *core, uint64_t position, uint64_t store_ms)
{
    const struct store_options *options = &core->store.options;
    return position < core->store.log_start ||
           clock_wall_ms(core->clock) > store_ms + options->retention_ms / 2 ||
           (options->retention_bytes &&
            store_end(&core->store) - position > options->retention_bytes / 4);
}

bool pop_timeouts_can_watch(struct core *core, const struct fetch *fetch, uint64_t invisible_ms)
{
    const struct catalog *catalog = &core->store.catalog;
    struct queue_entry first = fetch->chosen.items[0].entry;
    /* Only a timer can be stamped with a doubt about the clock. */
    return core_format_level(core) >= FORMAT_LEVEL_2 && invisible_ms >= INVISIBLE_MS_MIN &&
           catalog->open_pop_bytes <
               min_u64(core->settings->memory_bytes / MEMORY_SHARE, MEMORY_BYTES_MAX) &&
           catalog->open_message_bytes + fetch->chosen_bytes <= MESSAGE_BYTES_MAX &&
           !is_near_retention(core, first.position, first.store_ms) &&
           !delay_stamp(core, clock_wall_ms(core->clock)).boot_id;
}

static void scan_within(struct core *core, uint64_t wait_ms)
{
    struct pop_timeouts *timeouts = &core->pulls.pop_timeouts;
    timeouts->scan_ms = min_u64(timeouts->scan_ms, clock_monotonic_ms(core->clock) + wait_ms);
}

void pop_timeouts_watch(struct core *core, uint64_t invisible_ms)
{
    scan_within(core, invisible_ms - LEAD_MS);
}

/* ---- Making a copy ---- */

static bool is_from_false_future(const struct open_pop *pop, uint64_t now_ms)
{
    return pop->key.popped_ms > now_ms + CLOCK_STEP_MS;
}

static void append_release(struct core *core, const struct group *group, struct pop_record pop)
{
    core_append(core, &(struct record){.type = RECORD_RELEASE, .group = group->name, .pop = pop});
}

static void replace_by_timer(struct core *core, const struct group *group,
                             const struct open_pop *pop, const struct record *record)
{
    uint64_t now_ms = clock_wall_ms(core->clock);
    struct pop_key key = pop->key;
    const struct catalog *catalog = &core->store.catalog;
    const struct topic *inflight = catalog_topic(catalog, key.inflight_topic);
    bool restarts = is_from_false_future(pop, now_ms);
    inflight_timer_stage(
        core, inflight_timer_of(core, group, inflight, record, key.popped_ms, pop->uncounted),
        (struct receipt_handle){key.popped_ms, key.serial, record->offset, 0},
        restarts ? delay_stamp_certain(core, now_ms) : (struct clock_stamp){0});
    inflight_timer_append(core, key.inflight_topic,
                          restarts ? now_ms + minus_u64(pop->due_ms, key.popped_ms)
                                   : max_u64(pop->due_ms, now_ms));
    const struct topic *source = catalog_topic(catalog, inflight_consumer(inflight).topic);
    if (source)
        message_state_note(core, group, source, &record->message,
                           (struct key_event){.kind = KEY_EVENT_RETRYING});
    append_release(core, group,
                   (struct pop_record){.key = key, .held = open_pop_bit(pop, record->offset)});
}

/* A salvage may have left something else at the position. */
static bool is_the_message(const struct record *record, struct popped_message message)
{
    return (record->type == RECORD_MESSAGE || record->type == RECORD_FIRE) &&
           record->offset == message.offset;
}

enum status pop_timeouts_copy(struct core *core, const struct group *group, struct open_pop *pop,
                              uint32_t bit, struct error *error)
{
    static const struct selector all;
    struct store *store = &core->store;
    struct popped_message message = pop->messages[__builtin_ctz(bit)];
    struct fetch fetch = {.selector = &all};
    struct record record = {0};
    ARRAY_PUSH(&fetch.chosen, {.entry = {.position = message.position, .size = message.size}});
    if (fetch_read(&fetch, &store->files, &store->dispatch.log_files, false, error) == STATUS_OK)
        fetch_record(&fetch, fetch.chosen.items, &record);

    bool is_read = is_the_message(&record, message);
    if (is_read) {
        replace_by_timer(core, group, pop, &record);
    } else if (!(pop->wanted & bit)) {
        pop->wanted |= bit;
        scan_within(core, 0);
    }
    fetch_deinit(&fetch);
    return is_read ? STATUS_OK
                   : error_set(error, STATUS_WOULD_BLOCK, "the message is being read again");
}

/* ---- Reading on the reader thread ---- */

struct reread {
    struct bytes group; /* in the job's arena */
    struct pop_key key;
    struct popped_message message;
    enum status status;
    struct buffer bytes;
    struct record record;
};

struct reread_job {
    struct job job;
    struct core *core;
    uint64_t committed;
    ARRAY(struct reread) list;
    size_t bytes;
    struct arena names;
};

/* Leaves the last failure in `error`, for the log. */
static enum status read_all(struct job *job, const struct job_tools *tools, struct error *error)
{
    struct reread_job *reading = CONTAINER_OF(job, struct reread_job, job);
    enum status status = STATUS_OK;
    ARRAY_EACH (each, &reading->list) {
        struct error why;
        each->status = fetch_at(tools, each->message.position, reading->committed, &each->bytes,
                                &each->record, &why);
        if (each->status == STATUS_OK && !is_the_message(&each->record, each->message))
            each->status = error_set(&why, STATUS_NOT_FOUND, "another message is in its place");
        if (each->status != STATUS_OK) {
            *error = why;
            status = each->status;
        }
    }
    return status;
}

static bool may_copy(const struct core *core)
{
    return core_serving(core) && core->store.log.error.status == STATUS_OK;
}

static bool must_wait(struct job *job)
{
    return core_sends_must_wait(CONTAINER_OF(job, struct reread_job, job)->core);
}

/* False if it is to be read again later. */
static bool take_reread(struct core *core, const struct reread *reread, bool gives_up)
{
    const struct group *group = catalog_group(&core->store.catalog, reread->group);
    const struct open_pop *pop = group ? open_pop_find(group, reread->key) : NULL;
    uint32_t bit = pop ? open_pop_bit(pop, reread->message.offset) : 0;
    if (!bit)
        return true;
    if (reread->status == STATUS_OK)
        replace_by_timer(core, group, pop, &reread->record);
    else if (gives_up && (reread->status == STATUS_NOT_FOUND || reread->status == STATUS_DAMAGED))
        append_release(core, group, (struct pop_record){pop->key, bit, .lost = true});
    else
        return false;
    return true;
}

static bool has_failed_for_long(struct core *core, enum status status)
{
    struct pop_timeouts *timeouts = &core->pulls.pop_timeouts;
    uint64_t now_ms = clock_monotonic_ms(core->clock);
    if (status == STATUS_OK)
        timeouts->give_up_ms = 0;
    else if (!timeouts->give_up_ms)
        timeouts->give_up_ms = now_ms + UNREADABLE_MS_MAX;
    if (!timeouts->give_up_ms || now_ms < timeouts->give_up_ms)
        return false;
    timeouts->give_up_ms = 0;
    return true;
}

static void finish_reading(struct job *job, bool ran)
{
    struct reread_job *reading = CONTAINER_OF(job, struct reread_job, job);
    struct core *core = reading->core;
    bool gives_up = ran && has_failed_for_long(core, job->status);
    bool all_taken = true;
    ARRAY_EACH (each, &reading->list) {
        all_taken &= ran && may_copy(core) && take_reread(core, each, gives_up);
        buffer_deinit(&each->bytes);
    }
    if (ran && job->status != STATUS_OK)
        log_event(core->logger, LOG_ERROR, "cannot read an unacknowledged message again, so %s: %s",
                  all_taken ? "it is dropped" : "its next delivery is late",
                  error_line(&job->error).text);
    if (ran && !all_taken)
        core->pulls.pop_timeouts.scan_ms = clock_monotonic_ms(core->clock) + SCAN_INTERVAL_MS;
    core->pulls.pop_timeouts.reading = false;
    free(reading->list.items);
    arena_clear(&reading->names);
    free(reading);
}

/* ---- Scanning ---- */

/* The pop's messages that need a copy now. On a full disk nothing fires, so copies are made only to
 * let retention go on. */
static uint32_t bits_to_copy(const struct core *core, const struct open_pop *pop, uint64_t now_ms)
{
    if (is_near_retention(core, pop->messages[__builtin_ctz(pop->held)].position, pop->oldest_ms))
        return pop->held;
    if (core->backpressure.disk == DISK_FULL)
        return 0;
    bool is_due = pop->due_ms <= now_ms + 2 * (uint64_t)LEAD_MS ||
                  pop->key.popped_ms + OPEN_MS_MAX <= now_ms || is_from_false_future(pop, now_ms);
    return is_due ? pop->held : pop->held & pop->wanted;
}

static bool is_full(const struct reread_job *reading)
{
    return reading->bytes >= READ_BYTES_MAX || reading->list.count >= READ_MESSAGES_MAX;
}

static void add_rereads(struct reread_job *reading, const struct group *group,
                        const struct open_pop *pop, uint32_t bits)
{
    struct bytes name = arena_copy(&reading->names, group->name);
    for (; bits; bits &= bits - 1) {
        struct popped_message message = pop->messages[__builtin_ctz(bits)];
        ARRAY_PUSH(&reading->list, {.group = name, .key = pop->key, .message = message});
        reading->bytes += message.size;
    }
}

/* Fills the job, and returns how long the next scan can wait. */
static uint64_t scan(struct core *core, struct reread_job *reading)
{
    uint64_t now_ms = clock_wall_ms(core->clock);
    uint64_t wait_ms = SCAN_INTERVAL_MS;
    HASH_EACH (group, core->store.catalog.groups) {
        HASH_EACH (pop, group->open_pops) {
            uint32_t bits = bits_to_copy(core, pop, now_ms);
            if (bits)
                add_rereads(reading, group, pop, bits);
            if (bits != pop->held && pop->due_ms > now_ms + 2 * (uint64_t)LEAD_MS)
                wait_ms = min_u64(wait_ms, pop->due_ms - LEAD_MS - now_ms);
            if (is_full(reading))
                return 0;
        }
    }
    return wait_ms;
}

uint64_t pop_timeouts_step(struct core *core)
{
    struct pop_timeouts *timeouts = &core->pulls.pop_timeouts;
    if (!core->store.catalog.open_pop_bytes || timeouts->reading || !may_copy(core))
        return NEVER;
    uint64_t now_ms = clock_monotonic_ms(core->clock);
    if (now_ms < timeouts->scan_ms)
        return timeouts->scan_ms;

    /* A master serves only once all that it has inherited is committed, so no read falls short. */
    struct reread_job found = {.job = {read_all, finish_reading, must_wait},
                               .core = core,
                               .committed = store_committed(&core->store)};
    timeouts->scan_ms = now_ms + scan(core, &found);
    if (!found.list.count)
        return timeouts->scan_ms;
    struct reread_job *reading = NEW(struct reread_job);
    *reading = found;
    timeouts->reading = true;
    store_ask_reader(&core->store, &reading->job);
    store_feed_readers(&core->store);
    return NEVER;
}
