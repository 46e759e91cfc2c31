#include "broker/core/core.h"

#include "broker/core/consume/locks.h"
#include "broker/core/consume/retention_health.h"
#include "broker/core/timers/fire.h"
#include "broker/core/timers/repeats.h"
#include "proto/model/properties.h"
#include "store/replica.h"

enum {
    REPLAY_SLICE_BYTES = 1 * MIB,
    UNIQUE_KEY_DIGITS = 32
};

/* Those that follow from settings which a reload may change. */
static void set_live_options(struct store_options *options, const struct settings *settings)
{
    uint64_t checkpoint_bytes = min_u64(settings->checkpoint_bytes, settings->memory_bytes / 8);
    /* Retention goes by whole checkpoints, so they must be small beside its limit. */
    if (settings->retention_bytes)
        checkpoint_bytes =
            min_u64(checkpoint_bytes, max_u64(settings->retention_bytes / 8, 4 * KIB));
    options->checkpoint_bytes = checkpoint_bytes;
    options->retention_ms = settings->retention_ms;
    options->retention_bytes = settings->retention_bytes;
    options->reserve_bytes = settings->disk_reserve_bytes;
}

void core_settings_changed(struct core *core)
{
    set_live_options(&core->store.options, core->settings);
    store_options_changed(&core->store);
    core->backpressure.reserve_bytes = core->settings->disk_reserve_bytes;
}

/* docs/reference/limits.md shows how the memory budget is divided. */
enum status core_open(struct core *core, const struct settings *settings,
                      struct trusted_clock *clock, struct store_options options,
                      struct zone_source *zones, struct error *error)
{
    options.clock = &clock->clock;
    *core = (struct core){
        .settings = settings,
        .logger = options.logger,
        .clock = options.clock,
        .trusted_clock = clock,
        .group_clocks.clock = clock,
        .random = {~options.seed},
        .zones.source = zones,
        .health.logger = options.logger,
        .leading_since_ms = clock_monotonic_ms(options.clock),
    };
    core->unique_key_prefix = random_next(&core->random);
    options.bucket_ms = settings->bucket_ms;
    options.log_file_bytes = settings->log_file_bytes;
    options.checkpoint_interval_ms = settings->checkpoint_interval_ms;
    options.scrub_interval_ms = settings->scrub_interval_ms;
    options.cache_bytes = settings->memory_bytes / 32;
    set_live_options(&options, settings);
    TRY(store_open(&core->store, &options, error));

    list_init(&core->topology.groups);
    backpressure_init(&core->backpressure, &core->store, settings->disk_reserve_bytes);
    core->backpressure.health = &core->health;
    stats_init(&core->stats, core->clock, settings->memory_bytes / 32);
    pulls_init(&core->pulls, &core->store, &core->stats);
    key_overlay_init(&core->key_overlay, &core->store, settings->memory_bytes / 32);
    window_init(&core->window, &core->store, settings->window_ms, settings->memory_bytes * 5 / 16);
    return STATUS_OK;
}

void core_close(struct core *core)
{
    store_close(&core->store);
    window_deinit(&core->window);
    backpressure_deinit(&core->backpressure);
    pulls_deinit(&core->pulls);
    transactions_deinit(&core->transactions);
    stats_deinit(&core->stats);
    key_overlay_deinit(&core->key_overlay);
    zones_deinit(&core->zones);
    buffer_deinit(&core->timer_properties);
    buffer_deinit(&core->properties);
    buffer_deinit(&core->timer);
}

static void apply(struct core *core, const struct record *record)
{
    pulls_apply(&core->pulls, record);
    pops_apply(core, record);
    stats_apply(&core->stats, record);
    moves_apply(core, record);
    key_overlay_apply(&core->key_overlay, record);
    window_apply(&core->window, record); /* last: the record may point into it */
    if (record->type == RECORD_TOPIC || record->type == RECORD_TOPIC_DELETE)
        core->topics_changed = store_end(&core->store);
    if (record->type == RECORD_EPOCH)
        core->leading_since_ms = clock_monotonic_ms(core->clock);
}

static bool is_internal(const struct catalog *catalog, const struct record *record)
{
    const struct topic *topic =
        catalog->internal_topic_count ? catalog_topic(catalog, record->topic) : NULL;
    return topic && topic->internal;
}

void core_raise_format(struct core *core)
{
    if (core->readable_format <= catalog_format_level(&core->store.catalog))
        return;
    log_event(core->logger, LOG_INFO, "the format level is now %d", core->readable_format);
    store_append(&core->store,
                 &(struct record){.type = RECORD_FORMAT, .format_level = core->readable_format});
}

void core_append(struct core *core, struct record *record)
{
    core_raise_format(core);
    store_append(&core->store, record);
    if (!is_internal(&core->store.catalog, record))
        stats_note_record(&core->stats, record);
    apply(core, record);
}

enum status core_replay(struct core *core, uint64_t end, struct error *error)
{
    uint64_t pause = min_u64(end, store_end(&core->store) + REPLAY_SLICE_BYTES);
    for (struct record record = {0}; store_end(&core->store) < pause || record.more;) {
        TRY(replica_replay(&core->store, end, &record, error));
        apply(core, &record);
    }
    return STATUS_OK;
}

