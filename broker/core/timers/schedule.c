#include "broker/core/timers/schedule.h"

#include <xxhash.h>

#include "base/time/instant.h"
#include "base/units.h"
#include "broker/core/timers/property_values.h"
#include "broker/core/timers/repeat_plan.h"
#include "broker/core/timers/repeat_rule.h"
#include "proto/model/expiry.h"
#include "proto/remoting/codes.h"

enum slot {
    /* The ways to give a time, strongest first. */
    LEVEL,
    DELAY_SEC,
    DELAY_MS,
    START_DELIVER,
    DELIVER_MS,

    KEY,
    IF_PENDING,
    EVERY,
    CRON,
    ZONE,
    TIMES,
    START,
    UNTIL,
    MISSED,
    JITTER, /* from here on, they need no key */
    JITTERED,
    EXPIRE,
    CANCEL,
    ROCKETMQ_CANCEL,
    ID,
    ID_LASTS,

    /* These ask for nothing on input. */
    FIRED_KEY,
    FIRED_LEVEL,
    TIMER_OUT,
    EXPIRES_MS,
    NEXT_MS,
    IS_HELD,
    IS_DAMAGED,
    POP_CANCEL_TOKEN,

    /* From here on, they are delivered. */
    TAG,
    UNIQUE_KEY,
    USERS_OWN,
};

static const struct bytes slot_names[USERS_OWN] = {
    [LEVEL] = BYTES_INIT(PROPERTY_DELAY_LEVEL),
    [DELAY_SEC] = BYTES_INIT(PROPERTY_DELAY_SEC),
    [DELAY_MS] = BYTES_INIT(PROPERTY_DELAY_MS),
    [START_DELIVER] = BYTES_INIT(PROPERTY_START_DELIVER),
    [DELIVER_MS] = BYTES_INIT(PROPERTY_DELIVER_MS),
    [KEY] = BYTES_INIT(PROPERTY_DUE_KEY),
    [IF_PENDING] = BYTES_INIT(PROPERTY_DUE_IF_PENDING),
    [EVERY] = BYTES_INIT(PROPERTY_DUE_EVERY),
    [CRON] = BYTES_INIT(PROPERTY_DUE_CRON),
    [ZONE] = BYTES_INIT(PROPERTY_DUE_ZONE),
    [TIMES] = BYTES_INIT(PROPERTY_DUE_TIMES),
    [START] = BYTES_INIT(PROPERTY_DUE_START),
    [UNTIL] = BYTES_INIT(PROPERTY_DUE_UNTIL),
    [MISSED] = BYTES_INIT(PROPERTY_DUE_MISSED),
    [JITTER] = BYTES_INIT(PROPERTY_DUE_JITTER),
    [JITTERED] = BYTES_INIT(PROPERTY_DUE_JITTERED),
    [EXPIRE] = BYTES_INIT(PROPERTY_DUE_EXPIRE),
    [CANCEL] = BYTES_INIT(PROPERTY_DUE_CANCEL),
    [ROCKETMQ_CANCEL] = BYTES_INIT(PROPERTY_TIMER_DELETE),
    [ID] = BYTES_INIT(PROPERTY_DUE_ID),
    [ID_LASTS] = BYTES_INIT(PROPERTY_DUE_ID_LASTS),
    [FIRED_KEY] = BYTES_INIT(PROPERTY_DUE_FIRED_KEY),
    [FIRED_LEVEL] = BYTES_INIT(PROPERTY_FIRED_LEVEL),
    [TIMER_OUT] = BYTES_INIT(PROPERTY_TIMER_OUT),
    [EXPIRES_MS] = BYTES_INIT(PROPERTY_EXPIRES_MS),
    [NEXT_MS] = BYTES_INIT(PROPERTY_NEXT_MS),
    [IS_HELD] = BYTES_INIT(PROPERTY_IS_HELD),
    [IS_DAMAGED] = BYTES_INIT(PROPERTY_IS_DAMAGED),
    [POP_CANCEL_TOKEN] = BYTES_INIT("POP_CK"),
    [TAG] = BYTES_INIT(PROPERTY_TAGS),
    [UNIQUE_KEY] = BYTES_INIT(PROPERTY_UNIQUE_KEY),
};

