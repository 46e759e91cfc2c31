/* timer_export.c: duectl timer export. */
#include <inttypes.h>

#include "client/duectl/commands.h"
#include "client/duectl/output/progress.h"
#include "client/duectl/output/text.h"
#include "client/duectl/timers/backlog.h"
#include "client/duectl/timers/timer_iter.h"
#include "client/duectl/timers/timer_json.h"
#include "client/lib/utf8.h"
#include "proto/model/properties.h"

const struct argp_option timer_export_options[] = {RANGE_OPTIONS, {0}};

struct export_job {
    struct timer_iter iter;
    struct progress progress;
    uint64_t count;
    uint64_t altered;
    uint64_t unfit;
};

/* The broker takes more from stock clients than libduemq will send. */
static bool import_would_refuse(struct bytes properties)
{
    for (struct property property; properties_next(&properties, &property);) {
        bool is_id = bytes_equal(property.name, BYTES(PROPERTY_UNIQUE_KEY));
        if ((is_id && property.value.size >= sizeof((struct due_receipt){0}.id)) ||
            !properties_can_hold(property.value) ||
            memchr(property.name.data, '\0', property.name.size) ||
            memchr(property.value.data, '\0', property.value.size))
            return true;
    }
    return false;
}

static enum due_status write_timer(struct timer_iter *iter, const struct listed_timer *timer,
                                   struct due_error *error)
{
    (void)error;
    struct export_job *job = CONTAINER_OF(iter, struct export_job, iter);
    json_t *object = timer_json_describe(timer);
    timer_json_add_stored_body(object, timer);
    json_print(object);
    job->count++;
    job->unfit += import_would_refuse(timer->delivery.message.properties);
    job->altered += !utf8_valid(timer->delivery.message.properties);
    return DUE_OK;
}

static enum due_status flush_page(struct timer_iter *iter, struct due_error *error)
{
    struct export_job *job = CONTAINER_OF(iter, struct export_job, iter);
    progress_show(&job->progress, job->count);
    return text_flush(error);
}

static enum due_status export_topics(struct invocation *invocation, struct export_job *job,
                                     json_t *names, struct due_error *error)
{
    DUE_TRY(backlog_topics(invocation, names, error));
    size_t index;
    json_t *name;
    json_array_foreach (names, index, name) {
        uint64_t count;
        DUE_TRY(backlog_count(invocation, json_string_value(name), job->iter.range, &count, error));
        job->progress.total += count;
    }
    json_array_foreach (names, index, name) {
        job->iter.topic = json_string_value(name);
        DUE_TRY(
            backlog_count(invocation, job->iter.topic, job->iter.range, &job->iter.pending, error));
        DUE_TRY(timer_iter_run(invocation, &job->iter, NULL, error));
    }
    return masters_check_settled(&invocation->masters, error);
}

enum due_status run_timer_export(struct invocation *invocation, struct due_error *error)
{
    struct export_job job = {
        .iter = {.with_bodies = true, .visit = write_timer, .end_page = flush_page},
        .progress = progress_begin("Exported", 0),
    };
    DUE_TRY(invocation_range(invocation, &job.iter.range, error));
    json_t *names = json_array();
    enum due_status status = export_topics(invocation, &job, names, error);
    json_decref(names);
    progress_end(&job.progress);
    if (status != DUE_OK && job.count)
        return fail_because(error, error, "the export is incomplete");
    DUE_TRY(status);

    timer_iter_warn_of_new_timers(&job.iter);
    if (job.altered)
        (void)fprintf(stderr,
                      "warning: in %" PRIu64
                      " timer%s, bytes of a property that are not UTF-8 became U+FFFD\n",
                      job.altered, text_plural(job.altered));
    if (job.unfit)
        (void)fprintf(stderr,
                      "warning: %" PRIu64
                      " timer%s cannot be imported unedited, for an id over 63 bytes or a "
                      "byte 0 or 1 in a property\n",
                      job.unfit, text_plural(job.unfit));
    if (!invocation->json)
        (void)fprintf(stderr, "Exported %" PRIu64 " timer%s\n", job.count, text_plural(job.count));
    return DUE_OK;
}
