/* window.c: loads timers that all fall due, in random order, in a short span after the loading,
 * and checks each as it fires. Far timers may be sent between them, and the broker may be killed
 * just before the first is due. */
#include <signal.h>

#include "bench/duebench/run.h"
#include "bench/duebench/workloads.h"

#define COUNT_AHEAD_US    (SECOND_MS * 1000)     /* nearer to the span, a count would race it */
#define KILL_AHEAD_US_MAX (8 * SECOND_MS * 1000) /* time for a restart */

struct window {
    struct run *run;
    struct stream *stream;
    struct random random;
    uint64_t opens_us; /* no near timer is due before */
};

static void mix_near_with_far(void *context, uint64_t index, struct send_spec *spec)
{
    struct window *window = context;
    const struct options *options = window->run->options;
    spec->unwanted = index % (options->filler + 1) != 0;
    if (!spec->unwanted)
        spec->due_ms = window->opens_us / 1000 + random_below(&window->random, options->spread_ms);
}

static enum status wait_until(struct window *window, uint64_t time_us, struct error *error)
{
    struct run *run = window->run;
    const struct producer *producer = &window->stream->producer;
    while (run->loop.now_us < time_us)
        TRY(run_turn(run, "waiting for the due time; sent", producer->acknowledged,
                     producer->plan.count, error));
    return STATUS_OK;
}

/* A lead that proves too short spoils no check. It shows in how many were pending at once. */
static enum status load(struct window *window, struct error *error)
{
    struct run *run = window->run;
    struct stream *stream = window->stream;
    const struct producer *producer = &stream->producer;
    uint64_t at_once = 0;
    while (!producer_done(producer)) {
        TRY(run_turn(run, "sent", producer->acknowledged, producer->plan.count, error));
        if (run->loop.now_us < window->opens_us)
            at_once = producer->acknowledged;
    }
    run_report_sends(run, stream);
    report_count(&run->report, "pendingAtOnce", "pending at once", at_once);

    uint64_t deadline_us = window->opens_us - COUNT_AHEAD_US;
    if (run->loop.now_us + COUNT_AHEAD_US > deadline_us)
        return STATUS_OK;
    return run_check_pending(run, stream, at_once, deadline_us, error);
}

static void report_firing(const struct window *window)
{
    struct report *report = &window->run->report;
    struct stream *stream = window->stream;
    report_count(report, "delivered", "delivered", stream->checker.delivered);
    if (!stream->checker.faults.lost)
        report_rate(report, "heldRate", "  rate", stream->checker.delivered,
                    minus_u64(stream->consumer.complete_us, window->opens_us));
    report_spread(report, "latenessMs", "lateness", &stream->checker.lateness);
    if (window->run->options->kill_pid)
        report_time(report, "headStartMs", "back before the first by",
                    minus_u64(window->opens_us, stream->consumer.connection.changed_us));
}

enum status window_measure(struct run *run, struct error *error)
{
    const struct options *options = run->options;
    struct window window = {
        .run = run,
        .random = {run->loop.now_us},
        .opens_us = (run->loop.now_us / 1000 + options->lead_ms) * 1000,
    };
    uint64_t far = options->count * options->filler;
    struct plan plan = {.count = options->count + far,
                        .batched = true,
                        .script = mix_near_with_far,
                        .context = &window};
    TRY(run_signal_broker(run, 0, error)); /* learn of a wrong id before the wait */
    TRY(run_add_stream(run, options->workload->name, plan, &window.stream, error));
    TRY(load(&window, error));

    uint64_t kill_ahead_us = min_u64(options->lead_ms * 1000 / 3, KILL_AHEAD_US_MAX);
    TRY(wait_until(&window, window.opens_us - kill_ahead_us, error));
    TRY(run_signal_broker(run, SIGKILL, error));

    TRY(run_drain(run, window.stream, error));
    report_firing(&window);
    return run_check_pending(run, window.stream, far, 0, error);
}
