#include "broker/core/moves/portable.h"

#include "store/format/key_event.h"

enum {
    HOME_BYTES_MAX = 32 + MEMBER_NAME_BYTES_MAX,
    /* Of the token of a cancel by handle. The issuer's name follows, unless that is the holder. */
    HANDLE_TOKEN_BYTES = 21,
};

void portable_deinit(struct portable *portable)
{
    buffer_deinit(&portable->name);
    buffer_deinit(&portable->value);
    buffer_deinit(&portable->events);
}

static struct bytes encode_home(struct timer_home home, struct buffer *out)
{
    struct codec codec = codec_writer(out);
    timer_home_codec(&codec, &home);
    return buffer_bytes(out);
}

struct batch_item portable_timer(struct portable *portable, struct timer_key key,
                                 struct bytes value)
{
    struct timer timer = timer_decode(value);
    struct timer_home home = timer.home.size
                                 ? timer_home_decode(timer.home)
                                 : (struct timer_home){portable->self, portable->topic_id,
                                                       .origin = timer_ref_of(key, &timer).origin};
    home.moves += home.moves < UINT16_MAX;
    uint8_t bytes[HOME_BYTES_MAX];
    timer.home = encode_home(home, &BUFFER_OVER(bytes));
    portable->value.size = 0;
    timer_encode(&portable->value, timer);
    return (struct batch_item){buffer_bytes(&portable->value), .time_ms = key.due_ms};
}

/* A resend is answered with the first send's handle, and a firing names a place in a queue. */
static struct bytes portable_events(struct portable *portable, struct bytes events)
{
    uint8_t bytes[HOME_BYTES_MAX];
    struct bytes home = encode_home(
        (struct timer_home){portable->self, .topic_id = portable->topic_id}, &BUFFER_OVER(bytes));
    portable->events.size = 0;
    for (struct key_event event; key_event_take(&events, &event);) {
        event.home = event.home.size ? event.home : home;
        key_event_encode(&portable->events, event);
    }
    return buffer_bytes(&portable->events);
}

static struct bytes portable_state(struct portable *portable, struct bytes value)
{
    struct key_state state = key_state_decode(value, (struct bytes){0});
    state.history = portable_events(portable, state.history);
    portable->value.size = 0;
    key_state_encode(&portable->value, state);
    return buffer_bytes(&portable->value);
}

static struct bytes portable_token_name(struct portable *portable, struct bytes name)
{
    struct bytes start = bytes_head(name, 1 + HANDLE_TOKEN_BYTES);
    struct bytes issuer = name.size > start.size ? bytes_after(name, start.size) : portable->self;
    portable->name.size = 0;
    buffer_append(&portable->name, start);
    if (!bytes_equal(issuer, portable->taker))
        buffer_append(&portable->name, issuer);
    return buffer_bytes(&portable->name);
}

struct batch_item portable_entry(struct portable *portable, struct key_entry entry)
{
    struct batch_item item = {.time_ms = entry.expires_ms,
                              .name = bytes_after(entry.key, sizeof(uint32_t)),
                              .value = entry.value};
    enum index_key_kind kind = index_key_kind(entry.key);
    if (kind == INDEX_BUSINESS_KEY)
        item.value = portable_state(portable, entry.value);
    else if (kind == INDEX_EVENT || kind == INDEX_RESEND || kind == INDEX_OUTCOME)
        item.value = portable_events(portable, entry.value);
    else if (kind == INDEX_CANCEL_TOKEN && item.name.data[1] == 0)
        item.name = portable_token_name(portable, item.name);
    return item;
}
