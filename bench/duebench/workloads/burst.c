/* burst.c: loads timers that are all due in one millisecond, and times their way out: until all
 * can be pulled, and until a consumer holds all. A second topic may carry steady timers
 * meanwhile, and the broker may be killed on the way. */
#include <inttypes.h>
#include <signal.h>

#include "base/units.h"
#include "bench/duebench/run.h"
#include "bench/duebench/workloads.h"

struct burst {
    struct run *run;
    uint64_t count;
    uint64_t due_us;
    struct stream *stream;
    struct stream *neighbour; /* may be NULL */
    bool killed;
    uint64_t killed_at; /* how many could be pulled */
};

static enum status add_streams(struct burst *burst, struct error *error)
{
    struct run *run = burst->run;
    /* A whole second is the best case for RocketMQ, whose timers fire as a second ends. */
    uint64_t due_ms = run->loop.now_us / 1000 + run->options->lead_ms + SECOND_MS - 1;
    due_ms -= due_ms % SECOND_MS;
    burst->due_us = due_ms * 1000;

    struct plan plan = {.count = burst->count,
                        .due_ms = due_ms,
                        .batched = true,
                        .script = send_some_keyed,
                        .context = (void *)run->options};
    TRY(run_add_stream(run, "burst", plan, &burst->stream, error));
    if (!run->options->neighbour_rate)
        return STATUS_OK;

    plan = (struct plan){.count = UINT64_MAX, .rate = run->options->neighbour_rate};
    TRY(run_add_stream(run, "neighbour", plan, &burst->neighbour, error));
    burst->neighbour->checker.timed_from_ms = due_ms;
    return STATUS_OK;
}

/* Until the due time. The consumer is already polling, and so sees whatever comes early. */
static enum status load(struct burst *burst, struct error *error)
{
    struct run *run = burst->run;
    const struct producer *producer = &burst->stream->producer;
    while (run->loop.now_us < burst->due_us) {
        const char *phase = producer_done(producer) ? "waiting for the due time; sent" : "sent";
        loop_wake_at(&run->loop, burst->due_us);
        TRY(run_turn(run, phase, producer->acknowledged, burst->count, error));
    }
    if (producer_done(producer) && producer->progress_us < burst->due_us)
        return STATUS_OK;

    error_set(error, STATUS_INVALID,
              "the burst fell due while it was being loaded, with %" PRIu64 " of %" PRIu64 " sent",
              producer->acknowledged, burst->count);
    return error_hint(error, "raise --lead, which is %s, or lower --count",
                      units_show_duration(run->options->lead_ms).text);
}

/* Until the queues hold as many as were sent, and a killed broker is back; or until they have
 * not grown for the whole timeout. */
static enum status watch(struct burst *burst, struct error *error)
{
    struct run *run = burst->run;
    const struct options *options = run->options;
    struct depth_poller *depth_poller = &burst->stream->depth_poller;
    depth_poller_start(depth_poller);
    for (;;) {
        TRY(run_turn(run,
                     depth_poller->connection.up ? "can be pulled" : "waiting for the broker; seen",
                     depth_poller->total, burst->count, error));
        if (options->kill_pid && !burst->killed && depth_poller->total * 3 >= burst->count) {
            TRY(run_signal_broker(run, SIGKILL, error));
            burst->killed = true;
            burst->killed_at = depth_poller->total;
        }

        bool awaiting_restart = burst->killed && !depth_poller->outage_us;
        uint64_t still_us =
            minus_u64(depth_poller->read_us, depth_poller->grown_us + depth_poller->outage_us);
        bool stalled = still_us > options->timeout_ms * 1000;
        if (stalled && awaiting_restart)
            return error_set(error, STATUS_INVALID,
                             "process %" PRIu64 " was killed, but the broker runs on",
                             options->kill_pid);
        if (stalled || (depth_poller->total >= burst->count && !awaiting_restart))
            return STATUS_OK;
    }
}

/* With one more acknowledgement, so that a pause that is under way is timed to its end. */
static enum status stop_neighbour(struct burst *burst, struct error *error)
{
    struct run *run = burst->run;
    struct producer *producer = &burst->neighbour->producer;
    burst->neighbour->checker.timed_until_ms = run->loop.now_us / 1000;
    for (uint64_t before = producer->acknowledged; producer->acknowledged == before;)
        TRY(run_turn(run, "can be pulled", burst->stream->depth_poller.total, burst->count, error));
    producer_stop(producer);
    return STATUS_OK;
}

static void report_burst(const struct burst *burst)
{
    struct report *report = &burst->run->report;
    struct stream *stream = burst->stream;
    run_report_sends(burst->run, stream);

    if (!stream->checker.faults.lost) {
        /* A broker that fires early is timed from its first delivery. */
        uint64_t from_us = burst->due_us;
        if (stream->checker.faults.early)
            from_us -= (uint64_t)-samples_percentile(&stream->checker.lateness, 0);
        /* The last growth, since duplicates may have made up the count before. */
        uint64_t complete_us = stream->consumer.complete_us;
        uint64_t pullable_us =
            minus_u64(min_u64(stream->depth_poller.grown_us, complete_us), from_us);
        uint64_t held_us = minus_u64(complete_us, from_us);
        report_time(report, "pullableMs", "all can be pulled after", pullable_us);
        report_rate(report, "pullableRate", "  rate", burst->count, pullable_us);
        report_time(report, "heldMs", "consumer holds all after", held_us);
        report_rate(report, "heldRate", "  rate", burst->count, held_us);
    }
    report_curve(report, "heldCurveMs", &burst->stream->checker.lateness);
    if (burst->killed)
        report_count(report, "killedAt", "killed at message", burst->killed_at);
    if (stream->depth_poller.outage_us)
        report_time(report, "outageMs", "broker away for", stream->depth_poller.outage_us);
    if (burst->neighbour) {
        report_time(report, "neighbourSendPauseMs", "neighbour's longest pause",
                    burst->neighbour->producer.pause_max_us);
        report_spread(report, "neighbourLatenessMs", "neighbour's lateness",
                      &burst->neighbour->checker.lateness);
    }
}

enum status burst_measure(struct run *run, struct error *error)
{
    struct burst burst = {.run = run, .count = run->options->count};
    TRY(run_signal_broker(run, 0, error)); /* learn of a wrong id before the wait */
    TRY(add_streams(&burst, error));
    TRY(load(&burst, error));

    if (burst.neighbour)
        burst.neighbour->producer.pause_max_us = 0;
    burst.stream->consumer.paused = !run->options->read_during;
    TRY(watch(&burst, error));
    burst.stream->consumer.paused = false;

    if (burst.neighbour)
        TRY(stop_neighbour(&burst, error));
    TRY(run_drain(run, burst.stream, error));
    if (burst.neighbour)
        TRY(run_drain(run, burst.neighbour, error));
    report_burst(&burst);
    return STATUS_OK;
}
