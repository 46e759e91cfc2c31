#include "store/dispatch/saver.h"

void save_deinit(struct save *save)
{
    free(save->needs.files.items);
    buffer_deinit(&save->manifest);
    free(save->unsynced.items);
    free(save->distant.items);
    free(save->unneeded.items);
    *save = (struct save){0};
}

static enum status run(struct save *save, struct files *files, struct key_index *key_index,
                       struct error *error)
{
    ARRAY_EACH (id, &save->unsynced)
        TRY(files_sync(files, *id, error));
    TRY(key_index->flush(key_index, error));
    TRY(checkpoint_write(files, save->needs.number, buffer_bytes(&save->manifest), error));
    save->is_durable = true;

    ARRAY_EACH (id, &save->distant)
        files_evict(files, *id);
    ARRAY_EACH (id, &save->unneeded)
        TRY(files_remove(files, *id, error));
    return STATUS_OK;
}

void save_run(struct save *save, const struct store_options *options)
{
    struct files files = {.disk = options->disk, .mode = DISK_WRITE, .open_max = 1};
    save->status = run(save, &files, options->key_index, &save->error);
    files_release(&files);
}

void saver_step(struct saver *saver, const struct store_options *options)
{
    if (atomic_load(&saver->state) != SAVER_BUSY)
        return;
    save_run(&saver->save, options);
    atomic_store(&saver->state, SAVER_DONE);
    options->dispatch_waker->wake(options->dispatch_waker);
}
