#include "broker/core/timers/repeat_changes.h"

#include "broker/clock/delay_stamps.h"
#include "broker/core/format_check.h"
#include "broker/core/timers/history.h"
#include "broker/core/timers/property_values.h"
#include "broker/core/timers/repeat_plan.h"
#include "broker/core/timers/repeats.h"
#include "broker/core/timers/schedule_settle.h"

/* What a change may name. The first of the two lists decides when the repeat next fires. */
#define TIMING_NAMES                                                                               \
    PROPERTY_DELAY_MS " " PROPERTY_DELIVER_MS " " PROPERTY_DUE_EVERY " " PROPERTY_DUE_CRON         \
                      " " PROPERTY_DUE_ZONE " " PROPERTY_DUE_START
#define OTHER_NAMES                                                                                \
    PROPERTY_DUE_TIMES " " PROPERTY_DUE_UNTIL " " PROPERTY_DUE_MISSED " " PROPERTY_DUE_JITTER      \
                       " " PROPERTY_DUE_EXPIRE

static bool names(struct bytes properties, struct bytes name)
{
    return properties_find(properties, name).size > 0;
}

/* Sets `*replans` if the pending occurrence does not stay. */
static enum status check_changes(struct bytes changes, bool *replans, struct error *error)
{
    if (changes.size == 0)
        return error_set(error, STATUS_INVALID, "the request names nothing to change");
    *replans = false;
    while (changes.size) {
        struct property property = properties_take(&changes);
        if (bytes_list_has(BYTES(TIMING_NAMES), ' ', property.name))
            *replans = true;
        else if (!bytes_list_has(BYTES(OTHER_NAMES), ' ', property.name))
            return property_refuse(property, "is not part of a rule",
                                   "to change the message, send it again", error);
    }
    return STATUS_OK;
}

static bool is_superseded(struct bytes name, struct bytes changes)
{
    if (bytes_equal(name, BYTES(PROPERTY_DUE_CRON)) || bytes_equal(name, BYTES(PROPERTY_DUE_ZONE)))
        return names(changes, name) || names(changes, BYTES(PROPERTY_DUE_EVERY));
    if (bytes_equal(name, BYTES(PROPERTY_DUE_EVERY)))
        return names(changes, name) || names(changes, BYTES(PROPERTY_DUE_CRON));
    return names(changes, name) || bytes_equal(name, BYTES(PROPERTY_DUE_JITTERED));
}

static bool asks_for_removal(struct property property)
{
    return property_says(property, "none") ||
           (bytes_equal(property.name, BYTES(PROPERTY_DUE_TIMES)) && property_says(property, "0"));
}

/* Appends the timer's scheduling properties as `changes` leave them. */
static void merge(struct buffer *out, const struct timer *timer, struct bytes changes)
{
    struct buffer old = {0};
    schedule_write(&old, timer);
    struct bytes rest = buffer_bytes(&old);
    for (struct property property; properties_next(&rest, &property);)
        if (!is_superseded(property.name, changes))
            properties_append(out, property.name, property.value);
    buffer_deinit(&old);

    while (changes.size) {
        struct property property = properties_take(&changes);
        if (!asks_for_removal(property))
            properties_append(out, property.name, property.value);
    }
}

/* `schedule` points into `properties`. */
static enum status read_rule(struct core *core, struct bytes properties, uint64_t now_ms,
                             struct schedule *schedule, struct error *error)
{
    core->properties.size = 0;
    TRY(schedule_read(properties, now_ms, &core->zones, &core->settings->delay_levels, schedule,
                      &core->properties, error));
    if (schedule->repeats)
        return schedule_check_not_ended(schedule, error);
    error_set(error, STATUS_INVALID, "there is no rule by which the timer repeats");
    return error_hint(error, "give an interval or a cron expression");
}

/* Once it has succeeded, the timer's replacement must be appended. `rule` is scratch. */
static enum status stage_changed(struct core *core, const struct timer_selector *selector,
                                 struct timer_key key, struct timer timer, struct bytes changes,
                                 struct buffer *rule, uint64_t *due_ms, struct error *error)
{
    const struct repeat old = timer.repeat;
    uint64_t now_ms = clock_wall_ms(core->clock);
    struct schedule schedule;
    bool replans = false;
    TRY(check_changes(changes, &replans, error));
    merge(rule, &timer, changes);
    if (!replans)
        properties_append_i64(rule, BYTES(PROPERTY_DELIVER_MS),
                              (int64_t)minus_u64(timer_due_ms(key, &timer), old.shift_ms));
    TRY(read_rule(core, buffer_bytes(rule), now_ms, &schedule, error));
    /* A stored expression has one meaning, even if its text has two. */
    if (names(changes, BYTES(PROPERTY_DUE_CRON)))
        TRY(repeats_check_unambiguous(&schedule, error));

