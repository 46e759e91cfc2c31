/* block.h: the unit in which derived files are checksummed, compressed, read and cached.
 *
 *   | u64 checksum of the rest | u32 plain size | the bytes, LZ4-compressed if that is shorter |
 *
 * The checksum is bound to the file and the offset. */
#pragma once

#include "store/format/files.h"

struct block {
    size_t references;
    struct file_id file;
    uint64_t offset;
    struct bytes bytes;
    bool checked; /* its reader has validated the contents */
};

/* Reads blocks for one thread, and keeps some. Files are append-only and their numbers are not
 * reused, so what it keeps is never stale. */
struct block_cache {
    struct files *files;
    struct block **slots;
    size_t slot_count;
    struct buffer stored;
    /* May be NULL. Called for each block that cannot be read, even if its key block can. */
    void (*on_damage)(struct block_cache *cache, struct file_id file, const struct error *damage);
};

enum {
    BLOCK_BYTES = 16 * 1024
};

void block_cache_init(struct block_cache *cache, struct files *files, size_t budget_bytes);
void block_cache_deinit(struct block_cache *cache);

/* Gives a reference to the block at `extent`. With `keep` it stays in the cache for a while. */
enum status block_read(struct block_cache *cache, struct file_id file, struct extent extent,
                       bool keep, struct block **block, struct error *error);

/* The same, but bypasses the cache. */
enum status block_read_afresh(struct block_cache *cache, struct file_id file, struct extent extent,
                              struct block **block, struct error *error);

/* The stored size of the block that starts `bytes`, if one was written at `offset` of `file`; else
 * 0. For finding blocks that no index leads to. */
size_t block_measure(struct bytes bytes, uint64_t salt, struct file_id file, uint64_t offset);

/* Harmless on NULL. */
void block_release(struct block *block);

/* Appends the stored form of a block that will be at `offset` of `file`. */
void block_encode(struct buffer *out, struct bytes plain, uint64_t salt, struct file_id file,
                  uint64_t offset);

/* The same without compressing, for a block that is read once and soon. */
void block_encode_plain(struct buffer *out, struct bytes plain, uint64_t salt, struct file_id file,
                        uint64_t offset);
