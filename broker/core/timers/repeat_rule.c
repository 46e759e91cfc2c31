#include "broker/core/timers/repeat_rule.h"

#include <time.h>

#include "base/time/cron.h"
#include "base/time/instant.h"
#include "broker/core/timers/property_values.h"
#include "proto/model/limits.h"

static enum status read_times(struct property property, uint64_t *times_left, struct error *error)
{
    static const char fix[] = "give a count of 1 or more, or remove it to repeat until cancelled";
    int64_t times = 0;
    if (!property_is_given(property))
        return STATUS_OK;
    TRY(property_read_integer(property, fix, &times, error));
    *times_left = (uint64_t)times;
    return times >= 1 ? STATUS_OK : property_refuse(property, "is out of range", fix, error);
}

/* A time without a zone is in `zone`, if that is not empty. */
static enum status read_bound(struct property property, struct bytes zone, struct zones *zones,
                              uint64_t *bound_ms, struct error *error)
{
    if (!property_is_given(property))
        return STATUS_OK;
    char zone_name[ZONE_NAME_BYTES_MAX + 1];
    (void)snprintf(zone_name, sizeof(zone_name), "%.*s", BYTES_ARG(zone));
    struct instant_zones from = {.database = zones,
                                 .default_zone = zone.size ? zone_name : NULL,
                                 .is_end = bytes_equal(property.name, BYTES(PROPERTY_DUE_UNTIL))};
    if (instant_parse(property.value, &from, bound_ms, error) != STATUS_OK)
        return property_blame(property, error);
    if (*bound_ms == 0 || *bound_ms > REPEAT_BOUND_MS_MAX)
        return property_refuse(property, "is out of range",
                               "give milliseconds since 1970, or a time before the year 10000",
                               error);
    return STATUS_OK;
}

static enum status read_bounds(const struct repeat_rule *rule, struct bytes zone,
                               struct zones *zones, struct repeat *repeat, struct error *error)
{
    TRY(read_bound(rule->start, zone, zones, &repeat->start_ms, error));
    TRY(read_bound(rule->until, zone, zones, &repeat->until_ms, error));
    if (repeat->until_ms && repeat->until_ms < repeat->start_ms)
        return property_refuse(rule->until, "is before " PROPERTY_DUE_START, "check the two times",
                               error);
    return STATUS_OK;
}

static enum status find_zone(const struct repeat_rule *rule, const struct cron *cron,
                             struct zones *zones, const struct zone **zone, struct error *error)
{
    if (cron_find_zone(cron, bytes_trim(rule->zone.value), zones, zone, error) == STATUS_OK)
        return STATUS_OK;
    return property_blame(property_is_given(rule->zone) ? rule->zone : rule->cron, error);
}

/* Checks the expression and its zone even if the message has a time of its own. */
static enum status read_cron(const struct repeat_rule *rule, uint64_t now_ms, struct zones *zones,
                             struct repeat *repeat, uint64_t *due_ms, struct error *error)
{
    struct cron cron;
    const struct zone *zone;
    if (cron_parse(rule->cron.value, &cron, error) != STATUS_OK)
        return property_blame(rule->cron, error);
    TRY(find_zone(rule, &cron, zones, &zone, error));
    TRY(read_bounds(rule, cron_zone(&cron, repeat->zone), zones, repeat, error));
    if (*due_ms != NEVER)
        return STATUS_OK;

    if (repeat->start_ms || repeat->until_ms) /* reading them has ended the life of `zone` */
        TRY(find_zone(rule, &cron, zones, &zone, error));
    *due_ms = cron_next_ms(&cron, zone, max_u64(now_ms, minus_u64(repeat->start_ms, 1)));
    if (*due_ms != NEVER && *due_ms > now_ms + AHEAD_MS_MAX)
        return property_refuse(rule->cron, "first matches past the limit of 10 years (3653 days)",
                               "check the year and the day", error);
    return STATUS_OK;
}

/* Intervals count from the start, if there is one. */
static enum status read_every(const struct repeat_rule *rule, uint64_t now_ms, struct zones *zones,
                              struct repeat *repeat, uint64_t *due_ms, struct error *error)
{
    TRY(property_read_duration(rule->every, EVERY_MS_MIN, AHEAD_MS_MAX,
                               "give an interval from 10ms to 10 years", &repeat->every_ms, error));
    TRY(read_bounds(rule, (struct bytes){0}, zones, repeat, error));
    if (*due_ms != NEVER)
        return STATUS_OK;
    if (repeat->start_ms > now_ms + AHEAD_MS_MAX)
        return property_refuse(rule->start, "is over the limit of 10 years (3653 days) from now",
                               "check the year", error);

    uint64_t from_ms = repeat->start_ms ? repeat->start_ms : now_ms + repeat->every_ms;
    uint64_t passed = (minus_u64(now_ms, from_ms) + repeat->every_ms - 1) / repeat->every_ms;
    *due_ms = from_ms + passed * repeat->every_ms;
    return STATUS_OK;
}

enum status repeat_rule_read(const struct repeat_rule *rule, uint64_t now_ms, struct zones *zones,
                             struct repeat *repeat, uint64_t *due_ms, struct error *error)
{
    *repeat = (struct repeat){.cron = cron_stored_text(rule->cron.value),
                              .zone = bytes_trim(rule->zone.value),
                              .catches_up = property_says(rule->missed, "all")};
    if (property_is_given(rule->missed) && !repeat->catches_up &&
        !property_says(rule->missed, "one"))
        return property_refuse(rule->missed, "is not known", "give one or all", error);
    TRY(read_times(rule->times, &repeat->times_left, error));
    if (property_is_given(rule->cron))
        TRY(read_cron(rule, now_ms, zones, repeat, due_ms, error));
    else
        TRY(read_every(rule, now_ms, zones, repeat, due_ms, error));
    repeat->planned_ms = *due_ms;
    return STATUS_OK;
}

/* In UTC, as "2027-01-01T09:00:00.000Z". Appends nothing for 0. */
static void write_bound(struct buffer *out, struct bytes name, uint64_t bound_ms)
{
    if (bound_ms == 0)
        return;
    struct tm fields = {0};
    char text[32];
    gmtime_r(&(time_t){(time_t)(bound_ms / SECOND_MS)}, &fields);
    size_t size = strftime(text, sizeof(text), "%FT%T", &fields);
    (void)snprintf(text + size, sizeof(text) - size, ".%03uZ", (unsigned)(bound_ms % SECOND_MS));
    properties_append(out, name, bytes_of_text(text));
}

void repeat_rule_write(struct buffer *out, const struct repeat *repeat)
{
    property_write_duration(out, BYTES(PROPERTY_DUE_EVERY), repeat->every_ms);
    if (repeat->cron.size)
        properties_append(out, BYTES(PROPERTY_DUE_CRON), repeat->cron);
    if (repeat->zone.size)
        properties_append(out, BYTES(PROPERTY_DUE_ZONE), repeat->zone);
    if (repeat->times_left)
        properties_append_i64(out, BYTES(PROPERTY_DUE_TIMES), (int64_t)repeat->times_left);
    write_bound(out, BYTES(PROPERTY_DUE_START), repeat->start_ms);
    write_bound(out, BYTES(PROPERTY_DUE_UNTIL), repeat->until_ms);
    if (repeat->catches_up)
        properties_append(out, BYTES(PROPERTY_DUE_MISSED), BYTES("all"));
}
