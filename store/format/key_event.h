/* key_event.h: one thing that happened to a business key, or one send that has a resend id. It has
 * the same bytes in a record, in a timer and in the key index, and needs FORMAT_LEVEL_2:
 *
 *   | u8 kind | u8 flags | u16 which fields follow | the fields that are not zero or empty | */
#pragma once

#include "store/format/timer.h"

enum {
    KEY_EVENT_TEXT_BYTES_MAX = UINT8_MAX, /* a longer text is cut */
    KEY_EVENT_BYTES_MAX = 128 + 7 * KEY_EVENT_TEXT_BYTES_MAX,
    /* What a record or a key's entry holds: how a timer began, and how it ended. */
    KEY_EVENTS_BYTES_MAX = 2 * KEY_EVENT_BYTES_MAX,
};

/* Stored: never renumber. */
enum key_event_kind {
    KEY_EVENT_NONE = 0,

    /* A timer begins with one of these three, and carries it. */
    KEY_EVENT_SCHEDULED = 1,
    KEY_EVENT_MOVED = 2,
    KEY_EVENT_REPLACED = 3,

    KEY_EVENT_CANCELLED = 4,
    KEY_EVENT_FIRED = 5,
    KEY_EVENT_EXPIRED = 6, /* at firing; or, with a group, when it was about to be handed out */
    KEY_EVENT_DEAD = 7,

    /* A history does not show the rest. These two say where a group is with a copy of a message. */
    KEY_EVENT_RETRYING = 8,
    KEY_EVENT_DONE = 9,
    KEY_EVENT_SENT = 10, /* a send with a resend id that has no key, or left a pending timer */
};

/* Byte strings are borrowed. */
struct key_event {
    enum key_event_kind kind;
    uint64_t at_ms;
    uint32_t sequence; /* orders the events of one millisecond */
    uint64_t due_ms;
    struct bytes unique_key; /* of the message */
    struct bytes id;         /* of the request, unless that is the unique key */
    struct bytes user;
    struct bytes group;
    struct bytes reason;

    /* Of a firing, where the message went, with the broker group in `epoch`. Of a send, what its
     * answer said. */
    uint32_t queue;
    uint64_t offset;

    /* The rest of a send's answer. The event that a timer carries leaves out what the timer has. */
    struct timer_key origin; /* without a delay, only the id: the message's position */
    uint32_t epoch;
    bool repeats;
    bool kept;
    /* Names the broker group to whose log and queues the fields above refer, if that may be
     * another: an encoded struct timer_home. */
    struct bytes home;

    struct bytes digest;   /* of a send's resend id and content */
    uint64_t remembers_ms; /* for how long after `at_ms` the same digest is a resend */
    /* A Bloom filter of the digests of the key's earlier sends, and when the last is forgotten. */
    uint64_t earlier_digests;
    uint64_t earlier_until_ms;
};

/* As a history shows it; NULL if it does not. */
const char *key_event_name(enum key_event_kind kind);

void key_event_encode(struct buffer *out, struct key_event event);

/* Takes the next event from `rest`, and points into it. False at the end, or if it is malformed. */
bool key_event_take(struct bytes *rest, struct key_event *event);

/* When a send with the event's digest stops being a resend. */
static inline uint64_t key_event_resend_end_ms(const struct key_event *event)
{
    return event->remembers_ms ? event->at_ms + event->remembers_ms : 0;
}
