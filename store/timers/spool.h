/* spool.h: a temporary copy of timers, which gives them back in the order of their business keys.
 *
 * Segments are in the order of due times, so reading timers by key costs a block for each. A spool
 * is an external merge sort, which reads each block once. Its file has no name, and is gone when it
 * is closed.
 *
 * It is only a cache. It may leave out any timer, and does so when it is full or the disk fails. */
#pragma once

#include "store/format/block.h"
#include "store/format/timer.h"

struct spool_limits {
    size_t run_bytes;    /* are sorted in memory at a time */
    size_t runs_max;     /* each takes a block of memory while the spool is read */
    uint64_t file_bytes; /* on the disk */
};

struct spool *spool_create(struct disk *disk, uint64_t salt, struct spool_limits limits);

/* Freeing a large file may take a second. Harmless on NULL. */
void spool_destroy(struct spool *spool);

/* Copies the timer. False once it takes no more. */
bool spool_add(struct spool *spool, struct bytes business_key, struct timer_key key,
               struct bytes value);

/* Ends the adding. */
void spool_seal(struct spool *spool);

/* Appends the value of that timer, if it has it. It forgets every timer whose business key is that
 * one or an earlier one. */
bool spool_take(struct spool *spool, struct bytes business_key, struct timer_key key,
                struct buffer *value);
