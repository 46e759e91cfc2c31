#include "broker/clock/false_future.h"

#include <inttypes.h>

#include "broker/clock/delay_stamps.h"
#include "broker/core/consume/inflight.h"
#include "broker/core/timers/repeat_plan.h"
#include "broker/core/timers/timer_ops.h"
#include "broker/core/topics.h"

enum {
    SLICE_BYTES = 64 * KIB
};

void false_future_deinit(struct false_future *search)
{
    buffer_deinit(&search->found);
}

static bool is_retry_topic(const struct topic *topic)
{
    return bytes_start_with(topic->name, BYTES(RETRY_TOPIC_PREFIX));
}

static uint64_t longest_level_ms(const struct core *core)
{
    const struct delay_levels *levels = &core->settings->delay_levels;
    uint64_t longest_ms = 0;
    for (size_t i = 0; i < levels->count; i++)
        longest_ms = max_u64(longest_ms, levels->delays_ms[i]);
    return longest_ms;
}

/* Each correct_ function returns the timer's new due time, having changed `timer` to suit it, or
 * NEVER if it is to stay. */

static uint64_t correct_repeat(struct core *core, struct timer_key key, struct timer *timer,
                               uint64_t now_ms)
{
    struct repeat *repeat = &timer->repeat;
    /* An occurrence that was missed waits under a later time than its own. */
    uint64_t own_ms = timer_due_ms(key, timer);
    if (own_ms <= now_ms + CLOCK_STEP_MS)
        return own_ms < key.due_ms ? own_ms : NEVER;
    if (repeat->every_ms) {
        if (key.due_ms <= now_ms + repeat->every_ms + CLOCK_STEP_MS)
            return NEVER;
        uint64_t from_ms = max_u64(now_ms + 1, repeat->start_ms + repeat->shift_ms);
        uint64_t due_ms = from_ms + minus_u64(own_ms, from_ms) % repeat->every_ms;
        repeat->planned_ms = minus_u64(due_ms, repeat->every_ms);
        return due_ms < key.due_ms ? due_ms : NEVER;
    }
    struct error error;
    struct repeat_plan plan;
    repeat->planned_ms = min_u64(repeat->planned_ms, now_ms);
    if (repeat_plan_init(&plan, repeat, &core->zones, &error) != STATUS_OK ||
        repeat_plan_after(&plan, now_ms + CLOCK_STEP_MS) >= key.due_ms)
        return NEVER;
    return repeat_plan_after(&plan, now_ms);
}

/* Begins a wait again, in full. The stamp keeps a second search from shortening it. */
static uint64_t restart_wait(struct core *core, struct timer *timer, uint64_t wait_ms,
                             uint64_t now_ms)
{
    timer->stamp = delay_stamp_certain(core, now_ms);
    if (timer->repeats)
        timer->repeat.planned_ms = now_ms + wait_ms;
    return now_ms + wait_ms;
}

static uint64_t correct(struct core *core, const struct topic *topic, struct timer_key key,
                        struct timer *timer)
{
    uint64_t now_ms = clock_wall_ms(core->clock);
    /* The time of a repeat's first occurrence was chosen by the client, so it is left alone. */
    if (timer->repeats && key.due_ms > timer->repeat.planned_ms && timer->repeat.origin.id)
        return correct_repeat(core, key, timer, now_ms);

    if (topic->internal) {
        bool is_half = bytes_equal(topic->name, BYTES(TRANSACTIONS_TOPIC));
        if (!is_half && !inflight_consumer(topic).topic)
            return NEVER;
        uint64_t began_ms = timer->stamp.boot_id ? timer->stamp.earlier_ms
                            : is_half            ? transaction_accepted_ms(timer)
                                                 : inflight_popped_ms(timer);
        return began_ms > now_ms + CLOCK_STEP_MS
                   ? restart_wait(core, timer, minus_u64(key.due_ms, began_ms), now_ms)
                   : NEVER;
    }
    bool is_retry = is_retry_topic(topic) && timer->message.reconsume_times && !timer->repeats;
    return is_retry && key.due_ms > now_ms + longest_level_ms(core) + CLOCK_STEP_MS
               ? restart_wait(core, timer, longest_level_ms(core), now_ms)
               : NEVER;
}

/* False if the look-up that tells whether the timer is still pending has not finished. With
 * `ask_only`, it only starts that look-up. */
static bool handle_timer(struct false_future *search, struct core *core, const struct topic *topic,
                         struct timer_key key, struct bytes value, bool ask_only)
{
    struct timer timer = timer_decode(value);
    uint64_t due_ms = correct(core, topic, key, &timer);
    if (due_ms == NEVER)
        return true;
    struct timer_selector target = {
        .topic = topic, .business_key = timer.business_key, .origin = key};
    struct timer_ref pending;
    struct error error;
    enum status status = timer_ops_find(core, &target, &pending, &error);
    if (status == STATUS_OK && timer_key_equal(pending.key, key) && !ask_only) {
        timer_reschedule(core, topic, key, timer, due_ms);
        search->moved++;
    }
    return status != STATUS_WOULD_BLOCK;
}

