#include "store/format/key_event.h"

enum {
    TIME_BYTES = 6, /* until the year 10889 */
    FLAG_REPEATS = 1,
    FLAG_KEPT = 2,
};

const char *key_event_name(enum key_event_kind kind)
{
    static const char *const names[] = {
        [KEY_EVENT_SCHEDULED] = "scheduled", [KEY_EVENT_MOVED] = "moved",
        [KEY_EVENT_REPLACED] = "replaced",   [KEY_EVENT_CANCELLED] = "cancelled",
        [KEY_EVENT_FIRED] = "fired",         [KEY_EVENT_EXPIRED] = "expired",
        [KEY_EVENT_DEAD] = "dead",
    };
    return kind < COUNT_OF(names) ? names[kind] : NULL;
}

/* Fields that may be left out. Each has the next bit of `present`. */
struct fields {
    struct codec codec;
    unsigned present;
    unsigned count;
};

static bool has_next(struct fields *fields, bool is_set)
{
    unsigned bit = 1U << fields->count++;
    if (fields->codec.out && is_set)
        fields->present |= bit;
    return fields->present & bit;
}

static void number(struct fields *fields, uint64_t *value, size_t width)
{
    if (has_next(fields, *value != 0))
        CODEC(&fields->codec, *value, width);
}

static void text(struct fields *fields, struct bytes *value)
{
    *value = bytes_head(*value, KEY_EVENT_TEXT_BYTES_MAX);
    if (has_next(fields, value->size > 0))
        codec_counted(&fields->codec, value, 1);
}

static void describe(struct fields *fields, struct key_event *event)
{
    struct codec *codec = &fields->codec;
    CODEC(codec, event->at_ms, TIME_BYTES);
    CODEC(codec, event->sequence, 4);
    number(fields, &event->due_ms, TIME_BYTES);
    text(fields, &event->unique_key);
    text(fields, &event->id);
    text(fields, &event->user);
    text(fields, &event->group);
    text(fields, &event->reason);
    if (has_next(fields, event->queue != 0))
        CODEC(codec, event->queue, 2);
    number(fields, &event->offset, 8);
    number(fields, &event->origin.due_ms, TIME_BYTES);
    number(fields, &event->origin.id, 8);
    if (has_next(fields, event->epoch != 0))
        CODEC(codec, event->epoch, 4);
    text(fields, &event->digest);
    number(fields, &event->remembers_ms, TIME_BYTES);
    if (has_next(fields, event->earlier_digests != 0)) {
        CODEC(codec, event->earlier_digests, 8);
        CODEC(codec, event->earlier_until_ms, TIME_BYTES);
    }
    text(fields, &event->home);
}

void key_event_encode(struct buffer *out, struct key_event event)
{
    pack_u8(out, (uint8_t)event.kind);
    pack_u8(out, (event.repeats ? FLAG_REPEATS : 0) | (event.kept ? FLAG_KEPT : 0));
    size_t present_at = out->size;
    pack_u16(out, 0);
    struct fields fields = {.codec = codec_writer(out)};
    describe(&fields, &event);
    pack_at(out->data + present_at, fields.present, 2);
}

bool key_event_take(struct bytes *rest, struct key_event *event)
{
    *event = (struct key_event){0};
    if (rest->size == 0)
        return false;
    struct fields fields = {.codec = codec_reader(*rest)};
    struct unpacker *in = &fields.codec.in;
    event->kind = unpack_u8(in);
    unsigned flags = unpack_u8(in);
    event->repeats = flags & FLAG_REPEATS;
    event->kept = flags & FLAG_KEPT;
    fields.present = unpack_u16(in);
    describe(&fields, event);
    *rest = in->rest;
    if (in->failed)
        *event = (struct key_event){0};
    return !in->failed;
}
