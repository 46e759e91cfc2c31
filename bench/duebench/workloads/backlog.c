/* backlog.c: piles up far timers, some of them keyed, and times each part of the pile. Then it
 * cancels some and moves as many, and checks the broker's count. It keeps nothing for each timer.
 * SIGUSR1 ends the loading early. A second topic may carry near timers meanwhile. */
#include "bench/duebench/run.h"
#include "bench/duebench/shuffle.h"
#include "bench/duebench/workloads.h"

#define NEAR_MS SECOND_MS

enum {
    PARTS = 100,
    TENTH = PARTS / 10,
};

struct marks {
    uint64_t times_us[PARTS + 1]; /* when so many parts had been acknowledged */
    size_t parts;                 /* that are complete */
};

static void as_near(void *context, uint64_t index, struct send_spec *spec)
{
    (void)index;
    const struct loop *loop = context;
    spec->due_ms = loop->now_us / 1000 + NEAR_MS;
}

static void move_or_cancel(void *context, uint64_t index, struct send_spec *spec)
{
    const uint64_t *keys = context;
    spec->kind = index % 2 ? SEND_CANCEL : SEND_KEYED_TIMER;
    spec->key = shuffle_at(index, *keys);
}

static enum status load(struct run *run, struct producer *producer, struct marks *marks,
                        struct error *error)
{
    uint64_t count = producer->plan.count;
    while (!producer_done(producer)) {
        TRY(run_turn(run, "sent", producer->acknowledged, count, error));
        while (producer->acknowledged * PARTS >= count * (marks->parts + 1))
            marks->times_us[++marks->parts] = producer->progress_us;
        if (run_is_asked_to_stop())
            producer_stop(producer);
    }
    marks->times_us[0] = producer->started_us;
    return STATUS_OK;
}

static void report_parts(struct report *report, uint64_t count, const struct marks *marks)
{
    const uint64_t *times_us = marks->times_us;
    if (!marks->parts)
        return;
    report_rate(report, "firstRate", "  first hundredth", count / PARTS, times_us[1] - times_us[0]);
    report_rate(report, "lastRate", "  last hundredth", count / PARTS,
                times_us[marks->parts] - times_us[marks->parts - 1]);
    for (unsigned part = TENTH; part <= marks->parts; part += TENTH) {
        char key[24];
        char label[24];
        (void)snprintf(key, sizeof(key), "tenth%uRate", part / TENTH);
        (void)snprintf(label, sizeof(label), "  tenth %u", part / TENTH);
        report_rate(report, key, label, count * TENTH / PARTS,
                    times_us[part] - times_us[part - TENTH]);
    }
}

static enum status finish_neighbour(struct run *run, struct stream *neighbour, struct error *error)
{
    producer_stop(&neighbour->producer);
    TRY(run_drain(run, neighbour, error));
    report_spread(&run->report, "neighbourLatenessMs", "neighbour's lateness",
                  &neighbour->checker.lateness);
    return STATUS_OK;
}

enum status backlog_measure(struct run *run, struct error *error)
{
    const struct options *options = run->options;
    struct stream *neighbour = NULL;
    struct plan plan = {.count = UINT64_MAX,
                        .rate = options->neighbour_rate,
                        .script = as_near,
                        .context = &run->loop};
    if (options->neighbour_rate)
        TRY(run_add_stream(run, "neighbour", plan, &neighbour, error));

    struct stream *stream;
    plan = (struct plan){.count = options->count,
                         .batched = true,
                         .script = send_some_keyed,
                         .context = (void *)options};
    if (options->bare)
        plan.body_bytes = CHECKER_BARE_BODY_BYTES;
    TRY(run_add_stream(run, "backlog", plan, &stream, error));
    stream->consumer.paused = true;
    stream->checker.blind = true;

    struct marks marks = {0};
    TRY(load(run, &stream->producer, &marks, error));
    run_report_sends(run, stream);
    report_parts(&run->report, options->count, &marks);
    if (neighbour)
        TRY(finish_neighbour(run, neighbour, error));

    uint64_t loaded = stream->producer.acknowledged;
    uint64_t keys = options->keyed ? (loaded + options->keyed - 1) / options->keyed : 0;
    uint64_t changes = min_u64(options->changes, keys);
    plan = (struct plan){.count = changes, .script = move_or_cancel, .context = &keys};
    TRY(run_follow(run, stream, plan, error));
    report_rate(&run->report, "changeRate", "cancel and move rate", changes,
                producer_elapsed_us(&stream->producer));

    TRY(run_check_pending(run, stream, loaded - changes / 2, 0, error));
    report_count(&run->report, "pending", "pending", stream->pending);
    return STATUS_OK;
}
