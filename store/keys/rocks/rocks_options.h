/* rocks_options.h: how RocksDB is tuned for the key index. */
#pragma once

#include <rocksdb/c.h>

#include "store/keys/rocks/rocks_index.h"

/* The caller destroys the result. */
rocksdb_options_t *rocks_options_create(struct rocks_limits limits);
