#include "store/dispatch/recover.h"

#include <inttypes.h>

#include "base/random.h"

enum {
    DERIVED_BYTES_PER_LOG_BYTE = 4 /* a generous bound on what segments and indexes take */
};

static enum status check_derived(struct files *files, struct needed_file needed,
                                 struct error *error)
{
    uint64_t size;
    TRY(files_size(files, needed.id, &size, error));
    if (size < needed.size)
        return files_damaged(files, needed.id, size, "it ends too soon", error);

    enum status status = files_read_stamp(files, needed.id, error);
    /* Each block has its own checksum, so a bad first sector is no worse than any other. */
    return status == STATUS_UNSUPPORTED ? status : STATUS_OK;
}

static enum status load_checkpoint(struct dispatch *dispatch, uint64_t number, struct error *error)
{
    TRY(checkpoint_read(&dispatch->files, number, dispatch_state(dispatch), error));
    dispatch->last = checkpoint_needs(number, dispatch_state(dispatch));
    ARRAY_EACH (needed, &dispatch->last.files)
        TRY(check_derived(&dispatch->files, *needed, error));

    struct log_file file;
    uint64_t start = dispatch->last.log_start;
    return start == dispatch->queue_index.end
               ? STATUS_OK
               : log_files_find(&dispatch->log_files, start, &file, error);
}

static void unload_checkpoint(struct dispatch *dispatch)
{
    catalog_deinit(&dispatch->catalog);
    segments_deinit(&dispatch->timers.segments);
    queue_index_deinit(&dispatch->queue_index);
    queue_index_init(&dispatch->queue_index);
    free(dispatch->last.files.items);
    dispatch->last = (struct checkpoint_needs){0};
    dispatch->keys.changed_at = 0;
}

/* With no checkpoint to go by, the folder must be new, or its log whole. `why` is what was wrong
 * with the newest checkpoint. */
static enum status start_from_nothing(struct dispatch *dispatch, const file_list *list,
                                      const struct error *why, struct error *error)
{
    if (list->count == 0) {
        struct random random = {dispatch->options->seed};
        dispatch->files.salt = random_next(&random) | 1;
        return STATUS_OK;
    }
    if (file_id_compare(&list->items[0], &(struct file_id){FILE_LOG, 0}) != 0) {
        *error = *why;
        error_wrap(error, "no checkpoint is usable, and the log has been trimmed");
        return error_hint(error, "restore the data folder from a copy");
    }
    log_event(dispatch->options->logger, LOG_WARNING,
              "no checkpoint is usable: rebuilding from the log");
    return log_read_salt(&dispatch->files, 0, &dispatch->files.salt, error);
}

static enum status choose_start(struct dispatch *dispatch, const file_list *list,
                                struct error *error)
{
    struct error newest;
    error_set(&newest, STATUS_DAMAGED, "the folder holds no checkpoint file");

    for (size_t i = list->count; i-- > 0 && list->items[i].kind == FILE_CHECKPOINT;) {
        enum status status = load_checkpoint(dispatch, list->items[i].number, error);
        if (status != STATUS_DAMAGED && status != STATUS_NOT_FOUND)
            return status;
        log_event(dispatch->options->logger, LOG_WARNING, "%s is not usable: %s",
                  file_name(list->items[i]).text, error->message);
        if (i + 1 == list->count)
            newest = *error;
        unload_checkpoint(dispatch);
    }
    return start_from_nothing(dispatch, list, &newest, error);
}

/* Whether the file was made after the checkpoint we start from, so its number will be used again.
 */
static bool is_later(const struct dispatch *dispatch, struct file_id id)
{
    switch (id.kind) {
    case FILE_TIMERS:
        return id.number >= dispatch->timers.segments.next_number;
    case FILE_QUEUES:
        return id.number >= dispatch->queue_index.next_file;
    case FILE_OWED:
        return id.number >= dispatch->queue_index.owed.next_number;
    case FILE_CHECKPOINT:
        return id.number > dispatch->last.number;
    default:
        return false;
    }
}