/* Returns whether all that the last slice found has been dealt with. */
static bool handle_found(struct false_future *search, struct core *core)
{
    const struct topic *topic = catalog_topic(&core->store.catalog, search->walk.topic);
    struct codec codec =
        codec_reader(bytes_after(buffer_bytes(&search->found), search->handled_bytes));
    bool waits = false;
    while (topic && codec.in.rest.size) {
        struct timer_key key = {0};
        struct bytes value = {0};
        timer_key_codec(&codec, &key);
        codec_counted(&codec, &value, 4);
        waits |= !handle_timer(search, core, topic, key, value, waits);
        if (!waits)
            search->handled_bytes = search->found.size - codec.in.rest.size;
    }
    if (!waits)
        search->found.size = search->handled_bytes = 0;
    return !waits;
}

static bool collect(struct timer_walk *walk, struct timer_key key, struct bytes value)
{
    struct false_future *search = CONTAINER_OF(walk, struct false_future, walk);
    if (walk->repair == REPAIR_NONE && (!search->repeats_only || timer_decode(value).repeats)) {
        struct codec codec = codec_writer(&search->found);
        timer_key_codec(&codec, &key);
        codec_counted(&codec, &value, 4);
    }
    return search->found.size < SLICE_BYTES;
}

static enum status read_slice(struct job *job, const struct job_tools *tools, struct error *error)
{
    return timers_walk(tools->timers, &CONTAINER_OF(job, struct false_future, job)->walk, error);
}

static void finish_slice(struct job *job, bool ran)
{
    (void)ran;
    CONTAINER_OF(job, struct false_future, job)->job_running = false;
}

/* A retry does not record when it was accepted, so retry topics are searched only after a backward
 * step. */
static bool may_have_any(const struct false_future *search, const struct topic *topic,
                         uint64_t now_ms)
{
    return timer_counts_pending(&topic->counts) &&
           (topic->internal || topic->repeat_fired_ms > now_ms + CLOCK_STEP_MS ||
            (search->stepped_back && is_retry_topic(topic)));
}

/* Points the walk at the next topic, by id. False if there is none. */
static bool begin_next_topic(struct false_future *search, struct core *core)
{
    uint64_t now_ms = clock_wall_ms(core->clock);
    const struct topic *next = NULL;
    HASH_EACH (topic, core->store.catalog.topics)
        if (topic->id > search->walk.topic && (!next || topic->id < next->id) &&
            may_have_any(search, topic, now_ms))
            next = topic;
    if (!next)
        return false;
    search->repeats_only = !next->internal && !is_retry_topic(next);
    search->walk = (struct timer_walk){.topic = next->id,
                                       .from.due_ms = now_ms + CLOCK_STEP_MS,
                                       .until_ms = NEVER,
                                       .visit = collect};
    return true;
}

static void begin_search(struct false_future *search, int64_t offset_ms)
{
    search->stepped_back |=
        search->offset_ms && offset_ms < search->offset_ms - (int64_t)CLOCK_STEP_MS;
    search->offset_ms = offset_ms;
    search->searched = search->searching = true;
    search->walk = (struct timer_walk){.from = TIMER_KEY_NEVER};
    search->found.size = search->handled_bytes = 0;
}

static void end_search(struct false_future *search, const struct core *core)
{
    if (search->moved)
        log_event(core->logger, LOG_WARNING,
                  "rescheduled %" PRIu64 " timer%s that had been planned while the clock was ahead",
                  search->moved, search->moved == 1 ? "" : "s");
    search->searching = search->stepped_back = false;
    search->moved = 0;
}

void false_future_step(struct false_future *search, struct core *core)
{
    bool doubting = trusted_clock_step_ms(core->trusted_clock) != 0;
    int64_t offset_ms = trusted_clock_believed_offset_ms(core->trusted_clock);
    if (core->serve_state == SERVE_NOT_MASTER || !clocks_agree(offset_ms, search->offset_ms))
        search->searched = false;
    if (doubting || search->job_running || (search->searched && !search->searching) ||
        !core_serving(core) || core_format_level(core) < FORMAT_LEVEL_2 ||
        core_sends_must_wait(core))
        return;
    if (!search->searched)
        begin_search(search, offset_ms);

    struct error error;
    if (search->job.status != STATUS_OK) {
        error_wrap(&search->job.error, "cannot look for timers planned while the clock was ahead");
        log_event(core->logger, LOG_ERROR, "%s", error_line(&search->job.error).text);
        search->job.status = STATUS_OK;
        search->walk.from = TIMER_KEY_NEVER;
    }
    if (backpressure_check_disk(&core->backpressure, &error) != STATUS_OK ||
        !handle_found(search, core))
        return;
    if (search->walk.from.due_ms == NEVER && !begin_next_topic(search, core)) {
        end_search(search, core);
        return;
    }
    search->job = (struct job){
        .run = read_slice, .finish = finish_slice, .position = store_end(&core->store)};
    search->job_running = true;
    store_ask_dispatch(&core->store, &search->job);
}
