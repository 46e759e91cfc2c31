/* save.c: the dispatch thread's part of a checkpoint. It writes the derived files in slices, and
 * applies no record meanwhile. It then lists the rest of the work for the saver, and goes on with
 * the log. A step that finds the disk full can be repeated. */
#include "store/dispatch/dispatch.h"

enum {
    SLICE_BYTES = 512 * KIB,
    LOG_BYTES_PER_INDEX_BYTE = 16, /* an index entry is a small fraction of its message */
};

static bool is_needed(const struct checkpoint_needs *needs, const file_list *list, size_t index)
{
    struct file_id id = list->items[index];
    if (id.kind != FILE_LOG)
        return checkpoint_needs_file(needs, id);
    bool last = index + 1 == list->count || list->items[index + 1].kind != FILE_LOG;
    /* Recovery reads the file in which a checkpoint's last record lies. */
    return last || list->items[index + 1].number >= needs->log_start;
}

void dispatch_pin(struct dispatch *dispatch, struct pin *pin)
{
    const struct checkpoint_needs *last = &dispatch->last;
    *pin = (struct pin){.needs = {.number = last->number, .log_start = last->log_start}};
    ARRAY_EACH (needed, &last->files)
        if (needed->size) /* an empty one is the unfinished work of a compaction */
            ARRAY_PUSH(&pin->needs.files, *needed);
    list_push(&dispatch->pins, &pin->link);
}

void dispatch_unpin(struct dispatch *dispatch, struct pin *pin)
{
    link_remove(&pin->link);
    /* It takes a checkpoint to delete what the pin has kept. */
    dispatch->unsaved |= pin->needs.number != dispatch->last.number || dispatch_is_saving(dispatch);
}

static bool is_pinned(const struct dispatch *dispatch, const file_list *list, size_t index)
{
    LIST_EACH (pin, &dispatch->pins, struct pin, link)
        if (is_needed(&pin->needs, list, index))
            return true;
    return false;
}

/* Retention may make a file of that name at any moment, so the saver must not delete it. */
static bool is_next_owed(const struct dispatch *dispatch, struct file_id id)
{
    return id.kind == FILE_OWED && id.number == dispatch->queue_index.owed.next_number;
}

static enum status list_unneeded(struct dispatch *dispatch, struct save *save, struct error *error)
{
    const struct checkpoint_needs *older = &dispatch->last;
    file_list list;
    enum status status = files_list(&dispatch->files, &list, error);
    for (size_t i = 0; i < list.count && status == STATUS_OK; i++) {
        struct file_id id = list.items[i];
        if (is_needed(&save->needs, &list, i) || is_pinned(dispatch, &list, i) ||
            retention_is_writing(&dispatch->retention, id))
            continue;
        if (is_needed(older, &list, i)) {
            /* One more checkpoint will free it. */
            dispatch->unsaved |= id.kind != FILE_CHECKPOINT;
            continue;
        }
        if (dispatch->defers_deletion && id.kind != FILE_CHECKPOINT) {
            dispatch->unsaved = dispatch->hurried = true;
            continue;
        }
        if (id.kind == FILE_LOG)
            log_files_forget(&dispatch->log_files, id.number);
        files_close(&dispatch->files, id);
        if (is_next_owed(dispatch, id))
            status = files_remove(&dispatch->files, id, error);
        else
            ARRAY_PUSH(&save->unneeded, id);
    }
    free(list.items);
    return status;
}

/* Far timers would only crowd the page cache, unless requests are reading them. */
static void list_distant(struct dispatch *dispatch, struct save *save)
{
    bool are_read = dispatch->timers.was_searched;
    dispatch->timers.was_searched = false;
    if (are_read)
        return;
    uint64_t soon_ms = clock_wall_ms(dispatch->options->clock) + dispatch->options->bucket_ms;
    ARRAY_EACH (id, &save->unsynced)
        if (id->kind == FILE_TIMERS &&
            segments_from(&dispatch->timers.segments, id->number)->bucket.start_ms > soon_ms)
            ARRAY_PUSH(&save->distant, *id);
}

static enum status add_span(struct dispatch *dispatch, struct error *error)
{
    const struct store_options *options = dispatch->options;
    struct span_order order = {dispatch->scan.position, clock_latest_ms(options->clock),
                               options->log_file_bytes / LOG_BYTES_PER_INDEX_BYTE,
                               clock_monotonic_ms(options->clock)};
    return queue_index_add(&dispatch->queue_index, &dispatch->catalog, &dispatch->files, order,
                           error);
}

/* Writes one slice. After the last, which clears `timers.flush.running`, the save is ready. */
static enum status prepare(struct dispatch *dispatch, size_t slice_bytes, struct error *error)
{
    dispatch->unsaved = true;
    TRY(timers_flush(&dispatch->timers, clock_wall_ms(dispatch->options->clock), slice_bytes,
                     error));
    if (dispatch->timers.flush.running)
        return STATUS_OK;
    if (dispatch->scan.position > dispatch->queue_index.end)
        TRY(add_span(dispatch, error));

    struct save *save = &dispatch->saver.save;
    save_deinit(save);
    save->needs = checkpoint_needs(dispatch->last.number + 1, dispatch_state(dispatch));
    save->unsynced = checkpoint_grown_files(&save->needs, &dispatch->last);
    checkpoint_encode(&save->manifest, dispatch->files.salt, save->needs.number,
                      dispatch_state(dispatch));
    list_distant(dispatch, save);
    dispatch->unsaved = dispatch->hurried = false;
    dispatch->compaction_again_ms = dispatch->copied_bytes = 0;
    enum status status = list_unneeded(dispatch, save, error);
    dispatch->unsaved |= status != STATUS_OK;
    return status;
}

static enum status conclude(struct dispatch *dispatch, struct error *error)
{
    struct save *save = &dispatch->saver.save;
    if (save->is_durable) {
        struct checkpoint_needs older = dispatch->last;
        dispatch->last = save->needs;
        save->needs = older;
        dispatch->last_monotonic_ms = clock_monotonic_ms(dispatch->options->clock);
        dispatch->compaction_again_ms = 0; /* there may be room now */
    } else {
        dispatch->unsaved = dispatch->hurried = true;
    }
    enum status status = save->status;
    if (status != STATUS_OK)
        *error = save->error;
    save_deinit(save);
    /* The queues have changed, whether or not the manifest has come to say so. */
    notice_post(dispatch, NOTICE_CHECKPOINT);
    return status;
}

enum status dispatch_advance_checkpoint(struct dispatch *dispatch, struct error *error)
{
    ASSERT(!dispatch_is_saving(dispatch));
    TRY(prepare(dispatch, min_u64(SLICE_BYTES, dispatch->options->checkpoint_bytes / 4 + 1),
                error));
    if (!dispatch->timers.flush.running) {
        atomic_store(&dispatch->saver.state, SAVER_BUSY);
        dispatch->options->saver_waker->wake(dispatch->options->saver_waker);
    }
    return STATUS_OK;
}

enum status dispatch_collect_checkpoint(struct dispatch *dispatch, struct error *error)
{
    if (atomic_load(&dispatch->saver.state) != SAVER_DONE)
        return STATUS_OK;
    atomic_store(&dispatch->saver.state, SAVER_IDLE);
    return conclude(dispatch, error);
}

enum status dispatch_checkpoint(struct dispatch *dispatch, struct error *error)
{
    ASSERT(!dispatch_is_saving(dispatch));
    TRY(prepare(dispatch, SIZE_MAX, error));
    save_run(&dispatch->saver.save, dispatch->options);
    return conclude(dispatch, error);
}
