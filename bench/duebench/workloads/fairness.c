/* fairness.c: one topic overloads the broker, while three quiet topics time plain sends, cancels
 * by key, and timers. Nobody reads the busy topic, so that duebench itself stays idle. */
#include <inttypes.h>

#include "base/units.h"
#include "bench/duebench/run.h"
#include "bench/duebench/workloads.h"

#define FAR_MS DAY_MS

enum {
    QUIET_BODY_BYTES = 256
};

enum overload {
    OVERLOAD_REPEATS,
    OVERLOAD_BURST,
    OVERLOAD_SENDS,
};

struct fairness {
    struct run *run;
    enum overload overload;
    uint64_t start_ms; /* of the overload */
    struct stream *busy;
    struct stream *sends;
    struct stream *cancels;
    struct stream *timers;
};

static void as_plain(void *context, uint64_t index, struct send_spec *spec)
{
    (void)index;
    const struct fairness *fairness = context;
    *spec = (struct send_spec){SEND_PLAIN, .due_ms = fairness->run->loop.now_us / 1000};
}

static void as_keyed(void *context, uint64_t index, struct send_spec *spec)
{
    (void)context;
    spec->kind = SEND_KEYED_TIMER;
    spec->key = index;
}

static void as_far_keyed(void *context, uint64_t index, struct send_spec *spec)
{
    as_keyed(context, index, spec);
    spec->due_ms += FAR_MS;
    spec->unwanted = true;
}

static void as_repeat(void *context, uint64_t index, struct send_spec *spec)
{
    (void)context;
    spec->kind = SEND_REPEAT;
    spec->key = index;
}

static void as_cancel(void *context, uint64_t index, struct send_spec *spec)
{
    (void)context;
    spec->kind = SEND_CANCEL;
    spec->key = index;
}

static uint64_t quiet_count(const struct options *options)
{
    return max_u64(options->rate * options->duration_ms / SECOND_MS, 1);
}

static enum status add_streams(struct fairness *fairness, struct error *error)
{
    struct run *run = fairness->run;
    struct plan idle = {.body_bytes = QUIET_BODY_BYTES};
    TRY(run_add_stream(run, "sends", idle, &fairness->sends, error));
    TRY(run_add_stream(run, "cancels", idle, &fairness->cancels, error));
    TRY(run_add_stream(run, "timers", idle, &fairness->timers, error));
    TRY(run_add_stream(run, "busy", (struct plan){0}, &fairness->busy, error));
    fairness->busy->checker.blind = fairness->busy->consumer.paused = true;

    struct plan keys = {.count = quiet_count(run->options), .script = as_far_keyed};
    return run_follow(run, fairness->cancels, keys, error);
}

static enum status wait_until(struct run *run, uint64_t time_ms, struct error *error)
{
    while (run->loop.now_us < time_ms * 1000) {
        loop_wake_at(&run->loop, time_ms * 1000);
        TRY(run_turn(run, "seconds to the overload",
                     time_ms / SECOND_MS - run->loop.now_us / 1000000,
                     run->options->lead_ms / SECOND_MS, error));
    }
    return STATUS_OK;
}

/* The quiet timers begin early, so that some are due from the first moment of the overload. */
static enum status prepare(struct fairness *fairness, struct plan busy_plan, struct error *error)
{
    struct run *run = fairness->run;
    const struct options *options = run->options;
    uint64_t loaded_by_ms = run->loop.now_us / 1000 + options->lead_ms;
    fairness->start_ms = busy_plan.due_ms = loaded_by_ms + options->delay_max_ms;
    TRY(run_follow(run, fairness->busy, busy_plan, error));
    if (busy_plan.count && run->loop.now_us / 1000 > loaded_by_ms) {
        error_set(error, STATUS_INVALID, "loading %" PRIu64 " timers outlasted the lead",
                  busy_plan.count);
        return error_hint(error, "raise --lead, which is %s, or lower --count",
                          units_show_duration(options->lead_ms).text);
    }

