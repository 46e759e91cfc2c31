/* options.h: what a store is given. Everything is borrowed until it is closed. */
#pragma once

#include "base/io/disk.h"
#include "base/io/mailbox.h"
#include "base/logger.h"
#include "store/keys/key_index.h"

/* The reader threads. Each has a queue of its own, so that no kind of work waits behind another. */
enum reader_role {
    READER_MESSAGES,
    READER_REPLICATION,
    READER_SNAPSHOTS,
    READER_KEYS, /* the first of three, since a look-up that waits for the disk holds up sends */
    STORE_READERS = READER_KEYS + 3
};

struct store_options {
    struct disk *disk;
    struct key_index *key_index;
    struct clock *clock;
    const struct logger *logger;
    struct waker *loop_waker;
    struct waker *dispatch_waker;
    struct waker *saver_waker;
    struct waker *const *reader_wakers;
    uint64_t seed; /* gives a new store its salt */
    bool replica;  /* the log after the checkpoint may be uncommitted, so it opens as a slave */

    uint64_t bucket_ms;
    uint64_t log_file_bytes;
    _Atomic uint64_t checkpoint_bytes; /* the atomic ones may change: see store_options_changed */
    uint64_t checkpoint_interval_ms;
    _Atomic uint64_t retention_ms;
    _Atomic uint64_t retention_bytes; /* 0: no limit */
    uint64_t scrub_interval_ms;       /* 0: never */
    uint64_t cache_bytes;           /* for the blocks that dispatch reads; keys_init gets as much */
    _Atomic uint64_t reserve_bytes; /* with less disk space free, the broker refuses sends */
};

/* The disk space that compaction and retention leave free. */
static inline uint64_t store_spare_bytes(const struct store_options *options)
{
    return options->reserve_bytes / 8;
}
