/* schedule.h: reads what a message's properties ask of the broker. A delay is never shortened or
 * ignored: whatever cannot be honoured exactly is refused, naming the property and the fix. */
#pragma once

#include "base/time/zone.h"
#include "broker/config/settings.h"
#include "proto/model/limits.h"
#include "proto/model/properties.h"
#include "store/format/timer.h"

enum {
    CANCEL_UNIQUE_KEY_BYTES_MAX = 255,
};

struct schedule {
    bool delayed;
    bool timed;             /* it gave a time of its own */
    bool relative;          /* `due_ms` counts from the time of acceptance */
    uint64_t due_ms;        /* may be past */
    uint64_t level;         /* the delay level that gave `due_ms`; 0 if none did */
    bool level_is_leftover; /* the message was delivered with that level, and is being resent */
    uint64_t jitter_ms;     /* not yet added to `due_ms`: see schedule_settle() */
    bool jittered;          /* the time that was given included it */
    uint64_t batch_hash;    /* of the time that its batch gave it, as that was written; or 0 */
    uint64_t expire_ms;
    uint64_t leftover_expires_ms; /* with which it was once delivered; 0 if none */
    struct clock_stamp stamp;     /* of a due time that an update has kept */
    struct bytes tag;
    struct bytes unique_key; /* empty if the producer gave none */
    struct bytes id;         /* this and the next are for resends_check() */
    struct bytes id_lasts;

    struct bytes business_key; /* these imply `delayed` */
    uint64_t hash;             /* of the schedule as it was written */
    bool keep;
    bool update;
    bool repeats;
    struct repeat repeat;
    struct bytes cron_as_given; /* for repeats_check_new(), which must approve a new repeat */
    struct property ended_by;   /* what leaves a new repeat no occurrence; has no name otherwise */

    struct bytes cancel_key; /* excludes all of the above but the tag and the unique key */
};

/* `schedule` points into `properties`. Appends to `kept` those that the message is delivered with,
 * which are all but the ones that schedule it. */
enum status schedule_read(struct bytes properties, uint64_t now_ms, struct zones *zones,
                          const struct delay_levels *levels, struct schedule *schedule,
                          struct buffer *kept, struct error *error);

/* Gives a message that has no time of its own the time of its batch, which was read at `now_ms`. */
enum status schedule_take_batch_time(struct schedule *schedule, const struct schedule *batch,
                                     uint64_t now_ms, struct error *error);

static inline bool schedule_has_ended(const struct schedule *schedule)
{
    return schedule->ended_by.name.size > 0;
}

/* Refuses a repeat that would never fire. schedule_read() does not, since the message may be a
 * resend, or declare a repeat again. */
enum status schedule_check_not_ended(const struct schedule *schedule, struct error *error);

/* One value, read as TIMER_DELAY_MS or TIMER_DELIVER_MS would be. */
enum status schedule_read_delay(struct property property, uint64_t now_ms, uint64_t *due_ms,
                                struct error *error);
enum status schedule_read_instant(struct property property, uint64_t now_ms, uint64_t *due_ms,
                                  struct error *error);

/* Whether the setting delay-max allows a time that a client has given. */
enum status schedule_check_delay(const struct settings *settings, uint64_t due_ms, uint64_t now_ms,
                                 struct error *error);

/* Appends the properties that schedule_read would turn into this timer's key, repeat and expiry. */
void schedule_write(struct buffer *out, const struct timer *timer);

/* `level` is at least 1. Levels beyond the last mean the last. */
uint64_t delay_level_ms(const struct delay_levels *levels, int64_t level);
