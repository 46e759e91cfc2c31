#include "broker/core/timers/repeats.h"

#include "broker/core/format_check.h"
#include "broker/core/timers/repeat_plan.h"
#include "proto/model/properties.h"

#define RETRY_MS_MIN SECOND_MS
#define RETRY_MS_MAX (30 * SECOND_MS)

enum {
    MISSED_MAX = 1000,     /* occurrences in a row that DUE_MISSED=all catches up with */
    LATEST_STEPS_MAX = 64, /* in the search for the latest time that a cron rule has missed */
};

_Static_assert(RETRY_MS_MAX < ZONE_MISSING_KEPT_MS, "the health issue must outlast a retry");

/* A node of format level 1 knows no offsets, except those that are also names of the database. */
static bool is_offset_only(struct bytes zone)
{
    int offset_s;
    return zone_offset_parse(zone, &offset_s) &&
           !bytes_list_has(BYTES("UTC GMT GMT+0 GMT-0"), ' ', zone);
}

static enum status refuse_for_format(const struct core *core, const char *property,
                                     struct bytes value, struct error *error)
{
    char what[160];
    (void)snprintf(what, sizeof(what), "%s=%s", property, bytes_show(value).text);
    format_check(core, what, error);
    return error_hint(error, "upgrade all nodes of the group; until then, use a named zone, and "
                             "no L, W, #, year, prefix or range that wraps around");
}

/* NULL if the schedule uses none. */
static const char *level_2_property(const struct schedule *schedule)
{
    if (schedule->expire_ms)
        return PROPERTY_DUE_EXPIRE;
    if (schedule->jitter_ms)
        return PROPERTY_DUE_JITTER;
    if (schedule->update)
        return PROPERTY_DUE_IF_PENDING "=update";
    if (schedule->repeat.start_ms)
        return PROPERTY_DUE_START;
    if (schedule->repeat.until_ms)
        return PROPERTY_DUE_UNTIL;
    return schedule->repeat.catches_up ? PROPERTY_DUE_MISSED "=all" : NULL;
}

enum status repeats_check_unambiguous(const struct schedule *schedule, struct error *error)
{
    if (schedule->repeat.cron.size == 0 ||
        cron_check_unambiguous(schedule->cron_as_given, error) == STATUS_OK)
        return STATUS_OK;
    return error_wrap(error, PROPERTY_DUE_CRON "=%s is not valid",
                      bytes_show(schedule->cron_as_given).text);
}

enum status repeats_check_new(const struct core *core, const struct schedule *schedule,
                              struct error *error)
{
    const struct repeat *repeat = &schedule->repeat;
    TRY(repeats_check_unambiguous(schedule, error));
    if (core_format_level(core) >= FORMAT_LEVEL_2)
        return STATUS_OK;
    const char *property = level_2_property(schedule);
    if (property)
        return format_check(core, property, error);
    if (repeat->cron.size == 0)
        return STATUS_OK;

    struct cron cron;
    TRY(cron_parse(repeat->cron, &cron, error));
    if (cron.extended)
        return refuse_for_format(core, PROPERTY_DUE_CRON, repeat->cron, error);
    if (is_offset_only(repeat->zone))
        return refuse_for_format(core, PROPERTY_DUE_ZONE, repeat->zone, error);
    return STATUS_OK;
}

/* Logs the same two records as a move does, so that nodes of every format level can replay them.
 * The timer keeps its handle, its count and its TIMER_DELIVER_MS. The wait is a quarter of how late
 * it already is, which keeps the log quiet while a zone stays away for long. */
