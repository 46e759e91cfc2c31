/* key_filter.h: a Bloom filter in memory, of the business keys in the key index.
 *
 * Most keyed sends bring a new key. The filter says so at once, which saves the request its wait
 * for a look-up. The dispatch thread writes the filter, and the event loop reads it.
 *
 * Invariant: while it is usable, it holds every business key that has an entry in the index. It is
 * not saved, and cannot forget a key. So it is rebuilt from the index, whenever the look-ups that
 * it has failed to save have cost about as much as that. */
#pragma once

#include <stdatomic.h>

#include "store/keys/key_index.h"

struct key_filter {
    _Atomic uint64_t *words; /* all the bits of one key are in one word */
    size_t word_count;
    _Atomic uint64_t version;      /* odd while it is not usable */
    _Atomic uint64_t vain_lookups; /* since the last rebuild; those that found no entry */

    /* The dispatch thread's. */
    uint64_t next_review; /* the value of `vain_lookups` at which to consider a rebuild */
    bool rebuilding;
    struct buffer cursor; /* the index key at which the rebuild goes on */
    uint64_t scanned_keys;
};

/* It starts empty, and not usable. */
void key_filter_init(struct key_filter *filter, size_t budget_bytes);
void key_filter_deinit(struct key_filter *filter);

/* Makes a new filter usable, because the index has no entries. */
void key_filter_trust(struct key_filter *filter);

/* In these three, `hash` is the index_key_hash of a business key. */

/* Brings the key's bits into the CPU cache. */
void key_filter_prefetch(const struct key_filter *filter, uint64_t hash);

/* Call it before the key's entry can be looked up. */
void key_filter_add(struct key_filter *filter, uint64_t hash);

/* False only if the index has no entry for the key. */
bool key_filter_may_hold(const struct key_filter *filter, uint64_t hash);

/* Any thread may call it. */
static inline void key_filter_note_vain_lookups(struct key_filter *filter, uint64_t count)
{
    atomic_fetch_add_explicit(&filter->vain_lookups, count, memory_order_relaxed);
}

/* Does about a millisecond of a rebuild, if one is due. Returns whether there is more to do. The
 * index must have no unapplied batch. */
bool key_filter_step(struct key_filter *filter, struct key_index *index);
