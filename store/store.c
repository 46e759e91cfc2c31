#include "store/store.h"

#include "store/dispatch/recover.h"
#include "store/snapshot/install.h"

enum {
    OPEN_FILES_MAX = 32,
    DISPATCH_BATCH_BYTES = 256 * KIB,
    DISPATCH_DELAY_MS = 1000,
    READER_JOBS_MAX = 16, /* bounds what one has read and the loop has not yet collected */
};

/* Frees `tail->epochs`. */
static void resume_log(struct store *store, struct log_tail *tail)
{
    /* If recovery has removed an empty last file, a master's next bytes may be for the one before.
     */
    struct log_file last;
    struct error error;
    if (log_files_find(&store->dispatch.log_files, tail->end, &last, &error) == STATUS_OK)
        tail->last_base = last.base;
    commitlog_init(&store->log, tail->last_base, tail->end);
    ARRAY_EACH (epoch_entry, &store->catalog.epochs)
        ARRAY_PUSH(&store->epochs, *epoch_entry);
    ARRAY_EACH (epoch_entry, &tail->epochs)
        epoch_history_note(&store->epochs,
                           &(struct record){.type = RECORD_EPOCH, .epoch_entry = *epoch_entry});
    free(tail->epochs.items);

    store->following = store->log.quiesced = store->options.replica;
    store->commit_limit = store->following ? store_dispatched(store) : UINT64_MAX;
    log_scan_init(&store->replay, &store->files, &store->dispatch.log_files,
                  store_dispatched(store));
}

enum status store_open(struct store *store, const struct store_options *options,
                       struct error *error)
{
    TRY(snapshot_install(options, error));
    *store = (struct store){.options = *options};
    struct dispatch *dispatch = &store->dispatch;
    mailbox_init(&store->finished_dispatch_jobs, options->loop_waker);
    dispatch_init(dispatch, &store->options, &store->finished_dispatch_jobs);

    struct log_tail tail;
    if (recover(dispatch, &tail, error) != STATUS_OK) {
        free(tail.epochs.items);
        dispatch_deinit(dispatch);
        mailbox_deinit(&store->finished_dispatch_jobs);
        return error->status;
    }

    uint64_t salt = dispatch->files.salt;
    catalog_copy(&store->catalog, &dispatch->catalog);
    store->files = (struct files){
        .disk = options->disk, .salt = salt, .mode = DISK_READ, .open_max = OPEN_FILES_MAX};
    store->log = (struct commitlog){
        .disk = options->disk,
        .log_files = &dispatch->log_files,
        .salt = salt,
        .file_bytes = options->log_file_bytes,
    };
    resume_log(store, &tail);

    struct job_tools shared = {.log_files = &dispatch->log_files,
                               .queue_index = &dispatch->queue_index};
    mailbox_init(&store->finished_reader_jobs, options->loop_waker);
    for (size_t i = 0; i < STORE_READERS; i++) {
        reader_init(&store->readers[i], &store->options, options->reader_wakers[i], salt, shared,
                    &store->finished_reader_jobs);
        list_init(&store->reader_queues[i].backlog);
    }
    list_init(&store->postponed_jobs);
    store_collect(store);
    return STATUS_OK;
}

void store_close(struct store *store)
{
    struct link jobs;
    list_init(&jobs);
    for (size_t i = 0; i < STORE_READERS; i++) {
        reader_deinit(&store->readers[i]);
        list_splice(&jobs, &store->reader_queues[i].backlog);
    }
    dispatch_deinit(&store->dispatch);
    list_splice(&jobs, &store->postponed_jobs);
    mailbox_collect(&store->finished_dispatch_jobs, &jobs);
    mailbox_collect(&store->finished_reader_jobs, &jobs);
    for (struct job *job; (job = LIST_POP(&jobs, struct job, link));)
        job->finish(job, false);
    mailbox_deinit(&store->finished_reader_jobs);
    mailbox_deinit(&store->finished_dispatch_jobs);
    commitlog_deinit(&store->log);
    log_scan_deinit(&store->replay);
    free(store->epochs.items);
    free(store->retention.dropped_group);
    files_release(&store->files);
    catalog_deinit(&store->catalog);
}

void store_append(struct store *store, struct record *record)
{
    ASSERT(!store->stopping);
    ASSERT(!store->following);
    commitlog_append(&store->log, record);
    epoch_history_note(&store->epochs, record);
    bool accepted = catalog_apply(&store->catalog, record);
    ASSERT(accepted);
}

void store_ask_dispatch(struct store *store, struct job *job)
{
    store->dispatch_jobs++;
    mailbox_post(&store->dispatch.jobs, &job->link);
}

void store_ask_reader(struct store *store, struct job *job)
{
    ASSERT(job->reader < READER_KEYS);
    list_push(&store->reader_queues[job->reader].backlog, &job->link);
}

static void post_to_reader(struct store *store, struct job *job)
{
    store->reader_queues[job->reader].posted++;
    mailbox_post(&store->readers[job->reader].jobs, &job->link);
}

void store_ask_keys(struct store *store, struct job *job)
{
    job->reader = READER_KEYS + store->key_turns++ % (STORE_READERS - READER_KEYS);
    post_to_reader(store, job);
}

bool store_read_recent_key(struct store *store, struct bytes name, struct buffer *value)
{
    struct dispatch *dispatch = &store->dispatch;
    return keys_read_recent(&dispatch->keys, &store->files, &dispatch->log_files, store_end(store),
                            name, value);
}

/* Entries stay in memory for one checkpoint more than they must, so that a consumer a little
 * behind is still served from there. */