    struct history_space history;
    struct key_event event = {KEY_EVENT_MOVED, .user = selector->user,
                              .reason = BYTES("rule changed")};
    history_begin_again(core, selector->topic, key, &timer, event, &history);
    if (replans)
        timer.stamp = schedule.relative ? delay_stamp(core, now_ms) : (struct clock_stamp){0};
    else
        schedule.repeat.planned_ms = minus_u64(old.planned_ms, old.shift_ms);
    schedule_settle(core, &schedule, &(struct kept_times){0});
    timer.epoch = catalog_epoch(&core->store.catalog);
    timer.home = (struct bytes){0};
    timer.repeats = true;
    timer.repeat = schedule.repeat;
    timer.repeat.begun = old.begun;
    timer.expire_ms = schedule.expire_ms;
    timer.schedule_hash = 0;
    core_stage_timer(core, timer, schedule.due_ms);
    *due_ms = max_u64(schedule.due_ms, now_ms);
    return STATUS_OK;
}

enum status repeat_change_rule(struct core *core, const struct timer_selector *selector,
                               struct bytes changes, struct timer_ref *changed, struct error *error)
{
    struct timer_key key = {0};
    struct timer timer = {0};
    TRY(format_check(core, "changing a rule", error));
    TRY(backpressure_check_disk(&core->backpressure, error));
    TRY(timer_ops_read(core, selector, &key, &timer, error));

    struct buffer rule = {0};
    uint64_t due_ms = 0;
    enum status status = stage_changed(core, selector, key, timer, changes, &rule, &due_ms, error);
    buffer_deinit(&rule);
    TRY(status);
    core_append(core, &(struct record){.type = RECORD_CANCEL,
                                       .more = true,
                                       .topic = selector->topic->id,
                                       .key = key,
                                       .reason = CANCEL_REPLACED,
                                       .time_ms = clock_wall_ms(core->clock)});
    *changed = core_append_staged(
        core, &(struct record){.topic = selector->topic->id, .key.due_ms = due_ms});
    return STATUS_OK;
}

enum status repeat_skip(struct core *core, const struct timer_selector *selector,
                        struct timer_ref *changed, struct error *error)
{
    struct timer_key key = {0};
    struct timer timer = {0};
    TRY(timer_ops_read(core, selector, &key, &timer, error));

    struct move move = {.now_ms = clock_wall_ms(core->clock), .due_ms = NEVER};
    if (timer.repeats) {
        struct repeat_plan plan;
        TRY(repeat_plan_init(&plan, &timer.repeat, &core->zones, error));
        uint64_t due_ms = timer_due_ms(key, &timer);
        move.due_ms = repeat_plan_after(
            &plan, timer.repeat.catches_up ? due_ms : max_u64(due_ms, move.now_ms));
    }
    struct timer_selector skipped = *selector;
    skipped.reason = BYTES("skipped");
    if (move.due_ms != NEVER)
        return timer_ops_move(core, &skipped, move, changed, error);
    error_set(error, STATUS_INVALID, "the timer has no later occurrence to skip to");
    return error_hint(error, "cancel it instead");
}

static enum status preview(struct core *core, struct bytes properties, bool has_key,
                           uint64_t *times_ms, size_t *count, struct error *error)
{
    uint64_t now_ms = clock_wall_ms(core->clock);
    struct schedule schedule;
    struct repeat_plan plan;
    TRY(read_rule(core, properties, now_ms, &schedule, error));
    TRY(repeats_check_unambiguous(&schedule, error));
    if (!has_key)
        schedule.repeat.shift_ms = 0;
    schedule_settle(core, &schedule, &(struct kept_times){0});
    TRY(repeat_plan_init(&plan, &schedule.repeat, &core->zones, error));
    *count = repeat_plan_list(&plan, schedule.due_ms, now_ms, times_ms, *count);
    return STATUS_OK;
}

enum status repeat_preview(struct core *core, struct bytes properties, uint64_t *times_ms,
                           size_t *count, struct error *error)
{
    bool has_key = names(properties, BYTES(PROPERTY_DUE_KEY));
    struct buffer keyed = {0};
    if (!has_key)
        properties_append(&keyed, BYTES(PROPERTY_DUE_KEY), BYTES("preview"));
    buffer_append(&keyed, properties);
    enum status status = preview(core, buffer_bytes(&keyed), has_key, times_ms, count, error);
    buffer_deinit(&keyed);
    return status;
}