/* The properties that we know, by slot. One that is absent has no name. */
struct given {
    struct property in[USERS_OWN + 1];
};

static bool has(const struct given *given, enum slot slot)
{
    return property_is_given(given->in[slot]);
}

static enum status sort_properties(struct bytes rest, struct given *given, struct buffer *kept,
                                   struct error *error)
{
    while (rest.size) {
        struct property property = properties_take(&rest);
        enum slot slot = 0;
        while (slot < USERS_OWN && !bytes_equal(property.name, slot_names[slot]))
            slot++;

        if (slot == USERS_OWN && bytes_start_with(property.name, BYTES("DUE_")))
            return property_refuse(
                property, "is not a property that this broker knows",
                "names that start with DUE_ are reserved: check the spelling, or rename it", error);
        if (slot < FIRED_KEY && property.value.size == 0)
            return property_refuse(property, "has no value", "give it one, or remove it", error);
        if (property.name.size == 0 || property.value.size == 0)
            continue;
        given->in[slot] = property;
        if (slot >= TAG)
            properties_append(kept, property.name, property.value);
    }
    return STATUS_OK;
}

uint64_t delay_level_ms(const struct delay_levels *levels, int64_t level)
{
    ASSERT(level >= 1);
    return levels->delays_ms[min_u64((uint64_t)level, levels->count) - 1];
}

static enum status read_delay(struct property property, uint64_t unit_ms, uint64_t now_ms,
                              uint64_t *due_ms, struct error *error)
{
    int64_t value;
    TRY(property_read_integer(property,
                              unit_ms == 1 ? "give whole milliseconds, up to 10 years"
                                           : "give whole seconds, up to 10 years",
                              &value, error));
    if (value > (int64_t)(AHEAD_MS_MAX / unit_ms))
        return property_refuse(property, "is over the limit of 10 years (3653 days)",
                               "give a shorter delay; a point in time is not a delay", error);
    *due_ms = now_ms + (value > 0 ? (uint64_t)value * unit_ms : 0);
    return STATUS_OK;
}

enum status schedule_read_delay(struct property property, uint64_t now_ms, uint64_t *due_ms,
                                struct error *error)
{
    return read_delay(property, 1, now_ms, due_ms, error);
}

enum status schedule_read_instant(struct property property, uint64_t now_ms, uint64_t *due_ms,
                                  struct error *error)
{
    int64_t value;
    TRY(property_read_integer(property, "give whole milliseconds since 1970", &value, error));
    if (instant_check_ms(value, error) != STATUS_OK)
        return property_blame(property, error);
    if (value > (int64_t)(now_ms + AHEAD_MS_MAX))
        return property_refuse(property, "is over the limit of 10 years (3653 days) from now",
                               "give milliseconds since 1970, not microseconds or nanoseconds",
                               error);
    *due_ms = value > 0 ? (uint64_t)value : now_ms;
    return STATUS_OK;
}

enum status schedule_check_delay(const struct settings *settings, uint64_t due_ms, uint64_t now_ms,
                                 struct error *error)
{
    if (due_ms <= now_ms + settings->delay_ms_max)
        return STATUS_OK;
    error_set(error, STATUS_INVALID, "the due time is over the limit of %s from now",
              units_show_duration(settings->delay_ms_max).text);
    return error_hint(error, "give an earlier time, or raise the broker's setting delay-max");
}

/* Whether DELAY is still what the message was delivered with. */
static bool level_is_leftover(const struct given *given)
{
    struct bytes marker = given->in[FIRED_LEVEL].value;
    return bytes_contain(marker, '@') &&
           bytes_equal(bytes_split(&marker, '@'), given->in[LEVEL].value);
}

