#include "store/format/timer.h"

#include <xxhash.h>

#include "base/time/cron.h"
#include "proto/model/limits.h"
#include "proto/model/properties.h"
#include "proto/remoting/codes.h"
#include "store/format/key_event.h"
#include "store/format/moves.h"

/* The flags that follow a timer's header. Stored: never renumber. */
enum {
    HAS_REPEAT = 1,
    HAS_STAMP = 2,
    HAS_TAGGED = 4
};

void timer_key_codec(struct codec *codec, struct timer_key *key)
{
    CODEC(codec, key->due_ms, 8);
    CODEC(codec, key->id, 8);
}

void message_codec(struct codec *codec, struct message *message)
{
    CODEC(codec, message->user_flag, 4);
    CODEC(codec, message->system_flag, 4);
    CODEC(codec, message->reconsume_times, 4);
    CODEC(codec, message->born_ms, 8);
    codec_ipv4(codec, &message->born_address.ip);
    CODEC(codec, message->born_address.port, 2);
    codec_counted(codec, &message->properties, 2);
    codec_rest(codec, &message->body);
}

static void repeat_codec(struct codec *codec, struct repeat *repeat)
{
    CODEC(codec, repeat->every_ms, 8);
    CODEC(codec, repeat->planned_ms, 8);
    codec_counted(codec, &repeat->cron, 2);
    codec_counted(codec, &repeat->zone, 1);
    CODEC(codec, repeat->times_left, 8);
    timer_key_codec(codec, &repeat->origin);
    CODEC(codec, repeat->begun, 1);
}

static void stamp_codec(struct codec *codec, struct clock_stamp *stamp)
{
    CODEC(codec, stamp->boot_id, 8);
    CODEC(codec, stamp->boot_ms, 8);
    CODEC(codec, stamp->earlier_ms, 8);
    CODEC(codec, stamp->later_ms, 8);
}

static bool has_tagged(const struct timer *timer)
{
    const struct repeat *repeat = &timer->repeat;
    return timer->home.size || timer->history.size || timer->schedule_hash || timer->expire_ms ||
           repeat->start_ms || repeat->until_ms || repeat->jitter_ms || repeat->catches_up;
}

static void tagged_codec(struct codec *codec, struct timer *timer)
{
    codec_tagged_u64(codec, 1, &timer->schedule_hash);
    codec_tagged_u64(codec, 2, &timer->expire_ms);
    if (timer->repeats) {
        codec_tagged_u64(codec, 3, &timer->repeat.start_ms);
        codec_tagged_u64(codec, 4, &timer->repeat.until_ms);
        codec_tagged_u64(codec, 5, &timer->repeat.jitter_ms);
        codec_tagged_u64(codec, 6, &timer->repeat.shift_ms);
        codec_tagged_u64(codec, 7, &timer->repeat.catches_up);
        codec_tagged_u64(codec, 8, &timer->repeat.caught_up);
    }
    codec_tagged_bytes(codec, 20, &timer->history);
    codec_tagged_bytes(codec, 30, &timer->home);
    codec_tagged_end(codec);
}

static void header_codec(struct codec *codec, struct timer *timer)
{
    CODEC(codec, timer->epoch, 4);
    CODEC(codec, timer->queue, 2);
    CODEC(codec, timer->tag_hash, 4);
    codec_counted(codec, &timer->business_key, 2);
}