static void postpone(struct core *core, uint32_t topic_id, struct timer_key key, struct timer timer,
                     uint64_t now_ms)
{
    uint64_t due_ms = timer_due_ms(key, &timer);
    uint64_t late_ms = minus_u64(now_ms, due_ms);
    uint64_t wait_ms = min_u64(max_u64(late_ms / 4, RETRY_MS_MIN), RETRY_MS_MAX);

    core_stage_timer(core, timer, due_ms);
    core_append(core, &(struct record){
                          .type = RECORD_CANCEL,
                          .more = true,
                          .topic = topic_id,
                          .key = key,
                          .reason = CANCEL_REPLACED,
                          .time_ms = now_ms,
                      });
    core_append_staged(core, &(struct record){.topic = topic_id, .key.due_ms = now_ms + wait_ms});
}

/* The next of the occurrences that it has missed, or else the first that is to come. */
static uint64_t catch_up(struct core *core, const struct repeat_plan *plan, struct timer *next,
                         uint64_t after_ms, uint64_t now_ms)
{
    uint64_t next_ms = repeat_plan_after(plan, after_ms);
    next->repeat.caught_up = next_ms <= now_ms ? next->repeat.caught_up + 1 : 0;
    if (next->repeat.caught_up < MISSED_MAX)
        return next_ms;
    log_event(core->logger, LOG_WARNING,
              "the repeat \"%s\" has missed more than %d occurrences, and skips the rest of them",
              bytes_show(next->business_key).text, MISSED_MAX);
    next->repeat.caught_up = 0;
    return repeat_plan_after(plan, now_ms);
}

/* The latest occurrence that it has missed since `after_ms`, or else the first that is to come. */
static uint64_t latest_missed(const struct repeat_plan *plan, uint64_t after_ms, uint64_t now_ms)
{
    if (plan->repeat.every_ms)
        after_ms = max_u64(after_ms, minus_u64(now_ms, plan->repeat.every_ms));
    uint64_t next_ms = repeat_plan_after(plan, after_ms);
    for (size_t step = 0; next_ms <= now_ms && step < LATEST_STEPS_MAX; step++) {
        uint64_t later_ms = repeat_plan_after(plan, next_ms);
        if (later_ms > now_ms)
            break;
        next_ms = later_ms;
    }
    return next_ms;
}

bool repeats_prepare_next(struct core *core, const struct occurrence *occurrence, uint64_t *next_ms)
{
    const struct timer *timer = occurrence->timer;
    uint64_t now_ms = occurrence->now_ms;
    *next_ms = NEVER;
    if (!timer->repeats || (timer->repeat.times_left == 1 && !occurrence->expired))
        return true;

    struct error error;
    struct repeat_plan plan;
    struct timer next = *timer;
    next.repeat.origin = timer_ref_of(occurrence->key, timer).origin;
    if (repeat_plan_init(&plan, &timer->repeat, &core->zones, &error) != STATUS_OK) {
        postpone(core, occurrence->topic_id, occurrence->key, next, now_ms);
        return false;
    }

    if (timer->repeat.catches_up || occurrence->expired) {
        /* Missed occurrences that have expired too are passed over. */
        uint64_t after_ms = timer_due_ms(occurrence->key, timer);
        if (occurrence->expired)
            after_ms = minus_u64(now_ms, occurrence->expire_ms + 1);
        *next_ms = timer->repeat.catches_up ? catch_up(core, &plan, &next, after_ms, now_ms)
                                            : latest_missed(&plan, after_ms, now_ms);
    } else {
        *next_ms = repeat_plan_after(&plan, now_ms);
    }
    if (*next_ms == NEVER)
        return true;
    if (!occurrence->expired) {
        next.repeat.times_left -= next.repeat.times_left > 0;
        next.repeat.begun = true;
    }
    core_stage_timer(core, next, *next_ms);
    return true;
}

void repeats_watch_zones(struct core *core)
{
    if (!zones_refresh(&core->zones, clock_monotonic_ms(core->clock)))
        return;
    struct error reason;
    bool readable = zones_check(&core->zones, &reason) == STATUS_OK;
    health_issue_set(&core->health, HEALTH_TIME_ZONE, readable ? NULL : &reason);
}
