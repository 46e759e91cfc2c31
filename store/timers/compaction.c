#include "store/timers/compaction.h"

#include "store/timers/compaction_choice.h"

enum {
    SKIP_COST_BYTES = 256
};

/* Abandons the compaction. No checkpoint names its output, which will be overwritten. Its inputs
 * are not retried at once. */
static enum status give_up(struct compaction *compaction)
{
    ARRAY_EACH (each, &compaction->timers->segments.list) {
        if ((*each)->compacting)
            (*each)->written_ms = compaction->segment_writer.now_ms;
        (*each)->compacting = false;
    }
    compaction_deinit(compaction);
    return STATUS_OK;
}

/* Skips a segment that cannot be repaired until its bucket is past, when nothing in it is needed.
 * Each scrub round triggers an earlier retry. */
static enum status defer_segment(struct compaction *compaction, struct file_id file)
{
    struct segment *segment = segments_from(&compaction->timers->segments, file.number);
    segment->kept_ms = max_u64(bucket_end_ms(segment->bucket), compaction->segment_writer.now_ms) +
                       compaction_rest_ms(compaction, 4);
    return give_up(compaction);
}

enum status compaction_start(struct compaction *compaction, uint64_t now_ms, uint64_t *again_ms,
                             struct error *error)
{
    ASSERT(!compaction->running);
    struct timers *timers = compaction->timers;
    struct compaction_order order;
    if (!compaction_choose(compaction, now_ms, &order, again_ms))
        return STATUS_OK;

    compaction->running = true;
    compaction->may_copy = order.may_copy;
    compaction->scan = (struct scan){
        .cache = timers->cache, .catalog = timers->catalog, .end = {.topic = UINT32_MAX}};
    compaction->segment_writer = (struct segment_writer){
        .segments = &timers->segments,
        .files = timers->cache->files,
        .narrow_ms = timers->narrow_ms,
        .now_ms = now_ms,
        .tier = order.tier,
    };
    ARRAY_EACH (each, &timers->segments.list) {
        if ((*each)->compacting &&
            scan_add(&compaction->scan, *each, (struct run_key){0}, error) != STATUS_OK) {
            *again_ms = now_ms;
            return defer_segment(compaction, segment_file(*each));
        }
    }
    return STATUS_OK;
}

static enum status fail(struct compaction *compaction, const struct error *error)
{
    give_up(compaction);
    return error->status;
}

static enum status finish(struct compaction *compaction, struct error *error)
{
    if (segment_writer_finish(&compaction->segment_writer, error) != STATUS_OK)
        return fail(compaction, error);
    compaction_deinit(compaction);

    struct segments *segments = &compaction->timers->segments;
    for (size_t i = segments->list.count; i-- > 0;)
        if (segments->list.items[i]->compacting)
            segments_remove(segments, segments->list.items[i]);
    return STATUS_OK;
}

enum status compaction_step(struct compaction *compaction, size_t budget_bytes, struct error *error)
{
    ASSERT(compaction->running);
    compaction->awaits_repair = false;
    for (size_t spent = 0; spent < budget_bytes; spent += SKIP_COST_BYTES) {
        struct run_cursor *head = scan_head(&compaction->scan);
        if (!head)
            return finish(compaction, error);

        bool skipped;
        if (scan_skip_dead(&compaction->scan, &skipped, error) != STATUS_OK)
            return defer_segment(compaction, scan_head(&compaction->scan)->file);
        if (skipped)
            continue;

        if (!compaction->may_copy)
            return give_up(compaction);

        struct bytes value;
        enum repair_state repair = timers_value(compaction->timers, head, &value);
        compaction->awaits_repair = repair == REPAIR_PENDING;
        if (repair != REPAIR_NONE)
            return compaction->awaits_repair ? STATUS_OK : defer_segment(compaction, head->file);
        if (segment_writer_add(&compaction->segment_writer, head->item.key, value, error) !=
            STATUS_OK)
            return fail(compaction, error);
        spent += minus_u64(value.size, SKIP_COST_BYTES);
        if (scan_next(&compaction->scan, error) != STATUS_OK)
            return defer_segment(compaction, head->file);
    }
    return STATUS_OK;
}

void compaction_deinit(struct compaction *compaction)
{
    scan_deinit(&compaction->scan);
    segment_writer_deinit(&compaction->segment_writer);
    compaction->running = false;
}
