/* workloads.h: what duebench can measure. A workload is a row of the table and a file in
 * workloads/. */
#pragma once

#include "base/error.h"

struct run;

struct workload {
    const char *name;
    const char *summary;
    /* The options that it takes beyond the common ones, with defaults: "count=10 lead=1s". */
    const char *defaults;
    /* Adds its figures to the run's report. A broken promise is a figure, not an error. */
    enum status (*measure)(struct run *run, struct error *error);
};

/* Ends with a row that has no name. */
extern const struct workload workloads[];

enum status schedule_measure(struct run *run, struct error *error);
enum status lateness_measure(struct run *run, struct error *error);
enum status burst_measure(struct run *run, struct error *error);
enum status plain_measure(struct run *run, struct error *error);
enum status receive_measure(struct run *run, struct error *error);
enum status backlog_measure(struct run *run, struct error *error);
enum status window_measure(struct run *run, struct error *error);
enum status cancel_measure(struct run *run, struct error *error);
enum status keys_measure(struct run *run, struct error *error);
enum status traffic_measure(struct run *run, struct error *error);
enum status topics_measure(struct run *run, struct error *error);
enum status fair_repeats_measure(struct run *run, struct error *error);
enum status fair_large_measure(struct run *run, struct error *error);
enum status fair_keyed_measure(struct run *run, struct error *error);
enum status fair_sends_measure(struct run *run, struct error *error);
enum status http_put_measure(struct run *run, struct error *error);
enum status http_wait_measure(struct run *run, struct error *error);
enum status http_large_measure(struct run *run, struct error *error);
enum status callback_measure(struct run *run, struct error *error);