/* A record that is still staged has reached no slave. If the slaves acknowledge it, none of them
 * had followed a newer master by the time of this call. */
uint64_t core_read_barrier(struct core *core)
{
    struct store *store = &core->store;
    if (!core->replicated)
        return store_end(store);
    if (store->following || store->stopping)
        return NEVER;
    if (store->log.staged.bytes.size == 0)
        store_append(store, &(struct record){.type = RECORD_END});
    return store_end(store);
}

void core_set_serve_state(struct core *core, enum serve_state serve_state,
                          const struct error *refusal)
{
    if (serve_state >= SERVE_NO_QUORUM)
        core->refusal = *refusal;
    if (serve_state == SERVE_NOT_MASTER)
        pulls_fail_all(&core->pulls, refusal);
    core->serve_state = serve_state;
}

void core_stage_timer(struct core *core, struct timer timer, uint64_t due_ms)
{
    struct buffer *properties = &core->timer_properties;
    properties->size = core->timer.size = 0;
    properties_copy_without(properties, timer.message.properties, BYTES(PROPERTY_DELIVER_MS));
    properties_append_i64(properties, BYTES(PROPERTY_DELIVER_MS), (int64_t)due_ms);
    timer.message.properties = buffer_bytes(properties);
    timer_encode(&core->timer, timer);
}

struct timer_ref core_append_staged(struct core *core, struct record *record)
{
    record->type = RECORD_SCHEDULE;
    record->timer = buffer_bytes(&core->timer);
    core_append(core, record);
    struct timer timer = timer_decode(record->timer);
    return timer_ref_of(record->key, &timer);
}

struct bytes core_add_unique_key(struct core *core)
{
    uint8_t digits[UNIQUE_KEY_DIGITS];
    struct buffer key = BUFFER_OVER(digits);
    buffer_append_hex(&key, core->unique_key_prefix, UNIQUE_KEY_DIGITS / 2);
    buffer_append_hex(&key, core->unique_key_count++, UNIQUE_KEY_DIGITS / 2);
    properties_append(&core->properties, BYTES(PROPERTY_UNIQUE_KEY), buffer_bytes(&key));
    return bytes_of(core->properties.data + core->properties.size - 1 - key.size, key.size);
}

bool core_sends_must_wait(const struct core *core)
{
    if (core->store.stopping || core->store.log.error.status != STATUS_OK ||
        core->serve_state >= SERVE_NO_QUORUM)
        return false;
    return core->serve_state == SERVE_PAUSED || !backpressure_allows_send(&core->backpressure) ||
           !key_overlay_have_room(&core->key_overlay);
}

bool core_metadata_must_wait(const struct core *core)
{
    if (core->store.stopping || core->serve_state >= SERVE_NO_QUORUM)
        return false;
    return core->serve_state == SERVE_PAUSED || !backpressure_allows_metadata(&core->backpressure);
}

void core_begin_turn(struct core *core)
{
    const struct error *log_error = &core->store.log.error;
    health_issue_set(&core->health, HEALTH_LOG_WRITE, log_error->status ? log_error : NULL);
    repeats_watch_zones(core);
    stats_watch_log(&core->stats, &core->store.log);
    key_overlay_begin_turn(&core->key_overlay);
    store_collect(&core->store);
    window_advance(&core->window, clock_wall_ms(core->clock));
    if (!core->store.stopping && core->serve_state == SERVE_ACTIVE) {
        fire_due(core);
        locks_sweep(core);
    }
    pulls_step(&core->pulls);
    interests_step(core);
}

struct wake core_end_turn(struct core *core)
{
    uint64_t monotonic_ms = clock_monotonic_ms(core->clock);
    bool again = key_overlay_end_turn(&core->key_overlay, core_sends_must_wait(core));
    struct wake wake = {NEVER, store_flush(&core->store, monotonic_ms)};
    stats_watch_log(&core->stats, &core->store.log);
    if (again)
        wake.monotonic_ms = 0;
    if (core->store.stopping)
        return wake;

    window_load(&core->window);
    wake.wall_ms = window_next_ms(&core->window);
    wake.monotonic_ms = min_u64(wake.monotonic_ms, pulls_next_ms(&core->pulls));
    wake.monotonic_ms = min_u64(wake.monotonic_ms, pop_timeouts_step(core));
    wake.monotonic_ms = min_u64(wake.monotonic_ms, retention_health_step(core));
    interests_next_ms(core, &wake.wall_ms, &wake.monotonic_ms);

    /* A commit or the dispatch thread wakes the loop when it makes room. Free space on the disk
     * must be polled. */
    struct due_timer due;
    if (core->serve_state == SERVE_ACTIVE && window_peek(&core->window, &due)) {
        if (backpressure_allows_fire(&core->backpressure))
            wake.wall_ms = 0;
        else if (core->backpressure.disk == DISK_FULL)
            wake.monotonic_ms = min_u64(wake.monotonic_ms, monotonic_ms + SECOND_MS);
    }
    return wake;
}

void core_stop(struct core *core)
{
    struct error error;
    error_set(&error, STATUS_BUSY, "the broker is stopping");
    store_stop(&core->store);
    pulls_fail_all(&core->pulls, &error);
}
