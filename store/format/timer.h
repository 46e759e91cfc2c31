/* timer.h: a message that is waiting for its time. */
#pragma once

#include "base/error.h"
#include "base/io/clock.h"
#include "proto/model/message.h"
#include "store/format/codec.h"

/* A timer's place in its topic's firing order. With the topic, it names the timer. */
struct timer_key {
    uint64_t due_ms; /* the later of its due time and its acceptance */
    uint64_t id;     /* the log position of the record that scheduled it */
};

#define TIMER_KEY_FIRST ((struct timer_key){0, 0})
#define TIMER_KEY_NEVER ((struct timer_key){NEVER, 0})

/* No time or log position comes near this, so sums of a few cannot overflow. */
#define STORED_NUMBER_MAX ((uint64_t)1 << 60)

static inline bool timer_key_is_valid(struct timer_key key)
{
    return key.due_ms <= STORED_NUMBER_MAX && key.id <= STORED_NUMBER_MAX;
}

static inline bool timer_key_before(struct timer_key a, struct timer_key b)
{
    return a.due_ms != b.due_ms ? a.due_ms < b.due_ms : a.id < b.id;
}

static inline bool timer_key_equal(struct timer_key a, struct timer_key b)
{
    return a.due_ms == b.due_ms && a.id == b.id;
}

static inline struct timer_key timer_key_min(struct timer_key a, struct timer_key b)
{
    return timer_key_before(a, b) ? a : b;
}

static inline struct timer_key timer_key_max(struct timer_key a, struct timer_key b)
{
    return timer_key_before(a, b) ? b : a;
}

/* The least key after `key`. */
static inline struct timer_key timer_key_next(struct timer_key key)
{
    return (struct timer_key){key.due_ms, key.id + 1};
}

#define REPEAT_BOUND_MS_MAX UINT64_C(253402300799999) /* the end of the year 9999 */

/* When a timer fires again: by an interval, or else by a cron expression. */
struct repeat {
    uint64_t every_ms;
    uint64_t planned_ms; /* the first planned time: intervals count from here */
    struct bytes cron;
    struct bytes zone;
    uint64_t times_left;     /* this one included; 0 for no end */
    struct timer_key origin; /* the occurrence that its handle names; zeros if it is this one */
    bool begun;              /* it has fired before */

    /* The rest need FORMAT_LEVEL_2, unless they are zeros. */
    uint64_t start_ms; /* this and the next bound the rule's own times, inclusively */
    uint64_t until_ms;
    uint64_t jitter_ms;
    uint64_t shift_ms;   /* its part of the jitter, by which it follows each of the rule's times */
    uint64_t catches_up; /* it delivers each occurrence that it has missed */
    uint64_t caught_up;  /* how many of those in a row it has come to */
};

/* The clocks at the moment when a relative delay was accepted, if the wall clock was in doubt then;
 * otherwise zeros. Storing one needs FORMAT_LEVEL_2. */
struct clock_stamp {
    uint64_t boot_id;    /* never 0 in a stamp that is set */
    uint64_t boot_ms;    /* the boot clock */
    uint64_t earlier_ms; /* the time from which the delay counts */
    uint64_t later_ms;   /* the other time that it may have been */
};

/* All that firing needs. Encoded, it is the timer's "value": the same bytes in the schedule
 * record, in a segment and in memory. The message already has the properties it is delivered with.
 */
struct timer {
    uint32_t epoch; /* with the key's id, unique even across masters */
    uint32_t queue;
    uint32_t tag_hash;
    struct bytes business_key; /* may be empty */
    bool lost;                 /* only its header survived damage, so the fields below are zeros */
    bool repeats;
    struct repeat repeat; /* zeros unless it repeats; with a clock stamp, `origin` is set */
    struct clock_stamp stamp;
    /* These four need FORMAT_LEVEL_2, unless they are zeros. */
    uint64_t expire_ms;     /* how late it may be delivered */
    uint64_t schedule_hash; /* of its schedule as the sender wrote it, if it has a business key */
    struct bytes history;   /* with a business key: the encoded key event with which it began */
    struct bytes home;      /* once it has changed broker groups: an encoded struct timer_home */
    struct message message;
};

void timer_encode(struct buffer *out, struct timer timer);

/* Whether a broker could have written this value or header. A checksum does not show that: whoever
 * sends a log or a snapshot makes the checksums too. */
bool timer_is_valid(struct bytes value);
bool message_is_valid(const struct message *message);

/* `value` must pass timer_is_valid. The result points into it. */
struct timer timer_decode(struct bytes value);

/* The time for which it was scheduled. The key's is later if that was past when it was accepted. */
uint64_t timer_due_ms(struct timer_key key, const struct timer *timer);

/* STATUS_DAMAGED if it is lost. */
enum status timer_check_whole(const struct timer *timer, struct error *error);

/* The timer's header: the start of its value, up to and including the business key. Key blocks keep
 * a second copy of it, which survives damage to the value. */
struct bytes timer_header(struct bytes value);

/* The header of a timer of which nothing is left but its key. */
#define TIMER_HEADER_BLANK BYTES("\0\0\0\0\0\0\0\0\0\0\0\0")

void timer_key_codec(struct codec *codec, struct timer_key *key);
void message_codec(struct codec *codec, struct message *message);

/* What queue indexes keep of a message's tag; 0 only for no tag. */
uint32_t tag_hash(struct bytes tag);