/* Whether the message has a time, other than a level, that it was not delivered with. */
static bool has_new_time(const struct given *given)
{
    struct bytes delivered_ms = given->in[FIRED_LEVEL].value;
    bytes_split(&delivered_ms, '@');
    return has(given, DELAY_SEC) || has(given, DELAY_MS) || has(given, START_DELIVER) ||
           (has(given, DELIVER_MS) && !bytes_equal(given->in[DELIVER_MS].value, delivered_ms));
}

/* Weakest first, so that each is checked and the strongest stays. NEVER if there is none. */
static enum status read_time(const struct given *given, const struct delay_levels *levels,
                             uint64_t now_ms, uint64_t *due_ms, struct schedule *schedule,
                             struct error *error)
{
    int64_t level = 0;
    *due_ms = NEVER;
    if (has(given, DELIVER_MS))
        TRY(schedule_read_instant(given->in[DELIVER_MS], now_ms, due_ms, error));
    if (has(given, START_DELIVER))
        TRY(schedule_read_instant(given->in[START_DELIVER], now_ms, due_ms, error));
    if (has(given, DELAY_MS))
        TRY(read_delay(given->in[DELAY_MS], 1, now_ms, due_ms, error));
    if (has(given, DELAY_SEC))
        TRY(read_delay(given->in[DELAY_SEC], SECOND_MS, now_ms, due_ms, error));
    if (has(given, LEVEL))
        TRY(property_read_integer(given->in[LEVEL], "give a level: 1, 2, 3 and so on", &level,
                                  error));
    if (level > 0 && !(level_is_leftover(given) && has_new_time(given))) {
        *due_ms = now_ms + delay_level_ms(levels, level);
        schedule->level = min_u64((uint64_t)level, levels->count);
        schedule->level_is_leftover = level_is_leftover(given);
    }
    schedule->relative = schedule->level || has(given, DELAY_SEC) || has(given, DELAY_MS) ||
                         (*due_ms == NEVER && !has(given, START) &&
                          (has(given, EVERY) || (has(given, JITTER) && !has(given, CRON))));
    return STATUS_OK;
}

static enum status check_together(const struct given *given, struct error *error)
{
    if (has(given, ROCKETMQ_CANCEL))
        return property_refuse(given->in[ROCKETMQ_CANCEL],
                               "is internal to RocketMQ, and would cancel nothing here",
                               "cancel with " PROPERTY_DUE_CANCEL ", or by recall handle", error);
    for (enum slot slot = KEY; slot <= CANCEL; slot++) {
        if (!has(given, slot))
            continue;
        if ((slot == KEY || slot == CANCEL) && given->in[slot].value.size > BUSINESS_KEY_BYTES_MAX)
            return property_refuse(given->in[slot], "is over the limit of 256 bytes",
                                   "use a shorter key", error);
        if (slot != CANCEL && has(given, CANCEL))
            return property_refuse(given->in[slot], "is beside " PROPERTY_DUE_CANCEL,
                                   "send the cancel as a message of its own", error);
        if (slot < JITTER && !has(given, KEY))
            return property_refuse(given->in[slot], "needs " PROPERTY_DUE_KEY,
                                   "give the timer a key", error);
    }
    if (has(given, EVERY) && has(given, CRON))
        return property_refuse(given->in[CRON], "is beside " PROPERTY_DUE_EVERY,
                               "keep one of the two", error);
    if (has(given, ZONE) && !has(given, CRON))
        return property_refuse(given->in[ZONE], "needs " PROPERTY_DUE_CRON,
                               "add an expression, or remove the zone", error);
    for (enum slot slot = TIMES; slot <= MISSED; slot++)
        if (has(given, slot) && !has(given, EVERY) && !has(given, CRON))
            return property_refuse(
                given->in[slot], "needs " PROPERTY_DUE_EVERY " or " PROPERTY_DUE_CRON,
                slot == TIMES ? "add one, or remove the count"
                              : "add one, or remove this: it is only for a repeat",
                error);
    if (has(given, CANCEL) && given->in[UNIQUE_KEY].value.size > CANCEL_UNIQUE_KEY_BYTES_MAX)
        return property_refuse(given->in[UNIQUE_KEY], "is over the limit of 255 bytes for a cancel",
                               "use a shorter one", error);
    return STATUS_OK;
}

