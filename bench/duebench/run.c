#include "bench/duebench/run.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#include "base/memory.h"

#define PROGRESS_INTERVAL_US (SECOND_MS * 1000)

/* Returns to the start of the line, and erases it. */
#define ERASE_LINE "\r\033[K"

static sigset_t stop_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    return signals;
}

bool run_is_asked_to_stop(void)
{
    sigset_t signals = stop_signals();
    return sigtimedwait(&signals, NULL, &(struct timespec){0}) > 0;
}

void run_init(struct run *run, const struct options *options)
{
    sigset_t signals = stop_signals();
    sigprocmask(SIG_BLOCK, &signals, NULL);
    *run = (struct run){.options = options};
    loop_init(&run->loop, &options->login);
    master_tracker_init(&run->master_tracker, &run->target);
    report_init(&run->report);
    list_init(&run->streams);
}

void run_deinit(struct run *run)
{
    LIST_EACH (stream, &run->streams, struct stream, link) {
        depth_poller_close(&stream->depth_poller);
        consumer_close(&stream->consumer);
        if (run->options->baseline) {
            table_close(&stream->table);
        } else if (run->options->grpc_port) {
            grpc_receivers_close(&stream->grpc_receivers);
            grpc_sender_close(&stream->grpc_sender);
        } else {
            sender_close(&stream->sender);
        }
        producer_deinit(&stream->producer);
        checker_deinit(&stream->checker);
        free(stream);
    }
    report_deinit(&run->report);
    master_tracker_deinit(&run->master_tracker);
    loop_deinit(&run->loop);
}

static enum status for_each_topic(struct run *run, const struct stream *stream,
                                  enum status (*act)(const struct target *target, const char *topic,
                                                     struct error *error),
                                  struct error *error)
{
    const struct options *options = run->options;
    for (uint64_t i = 0; i < options->topics; i++) {
        struct place place =
            target_place(&run->target, stream->topic, (uint32_t)(i * options->queues));
        TRY(act(&run->target, place.topic, error));
    }
    return STATUS_OK;
}

enum status run_add_stream(struct run *run, const char *role, struct plan plan,
                           struct stream **stream, struct error *error)
{
    bool is_grpc = run->options->grpc_port != 0;
    if (is_grpc)
        TRY(target_create_group(&run->target, error));
    struct random random = {run->loop.now_us ^ (uint64_t)getpid() << 40};
    uint64_t salt = random_next(&random);
    struct stream *added = NEW(struct stream);
    (void)snprintf(added->topic, sizeof(added->topic), "duebench-%s-%010" PRIx64, role, salt >> 24);
    if (plan.topic)
        (void)snprintf(added->topic, sizeof(added->topic), "%s", plan.topic);
    bool is_table = run->options->baseline != NULL;
    if (!is_table && for_each_topic(run, added, target_create_topic, error) != STATUS_OK) {
        free(added);
        return error->status;
    }

    uint32_t queues = (uint32_t)(run->options->topics * run->options->queues);
    size_t body_bytes = plan.body_bytes ? plan.body_bytes : run->options->body_bytes;
    checker_init(&added->checker, salt, body_bytes, queues);
    added->checker.unordered = is_grpc;
    struct transport *transport = is_table  ? &added->table.transport
                                  : is_grpc ? &added->grpc_sender.transport
                                            : &added->sender.transport;
    producer_init(&added->producer, &run->target, transport, &added->checker, plan);
    consumer_open(&added->consumer, &run->target, added->topic, &added->checker);
    depth_poller_open(&added->depth_poller, &run->target, added->topic);
    list_push(&run->streams, &added->link);
    *stream = added;
    if (is_table)
        return table_open(&added->table, &run->target, added->topic, &added->producer,
                          &added->consumer, error);
    if (is_grpc) {
        grpc_sender_open(&added->grpc_sender, &added->producer, added->topic);
        grpc_receivers_open(&added->grpc_receivers, &added->consumer);
    } else {
        sender_open(&added->sender, &added->producer, added->topic);
    }
    return STATUS_OK;
}

static void show_progress(struct run *run, const char *phase, uint64_t done, uint64_t total)
{
    if (run->options->quiet || run->loop.now_us < run->progress_us + PROGRESS_INTERVAL_US)
        return;
    run->progress_us = run->loop.now_us;
    run->line_open = isatty(STDERR_FILENO);
    (void)fprintf(stderr, "%s%s: %" PRIu64 " of %" PRIu64 "%s", run->line_open ? ERASE_LINE : "",
                  phase, done, total, run->line_open ? "" : "\n");
}

void run_end_progress(struct run *run)
{
    if (run->line_open)
        (void)fputs(ERASE_LINE, stderr);
    run->line_open = false;
}

enum status run_turn(struct run *run, const char *phase, uint64_t done, uint64_t total,
                     struct error *error)
{
    show_progress(run, phase, done, total);
    if (run->options->follow)
        master_tracker_step(&run->master_tracker);
    LIST_EACH (stream, &run->streams, struct stream, link) {
        consumer_step(&stream->consumer);
        TRY(producer_step(&stream->producer, error));
        if (run->options->baseline) {
            depth_poller_set(&stream->depth_poller, stream->checker.delivered);
            TRY(table_step(&stream->table, error));
        } else {
            TRY(depth_poller_step(&stream->depth_poller, error));
        }
        if (run->options->grpc_port) {
            grpc_sender_step(&stream->grpc_sender);
            grpc_receivers_step(&stream->grpc_receivers);
        } else if (!run->options->baseline) {
            sender_step(&stream->sender);
        }
    }
    return loop_turn(&run->loop, error);
}

