/* compaction.h: the background rewrite of segments. It reads segments of one bucket, and writes the
 * timers that are still pending to the buckets where they now belong. It runs for five reasons,
 * most urgent first:
 *
 *   - a wide bucket that is about to begin is split, if it is large beside the free space;
 *   - a segment with 32 runs becomes one run, so that a seek has few to try;
 *   - a damaged segment is rewritten, with lost timers taken from the log or another node;
 *   - a bucket that is past is removed, usually with nothing left to write;
 *   - once most stored timers are dead, buckets are rewritten to free the space.
 *
 * The last two leave a bucket alone while most of it is timers that a pause or a rate holds.
 *
 * Invariants: it runs in small steps, and until the last its inputs stay readable and its output
 * invisible. It never writes a bare timer header: a segment that cannot be repaired is kept as it
 * is, and tried again later. */
#pragma once

#include "store/timers/scan.h"
#include "store/timers/segment_writer.h"
#include "store/timers/timers.h"

/* Set the first two fields and zero the rest. */
struct compaction {
    struct timers *timers;
    uint64_t spare_bytes; /* disk space that compaction must leave free */

    int64_t room_bytes; /* free beyond that, when a compaction was last chosen */
    bool running;
    bool awaits_repair; /* its last step stopped at a timer whose repair is pending */
    bool may_copy;      /* false if the disk is too full: it gives up at the first pending timer */
    struct scan scan;
    struct segment_writer segment_writer;
    uint64_t swept_ms;
    uint64_t given; /* that count of the catalog's, when a sweep was last wanted */
};

/* Starts the most urgent compaction, if one is due and fits on the disk. None may be running. Sets
 * `*again_ms` to the wall time at which to try again if no segment changes before. */
enum status compaction_start(struct compaction *compaction, uint64_t now_ms, uint64_t *again_ms,
                             struct error *error);

/* Moves about `budget_bytes`. The last step replaces the inputs and clears `running`. */
enum status compaction_step(struct compaction *compaction, size_t budget_bytes,
                            struct error *error);

/* Whether runs are piling up faster than they are compacted. */
bool compaction_behind(const struct compaction *compaction);

void compaction_deinit(struct compaction *compaction);