static enum status read_if_pending(struct property property, struct schedule *schedule,
                                   struct error *error)
{
    schedule->keep = property_says(property, "keep");
    schedule->update = property_says(property, "update");
    if (property_is_given(property) && !schedule->keep && !schedule->update &&
        !property_says(property, "replace"))
        return property_refuse(property, "is not known", "give keep, replace or update", error);
    return STATUS_OK;
}

static enum status read_spans(const struct given *given, struct schedule *schedule,
                              struct error *error)
{
    TRY(property_read_duration(given->in[EXPIRE], 1, AHEAD_MS_MAX,
                               "give a duration from 1ms to 10 years", &schedule->expire_ms,
                               error));
    TRY(property_read_duration(given->in[JITTER], 0, JITTER_MS_MAX,
                               "give a duration of up to 366 days", &schedule->jitter_ms, error));
    schedule->jittered = property_says(given->in[JITTERED], "true");
    if (has(given, JITTERED) && !schedule->jittered)
        return property_refuse(given->in[JITTERED], "is not known", "give true, or remove it",
                               error);

    int64_t expires_ms = 0;
    (void)bytes_to_i64(given->in[EXPIRES_MS].value, &expires_ms);
    schedule->leftover_expires_ms = expires_ms > 0 ? (uint64_t)expires_ms : 0;
    return STATUS_OK;
}

/* Sets `*due_ms` to the first occurrence without its jitter, unless it holds a time already. */
static enum status read_repeat(const struct given *given, uint64_t now_ms, struct zones *zones,
                               struct schedule *schedule, uint64_t *due_ms, struct error *error)
{
    const struct property *in = given->in;
    struct repeat *repeat = &schedule->repeat;
    struct repeat_rule rule = {in[EVERY], in[CRON],  in[ZONE],  in[TIMES],
                               in[START], in[UNTIL], in[MISSED]};
    uint64_t shift_ms = repeat_shift_ms(schedule->business_key, schedule->jitter_ms);
    if (schedule->jittered && schedule->timed)
        *due_ms = minus_u64(*due_ms, shift_ms);
    TRY(repeat_rule_read(&rule, now_ms, zones, repeat, due_ms, error));
    repeat->jitter_ms = schedule->jitter_ms;
    repeat->shift_ms = shift_ms;

    if (*due_ms < repeat->start_ms)
        return property_refuse(in[START],
                               "is after the time that is given for the first occurrence",
                               "remove one of the two", error);
    if (*due_ms == NEVER)
        schedule->ended_by = in[CRON];
    else if (repeat->until_ms && *due_ms > repeat->until_ms)
        schedule->ended_by = in[UNTIL];
    return STATUS_OK;
}

enum status schedule_check_not_ended(const struct schedule *schedule, struct error *error)
{
    if (!schedule_has_ended(schedule))
        return STATUS_OK;
    if (bytes_equal(schedule->ended_by.name, slot_names[CRON]))
        return property_refuse(schedule->ended_by, "names no time that is still to come",
                               "check the year", error);
    return property_refuse(schedule->ended_by,
                           "is before the repeat's next occurrence, so it would never fire",
                           "give a later end, or cancel the repeat", error);
}