enum status run_send(struct run *run, struct stream *stream, struct error *error)
{
    const struct producer *producer = &stream->producer;
    while (!producer_done(producer))
        TRY(run_turn(run, "sent", producer->acknowledged, producer->plan.count, error));
    return STATUS_OK;
}

enum status run_follow(struct run *run, struct stream *stream, struct plan plan,
                       struct error *error)
{
    producer_follow(&stream->producer, plan);
    return run_send(run, stream, error);
}

enum status run_drain(struct run *run, struct stream *stream, struct error *error)
{
    const struct options *options = run->options;
    const struct consumer *consumer = &stream->consumer;
    const struct checker *checker = &stream->checker;
    TRY(run_send(run, stream, error));
    for (;;) {
        uint64_t total = stream->producer.acknowledged;
        TRY(run_turn(run, "received", total - checker->faults.lost, total, error));

        uint64_t quiet_since_us =
            max_u64(max_u64(consumer->progress_us, stream->producer.progress_us),
                    stream->producer.due_max_ms * 1000);
        uint64_t quiet_ms = minus_u64(run->loop.now_us, quiet_since_us) / 1000;
        if (quiet_ms >= options->settle_ms + options->timeout_ms) {
            if (consumer_check(consumer, error) != STATUS_OK)
                return error_wrap(error, "cannot read topic %s", stream->topic);
            return STATUS_OK;
        }

        /* A restarted broker gets the whole settling time to repeat itself. */
        uint64_t up_ms = minus_u64(run->loop.now_us, consumer->connection.changed_us) / 1000;
        bool acknowledging = options->grpc_port && stream->grpc_receivers.acks_under_way;
        if (!checker->faults.lost && !acknowledging &&
            (!consumer_pulls(consumer) || consumer->connection.up) &&
            min_u64(quiet_ms, up_ms) >= options->settle_ms)
            return STATUS_OK;
    }
}

enum status run_check_pending(struct run *run, struct stream *stream, uint64_t expected,
                              uint64_t deadline_us, struct error *error)
{
    if (!deadline_us)
        deadline_us = run->loop.now_us + run->options->timeout_ms * 1000;
    uint64_t expected_max = expected + stream->producer.unconfirmed;
    for (;;) {
        TRY(target_count_pending(&run->target, stream->topic, &stream->pending, error));
        uint64_t off_by =
            minus_u64(expected, stream->pending) + minus_u64(stream->pending, expected_max);
        if (!off_by || run->loop.now_us >= deadline_us) {
            stream->checker.faults.miscounted += off_by;
            return STATUS_OK;
        }
        TRY(run_turn(run, "counted", stream->pending, expected, error));
    }
}

enum status run_signal_broker(const struct run *run, int signal, struct error *error)
{
    uint64_t pid = run->options->kill_pid;
    if (pid && kill((pid_t)pid, signal) < 0)
        return error_system(error, errno, "cannot kill process %" PRIu64, pid);
    return STATUS_OK;
}

void run_report_sends(struct run *run, const struct stream *stream)
{
    const struct producer *producer = &stream->producer;
    struct report *report = &run->report;
    uint64_t time_us = producer_elapsed_us(producer);
    report_text(report, "topic", "topic", stream->topic);
    report_count(report, "acknowledged", "acknowledged", producer->acknowledged);
    report_count(report, "refused", "refused, retried", producer->refused);
    report_count(report, "unconfirmed", "unconfirmed, retried", producer->unconfirmed);
    report_time(report, "sendMs", "sending took", time_us);
    report_rate(report, "sendRate", "send rate", producer->acknowledged, time_us);
}

bool run_report_faults(struct run *run)
{
    struct faults all = {0};
    LIST_EACH (stream, &run->streams, struct stream, link) {
        const struct faults *faults = &stream->checker.faults;
        all.lost += faults->lost;
        all.twice += faults->twice;
        all.early += faults->early;
        all.damaged += faults->damaged;
        all.out_of_order += faults->out_of_order;
        all.unwanted += faults->unwanted;
        all.miscounted += faults->miscounted;
    }
    bool clean = !(all.lost || all.twice || all.early || all.damaged || all.out_of_order ||
                   all.unwanted || all.miscounted);

    struct report *report = &run->report;
    report_count(report, "lost", "lost", all.lost);
    report_count(report, "twice", "twice", all.twice);
    report_count(report, "early", "early", all.early);
    report_count(report, "damaged", "damaged", all.damaged);
    report_count(report, "outOfOrder", "out of order", all.out_of_order);
    report_count(report, "unwanted", "unwanted", all.unwanted);
    report_count(report, "miscounted", "miscounted", all.miscounted);
    report_text(report, "checks", "checks", clean ? "passed" : "failed");
    return clean;
}

enum status run_delete_topics(struct run *run, struct error *error)
{
    LIST_EACH (stream, &run->streams, struct stream, link) {
        /* Their requests are about to be refused, and that is no longer news. */
        connection_close(&stream->consumer.connection);
        connection_close(&stream->depth_poller.connection);
        if (run->options->grpc_port)
            grpc_receivers_hang_up(&stream->grpc_receivers);
    }
    LIST_EACH (stream, &run->streams, struct stream, link)
        TRY(run->options->baseline ? table_drop(&stream->table, error)
                                   : for_each_topic(run, stream, target_delete_topic, error));
    return STATUS_OK;
}
