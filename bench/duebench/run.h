/* run.h: what a workload is written with. A run owns its streams, and turns them all together. */
#pragma once

#include "bench/duebench/consumer.h"
#include "bench/duebench/depth_poller.h"
#include "bench/duebench/grpc/receivers.h"
#include "bench/duebench/grpc/sender.h"
#include "bench/duebench/master_tracker.h"
#include "bench/duebench/report.h"
#include "bench/duebench/sender.h"
#include "bench/duebench/table.h"

/* A fresh topic (with --topics, many), and all that feeds, reads and checks it. */
struct stream {
    char topic[64];
    struct checker checker;
    struct producer producer;
    struct consumer consumer;
    struct depth_poller depth_poller;
    union {
        struct sender sender;
        struct table table; /* with --baseline */
        struct {            /* with --grpc-port */
            struct grpc_sender grpc_sender;
            struct grpc_receivers grpc_receivers;
        };
    };
    uint64_t pending; /* as the broker last counted */
    struct link link;
};

struct run {
    const struct options *options;
    struct loop loop;
    struct target target;
    struct master_tracker master_tracker;
    struct report report;
    struct link streams;
    uint64_t progress_us; /* when progress was last shown */
    bool line_open;       /* on a terminal, where each line of progress replaces the last */
};

/* Borrows `options` until deinit. */
void run_init(struct run *run, const struct options *options);
void run_deinit(struct run *run);

/* Creates a topic with `role` in its name. Sending and reading begin with the next turn. */
enum status run_add_stream(struct run *run, const char *role, struct plan plan,
                           struct stream **stream, struct error *error);

/* Sends, sleeps briefly and receives, for every stream. Once a second, shows `phase` and how far
 * `done` has come. */
enum status run_turn(struct run *run, const char *phase, uint64_t done, uint64_t total,
                     struct error *error);

/* Turns until all of the stream's messages are acknowledged. */
enum status run_send(struct run *run, struct stream *stream, struct error *error);

/* Gives the stream's producer its next plan, and turns until that is carried out. */
enum status run_follow(struct run *run, struct stream *stream, struct plan plan,
                       struct error *error);

/* Turns until the consumer holds them all and no duplicate has followed for the settling time,
 * or until nothing has come for the whole timeout: what is missing then is lost. */
enum status run_drain(struct run *run, struct stream *stream, struct error *error);

/* Compares DueMQ's count of the stream's pending timers with `expected`. The count may lag, so a
 * difference is a fault only if it lasts until `deadline_us`; 0 stands for the timeout. */
enum status run_check_pending(struct run *run, struct stream *stream, uint64_t expected,
                              uint64_t deadline_us, struct error *error);

/* Whether SIGUSR1 has come since the last call. A workload that does not ask ignores it. */
bool run_is_asked_to_stop(void);

/* Signals the process that --kill names, if any. */
enum status run_signal_broker(const struct run *run, int signal, struct error *error);

/* Reports how long the stream's sends took, and how many had to be retried. */
void run_report_sends(struct run *run, const struct stream *stream);

/* Reports the faults of all streams, and returns whether there was none. */
bool run_report_faults(struct run *run);

enum status run_delete_topics(struct run *run, struct error *error);

/* Leaves the terminal ready for other output. */
void run_end_progress(struct run *run);
