#include "store/dispatch/dispatch.h"

enum {
    OPEN_FILES_MAX = 384,
    SLICE_BYTES = 1 * MIB,
    JOBS_PER_STEP = 64,
    FULL_PAUSE_MS = 1000,    /* between tries at writing to a full disk */
    SHORT_INTERVAL_MS = 100, /* between checkpoints that free space while the disk is low */
    BUSY_MS = 100,           /* the log counts as busy for this long after a record */
    SEEK_PAUSE_MS = 1000,    /* while a repair is pending; its result wakes the thread sooner */
    COMPACTION_PAUSE_MS = 4, /* between slices while the log is busy; about one slice's time */
};

/* Tells a bad sector from an outage of the whole device, by reading another file. */
static bool disk_responds(struct dispatch *dispatch)
{
    struct file_id manifest = {FILE_CHECKPOINT, dispatch->last.number};
    struct error error;
    files_evict(&dispatch->files, manifest);
    return files_read_stamp(&dispatch->files, manifest, &error) != STATUS_IO;
}

static void note_damage(struct block_cache *cache, struct file_id file, const struct error *damage)
{
    struct dispatch *dispatch = CONTAINER_OF(cache, struct dispatch, cache);
    if (damage->status != STATUS_DAMAGED)
        repair_queue_note_failed_read(&dispatch->repair_queue, !disk_responds(dispatch));

    struct segment *segment = segments_from(&dispatch->timers.segments, file.number);
    if (file.kind != FILE_TIMERS || !segment || segment->number != file.number || segment->damaged)
        return;
    log_event(dispatch->options->logger, LOG_WARNING,
              "%s%s%s; repairing it from the log or another node", damage->message,
              damage->cause[0] ? ": " : "", damage->cause);
    segment->damaged = true;
    dispatch->compaction_again_ms = 0;
}

void dispatch_init(struct dispatch *dispatch, const struct store_options *options,
                   struct mailbox *finished_jobs)
{
    *dispatch = (struct dispatch){
        .options = options,
        .finished_jobs = finished_jobs,
        .caught_up_at = options->replica ? NEVER : 0,
        .files = {.disk = options->disk, .mode = DISK_WRITE, .open_max = OPEN_FILES_MAX},
        .timers = {.catalog = &dispatch->catalog,
                   .cache = &dispatch->cache,
                   .narrow_ms = options->bucket_ms,
                   .log = &dispatch->scan,
                   .repair_queue = &dispatch->repair_queue},
        .scrub = {.segments = &dispatch->timers.segments,
                  .cache = &dispatch->cache,
                  .interval_ms = options->scrub_interval_ms},
        .retention = {.options = options,
                      .tools = {&dispatch->cache, .log_files = &dispatch->log_files,
                                .queue_index = &dispatch->queue_index},
                      .catalog = &dispatch->catalog,
                      .opened_ms = clock_monotonic_ms(options->clock)},
        .compaction = {.timers = &dispatch->timers},
    };
    mailbox_init(&dispatch->jobs, options->dispatch_waker);
    mailbox_init(&dispatch->notices, options->loop_waker);
    log_files_init(&dispatch->log_files);
    queue_index_init(&dispatch->queue_index);
    block_cache_init(&dispatch->cache, &dispatch->files, options->cache_bytes);
    dispatch->cache.on_damage = note_damage;
    repair_queue_init(&dispatch->repair_queue, options->clock, options->loop_waker,
                      options->dispatch_waker);
    keys_init(&dispatch->keys, options->key_index, options->retention_ms, options->cache_bytes);
    list_init(&dispatch->waiting_jobs);
    list_init(&dispatch->pins);
}

void dispatch_deinit(struct dispatch *dispatch)
{
    mailbox_collect(&dispatch->jobs, &dispatch->waiting_jobs);
    list_splice(&dispatch->finished_jobs->items, &dispatch->waiting_jobs);
    LIST_EACH (notice, &dispatch->notices.items, struct dispatch_notice, link)
        notice_destroy(notice);

    free(dispatch->last.files.items);
    save_deinit(&dispatch->saver.save);
    keys_deinit(&dispatch->keys);
    retention_deinit(&dispatch->retention);
    scrub_deinit(&dispatch->scrub);
    repair_queue_deinit(&dispatch->repair_queue);
    compaction_deinit(&dispatch->compaction);
    timers_deinit(&dispatch->timers);
    catalog_deinit(&dispatch->catalog);
    log_scan_deinit(&dispatch->scan);
    block_cache_deinit(&dispatch->cache);
    files_release(&dispatch->files);
    queue_index_deinit(&dispatch->queue_index);
    log_files_deinit(&dispatch->log_files);
    mailbox_deinit(&dispatch->notices);
    mailbox_deinit(&dispatch->jobs);
}

