/* report.h: a run's figures, in order, for people and as JSON. `key` names a figure in JSON, and
 * `label` in text. */
#pragma once

#include <stdio.h>

#include "bench/duebench/peaks.h"
#include "bench/duebench/samples.h"

struct report {
    struct json_t *json;
    struct buffer text;
};

void report_init(struct report *report);
void report_deinit(struct report *report);

void report_text(struct report *report, const char *key, const char *label, const char *text);
void report_count(struct report *report, const char *key, const char *label, uint64_t count);

/* Shown in milliseconds, to three decimals. */
void report_time(struct report *report, const char *key, const char *label, uint64_t time_us);

/* Shown as so many a second. */
void report_rate(struct report *report, const char *key, const char *label, uint64_t count,
                 uint64_t time_us);

/* The percentiles of times in microseconds, shown in milliseconds. */
void report_spread(struct report *report, const char *key, const char *label,
                   struct samples *times_us);

/* Times in microseconds, shown in milliseconds, each with when it began. */
void report_peaks(struct report *report, const char *key, const char *label,
                  const struct peaks *times_us, uint64_t started_us);

/* In JSON only: such times at each thousandth from 0 to 1000, or none. */
void report_curve(struct report *report, const char *key, struct samples *times_us);

/* False, with errno set, if `stream` did not take it all. */
bool report_print(const struct report *report, bool as_json, FILE *stream);
