/* spool.c: the file is a series of sorted runs, each a series of blocks. A block's items are:
 *
 *   | u16+business key | u64 due time | u64 id | u16+value | */
#include "store/timers/spool.h"

enum {
    VALUE_BYTES_MAX = BLOCK_BYTES / 4, /* a larger one is most of its block anyway */
    WRITE_BYTES = 256 * KIB,
};

/* No segment ever has this number, so a start removes the file if a crash has left it. */
#define SPOOL_FILE ((struct file_id){FILE_TIMERS, UINT64_MAX})

struct item {
    struct bytes business_key;
    struct timer_key key;
    struct bytes value;
};

struct sorted_run {
    ARRAY(struct extent) blocks;
    size_t next_block;
    struct block *block;
    struct bytes rest;
    struct item head;
};

struct spool {
    struct files files;
    struct block_cache cache;
    struct spool_limits limits;
    bool is_full;
    uint64_t file_size;

    struct buffer unsorted;
    ARRAY(size_t) starts;            /* of the items in `unsorted` */
    ARRAY(struct sorted_run *) runs; /* once it is sealed, the one with the least head is last */
};

static void item_codec(struct codec *codec, struct item *item)
{
    codec_counted(codec, &item->business_key, 2);
    timer_key_codec(codec, &item->key);
    codec_counted(codec, &item->value, 2);
}

struct spool *spool_create(struct disk *disk, uint64_t salt, struct spool_limits limits)
{
    struct spool *spool = NEW(struct spool);
    struct error error;
    spool->files = (struct files){.disk = disk, .salt = salt, .mode = DISK_WRITE, .open_max = 1};
    spool->limits = limits;
    block_cache_init(&spool->cache, &spool->files, 0);
    spool->is_full = files_create(&spool->files, SPOOL_FILE, &error) != STATUS_OK ||
                     disk->remove(disk, file_name(SPOOL_FILE).text) < 0;
    return spool;
}

static void run_destroy(struct sorted_run *run)
{
    block_release(run->block);
    free(run->blocks.items);
    free(run);
}

/* The file has no name, so closing it would free all its space at once. */
static void free_in_steps(struct spool *spool)
{
    struct error error;
    while (spool->file_size > DISK_FREE_STEP_BYTES) {
        spool->file_size -= DISK_FREE_STEP_BYTES;
        if (files_truncate(&spool->files, SPOOL_FILE, spool->file_size, &error) != STATUS_OK)
            return;
    }
}

void spool_destroy(struct spool *spool)
{
    if (!spool)
        return;
    free_in_steps(spool);
    ARRAY_EACH (run, &spool->runs)
        run_destroy(*run);
    free(spool->runs.items);
    free(spool->starts.items);
    buffer_deinit(&spool->unsorted);
    block_cache_deinit(&spool->cache);
    files_release(&spool->files);
    free(spool);
}

/* ---- Writing ---- */

static struct bytes business_key_at(const uint8_t *item)
{
    return bytes_of(item + 2, unpack_at(item, 2));
}

static int compare_starts(const void *a, const void *b, void *items)
{
    return bytes_compare(business_key_at((uint8_t *)items + *(const size_t *)a),
                         business_key_at((uint8_t *)items + *(const size_t *)b));
}

/* Fills `plain` with about a block of the sorted items from `next` on. Returns where it stopped. */
static size_t fill_block(const struct spool *spool, size_t next, struct buffer *plain)
{
    struct codec out = codec_writer(plain);
    for (plain->size = 0; next < spool->starts.count && plain->size < BLOCK_BYTES; next++) {
        struct codec in =
            codec_reader(bytes_after(buffer_bytes(&spool->unsorted), spool->starts.items[next]));
        struct item item = {0};
        item_codec(&in, &item);
        item_codec(&out, &item);
    }
    return next;
}

