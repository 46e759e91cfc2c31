/* store.h: the store as the event loop sees it. The loop appends records, reads the catalog that
 * results from them, and hands anything slower to other threads as jobs. Invariant, in log
 * positions:
 *
 *   log_start <= checkpointed <= dispatched <= committed <= end
 *
 * On a slave, `end` is how far the master's log has been replayed; see replica.h. */
#pragma once

#include "store/dispatch/dispatch.h"
#include "store/log/commitlog.h"
#include "store/reader.h"

/* The dispatch thread's last report on retention. Each consumer group in the catalog has its own
 * counts. */
struct retention_status {
    bool has_news;         /* set when this changes; whoever reports it clears it */
    struct error obstacle; /* why expired spans cannot be removed; or STATUS_OK */
    char *dropped_group;   /* the last group to lose messages since the start; may be NULL */
    uint64_t dropped_ms;   /* monotonic: when that was */
};

struct store {
    struct store_options options;
    struct catalog catalog; /* as of the end of the log */
    struct commitlog log;
    struct files files; /* for reads that do not wait, and for replay */

    epoch_history epochs; /* of the whole log, replayed or not */
    /* The highest position that replication lets commit; UINT64_MAX without it. */
    uint64_t commit_limit;
    bool following;
    struct log_scan replay; /* while following */

    uint64_t log_start;
    uint64_t checkpointed;
    struct retention_status retention;
    uint64_t woken_at; /* how much was committed when dispatch was last woken */
    uint64_t woken_ms; /* monotonic: when that was */
    size_t dispatch_jobs;
    struct reader_queue {
        size_t posted; /* and not yet finished */
        struct link backlog;
    } reader_queues[STORE_READERS];
    size_t key_turns;
    struct link postponed_jobs;
    bool stopping;

    struct mailbox finished_dispatch_jobs;
    struct mailbox finished_reader_jobs;
    struct dispatch dispatch;
    struct reader readers[STORE_READERS];
};

/* Recovers the folder, or starts an empty one. `store` must not move until closed. On failure
 * there is nothing to close. */
enum status store_open(struct store *store, const struct store_options *options,
                       struct error *error);

/* Writes nothing. No other thread may be in a step, and no commit under way may complete. */
void store_close(struct store *store);

static inline uint64_t store_end(const struct store *store)
{
    return store->following ? store->replay.position : commitlog_end(&store->log);
}

/* The commit position. Only records before it may be shown to a client. */
static inline uint64_t store_committed(const struct store *store)
{
    return min_u64(min_u64(store->log.synced, store->commit_limit), store_end(store));
}

static inline uint64_t store_dispatched(const struct store *store)
{
    return atomic_load(&store->dispatch.dispatched);
}

/* Copies a record that the catalog can accept, applies it, and sets its position. */
void store_append(struct store *store, struct record *record);

/* Each borrows `job` until its `finish`. store_ask_keys posts it at once, to a key look-up
 * thread. */
void store_ask_dispatch(struct store *store, struct job *job);
void store_ask_reader(struct store *store, struct job *job);
void store_ask_keys(struct store *store, struct job *job);

/* As keys_read_recent. */
bool store_read_recent_key(struct store *store, struct bytes name, struct buffer *value);

/* Posts the jobs that store_ask_reader has queued, without waiting for store_flush. */
void store_feed_readers(struct store *store);

/* Begins a turn of the loop: takes in checkpoints, and finishes the jobs that have run. */
void store_collect(struct store *store);

/* Ends a turn: starts the next commit. Returns the monotonic time at which to call it again. */
uint64_t store_flush(struct store *store, uint64_t monotonic_ms);

/* Asks dispatch for a checkpoint now, unless nothing is unsaved. */
void store_hurry_checkpoint(struct store *store);

/* While this is set, a checkpoint that would delete files does not wait for its interval. */
void store_set_short_of_space(struct store *store, bool is_short);

/* Call it after changing those of `options` that are atomic. */
void store_options_changed(struct store *store);

/* Nothing may be appended after this. Keep flushing until the store has stopped. */
void store_stop(struct store *store);

/* True after a stop has saved everything, and after a failure. */
bool store_stopped(const struct store *store);

/* NULL if there has been none. */
const struct error *store_failure(const struct store *store);
