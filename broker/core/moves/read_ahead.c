#include "broker/core/moves/read_ahead.h"

#include "broker/core/moves/gather_internal.h"
#include "store/timers/spool.h"

enum {
    PENDING_PER_SINGLE_READ = 2048, /* the pass begins after one single read for this many timers */
    SLICE_BYTES = 1 * MIB,
    RUNS_MIN = 16,
};

struct read_ahead {
    struct job job; /* which destroys it */
    uint32_t topic;
    uint32_t generation;
    char *taker;
    const struct store_options *options;
    uint64_t reserve_bytes;

    uint64_t single_reads;
    struct spool *spool;   /* NULL until the pass begins */
    struct timer_key next; /* where the pass goes on; TIMER_KEY_NEVER after its end */
};

struct read_ahead *read_ahead_claim(struct core *core, const struct gather_plan *plan)
{
    const struct topic *topic = catalog_topic(&core->store.catalog, plan->topic);
    uint32_t generation = key_move_decode(topic->key_move).generation;
    struct read_ahead *kept = core->moves.read_ahead;
    if (kept && plan->kind == GATHER_KEYS && kept->topic == plan->topic &&
        kept->generation == generation && bytes_equal(bytes_of_text(kept->taker), plan->taker)) {
        core->moves.read_ahead = NULL;
        return kept;
    }
    read_ahead_discard(core, &core->moves.read_ahead);
    if (plan->kind != GATHER_KEYS)
        return NULL;
    struct read_ahead *new = NEW(struct read_ahead);
    *new = (struct read_ahead){.topic = plan->topic,
                               .generation = generation,
                               .taker = bytes_duplicate(plan->taker),
                               .options = &core->store.options,
                               .reserve_bytes = core->settings->disk_reserve_bytes};
    return new;
}

void read_ahead_destroy(struct read_ahead *read_ahead)
{
    if (!read_ahead)
        return;
    spool_destroy(read_ahead->spool);
    free(read_ahead->taker);
    free(read_ahead);
}

static enum status close_spool(struct job *job, const struct job_tools *tools, struct error *error)
{
    (void)tools, (void)error;
    struct read_ahead *read_ahead = CONTAINER_OF(job, struct read_ahead, job);
    spool_destroy(read_ahead->spool);
    read_ahead->spool = NULL;
    return STATUS_OK;
}

static void finish_closing(struct job *job, bool ran)
{
    (void)ran;
    read_ahead_destroy(CONTAINER_OF(job, struct read_ahead, job));
}

void read_ahead_discard(struct core *core, struct read_ahead **read_ahead)
{
    if (!*read_ahead)
        return;
    (*read_ahead)->job = (struct job){.run = close_spool, .finish = finish_closing};
    store_ask_reader(&core->store, &(*read_ahead)->job);
    *read_ahead = NULL;
}

/* ---- On the dispatch thread ---- */

/* By default it sorts 8 MB at a time, and up to 1,024 times that. It takes at most a quarter of the
 * disk space that sends could still use. */
static struct spool_limits limits_of(const struct read_ahead *read_ahead)
{
    const struct store_options *options = read_ahead->options;
    int64_t free_bytes = options->disk->free_bytes(options->disk);
    size_t memory_bytes = options->checkpoint_bytes / 4;
    return (struct spool_limits){
        .run_bytes = memory_bytes / 2,
        .runs_max = max_u64(memory_bytes / BLOCK_BYTES, RUNS_MIN),
        .file_bytes =
            minus_u64(free_bytes < 0 ? 0 : (uint64_t)free_bytes, read_ahead->reserve_bytes) / 4,
    };
}

struct slice {
    struct timer_walk walk;
    struct spool *spool;
    const struct gather *gather;
    size_t bytes;
    bool is_full;
};

static bool copy_timer(struct timer_walk *walk, struct timer_key key, struct bytes value)
{
    struct slice *slice = CONTAINER_OF(walk, struct slice, walk);
    struct bytes business_key = timer_decode(timer_header(value)).business_key;
    if (walk->repair == REPAIR_NONE && is_still_to_move(slice->gather, business_key))
        slice->is_full = !spool_add(slice->spool, business_key, key, value);
    slice->bytes += value.size;
    return !slice->is_full && slice->bytes < SLICE_BYTES;
}

bool read_ahead_fill(struct read_ahead *read_ahead, struct timers *timers,
                     const struct gather *gather)
{
    const struct topic *topic = catalog_topic(timers->catalog, read_ahead->topic);
    if (!topic || read_ahead->next.due_ms == NEVER)
        return false;
    if (!read_ahead->spool) {
        if (read_ahead->single_reads <=
            timer_counts_pending(&topic->counts) / PENDING_PER_SINGLE_READ)
            return false;
        read_ahead->spool = spool_create(read_ahead->options->disk, timers->cache->files->salt,
                                         limits_of(read_ahead));
    }

    /* After a failure the rest is read singly, which reports it. */
    struct error error;
    struct slice slice = {{read_ahead->topic, read_ahead->next, NEVER, .visit = copy_timer},
                          read_ahead->spool,
                          .gather = gather};
    bool goes_on = timers_walk(timers, &slice.walk, &error) == STATUS_OK && !slice.is_full;
    read_ahead->next = goes_on ? slice.walk.from : TIMER_KEY_NEVER;
    if (read_ahead->next.due_ms == NEVER)
        spool_seal(read_ahead->spool);
    return true;
}

enum status read_ahead_get(struct read_ahead *read_ahead, struct timers *timers,
                           struct bytes business_key, struct timer_key key, struct buffer *value,
                           struct error *error)
{
    const struct topic *topic = catalog_topic(timers->catalog, read_ahead->topic);
    if (read_ahead->next.due_ms == NEVER && topic && !fired_watermark_covers(&topic->fired, key) &&
        spool_take(read_ahead->spool, business_key, key, value))
        return STATUS_OK;
    read_ahead->single_reads++;
    return timers_read(timers, read_ahead->topic, key, value, error);
}
