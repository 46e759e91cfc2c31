#include "store/timers/timer_map.h"

enum {
    LEAF_ITEMS_MAX = 64,
    ALLOCATION_OVERHEAD_BYTES = 16
};

static size_t value_cost(struct bytes value)
{
    return value.size ? value.size + ALLOCATION_OVERHEAD_BYTES : 0;
}

static size_t leaf_cost(const struct timer_map_leaf *leaf)
{
    return sizeof(*leaf) + leaf->slots.capacity * sizeof(struct timer_map_item);
}

static struct bytes copy_of(struct timer_map *map, struct bytes value)
{
    if (value.size == 0)
        return (struct bytes){0};
    if (map->arena)
        return arena_copy(map->arena, value);
    return bytes_of(memcpy(memory_allocate(value.size), value.data, value.size), value.size);
}

static void release(const struct timer_map *map, struct bytes value)
{
    if (!map->arena)
        free((void *)value.data);
}

/* Moves the leaves back to the start of their memory, so that it can be resized or freed. */
static void rewind_leaves(struct timer_map *map)
{
    if (map->leaves_dropped == 0)
        return;
    struct timer_map_leaf *start = map->leaves.items - map->leaves_dropped;
    map->leaves.items = memmove(start, map->leaves.items, map->leaves.count * sizeof(*start));
    map->leaves_dropped = 0;
}

void timer_map_clear(struct timer_map *map)
{
    rewind_leaves(map);
    ARRAY_EACH (leaf, &map->leaves) {
        ARRAY_EACH (item, &leaf->slots)
            release(map, item->value);
        free(leaf->slots.items);
    }
    free(map->leaves.items);
    *map = (struct timer_map){.arena = map->arena};
}

/* The cursor's slot may be one past the end of its leaf. */
struct timer_map_cursor timer_map_seek(const struct timer_map *map, struct timer_key key)
{
    struct timer_map_cursor at = {.timer_map = map};
    if (map->count == 0)
        return at;

    const struct timer_map_leaf *leaves = map->leaves.items;
    size_t i;
    BISECT(i, 1, map->leaves.count, timer_key_before(key, leaves[i].low));
    at.leaf = i - 1;

    const struct timer_map_leaf *leaf = &leaves[at.leaf];
    bytes_prefetch(bytes_of(leaf->slots.items, leaf->slots.count * sizeof(*leaf->slots.items)));
    BISECT(at.slot, 0, leaf->slots.count, !timer_key_before(leaf->slots.items[at.slot].key, key));
    return at;
}

const struct timer_map_item *timer_map_next(struct timer_map_cursor *cursor)
{
    for (; cursor->leaf < cursor->timer_map->leaves.count; cursor->leaf++, cursor->slot = 0) {
        const struct timer_map_leaf *leaf = &cursor->timer_map->leaves.items[cursor->leaf];
        if (cursor->slot < leaf->slots.count)
            return &leaf->slots.items[cursor->slot++];
    }
    return NULL;
}

void timer_map_prefetch(const struct timer_map_cursor *cursor)
{
    struct timer_map_cursor ahead = *cursor;
    timer_map_next(&ahead);
    const struct timer_map_item *item = timer_map_next(&ahead);
    if (item)
        bytes_prefetch(bytes_head(item->value, KIB));
}

const struct timer_map_item *timer_map_first(const struct timer_map *map)
{
    return map->count ? map->leaves.items[0].slots.items : NULL;
}

const struct timer_map_item *timer_map_last(const struct timer_map *map)
{
    return map->count ? ARRAY_LAST(&ARRAY_LAST(&map->leaves)->slots) : NULL;
}

/* The item at the cursor, if it has that key. */
static const struct timer_map_item *match(struct timer_map_cursor at, struct timer_key key)
{
    const struct timer_map_item *item = timer_map_next(&at);
    return item && timer_key_equal(item->key, key) ? item : NULL;
}

const struct timer_map_item *timer_map_find(const struct timer_map *map, struct timer_key key)
{
    return match(timer_map_seek(map, key), key);
}

static void add_leaf(struct timer_map *map, size_t index, struct timer_map_leaf leaf)
{
    rewind_leaves(map);
    ARRAY_INSERT(&map->leaves, index, leaf);
    map->bytes += leaf_cost(&leaf);
}

/* A burst removes the first of thousands, again and again. */
static void remove_leaf(struct timer_map *map, size_t index)
{
    map->bytes -= leaf_cost(&map->leaves.items[index]);
    free(map->leaves.items[index].slots.items);
    if (index > 0) {
        ARRAY_REMOVE(&map->leaves, index, 1);
        return;
    }
    map->leaves.items++;
    map->leaves.count--;
    map->leaves_dropped++;
}

/* Makes room for `key` at a cursor in a full leaf, and returns where it goes. Timers mostly come
 * in order, so a leaf that grows at its end is left full. */
static struct timer_map_cursor split(struct timer_map *map, struct timer_map_cursor at,
                                     struct timer_key key)
{
    struct timer_map_leaf *full = &map->leaves.items[at.leaf];
    size_t kept = at.slot == LEAF_ITEMS_MAX ? LEAF_ITEMS_MAX - 1 : LEAF_ITEMS_MAX / 2;

    struct timer_map_leaf upper = {.low = full->slots.items[kept].key};
    for (size_t i = kept; i < LEAF_ITEMS_MAX; i++)
        ARRAY_PUSH(&upper.slots, full->slots.items[i]);
    full->slots.count = kept;
    add_leaf(map, at.leaf + 1, upper);
    return timer_map_seek(map, key);
}

void timer_map_insert(struct timer_map *map, struct timer_key key, struct bytes value)
{
    struct timer_map_cursor at = timer_map_seek(map, key);
    ASSERT(!match(at, key));
    if (map->count == 0)
        add_leaf(map, 0, (struct timer_map_leaf){.low = key});
    else if (map->leaves.items[at.leaf].slots.count == LEAF_ITEMS_MAX)
        at = split(map, at, key);

    struct timer_map_item item = {key, copy_of(map, value)};
    struct timer_map_leaf *leaf = &map->leaves.items[at.leaf];
    map->bytes -= leaf_cost(leaf);
    ARRAY_INSERT(&leaf->slots, at.slot, item);
    map->bytes += leaf_cost(leaf) + value_cost(value);
    map->count++;
}

bool timer_map_remove(struct timer_map *map, struct timer_key key)
{
    /* Firing removes the first, for which no search is needed. */
    struct timer_map_cursor at = {.timer_map = map};
    const struct timer_map_item *item = match(at, key);
    if (!item) {
        at = timer_map_seek(map, key);
        item = match(at, key);
    }
    if (!item)
        return false;
    if (map->count == 1) {
        timer_map_clear(map);
        return true;
    }

    map->count--;
    map->bytes -= value_cost(item->value);
    release(map, item->value);

    struct timer_map_leaf *leaf = &map->leaves.items[at.leaf];
    ARRAY_REMOVE(&leaf->slots, at.slot, 1);
    if (leaf->slots.count == 0)
        remove_leaf(map, at.leaf);
    return true;
}
