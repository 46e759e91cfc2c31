/* open_pops.h: the part of the catalog that knows which popped messages are not acknowledged yet.
 *
 * An open pop names its messages by their log positions, and has no copy of them. So retention
 * leaves the log alone from the first such position on. broker/core/consume/pop_timeouts.h keeps
 * that position recent. */
#pragma once

#include "store/catalog/catalog.h"

struct open_pop {
    struct pop_key key;
    struct queue_id source; /* the topic's own queue, or that of an in-flight topic */
    uint64_t due_ms;        /* this and the next three are as in struct pop_record */
    uint64_t oldest_ms;
    bool uncounted;
    uint32_t held;
    uint32_t wanted; /* those that a request waits to see as timers. Not logged */
    uint32_t count;
    UT_hash_handle hh;
    struct popped_message messages[]; /* by offset */
};

/* NULL if none of its messages is held any more. */
struct open_pop *open_pop_find(const struct group *group, struct pop_key key);

/* The bit of the held message at that offset; 0 if there is none. */
uint32_t open_pop_bit(const struct open_pop *pop, uint64_t offset);

/* The lowest log position that an open pop needs; NEVER if there is none. It looks at them all. */
uint64_t open_pops_first_position(const struct catalog *catalog);

/* ---- For the rest of the catalog ---- */

bool open_pops_apply_pop(struct catalog *catalog, struct group *group,
                         const struct pop_record *record);
bool open_pops_apply_release(struct catalog *catalog, struct group *group,
                             const struct pop_record *record);

/* Removes those of one in-flight topic. */
void open_pops_remove(struct catalog *catalog, struct group *group, uint32_t inflight_topic);

/* Appends each of the group's through pop_record_codec. */
void open_pops_encode(struct buffer *out, const struct group *group);
