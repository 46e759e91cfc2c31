#include "client/duectl/rpc/pipeline.h"

#include "base/memory.h"

enum {
    TIMEOUT_MS = 30000 /* long enough to outlast a busy broker's back-pressure */
};

struct request_context {
    struct pipeline *pipeline;
    uint64_t number;
};

enum due_status pipeline_open(struct pipeline *pipeline, struct due_client *client,
                              struct due_error *error)
{
    struct due_producer_options options = DUE_PRODUCER_OPTIONS_INIT;
    options.timeout_ms = TIMEOUT_MS;
    *pipeline = (struct pipeline){0};
    return due_producer_open(client, &options, &pipeline->producer, error);
}

enum due_status pipeline_close(struct pipeline *pipeline, enum due_status status,
                               struct due_error *error)
{
    due_producer_close(pipeline->producer, NULL);
    if (pipeline->has_failed)
        status = fail_as(error, &pipeline->first_error);
    /* Exit code 4 promises that nothing was changed, and 6 is only for --count, so neither fits
     * here. */
    bool is_partial = (status == DUE_UNAVAILABLE && pipeline->done) || status == DUE_TIMEOUT;
    if (pipeline->uncertain || is_partial)
        status = error->status = DUE_UNCERTAIN;
    return status;
}

void *pipeline_context(struct pipeline *pipeline, uint64_t number)
{
    struct request_context *request = NEW(struct request_context);
    *request = (struct request_context){pipeline, number};
    return request;
}

void pipeline_on_sent(void *context, const struct due_receipt *receipt,
                      const struct due_error *error)
{
    struct request_context *request = context;
    struct pipeline *pipeline = request->pipeline;
    if (!error) {
        pipeline->done++;
        pipeline->duplicate += receipt->duplicate;
        pipeline->kept += receipt->kept && !receipt->duplicate;
    } else if (error->status == DUE_NOT_PENDING) {
        pipeline->not_pending++;
    } else {
        pipeline->uncertain += error->status == DUE_UNCERTAIN;
        if (!pipeline->has_failed || request->number < pipeline->failed_number) {
            pipeline->first_error = *error;
            pipeline->failed_number = request->number;
        }
        pipeline->has_failed = true;
    }
    free(request);
}

enum due_status pipeline_check(const struct pipeline *pipeline, struct due_error *error)
{
    return pipeline->has_failed ? fail(error, DUE_DENIED, "an earlier request failed") : DUE_OK;
}
