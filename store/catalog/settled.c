#include "store/catalog/settled.h"

static struct settled_queue *find(const struct group *group, struct queue_id id)
{
    struct settled_queue *settled;
    HASH_FIND(hh, group->settled, &id, sizeof(id), settled);
    return settled;
}

/* The index of the first range that ends after `offset`. */
static size_t seek(const struct settled_queue *settled, uint64_t offset)
{
    size_t index;
    BISECT(index, 0, settled->ranges.count, settled->ranges.items[index].end > offset);
    return index;
}

uint64_t settled_skip(const struct group *group, struct queue_id queue, uint64_t offset)
{
    const struct settled_queue *settled = find(group, queue);
    size_t index = settled ? seek(settled, offset) : 0;
    return settled && index < settled->ranges.count && settled->ranges.items[index].first <= offset
               ? settled->ranges.items[index].end
               : offset;
}

uint64_t settled_count(const struct group *group, struct queue_id queue, struct settled_range range)
{
    const struct settled_queue *settled = find(group, queue);
    uint64_t count = 0;
    for (size_t i = 0; settled && i < settled->ranges.count; i++)
        count += minus_u64(min_u64(settled->ranges.items[i].end, range.end),
                           max_u64(settled->ranges.items[i].first, range.first));
    return count;
}

bool settled_has_room(const struct catalog *catalog, const struct group *group,
                      struct queue_id queue, size_t range_count)
{
    const struct settled_queue *settled = find(group, queue);
    return (settled ? settled->ranges.count : 0) + range_count <= SETTLED_QUEUE_RANGES_MAX &&
           catalog->settled_range_count + range_count <= SETTLED_RANGES_MAX;
}

bool settled_add(struct catalog *catalog, struct group *group, struct queue_id queue,
                 struct settled_range range)
{
    const struct queue *known = catalog_queue(catalog, queue);
    if (!known || range.first >= range.end || range.end > known->end_offset)
        return false;
    struct settled_queue *settled = find(group, queue);
    if (!settled) {
        settled = NEW(struct settled_queue);
        settled->id = queue;
        HASH_ADD(hh, group->settled, id, sizeof(settled->id), settled);
    }

    size_t first = range.first ? seek(settled, range.first - 1) : 0;
    size_t end = first;
    for (; end < settled->ranges.count && settled->ranges.items[end].first <= range.end; end++) {
        range.first = min_u64(range.first, settled->ranges.items[end].first);
        range.end = max_u64(range.end, settled->ranges.items[end].end);
    }
    ARRAY_REMOVE(&settled->ranges, first, end - first);
    ARRAY_INSERT(&settled->ranges, first, range);
    catalog->settled_range_count = catalog->settled_range_count + 1 - (end - first);
    if (!settled_has_room(catalog, group, queue, 0))
        settled_forget(catalog, group, queue, settled->ranges.items[0].end);
    return true;
}

void settled_forget(struct catalog *catalog, struct group *group, struct queue_id queue,
                    uint64_t offset)
{
    struct settled_queue *settled = find(group, queue);
    if (!settled)
        return;
    size_t passed = seek(settled, offset);
    ARRAY_REMOVE(&settled->ranges, 0, passed);
    catalog->settled_range_count -= passed;
    if (settled->ranges.count) {
        settled->ranges.items[0].first = max_u64(settled->ranges.items[0].first, offset);
        return;
    }
    HASH_DELETE(hh, group->settled, settled);
    free(settled->ranges.items);
    free(settled);
}
