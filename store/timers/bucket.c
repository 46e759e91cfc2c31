#include "store/timers/bucket.h"

#include "proto/model/limits.h"

/* The widest buckets are so wide that this many cover ten years. */
enum {
    FAR_BUCKETS_MAX = 256
};

uint64_t bucket_split_ms(uint64_t narrow_ms, struct bucket bucket, uint64_t now_ms)
{
    uint64_t lead_ms = 2 * (bucket.width_ms / BUCKET_FANOUT);
    if (bucket.width_ms <= narrow_ms || now_ms >= bucket_end_ms(bucket) + lead_ms)
        return NEVER;
    return minus_u64(bucket.start_ms, lead_ms);
}

struct bucket bucket_of(uint64_t narrow_ms, uint64_t due_ms, uint64_t now_ms)
{
    uint64_t width_ms = narrow_ms;
    while (width_ms * FAR_BUCKETS_MAX < AHEAD_MS_MAX)
        width_ms *= BUCKET_FANOUT;

    for (;; width_ms /= BUCKET_FANOUT) {
        struct bucket bucket = {due_ms - due_ms % width_ms, width_ms};
        if (now_ms < bucket_split_ms(narrow_ms, bucket, now_ms))
            return bucket;
    }
}