/* Whether so much is unsaved that no more may be applied. */
static bool must_save(const struct dispatch *dispatch)
{
    uint64_t position = dispatch->scan.position;
    uint64_t checkpoint_bytes = dispatch->options->checkpoint_bytes;
    return position >= dispatch->queue_index.end + checkpoint_bytes ||
           queue_index_overgrown(&dispatch->queue_index, position, checkpoint_bytes);
}

static enum status apply_slice(struct dispatch *dispatch, uint64_t end, struct error *error)
{
    struct log_scan *scan = &dispatch->scan;
    uint64_t full = dispatch->queue_index.end + dispatch->options->checkpoint_bytes;
    uint64_t pause = min_u64(min_u64(end, full), scan->position + SLICE_BYTES);

    dispatch->keys.sink.retention_ms = dispatch->options->retention_ms;
    for (struct record record = {0}; scan->position < pause || record.more;) {
        TRY(catalog_replay(&dispatch->catalog, scan, end, &record, error));
        /* The stamp of that checkpoint keeps an older release from opening the folder. */
        dispatch->hurried |= record.type == RECORD_FORMAT;
        timers_apply(&dispatch->timers, &record);
        retention_apply(&dispatch->retention, &record);
        keys_apply(&dispatch->keys, &record);
        message_index_gather(&dispatch->queue_index.gathered, &record, dispatch->queue_index.end);
    }
    return STATUS_OK;
}

/* The event loop forgets a change to a key once it is told that it was dispatched. */
static enum status publish(struct dispatch *dispatch, struct error *error)
{
    TRY(keys_publish(&dispatch->keys, dispatch->files.salt, error));
    atomic_store(&dispatch->dispatched, dispatch->scan.position);
    return STATUS_OK;
}

enum status dispatch_apply(struct dispatch *dispatch, uint64_t end, struct error *error)
{
    TRY(apply_slice(dispatch, end, error));
    TRY(publish(dispatch, error));
    return must_save(dispatch) ? dispatch_checkpoint(dispatch, error) : STATUS_OK;
}

/* How long until the disk, having been full, may be tried again. */
static uint64_t full_wait_ms(const struct dispatch *dispatch)
{
    return minus_u64(dispatch->full_until_ms, clock_monotonic_ms(dispatch->options->clock));
}

/* Filters the status of a step that writes. A full disk is not fatal: the write is retried later.
 */
static enum status tolerate_full_disk(struct dispatch *dispatch, enum status status,
                                      const struct error *error)
{
    if (status != STATUS_NO_SPACE)
        return status;
    if (dispatch->full_until_ms <= dispatch->last_monotonic_ms)
        log_event(dispatch->options->logger, LOG_ERROR, "%s; retrying", error_line(error).text);
    dispatch->full_until_ms = clock_monotonic_ms(dispatch->options->clock) + FULL_PAUSE_MS;
    return STATUS_OK;
}

/* Applies and publishes the next slice, if there is room for it. A slice that the key index has
 * refused for lack of space leaves `keys.unapplied` set, and is offered again after a pause. */
static enum status follow_log(struct dispatch *dispatch, uint64_t committed, bool stopping,
                              struct error *error)
{
    if (dispatch->keys.unapplied) {
        if (full_wait_ms(dispatch) && !stopping)
            return STATUS_OK;
    } else {
        if (dispatch->scan.position >= committed || must_save(dispatch) ||
            dispatch->timers.flush.running)
            return STATUS_OK;
        TRY(apply_slice(dispatch, committed, error));
    }
    enum status status = publish(dispatch, error);
    dispatch->applied_monotonic_ms = clock_monotonic_ms(dispatch->options->clock);
    dispatch->options->loop_waker->wake(dispatch->options->loop_waker);
    return stopping ? status : tolerate_full_disk(dispatch, status, error);
}

/* Returns whether more could start at once. A job that leaves `stays` set is run again in the
 * next step, and sets `*any_stays`. */
