/* schedule.c: sends far timers as fast as they are acknowledged. */
#include "bench/duebench/run.h"
#include "bench/duebench/workloads.h"

enum status schedule_measure(struct run *run, struct error *error)
{
    const struct options *options = run->options;
    struct stream *stream;
    struct plan plan = {.count = options->count, .batched = true};
    TRY(run_add_stream(run, "schedule", plan, &stream, error));
    stream->consumer.paused = true;
    stream->checker.blind = true;
    TRY(run_send(run, stream, error));

    depth_poller_start(&stream->depth_poller);
    while (!stream->depth_poller.read_us)
        TRY(run_turn(run, "sent", options->count, options->count, error));

    /* Nobody waits for these timers, but the queues must be empty if none can be due yet. */
    uint64_t due_min_ms = stream->producer.started_us / 1000 + options->delay_min_ms;
    if (stream->depth_poller.read_us / 1000 < due_min_ms)
        stream->checker.faults.early = stream->depth_poller.total;

    run_report_sends(run, stream);
    return STATUS_OK;
}
