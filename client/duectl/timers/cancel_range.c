#include "client/duectl/timers/cancel_range.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/memory.h"
#include "client/duectl/output/progress.h"
#include "client/duectl/rpc/pipeline.h"
#include "client/duectl/timers/backlog.h"
#include "client/duectl/timers/range.h"
#include "client/duectl/timers/timer_iter.h"
#include "client/lib/produce/timer_control.h"

struct cancel_range {
    struct timer_iter iter;
    struct pipeline pipeline;
    struct progress progress;
};

static enum due_status cancel_timer(struct timer_iter *iter, const struct listed_timer *timer,
                                    struct due_error *error)
{
    struct pipeline *pipeline = &CONTAINER_OF(iter, struct cancel_range, iter)->pipeline;
    char *handle = bytes_duplicate(timer->handle);
    void *request = pipeline_context(pipeline, 0);
    enum due_status status =
        timer_control_cancel_async(pipeline->producer, handle, pipeline_on_sent, request, error);
    if (status != DUE_OK)
        free(request);
    free(handle);
    return status;
}

/* A repeating timer whose cancel was still on its way could be listed again, and count twice. */
static enum due_status await_page(struct timer_iter *iter, struct due_error *error)
{
    struct cancel_range *job = CONTAINER_OF(iter, struct cancel_range, iter);
    DUE_TRY(due_producer_flush(job->pipeline.producer, UINT32_MAX, error));
    progress_show(&job->progress, job->pipeline.done);
    return pipeline_check(&job->pipeline, error);
}

static void print_counts(const struct cancel_range *job, bool json)
{
    uint64_t cancelled = job->pipeline.done;
    uint64_t not_pending = job->pipeline.not_pending;
    uint64_t uncertain = job->pipeline.uncertain;
    if (json) {
        json_print(json_pack("{s:s, s:I, s:I, s:I}", "topic", job->iter.topic, "cancelled",
                             (json_int_t)cancelled, "notPending", (json_int_t)not_pending,
                             "uncertain", (json_int_t)uncertain));
        return;
    }
    printf("Cancelled ");
    range_print(stdout, job->iter.topic, &job->iter.range, cancelled);
    if (not_pending)
        printf("; %" PRIu64 " more had stopped being pending", not_pending);
    if (uncertain)
        printf("; %" PRIu64 " more may have been cancelled", uncertain);
    putchar('\n');
}

static void print_dry_run(const struct timer_iter *iter, uint64_t count, bool json)
{
    if (json) {
        json_print(json_pack("{s:s, s:I}", "topic", iter->topic, "wouldCancel", (json_int_t)count));
        return;
    }
    printf("Would cancel ");
    range_print(stdout, iter->topic, &iter->range, count);
    putchar('\n');
}

enum due_status cancel_range_run(struct invocation *invocation, struct range range,
                                 enum range_mode mode, struct due_error *error)
{
    const char *topic = invocation->arguments[0];
    struct cancel_range job = {
        .iter = {.topic = topic, .range = range, .visit = cancel_timer, .end_page = await_page}};
    uint64_t count;
    DUE_TRY(backlog_count(invocation, topic, range, &count, error));
    if (mode == RANGE_DRY_RUN) {
        print_dry_run(&job.iter, count, invocation->json);
        return DUE_OK;
    }
    if (mode == RANGE_ASK_FIRST && (count || !isatty(STDIN_FILENO)))
        DUE_TRY(range_confirm("cancel", "cancelled", topic, &range, count, error));

    DUE_TRY(pipeline_open(&job.pipeline, invocation->client, error));
    job.iter.pending = count;
    job.progress = progress_begin("Cancelled", count);
    enum due_status status = count ? timer_iter_run(invocation, &job.iter, NULL, error) : DUE_OK;
    status = pipeline_close(&job.pipeline, status, error);
    progress_end(&job.progress);
    timer_iter_warn_of_new_timers(&job.iter);
    print_counts(&job, invocation->json);
    DUE_TRY(status);
    return masters_check_settled(&invocation->masters, error);
}
