/* settled.h: the part of the catalog that knows which messages past a consumer group's offset the
 * group is done with: dead letters that were resent or discarded out of turn, and messages that
 * had expired when a pull came to them. They are forgotten when the offset passes them. */
#pragma once

#include "store/catalog/catalog.h"

/* Past either, the first range of the queue is forgotten for each that it gains. */
enum {
    SETTLED_QUEUE_RANGES_MAX = 16 * 1024,
    SETTLED_RANGES_MAX = 128 * 1024, /* of all groups together */
};

struct settled_range {
    uint64_t first;
    uint64_t end;
};

struct settled_queue {
    struct queue_id id;
    ARRAY(struct settled_range) ranges; /* sorted, never empty, and none touches another */
    UT_hash_handle hh;
};

/* The first offset from `offset` on that is not settled. */
uint64_t settled_skip(const struct group *group, struct queue_id queue, uint64_t offset);

static inline bool settled_has(const struct group *group, struct queue_id queue, uint64_t offset)
{
    return settled_skip(group, queue, offset) != offset;
}

/* How many offsets of the range are settled. */
uint64_t settled_count(const struct group *group, struct queue_id queue,
                       struct settled_range range);

/* Whether the queue can gain that many ranges without forgetting any. */
bool settled_has_room(const struct catalog *catalog, const struct group *group,
                      struct queue_id queue, size_t range_count);

/* ---- For the rest of the catalog ---- */

/* False if the queue does not have those offsets. */
bool settled_add(struct catalog *catalog, struct group *group, struct queue_id queue,
                 struct settled_range range);

/* Forgets all before `offset`. */
void settled_forget(struct catalog *catalog, struct group *group, struct queue_id queue,
                    uint64_t offset);
