#include "store/timers/segments.h"

static void segment_destroy(struct segment *segment)
{
    free(segment->runs.items);
    free(segment);
}

void segments_deinit(struct segments *segments)
{
    ARRAY_EACH (each, &segments->list)
        segment_destroy(*each);
    free(segments->list.items);
    *segments = (struct segments){0};
}

struct segment *segments_open(struct segments *segments, struct bucket bucket, uint32_t tier)
{
    ARRAY_EACH (each, &segments->list)
        if (bucket_equal((*each)->bucket, bucket) && (*each)->tier == tier &&
            !(*each)->compacting && !(*each)->damaged)
            return *each;

    struct segment *segment = NEW(struct segment);
    *segment = (struct segment){.number = segments->next_number++, .bucket = bucket, .tier = tier};
    ARRAY_PUSH(&segments->list, segment);
    return segment;
}

struct segment *segments_from(const struct segments *segments, uint64_t number)
{
    size_t i;
    BISECT(i, 0, segments->list.count, segments->list.items[i]->number >= number);
    return i < segments->list.count ? segments->list.items[i] : NULL;
}

void segments_remove(struct segments *segments, struct segment *segment)
{
    size_t index = 0;
    while (segments->list.items[index] != segment)
        index++;
    ARRAY_REMOVE(&segments->list, index, 1);
    segment_destroy(segment);
}

static void segment_codec(struct codec *codec, struct segment *segment)
{
    CODEC(codec, segment->number, 8);
    CODEC(codec, segment->bucket.start_ms, 8);
    CODEC(codec, segment->bucket.width_ms, 8);
    CODEC(codec, segment->tier, 1);
    CODEC(codec, segment->size, 8);
    CODEC_ARRAY(codec, &segment->runs, run_codec);
}

void segments_encode(struct buffer *out, const struct segments *segments)
{
    struct codec codec = codec_writer(out);
    pack_u64(out, segments->next_number);
    /* One without runs is the unfinished work of a compaction. */
    ARRAY_EACH (each, &segments->list) {
        if ((*each)->runs.count) {
            pack_u8(out, true);
            segment_codec(&codec, *each);
        }
    }
    pack_u8(out, false);
}

void segments_decode(struct unpacker *in, struct segments *segments)
{
    struct codec codec = {.in = *in};
    segments->next_number = unpack_u64(&codec.in);
    while (unpack_u8(&codec.in)) {
        struct segment *segment = NEW(struct segment);
        segment_codec(&codec, segment);
        ARRAY_PUSH(&segments->list, segment);
    }
    *in = codec.in;
}