    TRY(wait_until(run, loaded_by_ms, error));
    producer_follow(&fairness->timers->producer,
                    (struct plan){.count = UINT64_MAX, .rate = options->rate});
    fairness->timers->checker.timed_from_ms = fairness->start_ms;
    return wait_until(run, fairness->start_ms, error);
}

/* For --duration, or until a burst has fired. */
static enum status watch(struct fairness *fairness, struct error *error)
{
    struct run *run = fairness->run;
    const struct options *options = run->options;
    struct plan timed = {.count = quiet_count(options), .rate = options->rate, .timed = true};
    timed.context = fairness;
    timed.script = as_plain;
    producer_follow(&fairness->sends->producer, timed);
    timed.script = as_cancel;
    producer_follow(&fairness->cancels->producer, timed);
    if (fairness->overload == OVERLOAD_SENDS)
        producer_follow(&fairness->busy->producer,
                        (struct plan){.count = UINT64_MAX, .script = as_far_keyed});

    struct depth_poller *depth_poller = &fairness->busy->depth_poller;
    depth_poller_start(depth_poller);
    uint64_t elapsed_ms;
    do {
        elapsed_ms = run->loop.now_us / 1000 - fairness->start_ms;
        TRY(run_turn(run, "seconds of overload", elapsed_ms / SECOND_MS,
                     options->duration_ms / SECOND_MS, error));
    } while (elapsed_ms < options->duration_ms &&
             !(fairness->overload == OVERLOAD_BURST && depth_poller->total >= options->count));

    uint64_t elapsed_us = run->loop.now_us - fairness->start_ms * 1000;
    fairness->timers->checker.timed_until_ms = run->loop.now_us / 1000;
    report_time(&run->report, "overloadMs", "overload lasted", elapsed_us);
    report_rate(&run->report, "busyRate", "busy topic's rate",
                fairness->overload == OVERLOAD_SENDS ? fairness->busy->producer.acknowledged
                                                     : depth_poller->total,
                elapsed_us);
    return STATUS_OK;
}

static enum status wind_down(struct fairness *fairness, struct error *error)
{
    struct run *run = fairness->run;
    LIST_EACH (stream, &run->streams, struct stream, link)
        producer_stop(&stream->producer);
    /* Answers that are outstanding are timed while the overload still goes on. */
    LIST_EACH (stream, &run->streams, struct stream, link)
        TRY(run_send(run, stream, error));

    if (fairness->overload == OVERLOAD_REPEATS)
        TRY(run_follow(run, fairness->busy,
                       (struct plan){.count = run->options->count, .script = as_cancel}, error));
    if (fairness->overload != OVERLOAD_SENDS)
        TRY(run_check_pending(run, fairness->busy, 0, 0, error));
    TRY(run_drain(run, fairness->sends, error));
    return run_drain(run, fairness->timers, error);
}

static enum status measure(struct run *run, enum overload overload, send_script *script,
                           struct error *error)
{
    struct fairness fairness = {.run = run, .overload = overload};
    TRY(add_streams(&fairness, error));
    struct plan busy_plan = {.count = run->options->count, .batched = true, .script = script};
    TRY(prepare(&fairness, busy_plan, error));
    TRY(watch(&fairness, error));
    TRY(wind_down(&fairness, error));

    struct report *report = &run->report;
    report_spread(report, "sendMs", "other topics' sends", &fairness.sends->producer.answer_times);
    report_spread(report, "cancelMs", "their cancels", &fairness.cancels->producer.answer_times);
    report_spread(report, "latenessMs", "their timers' lateness",
                  &fairness.timers->checker.lateness);
    return STATUS_OK;
}

enum status fair_repeats_measure(struct run *run, struct error *error)
{
    return measure(run, OVERLOAD_REPEATS, as_repeat, error);
}

enum status fair_large_measure(struct run *run, struct error *error)
{
    return measure(run, OVERLOAD_BURST, NULL, error);
}

enum status fair_keyed_measure(struct run *run, struct error *error)
{
    return measure(run, OVERLOAD_BURST, as_keyed, error);
}

enum status fair_sends_measure(struct run *run, struct error *error)
{
    return measure(run, OVERLOAD_SENDS, NULL, error);
}
