/* timer_map.h: one topic's timers in memory, in firing order.
 *
 * A B-tree of two levels: a sorted array of short sorted arrays. Both ends are cheap to reach, the
 * front for firing and the back for eviction, and any timer is found by its key. Zeroed, it is
 * empty. */
#pragma once

#include "base/arena.h"
#include "store/format/timer.h"

struct timer_map_item {
    struct timer_key key;
    struct bytes value; /* the map's own copy; empty for a tombstone */
};

struct timer_map_leaf {
    struct timer_key low; /* after every key in the leaf before, and after none in this one */
    ARRAY(struct timer_map_item) slots; /* never empty */
};

struct timer_map {
    ARRAY(struct timer_map_leaf) leaves;
    size_t leaves_dropped; /* from the front of that array's memory, without moving the rest */
    size_t count;
    size_t bytes;        /* of memory, overheads included */
    struct arena *arena; /* if set, the values go there, and stay when they are removed */
};

/* Frees everything and leaves it empty, with its arena. */
void timer_map_clear(struct timer_map *map);

/* Copies `value`. The key must be new. */
void timer_map_insert(struct timer_map *map, struct timer_key key, struct bytes value);

/* False if there was no such key. */
bool timer_map_remove(struct timer_map *map, struct timer_key key);

/* Items and cursors last until the map changes. NULL means none. */
const struct timer_map_item *timer_map_first(const struct timer_map *map);
const struct timer_map_item *timer_map_last(const struct timer_map *map);
const struct timer_map_item *timer_map_find(const struct timer_map *map, struct timer_key key);

struct timer_map_cursor {
    const struct timer_map *timer_map;
    size_t leaf;
    size_t slot;
};

/* A cursor before the first item whose key is `key` or later. */
struct timer_map_cursor timer_map_seek(const struct timer_map *map, struct timer_key key);
const struct timer_map_item *timer_map_next(struct timer_map_cursor *cursor);

/* Prefetches an upcoming value into the CPU cache. Values lie in insertion order, so a walk in key
 * order would otherwise miss on each. */
void timer_map_prefetch(const struct timer_map_cursor *cursor);
