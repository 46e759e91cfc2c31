/* dispatch.h: the thread that turns committed records into everything else on the disk: timer
 * segments, the queue index, the key index and checkpoints. It also runs compaction, scrubbing and
 * retention, and answers queries about pending timers. No other thread touches that state, so it
 * needs no locks.
 *
 * Invariant: neither firing from the window nor consuming waits for this thread. Loads and look-ups
 * of timers do, so it works in slices of a few milliseconds, and leaves all syncs to the saver. */
#pragma once

#include <stdatomic.h>

#include "store/dispatch/checkpoint.h"
#include "store/dispatch/notice.h"
#include "store/dispatch/saver.h"
#include "store/job.h"
#include "store/log/log_scan.h"
#include "store/options.h"
#include "store/retention/retention.h"
#include "store/timers/compaction.h"
#include "store/timers/scrub.h"

/* Keeps a checkpoint, the files that it needs and all the log after it from being deleted. */
struct pin {
    struct link link;
    struct checkpoint_needs needs;
};

struct dispatch {
    /* The event loop writes these, and then wakes this thread. */
    _Atomic uint64_t committed;
    _Atomic bool stopping;
    _Atomic uint64_t caught_up_at;  /* see replica_expect_position */
    _Atomic bool checkpoint_wanted; /* see store_hurry_checkpoint */
    _Atomic bool short_of_space;    /* see store_set_short_of_space */
    struct mailbox jobs;

    /* The event loop reads these. */
    _Atomic uint64_t dispatched;
    _Atomic bool stopped;
    struct error error; /* once stopped: why, or STATUS_OK */
    _Atomic uint64_t damaged_segments;
    _Atomic uint64_t scrub_rounds;
    struct mailbox notices;
    struct mailbox *finished_jobs;

    /* Shared as their headers say. */
    struct log_files log_files;
    struct queue_index queue_index;
    struct repair_queue repair_queue;
    struct saver saver;

    /* The rest is this thread's. */
    const struct store_options *options;
    struct files files;
    struct block_cache cache;
    struct log_scan scan;
    struct catalog catalog;
    struct timers timers;
    struct keys keys;
    struct scrub scrub;
    struct retention retention;
    uint64_t copied_bytes; /* by retention, since the last checkpoint */
    struct compaction compaction;
    uint64_t compaction_again_ms;
    uint64_t compaction_seen_ms; /* the wall time when compaction was last considered */
    uint64_t compacted_monotonic_ms;
    uint64_t applied_monotonic_ms;
    struct link waiting_jobs;

    struct checkpoint_needs last; /* of the newest checkpoint that is durable */
    struct link pins;
    uint64_t last_monotonic_ms;
    uint64_t full_until_ms; /* no checkpoint before this, since a write has found the disk full */
    bool hurried;           /* the next checkpoint does not wait for the interval */
    bool unsaved;           /* something besides the log calls for another checkpoint */
    bool defers_deletion;   /* checkpoints leave unneeded files to the first one after recovery */
};

static inline struct checkpoint dispatch_state(struct dispatch *dispatch)
{
    return (struct checkpoint){&dispatch->catalog, &dispatch->timers.segments,
                               &dispatch->queue_index, &dispatch->keys};
}

/* Empty until recovered. Borrows both arguments until deinit. */
void dispatch_init(struct dispatch *dispatch, const struct store_options *options,
                   struct mailbox *finished_jobs);

/* Jobs that have not run are posted to `finished_jobs`. */
void dispatch_deinit(struct dispatch *dispatch);

/* Returns how many milliseconds the thread may sleep, or NEVER. */
uint64_t dispatch_step(struct dispatch *dispatch);

/* Applies about a megabyte of the log before `end`, and checkpoints if that much is unsaved. */
enum status dispatch_apply(struct dispatch *dispatch, uint64_t end, struct error *error);

static inline bool dispatch_is_saving(const struct dispatch *dispatch)
{
    return atomic_load(&dispatch->saver.state) != SAVER_IDLE;
}

/* A checkpoint saves everything, and deletes what is needed by neither itself, nor the one before,
 * nor a pin. After STATUS_NO_SPACE it can be tried again. */

/* Takes a whole checkpoint on this thread. The saver must be idle. */
enum status dispatch_checkpoint(struct dispatch *dispatch, struct error *error);

/* Writes one slice of a checkpoint, and after the last hands it to the saver, which must be idle.
 * Call it again while `timers.flush.running` is set. */
enum status dispatch_advance_checkpoint(struct dispatch *dispatch, struct error *error);

/* Takes the outcome from the saver, if that has finished. */
enum status dispatch_collect_checkpoint(struct dispatch *dispatch, struct error *error);

/* Pins the last checkpoint, and borrows `pin` until unpinned. The caller frees its needs. */
void dispatch_pin(struct dispatch *dispatch, struct pin *pin);
void dispatch_unpin(struct dispatch *dispatch, struct pin *pin);
