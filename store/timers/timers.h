/* timers.h: every pending timer, as of the dispatched log. For the dispatch thread alone.
 *
 * It is an LSM tree. Timers scheduled since the last checkpoint are in a memtable, and one that
 * fires or is cancelled there never reaches a segment. Cancelling any other timer adds a
 * tombstone. */
#pragma once

#include "proto/remoting/codes.h"
#include "store/catalog/catalog.h"
#include "store/log/log_scan.h"
#include "store/timers/repair_queue.h"
#include "store/timers/segment_writer.h"
#include "store/timers/timer_map.h"

struct memtable_timers {
    uint32_t topic;
    struct timer_map timer_map;
    UT_hash_handle hh;
};

/* How far a flush of the memtables has got. */
struct memtable_flush {
    bool running;
    const struct topic *topic; /* NULL after the last */
    struct timer_map_cursor cursor;
    struct segment_writer segment_writer;
};

/* Set the first five fields and zero the rest. */
struct timers {
    const struct catalog *catalog;
    struct block_cache *cache;
    uint64_t narrow_ms;
    /* Where a damaged timer is looked for. Either may be NULL. */
    const struct log_scan *log; /* as far as it has read */
    struct repair_queue *repair_queue;

    struct segments segments;
    struct memtable_timers *memtable;
    struct arena memtable_values; /* no larger than the log since the last checkpoint */
    struct memtable_flush flush;
    struct buffer repaired;
    bool was_searched; /* a single timer was looked for in the segments; a checkpoint clears it */
};

void timers_deinit(struct timers *timers);

/* Takes in a record that the catalog has accepted. */
void timers_apply(struct timers *timers, const struct record *record);

/* Writes about `budget_bytes` of the memtables to segments, and syncs nothing. While that leaves
 * `flush.running` set, call it again, and apply no record and compact nothing. Reads go on, and see
 * the new runs in place of the memtables from the last call on. A failure ends the flush. */
enum status timers_flush(struct timers *timers, uint64_t now_ms, size_t budget_bytes,
                         struct error *error);

/* The value under a cursor of a segment, which lasts until the cursor moves or the next call. If
 * its block is damaged, that is a copy from the log or another node, or else the header. */
enum repair_state timers_value(struct timers *timers, struct run_cursor *cursor,
                               struct bytes *value);

/* A topic's timers and tombstones in memory. */
const struct timer_map *timers_memtable(const struct timers *timers, uint32_t topic);

/* A walk over one topic's pending timers, in firing order. */
struct timer_walk {
    uint32_t topic;
    /* Where to start. Afterwards, every pending timer before it has been visited: it may be
     * beyond `until_ms`, TIMER_KEY_NEVER if no more are pending, or short of `until_ms` if the walk
     * has done its share of work. */
    struct timer_key from;
    uint64_t until_ms; /* exclusive */
    /* `value` is borrowed for the call. Return false to make this visit the last. */
    bool (*visit)(struct timer_walk *walk, struct timer_key key, struct bytes value);
    /* During a visit: unless it is REPAIR_NONE, the value is only the timer's header. */
    enum repair_state repair;
};

enum status timers_walk(struct timers *timers, struct timer_walk *walk, struct error *error);

/* Appends the timer's value or header if it is pending, and else nothing. */
enum status timers_find(struct timers *timers, uint32_t topic, struct timer_key key,
                        struct buffer *value, struct error *error);

/* The same for a timer that is known not to have been cancelled, which saves a search for its
 * tombstone in every later run. */
enum status timers_read(struct timers *timers, uint32_t topic, struct timer_key key,
                        struct buffer *value, struct error *error);

/* Pending timers by due time: before the first edge, between each two, and from the last on. */
struct timer_tally {
    size_t edge_count;
    uint64_t edges_ms[TIMER_COUNT_EDGES_MAX]; /* rising */
    int64_t counts[TIMER_COUNT_EDGES_MAX + 1];
};

/* Adds to `*count` the timers in the segment that a pause or a rate may hold, less its tombstones
 * of such timers. It counts only the due times `within`, and costs two seeks for each run and each
 * topic that holds timers. */
enum status timers_count_held(struct timers *timers, const struct segment *segment,
                              struct bucket within, int64_t *count, struct error *error);

/* Exact. It costs a few seeks for each run before the last edge, however many timers there are. */
enum status timers_count(struct timers *timers, uint32_t topic, struct timer_tally *tally,
                         struct error *error);
