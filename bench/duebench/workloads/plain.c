/* plain.c: sends messages with no delay as fast as they are acknowledged, while a consumer reads.
 */
#include "bench/duebench/run.h"
#include "bench/duebench/workloads.h"

enum status plain_measure(struct run *run, struct error *error)
{
    struct plan plan = {.count = run->options->count, .script = send_without_delay};
    struct stream *stream;
    TRY(run_add_stream(run, "plain", plan, &stream, error));
    stream->checker.timed_from_ms = NEVER;
    TRY(run_drain(run, stream, error));

    run_report_sends(run, stream);
    if (!stream->checker.faults.lost)
        report_rate(&run->report, "heldRate", "sent and consumed", plan.count,
                    minus_u64(stream->consumer.complete_us, stream->producer.started_us));
    return STATUS_OK;
}