static bool write_run(struct spool *spool, struct sorted_run *run)
{
    struct buffer plain = {0};
    struct buffer stored = {0};
    struct error error;
    bool written = true;
    for (size_t next = 0; next < spool->starts.count && written;) {
        next = fill_block(spool, next, &plain);
        uint64_t offset = spool->file_size + stored.size;
        block_encode_plain(&stored, buffer_bytes(&plain), spool->files.salt, SPOOL_FILE, offset);
        ARRAY_PUSH(&run->blocks, {offset, spool->file_size + stored.size - offset});
        if (stored.size < WRITE_BYTES && next < spool->starts.count)
            continue;
        written = files_write(&spool->files, SPOOL_FILE, spool->file_size, buffer_bytes(&stored),
                              &error) == STATUS_OK;
        spool->file_size += stored.size;
        stored.size = 0;
    }
    buffer_deinit(&stored);
    buffer_deinit(&plain);
    return written;
}

static void end_run(struct spool *spool)
{
    if (spool->starts.count == 0)
        return;
    qsort_r(spool->starts.items, spool->starts.count, sizeof(size_t), compare_starts,
            spool->unsorted.data);
    struct sorted_run *run = NEW(struct sorted_run);
    bool written = write_run(spool, run);
    if (written)
        ARRAY_PUSH(&spool->runs, run);
    else
        run_destroy(run);
    spool->starts.count = spool->unsorted.size = 0;
    spool->is_full = !written || spool->runs.count >= spool->limits.runs_max;
}

bool spool_add(struct spool *spool, struct bytes business_key, struct timer_key key,
               struct bytes value)
{
    spool->is_full |= spool->file_size + spool->unsorted.size >= spool->limits.file_bytes;
    if (spool->is_full || value.size > VALUE_BYTES_MAX)
        return !spool->is_full;
    struct codec codec = codec_writer(&spool->unsorted);
    ARRAY_PUSH(&spool->starts, spool->unsorted.size);
    item_codec(&codec, &(struct item){business_key, key, value});
    if (spool->unsorted.size >= spool->limits.run_bytes)
        end_run(spool);
    return true;
}

/* ---- Reading ---- */

/* False at the end of the run, and at a block that cannot be read. */
static bool advance(struct spool *spool, struct sorted_run *run)
{
    if (run->rest.size == 0) {
        struct error error;
        block_release(run->block);
        run->block = NULL;
        if (run->next_block == run->blocks.count ||
            block_read_afresh(&spool->cache, SPOOL_FILE, run->blocks.items[run->next_block++],
                              &run->block, &error) != STATUS_OK)
            return false;
        run->rest = run->block->bytes;
    }
    struct codec codec = codec_reader(run->rest);
    item_codec(&codec, &run->head);
    run->rest = codec.in.rest;
    return true;
}

/* Takes a run that is not in the list, and puts it there in the place of its next item. */
static void requeue(struct spool *spool, struct sorted_run *run)
{
    if (!advance(spool, run)) {
        run_destroy(run);
        return;
    }
    size_t i;
    BISECT(i, 0, spool->runs.count,
           bytes_compare(spool->runs.items[i]->head.business_key, run->head.business_key) < 0);
    ARRAY_INSERT(&spool->runs, i, run);
}

void spool_seal(struct spool *spool)
{
    end_run(spool);
    buffer_deinit(&spool->unsorted);
    spool->is_full = true;

    size_t count = spool->runs.count;
    spool->runs.count = 0;
    for (size_t i = 0; i < count; i++)
        requeue(spool, spool->runs.items[i]);
}

bool spool_take(struct spool *spool, struct bytes business_key, struct timer_key key,
                struct buffer *value)
{
    bool found = false;
    while (spool->runs.count) {
        struct sorted_run *run = *ARRAY_LAST(&spool->runs);
        if (bytes_compare(run->head.business_key, business_key) > 0)
            break;
        if (timer_key_equal(run->head.key, key)) {
            buffer_append(value, run->head.value);
            found = true;
        }
        spool->runs.count--;
        requeue(spool, run);
    }
    return found;
}
