#include "store/keys/key_filter.h"

#include "store/keys/keys.h"

enum {
    BITS_PER_KEY = 5,
    KEYS_PER_WORD_MAX = 16, /* a quarter of all new keys then pass for old ones */
    STEP_ENTRIES = 4096,

    /* What a look-up costs as much as. */
    SCANNED_BYTES_PER_LOOKUP = 2 * KIB,
    CLEARED_WORDS_PER_LOOKUP = 256,

    OVERFULL_PATIENCE = 64, /* this many times as long, after the keys have proved too many */
};

void key_filter_init(struct key_filter *filter, size_t budget_bytes)
{
    size_t word_count = min_u64(1 + budget_bytes / sizeof(*filter->words), UINT32_MAX);
    *filter = (struct key_filter){.words = memory_zeroed(word_count, sizeof(*filter->words)),
                                  .word_count = word_count,
                                  .version = 1};
}

void key_filter_deinit(struct key_filter *filter)
{
    free(filter->words);
    buffer_deinit(&filter->cursor);
}

void key_filter_trust(struct key_filter *filter)
{
    ASSERT(filter->version % 2 == 1);
    filter->version++;
}

static _Atomic uint64_t *locate(const struct key_filter *filter, uint64_t hash, uint64_t *bits)
{
    *bits = 0;
    for (unsigned i = 0; i < BITS_PER_KEY; i++)
        *bits |= (uint64_t)1 << (hash >> 6 * i & 63);
    return &filter->words[(hash >> 32) * filter->word_count >> 32];
}

void key_filter_prefetch(const struct key_filter *filter, uint64_t hash)
{
    uint64_t bits;
    __builtin_prefetch((const void *)locate(filter, hash, &bits));
}

void key_filter_add(struct key_filter *filter, uint64_t hash)
{
    uint64_t bits;
    _Atomic uint64_t *word = locate(filter, hash, &bits);
    atomic_store_explicit(word, atomic_load_explicit(word, memory_order_relaxed) | bits,
                          memory_order_release);
}

/* A rebuild that began between the two readings of the version may have cleared the word. */
bool key_filter_may_hold(const struct key_filter *filter, uint64_t hash)
{
    uint64_t version = filter->version;
    if (version % 2 == 1)
        return true;
    uint64_t bits;
    uint64_t word = *locate(filter, hash, &bits);
    return (word & bits) == bits || filter->version != version;
}

/* ---- Rebuilding ---- */

static uint64_t rebuild_cost(const struct key_filter *filter, struct key_index *index)
{
    return 1 + index->estimate_bytes(index) / SCANNED_BYTES_PER_LOOKUP +
           filter->word_count / CLEARED_WORDS_PER_LOOKUP;
}

static bool is_due(struct key_filter *filter, struct key_index *index)
{
    if (filter->vain_lookups <= filter->next_review)
        return false;
    filter->next_review = rebuild_cost(filter, index);
    return filter->vain_lookups > filter->next_review;
}

static void begin_rebuild(struct key_filter *filter)
{
    filter->version |= 1;
    for (size_t i = 0; i < filter->word_count; i++)
        atomic_store_explicit(&filter->words[i], 0, memory_order_release);
    filter->rebuilding = true;
    filter->cursor.size = filter->scanned_keys = 0;
}

struct slice {
    struct key_visitor visitor;
    struct key_filter *filter;
    size_t entries;
    bool stopped;
};

static void stop_at(struct slice *slice, struct bytes name)
{
    slice->stopped = true;
    slice->filter->cursor.size = 0;
    buffer_append(&slice->filter->cursor, name);
}

/* A topic's business keys come before all its other entries. */
static bool add_entry(struct key_visitor *visitor, struct key_entry entry)
{
    struct slice *slice = CONTAINER_OF(visitor, struct slice, visitor);
    struct index_key_parts parts = index_key_split(entry.key);
    struct index_key next;
    if (parts.kind > INDEX_BUSINESS_KEY) {
        stop_at(slice, index_key_of(&next, parts.topic + 1, INDEX_BUSINESS_KEY, BYTES("")));
    } else if (slice->entries++ == STEP_ENTRIES) {
        stop_at(slice, entry.key);
    } else {
        key_filter_add(slice->filter, index_key_hash(entry.key));
        slice->filter->scanned_keys++;
    }
    return !slice->stopped;
}

bool key_filter_step(struct key_filter *filter, struct key_index *index)
{
    if (!filter->rebuilding && !is_due(filter, index))
        return false;
    if (!filter->rebuilding)
        begin_rebuild(filter);

    /* A failure leaves the filter unusable. The look-ups that follow report it. */
    struct error error;
    struct slice slice = {{add_entry}, .filter = filter};
    bool scanned =
        index->scan(index, buffer_bytes(&filter->cursor), &slice.visitor, &error) == STATUS_OK;
    bool overfull = filter->scanned_keys > KEYS_PER_WORD_MAX * filter->word_count;
    if (scanned && slice.stopped && !overfull)
        return true;

    if (scanned && !overfull)
        key_filter_trust(filter);
    filter->rebuilding = false;
    filter->vain_lookups = 0;
    filter->next_review = rebuild_cost(filter, index) * (overfull ? OVERFULL_PATIENCE : 1);
    return false;
}
