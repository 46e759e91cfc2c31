/* bucket.h: divides due times into buckets, each of which has its own segment files.
 *
 * Near buckets have the configured width, and each level further out is 32 times as wide: by
 * default 30 minutes, 16 hours, then 21 days. Shortly before a wide bucket begins, narrower ones
 * take its place for all that is written from then on. The layout is this node's own. Reads look at
 * every bucket that covers a time, so nothing depends on whether the wide one is split, or on the
 * width staying the same between runs. */
#pragma once

#include "base/bytes.h"

enum {
    BUCKET_FANOUT = 32
};

struct bucket {
    uint64_t start_ms;
    uint64_t width_ms;
};

static inline uint64_t bucket_end_ms(struct bucket bucket)
{
    return bucket.start_ms + bucket.width_ms;
}

static inline bool bucket_holds(struct bucket bucket, uint64_t due_ms)
{
    return due_ms - bucket.start_ms < bucket.width_ms;
}

static inline bool bucket_equal(struct bucket a, struct bucket b)
{
    return a.start_ms == b.start_ms && a.width_ms == b.width_ms;
}

/* The times that both hold. Its width is 0 if there are none. */
static inline struct bucket bucket_overlap(struct bucket a, struct bucket b)
{
    uint64_t start_ms = max_u64(a.start_ms, b.start_ms);
    uint64_t end_ms = min_u64(bucket_end_ms(a), bucket_end_ms(b));
    return (struct bucket){start_ms, minus_u64(end_ms, start_ms)};
}

/* Where a timer belongs at `now_ms`, if the narrowest buckets are `narrow_ms` wide. */
struct bucket bucket_of(uint64_t narrow_ms, uint64_t due_ms, uint64_t now_ms);

/* When the bucket's timers should move to narrower ones. NEVER if there are none, or if it is so
 * long past that it would be no use. */
uint64_t bucket_split_ms(uint64_t narrow_ms, struct bucket bucket, uint64_t now_ms);
