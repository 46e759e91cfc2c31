/* cancel.c: schedules far timers with keys, cancels 95% by key, and has the rest fire.
 *
 * The keys are shuffled, and then dealt with in this order:
 *
 *   | 94% cancelled, and timed | 1% witnesses | 5% survivors |
 *
 * The survivors are moved to just ahead. So are the witnesses, before they too are cancelled: their
 * time comes while the consumer is watching, so a cancel that did not hold would show.
 *
 * The workload `keys` ends after the timed cancels. */
#include "bench/duebench/run.h"
#include "bench/duebench/shuffle.h"
#include "bench/duebench/workloads.h"

#define LEAD_MS_MIN (2 * SECOND_MS)

struct cancel {
    struct run *run;
    struct stream *stream;
    struct random random;
    uint64_t witnesses_from; /* positions in the shuffle */
    uint64_t survivors_from;
    uint64_t from; /* where the present step began */
    uint64_t near_ms;
};

static void schedule_key(void *context, uint64_t index, struct send_spec *spec)
{
    (void)context;
    spec->kind = SEND_KEYED_TIMER;
    spec->key = index;
    spec->unwanted = true;
}

static void cancel_key(void *context, uint64_t index, struct send_spec *spec)
{
    const struct cancel *cancel = context;
    spec->kind = SEND_CANCEL;
    spec->key = shuffle_at(cancel->from + index, cancel->run->options->count);
}

static void move_key_near(void *context, uint64_t index, struct send_spec *spec)
{
    struct cancel *cancel = context;
    const struct options *options = cancel->run->options;
    spec->kind = SEND_KEYED_TIMER;
    spec->key = shuffle_at(cancel->from + index, options->count);
    spec->due_ms = cancel->near_ms + random_below(&cancel->random, options->spread_ms);
    spec->unwanted = cancel->from + index < cancel->survivors_from;
}

static enum status step(struct cancel *cancel, void (*script)(void *, uint64_t, struct send_spec *),
                        uint64_t from, uint64_t until, struct error *error)
{
    struct plan plan = {.count = until - from, .script = script, .context = cancel};
    cancel->from = from;
    return run_follow(cancel->run, cancel->stream, plan, error);
}

/* `pass_us` is how long it took to schedule and then cancel about all. What is left to send is 7%
 * of one of those, so a fifth of both is ample. */
static enum status fire_survivors(struct cancel *cancel, uint64_t pass_us, struct error *error)
{
    struct run *run = cancel->run;
    cancel->near_ms = (run->loop.now_us + pass_us / 5) / 1000 + LEAD_MS_MIN;
    TRY(step(cancel, move_key_near, cancel->witnesses_from, cancel->survivors_from, error));
    TRY(step(cancel, cancel_key, cancel->witnesses_from, cancel->survivors_from, error));
    if (run->loop.now_us / 1000 >= cancel->near_ms)
        return error_set(error, STATUS_IO,
                         "the broker slowed so much that timers fell due before their cancels");

    TRY(step(cancel, move_key_near, cancel->survivors_from, run->options->count, error));
    return run_drain(run, cancel->stream, error);
}

/* Schedules all the keys, and cancels the first `cancelled` of the shuffle. */
static enum status schedule_and_cancel(struct cancel *cancel, uint64_t cancelled, uint64_t *pass_us,
                                       struct error *error)
{
    struct run *run = cancel->run;
    uint64_t count = run->options->count;
    struct plan plan = {.count = count, .script = schedule_key};
    TRY(run_add_stream(run, run->options->workload->name, plan, &cancel->stream, error));
    struct stream *stream = cancel->stream;
    TRY(run_send(run, stream, error));
    run_report_sends(run, stream);
    report_count(&run->report, "loadedAtMs", "loaded at", run->loop.now_us / 1000);
    uint64_t load_us = producer_elapsed_us(&stream->producer);

    TRY(step(cancel, cancel_key, 0, cancelled, error));
    uint64_t cancel_us = producer_elapsed_us(&stream->producer);
    report_rate(&run->report, "cancelRate", "cancel rate", cancelled, cancel_us);
    *pass_us = load_us + cancel_us;
    return run_check_pending(run, stream, count - cancelled, 0, error);
}

enum status keys_measure(struct run *run, struct error *error)
{
    struct cancel cancel = {.run = run};
    uint64_t pass_us;
    return schedule_and_cancel(&cancel, min_u64(run->options->changes, run->options->count),
                               &pass_us, error);
}

enum status cancel_measure(struct run *run, struct error *error)
{
    uint64_t count = run->options->count;
    struct cancel cancel = {
        .run = run,
        .random = {run->loop.now_us},
        .witnesses_from = count * 94 / 100,
        .survivors_from = count * 95 / 100,
    };
    uint64_t pass_us;
    TRY(schedule_and_cancel(&cancel, cancel.witnesses_from, &pass_us, error));
    TRY(fire_survivors(&cancel, pass_us, error));

    struct checker *checker = &cancel.stream->checker;
    report_count(&run->report, "delivered", "survivors delivered", checker->delivered);
    report_spread(&run->report, "latenessMs", "their lateness", &checker->lateness);
    return run_check_pending(run, cancel.stream, 0, 0, error);
}
