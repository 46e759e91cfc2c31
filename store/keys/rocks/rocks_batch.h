/* rocks_batch.h: a write batch in the order of its keys. RocksDB inserts a key much faster next to
 * the one before. */
#pragma once

#include <rocksdb/c.h>

#include "base/array.h"
#include "base/buffer.h"

/* The pointer and length that RocksDB takes. */
#define SLICE(bytes) (const char *)(bytes).data, (bytes).size

struct rocks_batch {
    rocksdb_writebatch_t *sorted;
    bool has_puts;
    ARRAY(struct rocks_change) changes; /* those that are not in `sorted` yet */
    struct buffer bytes;                /* each change's key, and then its value */
};

void rocks_batch_init(struct rocks_batch *batch);
void rocks_batch_deinit(struct rocks_batch *batch);
void rocks_batch_clear(struct rocks_batch *batch);

/* An empty value removes the key. Of several changes to one key, the last counts. */
void rocks_batch_set(struct rocks_batch *batch, struct bytes key, struct bytes value);
void rocks_batch_remove_range(struct rocks_batch *batch, struct bytes first, struct bytes end);

/* Returns all changes so far, ready to be written. */
rocksdb_writebatch_t *rocks_batch_sort(struct rocks_batch *batch);
