#include "bench/duebench/report.h"

#include <inttypes.h>
#include <jansson.h>

#define LABEL "%-26s"

static const struct {
    const char *name;
    unsigned per_mille;
} percentiles[] = {{"p50", 500}, {"p90", 900}, {"p99", 990}, {"p99.9", 999}, {"max", 1000}};

void report_init(struct report *report)
{
    *report = (struct report){.json = json_object()};
}

void report_deinit(struct report *report)
{
    json_decref(report->json);
    buffer_deinit(&report->text);
}

void report_text(struct report *report, const char *key, const char *label, const char *text)
{
    json_object_set_new(report->json, key, json_string(text));
    buffer_printf(&report->text, LABEL "%s\n", label, text);
}

void report_count(struct report *report, const char *key, const char *label, uint64_t count)
{
    json_object_set_new(report->json, key, json_integer((json_int_t)count));
    buffer_printf(&report->text, LABEL "%" PRIu64 "\n", label, count);
}

void report_time(struct report *report, const char *key, const char *label, uint64_t time_us)
{
    double time_ms = (double)time_us / 1000;
    json_object_set_new(report->json, key, json_real(time_ms));
    buffer_printf(&report->text, LABEL "%.3f ms\n", label, time_ms);
}

void report_rate(struct report *report, const char *key, const char *label, uint64_t count,
                 uint64_t time_us)
{
    uint64_t rate = count * 1000000 / max_u64(time_us, 1);
    json_object_set_new(report->json, key, json_integer((json_int_t)rate));
    buffer_printf(&report->text, LABEL "%" PRIu64 "/s\n", label, rate);
}

void report_spread(struct report *report, const char *key, const char *label,
                   struct samples *times_us)
{
    size_t count = samples_count(times_us);
    json_t *spread = json_pack("{sI}", "samples", (json_int_t)count);
    buffer_printf(&report->text, LABEL "%zu samples\n", label, count);
    for (size_t i = 0; count && i < COUNT_OF(percentiles); i++) {
        double time_ms = (double)samples_percentile(times_us, percentiles[i].per_mille) / 1000;
        json_object_set_new(spread, percentiles[i].name, json_real(time_ms));
        buffer_printf(&report->text, "  %-24s%.3f ms\n", percentiles[i].name, time_ms);
    }
    json_object_set_new(report->json, key, spread);
}

void report_peaks(struct report *report, const char *key, const char *label,
                  const struct peaks *times_us, uint64_t started_us)
{
    json_t *list = json_array();
    for (size_t i = 0; i < PEAKS_MAX && times_us->worst[i].value; i++) {
        struct peak peak = times_us->worst[i];
        double time_ms = (double)peak.value / 1000;
        double after_s = (double)minus_u64(peak.at_us, started_us) / 1000000;
        json_array_append_new(list, json_pack("{sf sf sI}", "ms", time_ms, "afterS", after_s,
                                              "atMs", (json_int_t)(peak.at_us / 1000)));
        buffer_printf(&report->text, LABEL "%.3f ms, %.3f s into the run\n", i ? "" : label,
                      time_ms, after_s);
    }
    json_object_set_new(report->json, key, list);
}

void report_curve(struct report *report, const char *key, struct samples *times_us)
{
    json_t *curve = json_array();
    for (unsigned per_mille = 0; samples_count(times_us) && per_mille <= 1000; per_mille++)
        json_array_append_new(curve,
                              json_real((double)samples_percentile(times_us, per_mille) / 1000));
    json_object_set_new(report->json, key, curve);
}

bool report_print(const struct report *report, bool as_json, FILE *stream)
{
    if (as_json) {
        (void)json_dumpf(report->json, stream, JSON_REAL_PRECISION(12));
        (void)fputc('\n', stream);
    } else {
        (void)fwrite(report->text.data, 1, report->text.size, stream);
    }
    return fflush(stream) == 0 && !ferror(stream);
}
