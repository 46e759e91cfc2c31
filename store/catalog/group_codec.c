/* group_codec.c: the end of a consumer group's entry in a checkpoint, from format level 2:
 *
 *   | tagged fields | its open pops | its settled ranges |
 *
 * Tagged fields count the two lists, so a group that has neither keeps its older layout. */
#include "store/catalog/catalog_groups.h"
#include "store/catalog/open_pops.h"
#include "store/catalog/settled.h"

struct list_sizes {
    uint64_t open_pops;
    uint64_t settled_ranges;
};

static void tagged_codec(struct codec *codec, struct group *group, struct list_sizes *sizes)
{
    uint64_t paused = group->control.paused;
    codec_tagged_u64(codec, 1, &group->dropped_count);
    codec_tagged_u64(codec, 2, &group->expired_count);
    codec_tagged_u64(codec, 3, &group->pop_count);
    codec_tagged_u64(codec, 4, &paused);
    codec_tagged_u64(codec, 5, &group->control.backoff_ms);
    codec_tagged_u64(codec, 6, &group->control.backoff_max_ms);
    codec_tagged_u64(codec, 7, &sizes->open_pops);
    codec_tagged_u64(codec, 8, &sizes->settled_ranges);
    struct bytes callback = group->callback;
    codec_tagged_bytes(codec, 16, &callback);
    if (!codec->out && callback.size)
        group_set_callback(group, callback);
    codec_tagged_end(codec);
    if (!codec->out)
        group->control.paused = paused;
    codec->in.failed |=
        max_u64(group->control.backoff_ms, group->control.backoff_max_ms) > STORED_NUMBER_MAX;
}

static void range_codec(struct codec *codec, struct queue_id *queue, struct settled_range *range)
{
    CODEC(codec, queue->topic, 4);
    CODEC(codec, queue->queue, 2);
    CODEC(codec, range->first, 8);
    CODEC(codec, range->end, 8);
}

void group_encode_end(struct buffer *out, struct group *group)
{
    struct codec codec = codec_writer(out);
    struct list_sizes sizes = {.open_pops = HASH_COUNT(group->open_pops)};
    HASH_EACH (settled, group->settled)
        sizes.settled_ranges += settled->ranges.count;
    tagged_codec(&codec, group, &sizes);
    open_pops_encode(out, group);
    HASH_EACH (settled, group->settled)
        ARRAY_EACH (range, &settled->ranges)
            range_codec(&codec, &settled->id, range);
}

void group_decode_end(struct codec *codec, struct catalog *catalog, struct group *group)
{
    struct list_sizes sizes = {0};
    tagged_codec(codec, group, &sizes);
    uint64_t pop_count = group->pop_count;
    for (; sizes.open_pops && !codec->in.failed; sizes.open_pops--) {
        struct pop_record pop = {0};
        pop_record_codec(codec, &pop);
        codec->in.failed = codec->in.failed || !open_pops_apply_pop(catalog, group, &pop);
    }
    group->pop_count = pop_count;
    for (; sizes.settled_ranges && !codec->in.failed; sizes.settled_ranges--) {
        struct queue_id queue = {0};
        struct settled_range range = {0};
        range_codec(codec, &queue, &range);
        codec->in.failed = codec->in.failed || !settled_add(catalog, group, queue, range);
    }
}
