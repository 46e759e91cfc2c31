/* rocks_options.c: the load is one look-up, often a miss, and a write or two for each request, on
 * small entries in no order. Only a snapshot scans. The memory is shared out so:
 *
 *     1/4  the write buffer that is filling      3/8  the cache of filter, index and data blocks
 *     1/4  the one that is being written out     1/8  left for the tables under construction
 *
 * The options are text because the C API has no setter for several of them. */
#include "store/keys/rocks/rocks_options.h"

#include "base/buffer.h"

/* RocksDB would raise anything smaller to this. */
#define WRITE_BUFFER_BYTES_MIN (64 * KIB)

static const char database_options[] =
    /* The CommitLog is the log, and replay restores what was not flushed. */
    "avoid_flush_during_shutdown=true;"
    "allow_fallocate=false;"
    /* One writer, one thread to flush and one to compact. A second compacts when level 0 piles
     * up behind a long compaction, which would otherwise end in RocksDB holding up writes. */
    "allow_concurrent_memtable_write=false;"
    "max_background_jobs=3;"
    "max_write_buffer_number=2;"
    /* Most misses skip the search of the write buffer. */
    "memtable_whole_key_filtering=true;"
    "memtable_prefix_bloom_size_ratio=0.02;"
    /* Tables are large so that all can stay open: opening one reads its whole filter and index. */
    "table_cache_numshardbits=0;"
    "target_file_size_base=128M;"
    /* Each look-up would inflate a block to read one small entry. */
    "compression=kNoCompression;"
    /* A start reads few tables, however many there are. */
    "max_file_opening_threads=1;"
    "skip_stats_update_on_db_open=true;"
    "max_manifest_file_size=4M;"
    /* Writing back as we go keeps a table's sync from holding up the CommitLog's. */
    "bytes_per_sync=1M;"
    /* Probing a few more filters costs less than compacting twice as often. */
    "level_compaction_dynamic_level_bytes=true;"
    "level0_file_num_compaction_trigger=8;"
    "level0_slowdown_writes_trigger=32;"
    "level0_stop_writes_trigger=48;"
    /* Even if little is written, removals sink to the entries they free after six hours, and
     * every table meets the expiry filter after a day. */
    "ttl=21600;"
    "periodic_compaction_seconds=86400;"
    /* Silent once open: RocksDB 7.8 aborts at the next line after one that it could not write. */
    "info_log_level=HEADER_LEVEL;"
    "max_log_file_size=256K;"
    "keep_log_file_num=2;"
    "stats_dump_period_sec=0;"
    "stats_persist_period_sec=0;";

static const char table_options[] =
    /* Filters and indexes outgrow any budget, so they are cut into blocks that share the cache. */
    "filter_policy=bloomfilter:10:false;"
    "partition_filters=true;"
    "index_type=kTwoLevelIndexSearch;"
    "cache_index_and_filter_blocks=true;"
    /* Every look-up probes all of level 0, whose size follows that of the write buffers. */
    "pin_l0_filter_and_index_blocks_in_cache=true;"
    "checksum=kXXH3;";

rocksdb_options_t *rocks_options_create(struct rocks_limits limits)
{
    size_t write_buffer_bytes = max_u64(limits.memory_bytes / 4, WRITE_BUFFER_BYTES_MIN);
    struct buffer text = {0};
    buffer_printf(&text,
                  "%smax_open_files=%zu;write_buffer_size=%zu;max_bytes_for_level_base=%zu;"
                  "block_based_table_factory={%sblock_cache={capacity=%zu;num_shard_bits=2;"
                  "high_pri_pool_ratio=0.9}}",
                  database_options, limits.open_files, write_buffer_bytes, 8 * write_buffer_bytes,
                  table_options, limits.memory_bytes / 8 * 3);

    rocksdb_options_t *defaults = rocksdb_options_create();
    rocksdb_options_t *options = rocksdb_options_create();
    char *fault = NULL;
    rocksdb_get_options_from_string(defaults, (const char *)text.data, options, &fault);
    ASSERT(!fault);
    rocksdb_options_destroy(defaults);
    buffer_deinit(&text);
    return options;
}
