#include "store/keys/rocks/rocks_batch.h"

struct rocks_change {
    size_t at; /* in the batch's bytes */
    size_t key_size;
    size_t value_size;
};

void rocks_batch_init(struct rocks_batch *batch)
{
    *batch = (struct rocks_batch){.sorted = rocksdb_writebatch_create()};
}

void rocks_batch_deinit(struct rocks_batch *batch)
{
    rocksdb_writebatch_destroy(batch->sorted);
    free(batch->changes.items);
    buffer_deinit(&batch->bytes);
}

void rocks_batch_clear(struct rocks_batch *batch)
{
    rocksdb_writebatch_clear(batch->sorted);
    batch->has_puts = false;
    batch->changes.count = batch->bytes.size = 0;
}

void rocks_batch_set(struct rocks_batch *batch, struct bytes key, struct bytes value)
{
    ARRAY_PUSH(&batch->changes, {batch->bytes.size, key.size, value.size});
    buffer_append(&batch->bytes, key);
    buffer_append(&batch->bytes, value);
    batch->has_puts |= value.size > 0;
}

void rocks_batch_remove_range(struct rocks_batch *batch, struct bytes first, struct bytes end)
{
    rocksdb_writebatch_delete_range(rocks_batch_sort(batch), SLICE(first), SLICE(end));
}

static struct bytes key_of(const struct rocks_change *change, const struct buffer *bytes)
{
    return bytes_of(bytes->data + change->at, change->key_size);
}

/* By key, and then oldest first. */
static int compare_changes(const void *left, const void *right, void *bytes)
{
    const struct rocks_change *a = left;
    const struct rocks_change *b = right;
    int order = bytes_compare(key_of(a, bytes), key_of(b, bytes));
    return order ? order : (a->at > b->at) - (a->at < b->at);
}

rocksdb_writebatch_t *rocks_batch_sort(struct rocks_batch *batch)
{
    if (batch->changes.count)
        qsort_r(batch->changes.items, batch->changes.count, sizeof(struct rocks_change),
                compare_changes, &batch->bytes);
    ARRAY_EACH (change, &batch->changes) {
        struct bytes key = key_of(change, &batch->bytes);
        struct bytes value = bytes_of(key.data + key.size, change->value_size);
        if (change != ARRAY_LAST(&batch->changes) &&
            bytes_equal(key, key_of(change + 1, &batch->bytes)))
            continue;
        if (value.size)
            rocksdb_writebatch_put(batch->sorted, SLICE(key), SLICE(value));
        else
            rocksdb_writebatch_delete(batch->sorted, SLICE(key));
    }
    batch->changes.count = batch->bytes.size = 0;
    return batch->sorted;
}
