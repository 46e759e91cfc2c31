/* key_changes.h: the values of index keys that the last part of the log has changed, or that were
 * read from the log meanwhile.
 *
 * Changes are forgotten in the order in which they came. So they lie one after the other in blocks
 * of memory, and none is allocated or freed by itself. A change is named by its offset in that
 * sequence. Each bucket of a hash table is a chain of offsets, newest first, which ends at the
 * first that has been forgotten. */
#pragma once

#include "base/array.h"
#include "base/bytes.h"

enum change_origin {
    CHANGE_BY_REQUEST,
    CHANGE_BY_FIRING,
    CHANGE_READ, /* no change, but a value that is known to be true */
    CHANGE_ORIGIN_COUNT
};

struct key_changes {
    uint64_t *buckets;
    size_t bucket_count;
    ARRAY(struct change_block *) blocks;
    uint64_t first_block; /* the number of the one that holds `start` */
    uint64_t start;       /* the offset of the oldest change */
    uint64_t end;
    size_t counts[CHANGE_ORIGIN_COUNT]; /* also those that a later change has overruled */
};

/* It takes more than `usual_count` changes, but is then slower. */
void key_changes_init(struct key_changes *changes, size_t usual_count);
void key_changes_deinit(struct key_changes *changes);

/* Copies the name and the value, which may be empty, and returns the value's copy. The change lasts
 * until `position` is forgotten, and at least as long as all before it. */
struct bytes key_changes_set(struct key_changes *changes, struct bytes name, struct bytes value,
                             uint64_t position, enum change_origin origin);

/* Whether the name has a change. `*value` stays where it is until the next key_changes_forget. */
bool key_changes_find(const struct key_changes *changes, struct bytes name, struct bytes *value);

/* Forgets the changes up to and including that log position. */
void key_changes_forget(struct key_changes *changes, uint64_t position);
