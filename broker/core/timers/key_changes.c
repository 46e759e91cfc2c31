#include "broker/core/timers/key_changes.h"

#include "base/memory.h"
#include "store/keys/keys.h"

enum {
    BLOCK_DATA_BYTES = 96 * KIB /* a record can give a value of up to 64 KB */
};

struct change {
    uint64_t older; /* the next offset in its bucket */
    uint64_t position;
    uint32_t hash;
    uint32_t value_size;
    uint16_t name_size;
    uint8_t origin;
    uint8_t bytes[]; /* the name, then the value */
};

struct change_block {
    size_t used_bytes;
    _Alignas(struct change) uint8_t data[BLOCK_DATA_BYTES];
};

void key_changes_init(struct key_changes *changes, size_t usual_count)
{
    /* The offset 0, which an unused bucket holds, is forgotten from the start. */
    *changes = (struct key_changes){.buckets = memory_zeroed(usual_count, sizeof(uint64_t)),
                                    .bucket_count = usual_count,
                                    .first_block = 1,
                                    .start = BLOCK_DATA_BYTES,
                                    .end = BLOCK_DATA_BYTES};
}

void key_changes_deinit(struct key_changes *changes)
{
    ARRAY_EACH (block, &changes->blocks)
        free(*block);
    free(changes->blocks.items);
    free(changes->buckets);
}

static size_t size_of(size_t name_size, size_t value_size)
{
    size_t unit = _Alignof(struct change);
    return (sizeof(struct change) + name_size + value_size + unit - 1) / unit * unit;
}

static struct change_block *block_at(const struct key_changes *changes, uint64_t offset)
{
    return changes->blocks.items[offset / BLOCK_DATA_BYTES - changes->first_block];
}

static struct change *change_at(const struct key_changes *changes, uint64_t offset)
{
    return (void *)&block_at(changes, offset)->data[offset % BLOCK_DATA_BYTES];
}

static uint64_t *bucket_of_hash(const struct key_changes *changes, uint32_t hash)
{
    return &changes->buckets[(uint64_t)hash * changes->bucket_count >> 32];
}

static struct bytes value_of(const struct change *change)
{
    return bytes_of(change->bytes + change->name_size, change->value_size);
}

/* The place that holds the offset of the name's change, or NULL. */
static uint64_t *find_link(const struct key_changes *changes, struct bytes name, uint32_t hash)
{
    for (uint64_t *link = bucket_of_hash(changes, hash); *link >= changes->start;) {
        struct change *change = change_at(changes, *link);
        if (change->hash == hash && bytes_equal(bytes_of(change->bytes, change->name_size), name))
            return link;
        link = &change->older;
    }
    return NULL;
}

/* Returns the offset of that many new bytes. They never reach the very end of a block. */
static uint64_t extend(struct key_changes *changes, size_t size)
{
    ASSERT(size < BLOCK_DATA_BYTES);
    size_t used_bytes = changes->end % BLOCK_DATA_BYTES;
    if (used_bytes == 0 || used_bytes + size >= BLOCK_DATA_BYTES) {
        changes->end += used_bytes ? BLOCK_DATA_BYTES - used_bytes : 0;
        ARRAY_PUSH(&changes->blocks, memory_allocate(sizeof(struct change_block)));
    }
    changes->end += size;
    (*ARRAY_LAST(&changes->blocks))->used_bytes = changes->end % BLOCK_DATA_BYTES;
    return changes->end - size;
}

struct bytes key_changes_set(struct key_changes *changes, struct bytes name, struct bytes value,
                             uint64_t position, enum change_origin origin)
{
    uint32_t hash = (uint32_t)index_key_hash(name);
    uint64_t *overruled = find_link(changes, name, hash);
    if (overruled)
        *overruled = change_at(changes, *overruled)->older;

    uint64_t *bucket = bucket_of_hash(changes, hash);
    uint64_t offset = extend(changes, size_of(name.size, value.size));
    struct change *change = change_at(changes, offset);
    *change = (struct change){
        *bucket, position, hash, (uint32_t)value.size, (uint16_t)name.size, (uint8_t)origin};
    memcpy(change->bytes, name.data, name.size);
    if (value.size)
        memcpy(change->bytes + name.size, value.data, value.size);
    *bucket = offset;
    changes->counts[origin]++;
    return value_of(change);
}

bool key_changes_find(const struct key_changes *changes, struct bytes name, struct bytes *value)
{
    const uint64_t *link = find_link(changes, name, (uint32_t)index_key_hash(name));
    if (link)
        *value = value_of(change_at(changes, *link));
    return link;
}

static void free_passed_blocks(struct key_changes *changes)
{
    size_t count = changes->start / BLOCK_DATA_BYTES - changes->first_block;
    if (count == 0)
        return;
    for (size_t i = 0; i < count; i++)
        free(changes->blocks.items[i]);
    ARRAY_REMOVE(&changes->blocks, 0, count);
    changes->first_block += count;
}

void key_changes_forget(struct key_changes *changes, uint64_t position)
{
    while (changes->start < changes->end) {
        size_t at = changes->start % BLOCK_DATA_BYTES;
        if (at == block_at(changes, changes->start)->used_bytes)
            changes->start += BLOCK_DATA_BYTES - at;
        const struct change *oldest = change_at(changes, changes->start);
        if (oldest->position > position)
            break;
        changes->start += size_of(oldest->name_size, oldest->value_size);
        changes->counts[oldest->origin]--;
    }
    free_passed_blocks(changes);
}
