#include "store/timers/compaction_choice.h"

enum {
    RUNS_MAX = 32,
    ROOM_SHARE = 8, /* timer files matter once they take an eighth of the room that is left */
    FIRED_PER_PENDING = 64, /* while they do not, it takes this many to make a sweep worth it */
    REST_MS_MIN = 1000,     /* between attempts at one compaction, however narrow the buckets */
};

enum urgency {
    URGENCY_SWEEP,
    URGENCY_PAST,
    URGENCY_REPAIR,
    URGENCY_CROWDED,
    URGENCY_SPLIT
};

struct plan {
    struct segment *segment;
    enum urgency urgency;
    uint64_t again_ms;
};

uint64_t compaction_rest_ms(const struct compaction *compaction, uint64_t per_bucket)
{
    return max_u64(compaction->timers->narrow_ms / per_bucket, REST_MS_MIN);
}

/* A timer and its tombstone may be in different tiers, so all segments of the bucket are compacted
 * together, except for URGENCY_CROWDED. */
static bool joins(const struct segment *segment, const struct plan *plan)
{
    return segment == plan->segment || (plan->urgency != URGENCY_CROWDED && !segment->kept_ms &&
                                        bucket_equal(segment->bucket, plan->segment->bucket));
}

static uint64_t input_bytes(const struct compaction *compaction, const struct plan *plan)
{
    uint64_t bytes = 0;
    ARRAY_EACH (each, &compaction->timers->segments.list)
        if (joins(*each, plan))
            bytes += (*each)->size;
    return bytes;
}

static bool fits(const struct compaction *compaction, const struct plan *plan)
{
    return compaction->room_bytes >= (int64_t)input_bytes(compaction, plan);
}

static bool takes_much_room(const struct compaction *compaction, uint64_t bytes)
{
    return (int64_t)(ROOM_SHARE * bytes) > compaction->room_bytes;
}

static void consider(const struct compaction *compaction, struct plan *best,
                     struct segment *segment, enum urgency urgency, uint64_t due_ms,
                     uint64_t now_ms)
{
    struct plan plan = {segment, urgency, best->again_ms};
    if (due_ms > now_ms) {
        best->again_ms = min_u64(best->again_ms, due_ms);
    } else if (!best->segment || urgency > best->urgency ||
               (urgency == best->urgency && segment->runs.count > best->segment->runs.count)) {
        /* What is past has nearly always fired, and removing it is how a full disk gets room. */
        if (urgency == URGENCY_PAST || fits(compaction, &plan))
            *best = plan;
        else
            best->again_ms = min_u64(best->again_ms, now_ms + compaction_rest_ms(compaction, 32));
    }
}

static bool has_begun(const struct compaction *compaction, struct bucket bucket, uint64_t now_ms)
{
    return bucket.start_ms <= now_ms + compaction->timers->narrow_ms;
}

/* Marks segments for sweeping once they hold more dead items than there are pending timers, so that
 * a sweep copies no more than it frees. Buckets that have begun are emptying by themselves, and
 * are swept only if room is short or hardly anything is left. Returns when to look again. */
static uint64_t plan_sweep(struct compaction *compaction, uint64_t now_ms)
{
    const struct timers *timers = compaction->timers;
    uint64_t stored = 0;
    uint64_t stored_later = 0;
    uint64_t bytes = 0;
    ARRAY_EACH (each, &timers->segments.list) {
        if ((*each)->kept_ms)
            continue;
        if ((*each)->to_sweep)
            return NEVER;
        bytes += (*each)->size;
        ARRAY_EACH (run, &(*each)->runs) {
            stored += run->items;
            stored_later += has_begun(compaction, (*each)->bucket, now_ms) ? 0 : run->items;
        }
    }
    uint64_t pending = timer_counts_pending(&timers->catalog->totals);
    bool sweeps_all =
        stored > pending * (takes_much_room(compaction, bytes) ? 2 : FIRED_PER_PENDING);
    if (!sweeps_all && stored_later <= 2 * pending)
        return NEVER;

    /* While timers leave for another broker group, a sweep would copy those that are about to. */
    if (timers->catalog->totals.given != compaction->given && !takes_much_room(compaction, bytes))
        compaction->swept_ms = now_ms;
    compaction->given = timers->catalog->totals.given;
    compaction->swept_ms = min_u64(compaction->swept_ms, now_ms);
    if (now_ms < compaction->swept_ms + compaction_rest_ms(compaction, 32))
        return compaction->swept_ms + compaction_rest_ms(compaction, 32);
    compaction->swept_ms = now_ms;
    /* A wide bucket may hold the timers whose tombstones are in later, narrower ones. */
    ARRAY_EACH (each, &timers->segments.list)
        (*each)->to_sweep = sweeps_all || (*each)->bucket.width_ms > timers->narrow_ms ||
                            !has_begun(compaction, (*each)->bucket, now_ms);
    return NEVER;
}

/* Splitting copies every timer, only so that the space of those that fire is freed sooner. */
static uint64_t split_ms(const struct compaction *compaction, struct segment *segment,
                         uint64_t now_ms)
{
    uint64_t due_ms = bucket_split_ms(compaction->timers->narrow_ms, segment->bucket, now_ms);
    struct plan plan = {segment, .urgency = URGENCY_SPLIT};
    return due_ms > now_ms || takes_much_room(compaction, input_bytes(compaction, &plan)) ? due_ms
                                                                                          : NEVER;
}