static void take_checkpoint(struct store *store, const struct dispatch_notice *notice)
{
    HASH_EACH (topic, store->catalog.topics)
        ARRAY_EACH (queue, &topic->queues)
            queue_forget(queue, store->checkpointed);
    store->checkpointed = notice->position;

    /* A file left open would keep its space after it is deleted. */
    files_release(&store->files);
}

static void take_retention(struct store *store, const struct dispatch_notice *notice)
{
    struct retention_status *status = &store->retention;
    ARRAY_EACH (min, &notice->min_offsets) {
        struct queue *queue = catalog_queue(&store->catalog, min->id);
        if (queue)
            queue->min_offset = max_u64(queue->min_offset, min->offset);
    }
    HASH_EACH (group, store->catalog.groups)
        group->held_count = 0;
    ARRAY_EACH (counts, &notice->groups) {
        struct group *group = catalog_group(&store->catalog, bytes_of_text(counts->name));
        if (!group || group->id != counts->id)
            continue;
        if (counts->dropped_count > group->dropped_count) {
            free(status->dropped_group);
            status->dropped_group = bytes_duplicate(group->name);
            status->dropped_ms = clock_monotonic_ms(store->options.clock);
        }
        group->held_count = counts->held_count;
        group->dropped_count = counts->dropped_count;
    }
    status->obstacle = notice->obstacle;
    status->has_news = true;
}

/* Finishes the jobs that are ready, and leaves the others in `jobs`. */
static void finish_jobs(struct store *store, struct mailbox *mailbox, struct link *jobs)
{
    mailbox_collect(mailbox, jobs);
    LIST_EACH (job, jobs, struct job, link) {
        bool again = job->unfinished && job->status == STATUS_OK;
        if (!again && job->must_wait && job->must_wait(job))
            continue;
        link_remove(&job->link);
        if (mailbox == &store->finished_dispatch_jobs)
            store->dispatch_jobs--;
        else
            store->reader_queues[job->reader].posted--;
        if (again)
            store_ask_reader(store, job);
        else
            job->finish(job, true);
    }
}

void store_collect(struct store *store)
{
    struct link notices;
    list_init(&notices);
    mailbox_collect(&store->dispatch.notices, &notices);
    LIST_EACH (notice, &notices, struct dispatch_notice, link) {
        if (notice->kind == NOTICE_CHECKPOINT)
            take_checkpoint(store, notice);
        else
            take_retention(store, notice);
        store->log_start = notice->log_start;
        notice_destroy(notice);
    }

    struct link jobs;
    list_init(&jobs);
    finish_jobs(store, &store->finished_dispatch_jobs, &jobs);
    ASSERT(list_empty(&jobs));
    finish_jobs(store, &store->finished_reader_jobs, &store->postponed_jobs);
}

/* No consumer waits for dispatch, so it is woken only for a batch of DISPATCH_BATCH_BYTES, for a
 * job that may need the new records, when the log is idle, or after DISPATCH_DELAY_MS. */
static void publish_commit(struct store *store, uint64_t monotonic_ms)
{
    struct dispatch *dispatch = &store->dispatch;
    uint64_t committed = store_committed(store);
    bool settled = commitlog_settled(&store->log);
    uint64_t batch_bytes = min_u64(DISPATCH_BATCH_BYTES, store->options.checkpoint_bytes / 4);
    uint64_t delay_ms = min_u64(DISPATCH_DELAY_MS, store->options.checkpoint_interval_ms);
    bool wake = committed > store->woken_at &&
                (committed - store->woken_at >= batch_bytes || store->dispatch_jobs || settled ||
                 monotonic_ms >= store->woken_ms + delay_ms);

    atomic_store(&dispatch->committed, committed);
    if (store->stopping && settled && !atomic_exchange(&dispatch->stopping, true))
        wake = true;
    if (wake) {
        store->woken_at = committed;
        store->woken_ms = monotonic_ms;
        store->options.dispatch_waker->wake(store->options.dispatch_waker);
    }
}

void store_feed_readers(struct store *store)
{
    for (size_t i = 0; i < READER_KEYS; i++) {
        struct reader_queue *queue = &store->reader_queues[i];
        while (queue->posted < READER_JOBS_MAX && !list_empty(&queue->backlog))
            post_to_reader(store, LIST_POP(&queue->backlog, struct job, link));
    }
}

uint64_t store_flush(struct store *store, uint64_t monotonic_ms)
{
    uint64_t again_ms = commitlog_flush(&store->log, monotonic_ms, store->stopping);
    publish_commit(store, monotonic_ms);
    store_feed_readers(store);
    return again_ms;
}

void store_hurry_checkpoint(struct store *store)
{
    if (!atomic_exchange(&store->dispatch.checkpoint_wanted, true))
        store->options.dispatch_waker->wake(store->options.dispatch_waker);
}

void store_set_short_of_space(struct store *store, bool is_short)
{
    if (atomic_exchange(&store->dispatch.short_of_space, is_short) != is_short)
        store->options.dispatch_waker->wake(store->options.dispatch_waker);
}

void store_options_changed(struct store *store)
{
    store->options.dispatch_waker->wake(store->options.dispatch_waker);
}

void store_stop(struct store *store)
{
    store->stopping = true;
    commitlog_retry_now(&store->log);
}

bool store_stopped(const struct store *store)
{
    return store_failure(store) || atomic_load(&store->dispatch.stopped);
}

const struct error *store_failure(const struct store *store)
{
    /* A write is retried for ever, but only once more when the broker is stopping. */
    if (store->log.broken || (store->stopping && store->log.error.status != STATUS_OK))
        return &store->log.error;
    if (atomic_load(&store->dispatch.stopped) && store->dispatch.error.status != STATUS_OK)
        return &store->dispatch.error;
    return NULL;
}
