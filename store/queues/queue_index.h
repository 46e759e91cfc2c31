/* queue_index.h: the on-disk index from queue offsets to log positions, for all queues.
 *
 * A "span" is the part of the log between two checkpoints. Each checkpoint writes one run for its
 * span, so ten thousand queues cost one file and one sync. An item holds up to 256 entries of one
 * queue, under the key (topic, queue, the offset after its last entry). A second run holds the
 * span's message index.
 *
 * Invariant: a queue that gained nothing gets an empty item. So every span records where every
 * queue ended, and the span with a given offset is found by binary search.
 *
 * Retention drops whole spans, oldest first, and keeps what is still owed in the files of owed.h.
 *
 * The dispatch thread changes the list, under the mutex. The reader thread looks things up. */
#pragma once

#include <pthread.h>

#include "store/catalog/catalog.h"
#include "store/queues/message_index.h"
#include "store/queues/owed.h"

struct span {
    uint64_t start;       /* the log position at which it begins */
    uint64_t earliest_ms; /* no indexed message in it was delivered earlier */
    uint64_t end_ms;      /* no message in it was delivered later */
    uint64_t file;
    uint64_t file_size; /* with these runs */
    struct run run;
    struct run message_index;
    uint64_t made_ms; /* monotonic; 0 if it was made before this start. Not stored */
};

struct queue_index {
    pthread_mutex_t mutex;
    ARRAY(struct span) list;
    uint64_t dropped; /* spans dropped since start-up; plus its index, a span's stable number */
    uint64_t end;     /* the log position at which the last one ends */
    uint64_t next_file;
    struct message_index gathered; /* since `end`; the dispatch thread's alone */
    struct owed_files owed;
};

static inline struct file_id span_file(const struct span *span)
{
    return (struct file_id){FILE_QUEUES, span->file};
}

void queue_index_init(struct queue_index *queue_index);
void queue_index_deinit(struct queue_index *queue_index);

/* The log before this position is not needed by any queue. */
uint64_t queue_index_start(const struct queue_index *queue_index);

/* Where the span with that index starts; past the last, where the next will. */
uint64_t queue_index_start_of(const struct queue_index *queue_index, size_t index);

/* Whether a checkpoint is needed at `position` because of the message index: it takes a quarter of
 * `checkpoint_bytes`, or its 32-bit positions are about to overflow. */
bool queue_index_overgrown(const struct queue_index *queue_index, uint64_t position,
                           uint64_t checkpoint_bytes);

struct span_order {
    uint64_t end;
    uint64_t now_ms;
    uint64_t file_bytes; /* a file this large takes no further run */
    uint64_t monotonic_ms;
};

/* Moves the queues' in-memory entries and the gathered message index into a new span. Syncs
 * nothing. */
enum status queue_index_add(struct queue_index *queue_index, struct catalog *catalog,
                            struct files *files, struct span_order order, struct error *error);

void queue_index_drop(struct queue_index *queue_index, size_t oldest_count);

/* Appends to `entries` at least one entry of the queue, from `offset` on. STATUS_NOT_FOUND if no
 * span has it. From any thread. */
enum status queue_index_read(struct queue_index *queue_index, struct block_cache *cache,
                             struct queue_id id, uint64_t offset, queue_entries *entries,
                             struct error *error);

/* The offset at which the queue begins in the oldest span; NEVER if there is no span. From any
 * thread. */
enum status queue_index_first_offset(struct queue_index *queue_index, struct block_cache *cache,
                                     struct queue_id id, uint64_t *offset, struct error *error);

/* Copies the last span that starts before `position`. False if there is none. From any thread. */
bool queue_index_before(struct queue_index *queue_index, uint64_t position, struct span *span);

void queue_index_codec(struct codec *codec, struct queue_index *queue_index);
