/* snapshot.c: one job is reused throughout. It runs on the dispatch thread to pin the checkpoint,
 * on a reader for each chunk, and on the dispatch thread again to unpin. */
#include "store/snapshot/snapshot.h"

#include "store/snapshot/packer.h"

struct snapshot {
    struct store *store;
    struct snapshot_sink *sink; /* NULL once closed */
    struct job job;
    bool away; /* the job is running, and owns the fields below */

    bool pinned;
    struct pin pin;
    struct packer packer;
};

static struct snapshot *snapshot_of(struct job *job)
{
    return CONTAINER_OF(job, struct snapshot, job);
}

static enum status run_pin(struct job *job, const struct job_tools *tools, struct error *error)
{
    (void)tools, (void)error;
    struct snapshot *snapshot = snapshot_of(job);
    dispatch_pin(&snapshot->store->dispatch, &snapshot->pin);
    snapshot->pinned = true;
    return STATUS_OK;
}

static enum status run_pack(struct job *job, const struct job_tools *tools, struct error *error)
{
    (void)tools;
    if (packer_next(&snapshot_of(job)->packer, error) != STATUS_OK)
        return error_wrap(error, "cannot make a snapshot");
    return STATUS_OK;
}

static enum status run_unpin(struct job *job, const struct job_tools *tools, struct error *error)
{
    (void)tools, (void)error;
    struct snapshot *snapshot = snapshot_of(job);
    packer_deinit(&snapshot->packer);
    dispatch_unpin(&snapshot->store->dispatch, &snapshot->pin);
    snapshot->pinned = false;
    return STATUS_OK;
}

static void destroy(struct snapshot *snapshot)
{
    packer_deinit(&snapshot->packer);
    link_remove(&snapshot->pin.link); /* still listed only if the store is closing */
    free(snapshot->pin.needs.files.items);
    free(snapshot);
}

static void release_snapshot(struct snapshot *snapshot)
{
    if (!snapshot->pinned) {
        destroy(snapshot);
        return;
    }
    snapshot->job.run = run_unpin;
    store_ask_dispatch(snapshot->store, &snapshot->job);
}

static void finish(struct job *job, bool ran)
{
    struct snapshot *snapshot = snapshot_of(job);
    struct snapshot_sink *sink = snapshot->sink;
    snapshot->away = false;
    if (!ran) {
        ASSERT(!sink);
        destroy(snapshot);
    } else if (!sink) {
        release_snapshot(snapshot);
    } else if (job->run == run_pin) {
        snapshot_ask(snapshot);
    } else if (job->status != STATUS_OK) {
        sink->take(sink, (struct bytes){0}, &job->error);
    } else {
        sink->take(sink, buffer_bytes(&snapshot->packer.chunk), NULL);
    }
}

struct snapshot *snapshot_open(struct store *store, struct snapshot_sink *sink, size_t data_bytes)
{
    struct snapshot *snapshot = NEW(struct snapshot);
    *snapshot = (struct snapshot){
        .store = store, .sink = sink, .job = {.finish = finish, .reader = READER_SNAPSHOTS}};
    packer_init(&snapshot->packer, &store->dispatch, &snapshot->pin.needs, data_bytes);
    return snapshot;
}

void snapshot_ask(struct snapshot *snapshot)
{
    ASSERT(!snapshot->away);
    ASSERT(snapshot->job.status == STATUS_OK);
    snapshot->away = true;
    if (snapshot->pinned) {
        snapshot->job.run = run_pack;
        store_ask_reader(snapshot->store, &snapshot->job);
    } else {
        snapshot->job.run = run_pin;
        store_ask_dispatch(snapshot->store, &snapshot->job);
    }
}

void snapshot_close(struct snapshot *snapshot)
{
    if (!snapshot)
        return;
    snapshot->sink = NULL;
    if (!snapshot->away)
        release_snapshot(snapshot);
}