/* An empty segment is left over from a write that failed, and its file may have part of that. */
static bool is_crowded_or_empty(const struct segment *segment)
{
    return segment->runs.count >= RUNS_MAX || segment->runs.count == 0;
}

static struct plan choose(struct compaction *compaction, uint64_t now_ms)
{
    ARRAY_EACH (each, &compaction->timers->segments.list)
        if ((*each)->kept_ms <= now_ms)
            (*each)->kept_ms = 0;

    struct plan best = {.again_ms = plan_sweep(compaction, now_ms)};
    ARRAY_EACH (each, &compaction->timers->segments.list) {
        struct segment *segment = *each;
        if (segment->kept_ms) {
            best.again_ms = min_u64(best.again_ms, segment->kept_ms);
            continue;
        }
        /* After a start or a rewrite, overdue timers get time to fire before they are copied. */
        if (segment->written_ms == 0 || segment->written_ms > now_ms) {
            segment->written_ms = now_ms;
            segment->held_ms = 0;
        }
        uint64_t past_ms = max_u64(bucket_end_ms(segment->bucket), segment->written_ms) +
                           compaction_rest_ms(compaction, 4);
        past_ms = max_u64(past_ms, segment->held_ms);

        consider(compaction, &best, segment, URGENCY_SPLIT, split_ms(compaction, segment, now_ms),
                 now_ms);
        consider(compaction, &best, segment, URGENCY_CROWDED,
                 is_crowded_or_empty(segment) ? 0 : NEVER, now_ms);
        consider(compaction, &best, segment, URGENCY_REPAIR, segment->damaged ? 0 : NEVER, now_ms);
        consider(compaction, &best, segment, URGENCY_PAST, past_ms, now_ms);
        consider(compaction, &best, segment, URGENCY_SWEEP, segment->to_sweep ? 0 : NEVER, now_ms);
    }
    return best;
}

/* Runs of like size share a tier, so a large one is seldom copied again. */
static uint32_t tier_for(uint64_t run_bytes)
{
    uint32_t tier = 1;
    for (; run_bytes >= MIB; run_bytes /= RUNS_MAX)
        tier++;
    return tier;
}

/* Whether held timers are over half of the items that are stored for the bucket's times. */
static bool has_held_majority(struct timers *timers, struct bucket bucket, bool in_all_widths)
{
    int64_t held = 0;
    uint64_t stored = 0;
    struct error error;
    ARRAY_EACH (each, &timers->segments.list) {
        struct bucket shared = bucket_overlap((*each)->bucket, bucket);
        if ((*each)->kept_ms || shared.width_ms == 0 ||
            !(in_all_widths || bucket_equal((*each)->bucket, bucket)))
            continue;
        if (timers_count_held(timers, *each, shared, &held, &error) != STATUS_OK)
            return false; /* the compaction deals with the damage */
        /* How many of a wider bucket's items are for these times is not known. */
        if (bucket_equal((*each)->bucket, shared))
            ARRAY_EACH (run, &(*each)->runs)
                stored += run->items;
    }
    return 2 * held > (int64_t)stored;
}

/* Whether most of the bucket is timers that a pause or a rate holds. They may stay for days, and a
 * rewrite would copy more than it frees. Their tombstones may be in buckets of other widths, which
 * cost more to count, so those are asked only to confirm it. */
static bool is_mostly_held(struct timers *timers, struct bucket bucket)
{
    return has_held_majority(timers, bucket, false) && has_held_majority(timers, bucket, true);
}

/* Its segments are looked at again as if they had just been rewritten. */
static void pass_over(struct compaction *compaction, const struct plan *plan, uint64_t now_ms)
{
    ARRAY_EACH (each, &compaction->timers->segments.list) {
        if (joins(*each, plan)) {
            segment_rest(*each, now_ms);
            (*each)->to_sweep = false;
        }
    }
}

bool compaction_choose(struct compaction *compaction, uint64_t now_ms,
                       struct compaction_order *order, uint64_t *again_ms)
{
    struct timers *timers = compaction->timers;
    struct disk *disk = timers->cache->files->disk;
    compaction->room_bytes = disk->free_bytes(disk) - (int64_t)compaction->spare_bytes;
    struct plan plan = choose(compaction, now_ms);
    *again_ms = plan.again_ms;
    if (!plan.segment)
        return false;
    if (plan.urgency <= URGENCY_PAST && is_mostly_held(timers, plan.segment->bucket)) {
        pass_over(compaction, &plan, now_ms);
        *again_ms = now_ms;
        return false;
    }

    size_t outputs = plan.urgency == URGENCY_SPLIT ? BUCKET_FANOUT : 1;
    *order = (struct compaction_order){tier_for(input_bytes(compaction, &plan) / outputs),
                                       fits(compaction, &plan)};
    ARRAY_EACH (each, &timers->segments.list)
        (*each)->compacting = joins(*each, &plan);
    return true;
}

bool compaction_behind(const struct compaction *compaction)
{
    ARRAY_EACH (each, &compaction->timers->segments.list)
        if ((*each)->runs.count >= 2 * (size_t)RUNS_MAX && !(*each)->kept_ms)
            return true;
    return false;
}
