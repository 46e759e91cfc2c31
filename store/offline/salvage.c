#include "store/offline/salvage.h"

#include "base/random.h"
#include "store/offline/log_rewrite.h"
#include "store/offline/owed_salvage.h"
#include "store/snapshot/install.h"
#include "store/snapshot/staging.h"
#include "store/timers/segment_writer.h"

enum {
    OPEN_FILES_MAX = 384,
    BUCKET_MS = 30 * MINUTE_MS /* any width serves a broker, whatever its own */
};

struct writing {
    struct salvage *salvage;
    struct state *state;
    struct files files;
    struct segment_writer segment_writer;
};

static enum status keep_timer(void *context, struct timer_copy copy, struct error *error)
{
    struct writing *writing = context;
    writing->salvage->timers++;
    /* An index that is behind this is rebuilt from the segments, at the first start. */
    if (timer_decode(copy.value).business_key.size)
        writing->state->keys.changed_at = writing->state->queue_index.end;
    return segment_writer_add(&writing->segment_writer, copy.key, copy.value, error);
}

static enum status sync_derived(struct files *files, struct checkpoint checkpoint,
                                struct error *error)
{
    struct checkpoint_needs needs = checkpoint_needs(1, checkpoint);
    enum status status = STATUS_OK;
    for (size_t i = 0; i < needs.files.count && status == STATUS_OK; i++)
        status = files_sync(files, needs.files.items[i].id, error);
    free(needs.files.items);
    return status;
}

static enum status write_checkpoint(struct files *files, uint64_t number,
                                    struct checkpoint checkpoint, struct error *error)
{
    struct buffer manifest = {0};
    checkpoint_encode(&manifest, files->salt, number, checkpoint);
    enum status status = checkpoint_write(files, number, buffer_bytes(&manifest), error);
    buffer_deinit(&manifest);
    return status;
}

static enum status write_folder(struct writing *writing, struct rebuild *rebuild,
                                struct error *error)
{
    struct state *state = writing->state;
    struct files *files = &writing->files;
    TRY(log_rewrite_run(rebuild, files, &state->queue_index, &writing->salvage->messages, error));
    TRY(salvage_owed_files(rebuild, files, &state->queue_index.owed, &writing->salvage->messages,
                           error));
    TRY(rebuild_walk(rebuild, keep_timer, writing, error));
    TRY(segment_writer_finish(&writing->segment_writer, error));

    struct checkpoint checkpoint = state_parts(state);
    checkpoint.catalog = &rebuild->catalog;
    TRY(sync_derived(files, checkpoint, error));
    /* A broker keeps two checkpoints, and this log cannot be replayed to replace a damaged one. */
    TRY(write_checkpoint(files, 1, checkpoint, error));
    TRY(write_checkpoint(files, 2, checkpoint, error));
    TRY(staging_remove(files->disk, INCOMING_AWAITED, error));
    return staging_sync_folder(files->disk, error);
}

enum status salvage_run(struct salvage *salvage, struct error *error)
{
    if (snapshot_await(salvage->target, error) != STATUS_OK)
        return error->status == STATUS_INVALID ? error_hint(error, "salvage into a new folder")
                                               : error->status;
    struct writing writing = {
        .salvage = salvage,
        .state = state_create(),
        .files = {.disk = salvage->target,
                  .salt = random_next(&(struct random){salvage->seed}) | 1,
                  .mode = DISK_WRITE,
                  .open_max = OPEN_FILES_MAX},
    };
    writing.segment_writer = (struct segment_writer){.segments = &writing.state->segments,
                                                     .files = &writing.files,
                                                     .narrow_ms = BUCKET_MS,
                                                     .now_ms = salvage->now_ms,
                                                     .tier = 1};

    struct rebuild rebuild;
    enum status status =
        rebuild_init(&rebuild, salvage->source, salvage->target, salvage->reporter, error);
    if (status == STATUS_OK)
        status = write_folder(&writing, &rebuild, error);
    rebuild_deinit(&rebuild);
    segment_writer_deinit(&writing.segment_writer);
    files_release(&writing.files);
    state_destroy(writing.state);
    return status;
}
