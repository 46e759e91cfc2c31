/* lateness.c: sends near timers at a steady rate, and times each from when it was due until a
 * long-polling consumer has it. */
#include "bench/duebench/run.h"
#include "bench/duebench/workloads.h"

enum status lateness_measure(struct run *run, struct error *error)
{
    const struct options *options = run->options;
    struct plan plan = {
        .count = max_u64(options->rate * options->duration_ms / SECOND_MS, 1),
        .rate = options->rate,
        .timed = true,
    };
    struct stream *stream;
    TRY(run_add_stream(run, "lateness", plan, &stream, error));
    TRY(run_drain(run, stream, error));

    run_report_sends(run, stream);
    report_time(&run->report, "sendPauseMs", "longest pause in sends",
                stream->producer.pause_max_us);
    report_spread(&run->report, "latenessMs", "lateness", &stream->checker.lateness);
    report_curve(&run->report, "latenessCurveMs", &stream->checker.lateness);

    struct producer *producer = &stream->producer;
    report_spread(&run->report, "answerMs", "sends were answered in", &producer->answer_times);
    report_peaks(&run->report, "worstLateness", "worst lateness", &stream->checker.worst_lateness,
                 producer->started_us);
    report_peaks(&run->report, "worstAnswers", "slowest sends", &producer->worst_answer_times,
                 producer->started_us);
    report_peaks(&run->report, "worstOwnPauses", "duebench's own pauses", &run->loop.worst_pauses,
                 producer->started_us);
    return STATUS_OK;
}
