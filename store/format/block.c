#include "store/format/block.h"

#include <lz4.h>

#include "base/pack.h"
#include "base/random.h"

enum {
    CHECKSUM_BYTES = 8,
    HEADER_BYTES = CHECKSUM_BYTES + 4,
    PLAIN_BYTES_MAX = 16 * MIB
};

/* Part of the stored format, which began with four kinds of file. */
static uint64_t place_of(struct file_id file, uint64_t offset)
{
    struct random mixer = {file.number * 4 + file.kind % 4 + ((uint64_t)(file.kind / 4) << 56)};
    mixer.state = random_next(&mixer) + offset;
    return random_next(&mixer);
}

static void encode(struct buffer *out, struct bytes plain, bool compress, uint64_t salt,
                   struct file_id file, uint64_t offset)
{
    ASSERT(plain.size > 0 && plain.size <= PLAIN_BYTES_MAX);
    uint8_t *stored = buffer_reserve(out, HEADER_BYTES + plain.size);
    size_t size = compress ? (size_t)LZ4_compress_default((const char *)plain.data,
                                                          (char *)stored + HEADER_BYTES,
                                                          (int)plain.size, (int)plain.size - 1)
                           : 0;
    if (size == 0) {
        memcpy(stored + HEADER_BYTES, plain.data, plain.size);
        size = plain.size;
    }
    pack_at(stored + CHECKSUM_BYTES, plain.size, 4);
    struct bytes covered = bytes_of(stored + CHECKSUM_BYTES, 4 + size);
    pack_at(stored, files_checksum(salt, place_of(file, offset), covered), CHECKSUM_BYTES);
    out->size += HEADER_BYTES + size;
}

void block_encode(struct buffer *out, struct bytes plain, uint64_t salt, struct file_id file,
                  uint64_t offset)
{
    encode(out, plain, true, salt, file, offset);
}

void block_encode_plain(struct buffer *out, struct bytes plain, uint64_t salt, struct file_id file,
                        uint64_t offset)
{
    encode(out, plain, false, salt, file, offset);
}

static bool passes_checksum(struct bytes stored, uint64_t salt, struct file_id file,
                            uint64_t offset)
{
    struct unpacker in = {.rest = stored};
    uint64_t checksum = unpack_u64(&in);
    return !in.failed && checksum == files_checksum(salt, place_of(file, offset), in.rest);
}

/* One of the two lengths of an LZ4 sequence, which starts as four bits of its token. */
static size_t take_length(struct unpacker *in, size_t length)
{
    for (uint8_t more = length == 15 ? 255 : 0; more == 255; length += more)
        more = unpack_u8(in);
    return length;
}

/* How many bytes expand to `plain_size`, or 0. LZ4 has no safe call that tells. */
static size_t measure_compressed(struct bytes bytes, size_t plain_size)
{
    struct unpacker in = {.rest = bytes};
    for (size_t made = 0; made < plain_size && !in.failed;) {
        uint8_t token = unpack_u8(&in);
        made += unpack_bytes(&in, take_length(&in, token >> 4)).size;
        if (made == plain_size && !in.failed)
            return bytes.size - in.rest.size;
        size_t distance = unpack_u8(&in);
        distance |= (size_t)unpack_u8(&in) << 8;
        if (distance == 0 || distance > made)
            break;
        made += 4 + take_length(&in, token & 15);
    }
    return 0;
}

size_t block_measure(struct bytes bytes, uint64_t salt, struct file_id file, uint64_t offset)
{
    struct unpacker in = {.rest = bytes};
    unpack_u64(&in);
    size_t plain_size = unpack_u32(&in);
    if (plain_size > PLAIN_BYTES_MAX)
        return 0;
    size_t sizes[] = {measure_compressed(in.rest, plain_size), plain_size};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        if (sizes[i] && sizes[i] <= in.rest.size &&
            passes_checksum(bytes_head(bytes, HEADER_BYTES + sizes[i]), salt, file, offset))
            return HEADER_BYTES + sizes[i];
    return 0;
}

/* NULL unless `stored` is what was written at that place. */
static struct block *decode(struct bytes stored, uint64_t salt, struct file_id file,
                            uint64_t offset)
{
    if (!passes_checksum(stored, salt, file, offset))
        return NULL;
    struct unpacker in = {.rest = bytes_after(stored, CHECKSUM_BYTES)};
    size_t size = unpack_u32(&in);
    if (size == 0 || size > PLAIN_BYTES_MAX)
        return NULL;

    struct block *block = memory_allocate(sizeof(*block) + size);
    char *plain = (char *)(block + 1);
    *block = (struct block){1, file, offset, bytes_of(plain, size), false};
    if (in.rest.size == size) {
        memcpy(plain, in.rest.data, size);
    } else if (LZ4_decompress_safe((const char *)in.rest.data, plain, (int)in.rest.size,
                                   (int)size) != (int)size) {
        free(block);
        return NULL;
    }
    return block;
}

void block_release(struct block *block)
{
    if (block && --block->references == 0)
        free(block);
}

void block_cache_init(struct block_cache *cache, struct files *files, size_t budget_bytes)
{
    *cache = (struct block_cache){.files = files, .slot_count = 1 + budget_bytes / BLOCK_BYTES};
    cache->slots = memory_zeroed(cache->slot_count, sizeof(struct block *));
}

void block_cache_deinit(struct block_cache *cache)
{
    for (size_t i = 0; i < cache->slot_count; i++)
        block_release(cache->slots[i]);
    free(cache->slots);
    buffer_deinit(&cache->stored);
}

enum status block_read_afresh(struct block_cache *cache, struct file_id file, struct extent extent,
                              struct block **block, struct error *error)
{
    *block = NULL;
    cache->stored.size = 0;
    enum status status = files_read(cache->files, file, extent, true, &cache->stored, error);
    if (status == STATUS_OK) {
        *block = decode(buffer_bytes(&cache->stored), cache->files->salt, file, extent.offset);
        if (!*block)
            status = files_damaged(cache->files, file, extent.offset, "a block fails its checksum",
                                   error);
    }
    if (status != STATUS_OK && cache->on_damage)
        cache->on_damage(cache, file, error);
    return status;
}

enum status block_read(struct block_cache *cache, struct file_id file, struct extent extent,
                       bool keep, struct block **block, struct error *error)
{
    struct block **slot = &cache->slots[place_of(file, extent.offset) % cache->slot_count];
    if (*slot && (*slot)->offset == extent.offset && file_id_compare(&(*slot)->file, &file) == 0) {
        *block = *slot;
        (*block)->references++;
        return STATUS_OK;
    }

    TRY(block_read_afresh(cache, file, extent, block, error));
    if (keep) {
        block_release(*slot);
        *slot = *block;
        (*block)->references++;
    }
    return STATUS_OK;
}
