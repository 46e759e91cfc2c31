#include "broker/core/timers/schedule.h"

#include "base/time/cron.h"
#include "base/time/instant.h"
#include "base/units.h"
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
    CANCEL,
    ROCKETMQ_CANCEL,
    ID,
    ID_LASTS,

    /* These ask for nothing on input. */
    FIRED_KEY,
    FIRED_LEVEL,
    TIMER_OUT,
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
    [CANCEL] = BYTES_INIT(PROPERTY_DUE_CANCEL),
    [ROCKETMQ_CANCEL] = BYTES_INIT(PROPERTY_TIMER_DELETE),
    [ID] = BYTES_INIT(PROPERTY_DUE_ID),
    [ID_LASTS] = BYTES_INIT(PROPERTY_DUE_ID_LASTS),
    [FIRED_KEY] = BYTES_INIT(PROPERTY_DUE_FIRED_KEY),
    [FIRED_LEVEL] = BYTES_INIT(PROPERTY_FIRED_LEVEL),
    [TIMER_OUT] = BYTES_INIT(PROPERTY_TIMER_OUT),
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
    return given->in[slot].name.size > 0;
}

static enum status refuse(struct property property, const char *why, const char *fix,
                          struct error *error)
{
    error_set(error, STATUS_INVALID, "%s=%s %s", bytes_show(property.name).text,
              bytes_show(property.value).text, why);
    return error_hint(error, "%s", fix);
}