/* Never 0. It covers what decides the times at which the message fires. */
static uint64_t hash_schedule(const struct given *given)
{
    uint64_t hash = 0;
    for (enum slot slot = LEVEL; slot <= JITTER; slot++) {
        struct bytes value = given->in[slot].value;
        if (value.size && (slot <= DELIVER_MS || slot >= EVERY))
            hash = XXH3_64bits_withSeed(value.data, value.size, hash + slot);
    }
    return hash | 1;
}

enum status schedule_read(struct bytes properties, uint64_t now_ms, struct zones *zones,
                          const struct delay_levels *levels, struct schedule *schedule,
                          struct buffer *kept, struct error *error)
{
    if (properties.size > SENT_PROPERTIES_BYTES_MAX) {
        error_set(error, STATUS_INVALID, "properties of %zu bytes are over the limit of %d",
                  properties.size, SENT_PROPERTIES_BYTES_MAX);
        return error_hint(error, "move large values into the body");
    }
    struct given given = {0};
    TRY(sort_properties(properties, &given, kept, error));
    TRY(check_together(&given, error));
    *schedule = (struct schedule){
        .tag = given.in[TAG].value,
        .unique_key = given.in[UNIQUE_KEY].value,
        .id = given.in[ID].value,
        .id_lasts = given.in[ID_LASTS].value,
        .business_key = given.in[KEY].value,
        .repeats = has(&given, EVERY) || has(&given, CRON),
        .cron_as_given = given.in[CRON].value,
        .cancel_key = given.in[CANCEL].value,
    };
    TRY(read_if_pending(given.in[IF_PENDING], schedule, error));
    TRY(read_spans(&given, schedule, error));

    uint64_t due_ms;
    TRY(read_time(&given, levels, now_ms, &due_ms, schedule, error));
    if (has(&given, CANCEL) && due_ms != NEVER)
        return property_refuse(given.in[CANCEL], "takes effect at once, and cannot have a time",
                               "remove the delay", error);
    schedule->timed = due_ms != NEVER;
    if (schedule->repeats)
        TRY(read_repeat(&given, now_ms, zones, schedule, &due_ms, error));

    schedule->delayed = due_ms != NEVER || has(&given, KEY) || schedule->jitter_ms;
    schedule->due_ms = due_ms == NEVER ? now_ms : due_ms;
    if (has(&given, KEY)) {
        schedule->hash = hash_schedule(&given);
        properties_append(kept, slot_names[FIRED_KEY], schedule->business_key);
    }
    return STATUS_OK;
}

enum status schedule_take_batch_time(struct schedule *schedule, const struct schedule *batch,
                                     uint64_t now_ms, struct error *error)
{
    if (schedule->timed || schedule->cancel_key.size)
        return STATUS_OK;
    if (schedule->repeat.start_ms || schedule->repeat.until_ms) {
        error_set(error, STATUS_INVALID,
                  "a repeat with a start or an end cannot take its batch's time");
        return error_hint(error, "give the time on the message itself");
    }
    uint64_t written_ms = batch->due_ms - (batch->relative ? now_ms : 0);
    schedule->batch_hash = XXH3_64bits(&written_ms, sizeof(written_ms));
    if (schedule->hash)
        schedule->hash = (schedule->hash + schedule->batch_hash) | 1;
    schedule->delayed = schedule->timed = true;
    schedule->due_ms = schedule->repeat.planned_ms = batch->due_ms;
    schedule->relative = batch->relative;
    schedule->level = batch->level;
    return STATUS_OK;
}

void schedule_write(struct buffer *out, const struct timer *timer)
{
    if (timer->business_key.size)
        properties_append(out, slot_names[KEY], timer->business_key);
    repeat_rule_write(out, &timer->repeat);
    property_write_duration(out, slot_names[EXPIRE], timer->expire_ms);
    property_write_duration(out, slot_names[JITTER], timer->repeat.jitter_ms);
    if (timer->repeat.jitter_ms)
        properties_append(out, slot_names[JITTERED], BYTES("true"));
}
