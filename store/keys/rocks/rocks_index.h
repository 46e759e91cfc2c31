/* rocks_index.h: implements `struct key_index` on RocksDB. It is a separate library, so that only
 * duemq links RocksDB. */
#pragma once

#include "base/io/clock.h"
#include "store/keys/key_index.h"

struct rocks_limits {
    size_t memory_bytes; /* shared by write buffers and caches */
    size_t open_files;   /* look-ups are slow if there are more tables than this */
};

/* Copies `path`, a folder whose parent exists, and touches nothing until first used. Borrows
 * `clock` until destroyed, and reads it from RocksDB's threads. Corruption is STATUS_DAMAGED. A
 * failed apply keeps its batch. */
struct key_index *rocks_index_create(const char *path, struct rocks_limits limits,
                                     struct clock *clock);

/* Does not flush, and abandons any compaction. NULL is harmless. */
void rocks_index_destroy(struct key_index *index);
