/* receive.c: fills a topic, and then times a consumer that receives and acknowledges all of it over
 * gRPC. */
#include "bench/duebench/run.h"
#include "bench/duebench/workloads.h"

enum status receive_measure(struct run *run, struct error *error)
{
    const struct options *options = run->options;
    if (!options->grpc_port)
        return error_set(error, STATUS_INVALID, "this workload needs --grpc-port");
    struct plan plan = {.count = options->count, .script = send_without_delay};
    struct stream *stream;
    TRY(run_add_stream(run, "receive", plan, &stream, error));
    stream->checker.timed_from_ms = NEVER;
    stream->consumer.paused = true;
    TRY(run_send(run, stream, error));

    uint64_t started_us = run->loop.now_us;
    stream->consumer.paused = false;
    TRY(run_drain(run, stream, error));

    const struct grpc_receivers *receivers = &stream->grpc_receivers;
    uint64_t unacknowledged = receivers->acks_failed + receivers->acks_under_way;
    run_report_sends(run, stream);
    report_count(&run->report, "acksFailed", "failed acknowledgements", unacknowledged);
    if (!stream->checker.faults.lost)
        report_rate(&run->report, "receiveRate", "received, acknowledged", plan.count,
                    minus_u64(receivers->acked_us, started_us));
    return STATUS_OK;
}
