/* recent_keys.h: a cache that says which log record last changed a business key.
 *
 * A key's entry in the index follows from that record alone. Most timers are cancelled soon after
 * they were scheduled, while it is still in the page cache. Reading it there costs a fraction of a
 * look-up in the index, and no other thread. The dispatch thread writes the cache, and the event
 * loop reads it.
 *
 * A key's hash chooses a set of eight slots, and gives it a tag. A slot is one word:
 *
 *   | 12 bits: tag | 12 bits: the record's size | 40 bits: the low end of its log position |
 *
 * Invariant: every change to a key overwrites the slot of its set that has its tag. So if a slot
 * leads to a record that changes the key, that record is the last to do so. It may also lead to
 * another key's record, or to none, which the reader must check. */
#pragma once

#include <stdatomic.h>

#include "store/format/files.h"

enum {
    RECENT_RECORD_BYTES_MAX = 4095
};

struct recent_keys {
    _Atomic uint64_t *slots;
    size_t set_count;
    void *memory;
};

void recent_keys_init(struct recent_keys *recent, size_t budget_bytes);
void recent_keys_deinit(struct recent_keys *recent);

/* Brings the key's set into the CPU cache. */
void recent_keys_prefetch(const struct recent_keys *recent, uint64_t hash);

/* `record` is the log position and size of the key's newest record. If that is empty or too large,
 * the key is forgotten. Otherwise the oldest key of a full set makes way. */
void recent_keys_note(struct recent_keys *recent, uint64_t hash, struct extent record);

/* The size is 0 if no record is known. None that was noted lies beyond `log_end`. */
struct extent recent_keys_find(const struct recent_keys *recent, uint64_t hash, uint64_t log_end);