static bool run_jobs(struct dispatch *dispatch, bool *any_stays)
{
    struct job_tools tools = {&dispatch->cache, &dispatch->log_files, &dispatch->queue_index,
                              dispatch->keys.index, &dispatch->timers};
    size_t count = 0;
    mailbox_collect(&dispatch->jobs, &dispatch->waiting_jobs);
    LIST_EACH (job, &dispatch->waiting_jobs, struct job, link) {
        if (job->position > dispatch->scan.position)
            continue;
        if (count++ == JOBS_PER_STEP)
            return true;
        job->unfinished = job->stays = false;
        job->status = job->run(job, &tools, &job->error);
        if (job->stays && job->status == STATUS_OK) {
            *any_stays = true;
            continue;
        }
        link_remove(&job->link);
        mailbox_post(dispatch->finished_jobs, &job->link);
    }
    return false;
}

/* Lowers `*wait_ms` to when compaction next needs the thread. */
static enum status compact_some(struct dispatch *dispatch, bool log_waits, uint64_t *wait_ms,
                                struct error *error)
{
    struct compaction *compaction = &dispatch->compaction;
    uint64_t now_ms = clock_wall_ms(dispatch->options->clock);
    if (now_ms < dispatch->compaction_seen_ms)
        dispatch->compaction_again_ms = 0;
    dispatch->compaction_seen_ms = now_ms;
    compaction->spare_bytes = store_spare_bytes(dispatch->options);
    if (!compaction->running && now_ms >= dispatch->compaction_again_ms)
        TRY(compaction_start(compaction, now_ms, &dispatch->compaction_again_ms, error));
    if (!compaction->running) {
        if (dispatch->compaction_again_ms != NEVER)
            *wait_ms = min_u64(*wait_ms, minus_u64(dispatch->compaction_again_ms, now_ms));
        return STATUS_OK;
    }

    /* Compaction yields the CPU to traffic, unless it is so far behind that senders must wait. */
    struct clock *clock = dispatch->options->clock;
    bool behind = compaction_behind(compaction);
    uint64_t monotonic_ms = clock_monotonic_ms(clock);
    if (!behind && monotonic_ms < dispatch->applied_monotonic_ms + BUSY_MS &&
        monotonic_ms < dispatch->compacted_monotonic_ms + COMPACTION_PAUSE_MS) {
        *wait_ms = min_u64(*wait_ms,
                           dispatch->compacted_monotonic_ms + COMPACTION_PAUSE_MS - monotonic_ms);
        return STATUS_OK;
    }
    size_t budget_bytes = log_waits && behind ? 4 * SLICE_BYTES : SLICE_BYTES / 2;
    enum status status = compaction_step(compaction, budget_bytes, error);
    TRY(tolerate_full_disk(dispatch, status, error));
    dispatch->compacted_monotonic_ms = clock_monotonic_ms(clock);
    dispatch->unsaved |= !compaction->running;
    /* A quota, or a lack of inodes, does not show in the free bytes that a compaction goes by. */
    dispatch->compaction_again_ms = status == STATUS_NO_SPACE ? now_ms + FULL_PAUSE_MS : 0;
    *wait_ms =
        min_u64(*wait_ms, compaction->running && compaction->awaits_repair ? SEEK_PAUSE_MS : 0);
    return STATUS_OK;
}

/* Lowers `*wait_ms` to when scrubbing next needs the thread. */
static void scrub_some(struct dispatch *dispatch, uint64_t *wait_ms)
{
    struct scrub *scrub = &dispatch->scrub;
    uint64_t now_ms = clock_monotonic_ms(dispatch->options->clock);
    uint64_t again_ms = scrub_step(scrub, now_ms);
    if (again_ms != NEVER)
        *wait_ms = min_u64(*wait_ms, again_ms - now_ms);
    /* At the end of a scrub round, segments that could not be repaired are tried again. */
    if (atomic_exchange(&dispatch->scrub_rounds, scrub->rounds) != scrub->rounds)
        dispatch->compaction_again_ms = 0;
}

static void count_damaged(struct dispatch *dispatch)
{
    uint64_t count = 0;
    ARRAY_EACH (each, &dispatch->timers.segments.list)
        count += (*each)->damaged;
    if (atomic_exchange(&dispatch->damaged_segments, count) && count == 0)
        log_event(dispatch->options->logger, LOG_INFO, "no damaged segment is left");
}

