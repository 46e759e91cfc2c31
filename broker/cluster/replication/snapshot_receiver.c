#include "broker/cluster/replication/snapshot_receiver.h"

#include "base/units.h"

enum {
    CHUNKS_AHEAD = 4,
    LOG_INTERVAL_MS = 5000
};

static void ask(struct peer *master)
{
    struct frame_writer request = peer_ask(master, REQUEST_DUE_SNAPSHOT);
    frame_end(&request);
}

static enum status run(struct job *job, const struct job_tools *tools, struct error *error)
{
    (void)tools;
    struct snapshot_receiver *receiver = CONTAINER_OF(job, struct snapshot_receiver, job);
    return unpack_chunk(receiver->unpack, buffer_bytes(&receiver->chunk), error);
}

static void finish(struct job *job, bool ran)
{
    struct snapshot_receiver *receiver = CONTAINER_OF(job, struct snapshot_receiver, job);
    struct node_state *node_state = receiver->node_state;
    receiver->busy = false;
    if (!ran || job->status != STATUS_OK)
        return;

    receiver->progress = unpack_progress(receiver->unpack);
    node_state->must_reopen |= receiver->progress.whole;
    if (receiver->progress.whole || node_state->now_ms >= receiver->logged_ms + LOG_INTERVAL_MS) {
        receiver->logged_ms = node_state->now_ms;
        log_event(node_state->core->logger, LOG_INFO, "copied %s of %s from the master",
                  units_show_size(receiver->progress.done_bytes).text,
                  units_show_size(receiver->progress.total_bytes).text);
    }
}

void snapshot_receiver_begin(struct snapshot_receiver *receiver, struct node_state *node_state,
                             struct peer *master)
{
    snapshot_receiver_end(receiver);
    *receiver = (struct snapshot_receiver){
        .node_state = node_state,
        .unpack = unpack_create(node_state->core->store.options.disk),
        .logged_ms = node_state->now_ms,
        .job = {.run = run, .finish = finish, .reader = READER_SNAPSHOTS}};
    log_event(node_state->core->logger, LOG_INFO, "copying a snapshot from %s",
              address_show(master->address).text);
    for (int i = 0; i < CHUNKS_AHEAD; i++)
        ask(master);
}

void snapshot_receiver_end(struct snapshot_receiver *receiver)
{
    ASSERT(!receiver->busy);
    unpack_destroy(receiver->unpack);
    buffer_deinit(&receiver->chunk);
    *receiver = (struct snapshot_receiver){0};
}

enum status snapshot_receiver_take(struct snapshot_receiver *receiver, struct peer *master,
                                   struct bytes chunk, struct error *error)
{
    if (receiver->busy)
        return STATUS_WOULD_BLOCK;
    if (receiver->job.status != STATUS_OK) {
        *error = receiver->job.error;
        return error_wrap(error, "cannot take its snapshot");
    }
    if (receiver->progress.whole)
        return STATUS_OK;

    receiver->chunk.size = 0;
    buffer_append(&receiver->chunk, chunk);
    receiver->busy = true;
    store_ask_reader(&receiver->node_state->core->store, &receiver->job);
    ask(master);
    return STATUS_OK;
}