/* For a value that another module has refused. */
static enum status blame(struct property property, struct error *error)
{
    error_wrap(error, "%s=%s is not valid", bytes_show(property.name).text,
               bytes_show(property.value).text);
    return error->status = STATUS_INVALID;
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
            return refuse(
                property, "is not a property that this broker knows",
                "names that start with DUE_ are reserved: check the spelling, or rename it", error);
        if (slot < FIRED_KEY && property.value.size == 0)
            return refuse(property, "has no value", "give it one, or remove it", error);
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

static enum status read_integer(struct property property, const char *fix, int64_t *value,
                                struct error *error)
{
    return bytes_to_i64(property.value, value)
               ? STATUS_OK
               : refuse(property, "is not an integer of 64 bits", fix, error);
}

static enum status read_delay(struct property property, uint64_t unit_ms, uint64_t now_ms,
                              uint64_t *due_ms, struct error *error)
{
    int64_t value;
    TRY(read_integer(property,
                     unit_ms == 1 ? "give whole milliseconds, up to 10 years"
                                  : "give whole seconds, up to 10 years",
                     &value, error));
    if (value > (int64_t)(AHEAD_MS_MAX / unit_ms))
        return refuse(property, "is over the limit of 10 years (3653 days)",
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
    TRY(read_integer(property, "give whole milliseconds since 1970", &value, error));
    if (instant_check_ms(value, error) != STATUS_OK)
        return blame(property, error);
    if (value > (int64_t)(now_ms + AHEAD_MS_MAX))
        return refuse(property, "is over the limit of 10 years (3653 days) from now",
                      "give milliseconds since 1970, not microseconds or nanoseconds", error);
    *due_ms = value > 0 ? (uint64_t)value : now_ms;
    return STATUS_OK;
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
        TRY(read_integer(given->in[LEVEL], "give a level: 1, 2, 3 and so on", &level, error));
    if (level > 0 && !(level_is_leftover(given) && has_new_time(given))) {
        *due_ms = now_ms + delay_level_ms(levels, level);
        schedule->level = min_u64((uint64_t)level, levels->count);
        schedule->level_is_leftover = level_is_leftover(given);
    }
    schedule->relative = schedule->level || has(given, DELAY_SEC) || has(given, DELAY_MS) ||
                         (*due_ms == NEVER && has(given, EVERY));
    return STATUS_OK;
}

static enum status check_together(const struct given *given, struct error *error)
{
    if (has(given, ROCKETMQ_CANCEL))
        return refuse(given->in[ROCKETMQ_CANCEL],
                      "is internal to RocketMQ, and would cancel nothing here",
                      "cancel with " PROPERTY_DUE_CANCEL ", or by recall handle", error);
    for (enum slot slot = KEY; slot <= CANCEL; slot++) {
        if (!has(given, slot))
            continue;
        if ((slot == KEY || slot == CANCEL) && given->in[slot].value.size > BUSINESS_KEY_BYTES_MAX)
            return refuse(given->in[slot], "is over the limit of 256 bytes", "use a shorter key",
                          error);
        if (slot != CANCEL && has(given, CANCEL))
            return refuse(given->in[slot], "is beside " PROPERTY_DUE_CANCEL,
                          "send the cancel as a message of its own", error);
        if (slot != CANCEL && !has(given, KEY))
            return refuse(given->in[slot], "needs " PROPERTY_DUE_KEY, "give the timer a key",
                          error);
    }
    if (has(given, EVERY) && has(given, CRON))
        return refuse(given->in[CRON], "is beside " PROPERTY_DUE_EVERY, "keep one of the two",
                      error);
    if (has(given, ZONE) && !has(given, CRON))
        return refuse(given->in[ZONE], "needs " PROPERTY_DUE_CRON,
                      "add an expression, or remove the zone", error);
    if (has(given, TIMES) && !has(given, EVERY) && !has(given, CRON))
        return refuse(given->in[TIMES], "needs " PROPERTY_DUE_EVERY " or " PROPERTY_DUE_CRON,
                      "add one, or remove the count", error);
    if (has(given, CANCEL) && given->in[UNIQUE_KEY].value.size > CANCEL_UNIQUE_KEY_BYTES_MAX)
        return refuse(given->in[UNIQUE_KEY], "is over the limit of 255 bytes for a cancel",
                      "use a shorter one", error);
    return STATUS_OK;
}

/* Checks the expression and its zone even if the message has a time of its own. */
static enum status read_cron(const struct given *given, uint64_t now_ms, struct zones *zones,
                             uint64_t *due_ms, struct error *error)
{
    struct cron cron;
    const struct zone *zone;
    if (cron_parse(given->in[CRON].value, &cron, error) != STATUS_OK)
        return blame(given->in[CRON], error);
    if (cron_find_zone(&cron, bytes_trim(given->in[ZONE].value), zones, &zone, error) != STATUS_OK)
        return blame(given->in[has(given, ZONE) ? ZONE : CRON], error);
    if (*due_ms != NEVER)
        return STATUS_OK;

    *due_ms = cron_next_ms(&cron, zone, now_ms);
    if (*due_ms == NEVER)
        return refuse(given->in[CRON], "names no time that is still to come", "check the year",
                      error);
    if (*due_ms > now_ms + AHEAD_MS_MAX)
        return refuse(given->in[CRON], "first matches past the limit of 10 years (3653 days)",
                      "check the year and the day", error);
    return STATUS_OK;
}

/* Sets `*due_ms` to the first occurrence, unless it holds a time already. */
static enum status read_repeat(const struct given *given, uint64_t now_ms, struct zones *zones,
                               struct repeat *repeat, uint64_t *due_ms, struct error *error)
{
    static const char times_fix[] =
        "give a count of 1 or more, or remove it to repeat until cancelled";
    *repeat = (struct repeat){.cron = cron_stored_text(given->in[CRON].value),
                              .zone = bytes_trim(given->in[ZONE].value)};
    if (has(given, EVERY)) {
        if (units_parse_duration(given->in[EVERY].value, &repeat->every_ms, error) != STATUS_OK)
            return blame(given->in[EVERY], error);
        if (repeat->every_ms < EVERY_MS_MIN || repeat->every_ms > AHEAD_MS_MAX)
            return refuse(given->in[EVERY], "is out of range",
                          "give an interval from 10ms to 10 years", error);
    }
    int64_t times = 0;
    if (has(given, TIMES))
        TRY(read_integer(given->in[TIMES], times_fix, &times, error));
    if (has(given, TIMES) && times < 1)
        return refuse(given->in[TIMES], "is out of range", times_fix, error);
    repeat->times_left = (uint64_t)times;

    if (has(given, CRON))
        TRY(read_cron(given, now_ms, zones, due_ms, error));
    else if (*due_ms == NEVER)
        *due_ms = now_ms + repeat->every_ms;
    repeat->planned_ms = *due_ms;
    return STATUS_OK;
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
        .keep = bytes_equal(given.in[IF_PENDING].value, BYTES("keep")),
        .repeats = has(&given, EVERY) || has(&given, CRON),
        .cron_as_given = given.in[CRON].value,
        .cancel_key = given.in[CANCEL].value,
    };
    if (has(&given, IF_PENDING) && !schedule->keep &&
        !bytes_equal(given.in[IF_PENDING].value, BYTES("replace")))
        return refuse(given.in[IF_PENDING], "is not known", "give keep or replace", error);

    uint64_t due_ms;
    TRY(read_time(&given, levels, now_ms, &due_ms, schedule, error));
    if (has(&given, CANCEL) && due_ms != NEVER)
        return refuse(given.in[CANCEL], "takes effect at once, and cannot have a time",
                      "remove the delay", error);
    schedule->timed = due_ms != NEVER;
    if (schedule->repeats)
        TRY(read_repeat(&given, now_ms, zones, &schedule->repeat, &due_ms, error));

    schedule->delayed = due_ms != NEVER || has(&given, KEY);
    schedule->due_ms = due_ms == NEVER ? now_ms : due_ms;
    if (has(&given, KEY))
        properties_append(kept, slot_names[FIRED_KEY], schedule->business_key);
    return STATUS_OK;
}

void schedule_write(struct buffer *out, const struct timer *timer)
{
    const struct repeat *repeat = &timer->repeat;
    if (timer->business_key.size)
        properties_append(out, slot_names[KEY], timer->business_key);
    if (repeat->every_ms)
        properties_append(out, slot_names[EVERY],
                          bytes_of_text(units_show_duration(repeat->every_ms).text));
    if (repeat->cron.size)
        properties_append(out, slot_names[CRON], repeat->cron);
    if (repeat->zone.size)
        properties_append(out, slot_names[ZONE], repeat->zone);
    if (repeat->times_left)
        properties_append_i64(out, slot_names[TIMES], (int64_t)repeat->times_left);
}