/* A compaction may have left gigabytes, which take seconds to free. The saver can do that while the
 * broker serves, unless the replay may leave too little space to serve. */
static bool can_defer_deletion(const struct dispatch *dispatch, const struct log_tail *tail)
{
    const struct store_options *options = dispatch->options;
    uint64_t log_bytes = max_u64(tail->end - dispatch->queue_index.end, options->checkpoint_bytes);
    uint64_t wanted_bytes = options->reserve_bytes + DERIVED_BYTES_PER_LOG_BYTE * log_bytes;
    return options->disk->free_bytes(options->disk) > (int64_t)wanted_bytes;
}

static enum status cut_back(struct dispatch *dispatch, const file_list *list, struct error *error)
{
    struct files *files = &dispatch->files;
    ARRAY_EACH (id, list)
        if (is_later(dispatch, *id))
            TRY(files_remove(files, *id, error));
    /* A later checkpoint must be gone for good before its files are cut. */
    TRY(files_sync_folder(files, error));

    ARRAY_EACH (needed, &dispatch->last.files) {
        uint64_t size;
        TRY(files_size(files, needed->id, &size, error));
        if (size > needed->size)
            TRY(files_truncate(files, needed->id, needed->size, error));
    }
    return STATUS_OK;
}

static enum status recover_keys(struct dispatch *dispatch, uint64_t log_end, struct error *error)
{
    enum status status = keys_check(&dispatch->keys, dispatch->files.salt, log_end, error);
    if (status != STATUS_DAMAGED)
        return status;
    log_event(dispatch->options->logger, LOG_WARNING,
              "rebuilding the key index from the pending timers: %s", error->message);
    return keys_rebuild(&dispatch->keys, &dispatch->timers, error);
}

static enum status recover_listed(struct dispatch *dispatch, const file_list *list,
                                  struct log_tail *tail, struct error *error)
{
    ARRAY_EACH (id, list)
        if (id->kind == FILE_LOG)
            log_files_add(&dispatch->log_files, id->number);

    TRY(log_check_newest(&dispatch->files, &dispatch->log_files, error));
    TRY(choose_start(dispatch, list, error));
    TRY(log_find_tail(&dispatch->files, &dispatch->log_files, dispatch->queue_index.end, tail,
                      error));

    if (tail->torn_bytes)
        log_event(dispatch->options->logger, LOG_WARNING,
                  "cutting a torn tail of %" PRIu64 " bytes from %s at offset %" PRIu64,
                  tail->torn_bytes, file_name(log_file_id(tail->last_base)).text,
                  tail->end - tail->last_base);
    TRY(log_cut_tail(&dispatch->files, &dispatch->log_files, tail, error));
    TRY(cut_back(dispatch, list, error));

    /* First, since rebuilding the keys may have to repair a timer from the log. */
    log_scan_init(&dispatch->scan, &dispatch->files, &dispatch->log_files,
                  dispatch->queue_index.end);
    TRY(recover_keys(dispatch, tail->end, error));
    dispatch->defers_deletion = can_defer_deletion(dispatch, tail);

    uint64_t known = max_u64(dispatch->queue_index.end, dispatch->keys.reached);
    uint64_t committed = dispatch->options->replica ? known : tail->end;
    while (dispatch->scan.position < committed)
        TRY(dispatch_apply(dispatch, committed, error));
    atomic_store(&dispatch->committed, committed);
    atomic_store(&dispatch->dispatched, committed);

    /* A slave may remove its last log files, and make others of the same names. */
    files_release(&dispatch->files);
    return dispatch_checkpoint(dispatch, error);
}

enum status recover(struct dispatch *dispatch, struct log_tail *tail, struct error *error)
{
    file_list list;
    *tail = (struct log_tail){0};
    enum status status = files_list(&dispatch->files, &list, error);
    if (status == STATUS_OK)
        status = recover_listed(dispatch, &list, tail, error);
    dispatch->defers_deletion = false;
    free(list.items);
    if (status != STATUS_OK)
        return error_wrap(error, "cannot open the data folder %s", dispatch->files.disk->path);
    return STATUS_OK;
}