static void timer_codec(struct codec *codec, struct timer *timer)
{
    header_codec(codec, timer);
    timer->lost = !codec->out && codec->in.rest.size == 0;
    if (timer->lost)
        return;
    unsigned flags = (timer->repeats ? HAS_REPEAT : 0) | (timer->stamp.boot_id ? HAS_STAMP : 0) |
                     (has_tagged(timer) ? HAS_TAGGED : 0);
    CODEC(codec, flags, 1);
    codec->in.failed |= flags > (HAS_REPEAT | HAS_STAMP | HAS_TAGGED);
    timer->repeats = flags & HAS_REPEAT;
    if (timer->repeats)
        repeat_codec(codec, &timer->repeat);
    if (flags & HAS_STAMP)
        stamp_codec(codec, &timer->stamp);
    /* A timer that is postponed keeps its handle. */
    if ((flags & HAS_STAMP) && !timer->repeats)
        timer_key_codec(codec, &timer->repeat.origin);
    if (flags & HAS_TAGGED)
        tagged_codec(codec, timer);
    message_codec(codec, &timer->message);
}

FLATTEN void timer_encode(struct buffer *out, struct timer timer)
{
    struct codec codec = codec_writer(out);
    timer_codec(&codec, &timer);
}

/* A half message is stored as a body that holds its names and properties too. */
bool message_is_valid(const struct message *message)
{
    return message->properties.size <= STORED_PROPERTIES_BYTES_MAX &&
           message->body.size <= BODY_BYTES_MAX + STORED_PROPERTIES_BYTES_MAX;
}

static bool repeat_is_valid(const struct repeat *repeat)
{
    struct cron cron;
    struct error error;
    return repeat->every_ms <= AHEAD_MS_MAX && repeat->planned_ms <= STORED_NUMBER_MAX &&
           max_u64(repeat->start_ms, repeat->until_ms) <= REPEAT_BOUND_MS_MAX &&
           repeat->jitter_ms <= JITTER_MS_MAX && repeat->shift_ms <= repeat->jitter_ms &&
           (repeat->every_ms ? repeat->cron.size == 0
                             : cron_parse(repeat->cron, &cron, &error) == STATUS_OK);
}

static bool stamp_is_valid(const struct clock_stamp *stamp)
{
    return stamp->earlier_ms <= STORED_NUMBER_MAX && stamp->later_ms <= STORED_NUMBER_MAX;
}

bool timer_is_valid(struct bytes value)
{
    struct timer timer = {0};
    struct codec codec = codec_reader(value);
    timer_codec(&codec, &timer);
    return unpack_done(&codec.in) && timer.business_key.size <= BUSINESS_KEY_BYTES_MAX &&
           (!timer.repeats || repeat_is_valid(&timer.repeat)) && stamp_is_valid(&timer.stamp) &&
           (!timer.home.size || timer_home_is_valid(timer.home)) &&
           timer.history.size <= KEY_EVENT_BYTES_MAX && timer.expire_ms <= AHEAD_MS_MAX &&
           timer_key_is_valid(timer.repeat.origin) && message_is_valid(&timer.message);
}

FLATTEN struct timer timer_decode(struct bytes value)
{
    struct timer timer = {0};
    struct codec codec = codec_reader(value);
    timer_codec(&codec, &timer);
    ASSERT(unpack_done(&codec.in));
    return timer;
}

uint64_t timer_due_ms(struct timer_key key, const struct timer *timer)
{
    int64_t due_ms;
    struct bytes text = properties_find(timer->message.properties, BYTES(PROPERTY_DELIVER_MS));
    return bytes_to_i64(text, &due_ms) ? min_u64((uint64_t)due_ms, key.due_ms) : key.due_ms;
}

enum status timer_check_whole(const struct timer *timer, struct error *error)
{
    if (!timer->lost)
        return STATUS_OK;
    error_set(error, STATUS_DAMAGED, "a timer is damaged on the broker's disk");
    return error_hint(error, "try again while another node's copy is fetched, or cancel it");
}

FLATTEN struct bytes timer_header(struct bytes value)
{
    struct codec codec = codec_reader(value);
    header_codec(&codec, &(struct timer){0});
    return bytes_head(value, value.size - codec.in.rest.size);
}

uint32_t tag_hash(struct bytes tag)
{
    return tag.size ? (uint32_t)XXH3_64bits(tag.data, tag.size) | 1 : 0;
}