/* How long until a checkpoint is due. */
static uint64_t checkpoint_wait_ms(const struct dispatch *dispatch)
{
    if (dispatch->timers.flush.running)
        return 0;
    if (dispatch_is_saving(dispatch))
        return NEVER; /* the saver wakes this thread */
    if (must_save(dispatch) || dispatch->hurried)
        return full_wait_ms(dispatch);
    if (!dispatch->unsaved && dispatch->scan.position == dispatch->queue_index.end)
        return NEVER;
    uint64_t interval_ms = dispatch->options->checkpoint_interval_ms;
    if (dispatch->unsaved && atomic_load(&dispatch->short_of_space))
        interval_ms = min_u64(interval_ms, SHORT_INTERVAL_MS);
    return minus_u64(max_u64(dispatch->full_until_ms, dispatch->last_monotonic_ms + interval_ms),
                     clock_monotonic_ms(dispatch->options->clock));
}

/* Returns how long until retention next needs the thread. */
static uint64_t expire_some(struct dispatch *dispatch)
{
    dispatch->retention.lags = dispatch->scan.position < atomic_load(&dispatch->caught_up_at);
    struct retention_outcome outcome = retention_step(&dispatch->retention);
    if (outcome.has_news)
        notice_post(dispatch, NOTICE_RETENTION);
    dispatch->unsaved |= outcome.expired;
    /* A copy takes space until two checkpoints have passed its source. */
    dispatch->copied_bytes += outcome.copied_bytes;
    dispatch->hurried |= dispatch->copied_bytes >= dispatch->options->checkpoint_bytes;
    return outcome.wait_ms;
}

/* Sets `*wait_ms`, or `*finished`. */
static enum status work(struct dispatch *dispatch, uint64_t *wait_ms, bool *finished,
                        struct error *error)
{
    /* In this order, so that a stop sees the last commit. */
    bool stopping = atomic_load(&dispatch->stopping);
    uint64_t committed = atomic_load(&dispatch->committed);

    TRY(tolerate_full_disk(dispatch, dispatch_collect_checkpoint(dispatch, error), error));
    TRY(follow_log(dispatch, committed, stopping, error));
    if (dispatch->keys.unapplied) {
        /* Jobs and checkpoints need the key index to be as far as the timers are. */
        *wait_ms = full_wait_ms(dispatch);
        return STATUS_OK;
    }
    bool log_waits = dispatch->scan.position < committed;
    if (stopping && (!log_waits || must_save(dispatch)) && !dispatch_is_saving(dispatch)) {
        *finished = !log_waits;
        *wait_ms = 0;
        return dispatch_checkpoint(dispatch, error);
    }

    bool any_stays = false;
    bool jobs_wait = run_jobs(dispatch, &any_stays);
    if (atomic_exchange(&dispatch->checkpoint_wanted, false))
        dispatch->hurried |=
            dispatch->unsaved || dispatch->scan.position > dispatch->queue_index.end;
    if (checkpoint_wait_ms(dispatch) == 0)
        TRY(tolerate_full_disk(dispatch, dispatch_advance_checkpoint(dispatch, error), error));
    *wait_ms = (log_waits && !must_save(dispatch)) || jobs_wait || any_stays
                   ? 0
                   : checkpoint_wait_ms(dispatch);
    if (jobs_wait || dispatch->timers.flush.running)
        return STATUS_OK;
    if (key_filter_step(&dispatch->keys.filter, dispatch->keys.index))
        *wait_ms = 0;
    *wait_ms = min_u64(*wait_ms, expire_some(dispatch));
    if (!log_waits)
        scrub_some(dispatch, wait_ms);
    TRY(compact_some(dispatch, log_waits, wait_ms, error));
    count_damaged(dispatch);
    return STATUS_OK;
}

uint64_t dispatch_step(struct dispatch *dispatch)
{
    if (atomic_load(&dispatch->stopped))
        return NEVER;

    uint64_t wait_ms = NEVER;
    bool finished = false;
    dispatch->error.status = work(dispatch, &wait_ms, &finished, &dispatch->error);
    if (dispatch->error.status == STATUS_OK && !finished)
        return wait_ms;

    atomic_store(&dispatch->stopped, true);
    dispatch->options->loop_waker->wake(dispatch->options->loop_waker);
    return NEVER;
}
