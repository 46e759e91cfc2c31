/* segments.h: the files that hold pending timers.
 *
 * A segment belongs to one bucket and is a list of runs, each sorted by topic, due time and id.
 * Checkpoints append to a bucket's segment of tier 0. Compactions consume whole segments and append
 * to higher tiers, so the two never write to the same file. */
#pragma once

#include "store/format/run.h"
#include "store/format/timer.h"
#include "store/timers/bucket.h"

struct segment {
    uint64_t number;
    struct bucket bucket;
    uint32_t tier;
    uint64_t size; /* up to the end of its last whole run */
    ARRAY(struct run) runs;

    /* Not saved. */
    uint64_t held_ms; /* until then, it is not rewritten merely for being past */
    uint64_t written_ms;
    bool compacting; /* a compaction is consuming it, so it takes no more runs */
    bool to_sweep;
    bool damaged;     /* it takes no more runs, and is to be rewritten */
    uint64_t kept_ms; /* wall time until which compaction skips it, after a failed repair */
};

/* After a write. The longer its bucket has been past, the longer it is left alone, so timers that a
 * pause holds are rewritten only a few times. */
static inline void segment_rest(struct segment *segment, uint64_t now_ms)
{
    uint64_t past_ms = minus_u64(now_ms, bucket_end_ms(segment->bucket));
    segment->written_ms = now_ms;
    segment->held_ms = past_ms ? now_ms + past_ms / 8 : 0;
}

/* Zeroed, it is empty. */
struct segments {
    ARRAY(struct segment *) list; /* by number */
    uint64_t next_number;
};

static inline struct file_id segment_file(const struct segment *segment)
{
    return (struct file_id){FILE_TIMERS, segment->number};
}

static inline struct run_key run_key_of_timer(uint32_t topic, struct timer_key key)
{
    return (struct run_key){topic, key.due_ms, key.id};
}

static inline struct timer_key timer_key_of_run(struct run_key key)
{
    return (struct timer_key){key.major, key.minor};
}

void segments_deinit(struct segments *segments);

/* The segment that takes runs for that bucket and tier. A new one has no runs and no file yet. */
struct segment *segments_open(struct segments *segments, struct bucket bucket, uint32_t tier);

/* The one with the least number from `number` on, or NULL. */
struct segment *segments_from(const struct segments *segments, uint64_t number);

/* Forgets and frees the segment. Its file stays until no checkpoint names it. */
void segments_remove(struct segments *segments, struct segment *segment);

void segments_encode(struct buffer *out, const struct segments *segments);
void segments_decode(struct unpacker *in, struct segments *segments);
