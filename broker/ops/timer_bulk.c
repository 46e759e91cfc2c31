/* timer_bulk.c: cancelling or firing all the timers that a filter finds. */
#include <inttypes.h>

#include "broker/core/timers/bulk_change.h"
#include "broker/core/topics.h"
#include "broker/ops/handlers.h"
#include "broker/ops/timer_narrowing.h"

enum {
    BULK_CHANGES_MAX = 2, /* under way; each may hold several megabytes */
};

/* Each round is a job of its own, which hands the change on to the next. */
struct round {
    struct op_job job;
    struct bulk_change change;
    struct topic_name topic_name;
    bool handed_on;
};

static enum status run_round(struct job *job, const struct job_tools *tools, struct error *error)
{
    return bulk_change_find(&CONTAINER_OF(job, struct round, job.job)->change, tools, error);
}

static void release_round(struct op_job *job)
{
    struct round *round = CONTAINER_OF(job, struct round, job);
    if (round->handed_on)
        return;
    if (round->change.count && !round->change.dry_run)
        op_audit(&job->call, "%s %" PRIu64 " timer%s of the topic \"%s\" in bulk",
                 round->change.action == BULK_FIRE ? "fired" : "cancelled", round->change.count,
                 round->change.count == 1 ? "" : "s",
                 bytes_show(topic_name_bytes(&round->topic_name)).text);
    job->call.ops->bulk_change_count--;
    bulk_change_deinit(&round->change);
}

static enum status finish_round(struct op_job *job, struct error *error);

static void start_round(const struct op_call *call, const struct bulk_change *change,
                        struct topic_name topic_name)
{
    struct round *round = NEW(struct round);
    *round =
        (struct round){{.job.run = run_round, .finish = finish_round, .release = release_round},
                       *change,
                       .topic_name = topic_name};
    op_defer(call, &round->job)->position = core_log_end(call->core);
    core_ask_dispatch(call->core, &round->job.job);
}

/* FROM_MS.START, as in struct bulk_change. */
static enum status answer(const struct op_call *call, const struct bulk_change *change)
{
    char cursor[2 * sizeof("18446744073709551615")] = "";
    if (!bulk_change_is_done(change))
        (void)snprintf(cursor, sizeof(cursor), "%" PRIu64 ".%" PRIu64, change->from_ms,
                       change->start);
    return op_answer(call, &(struct bulk_result){change->count, bytes_of_text(cursor)});
}

static enum status apply_round(const struct op_call *call, struct bulk_change *change,
                               struct error *error)
{
    struct core *core = call->core;
    if (!core_serving(core) || core_log_stuck(core) || call->caller.session->closed)
        return error_set(error, STATUS_BUSY, "the broker stopped serving");
    return bulk_change_apply(change, core, bytes_of_text(call->caller.principal.user), error);
}

static enum status finish_round(struct op_job *job, struct error *error)
{
    struct round *round = CONTAINER_OF(job, struct round, job);
    struct bulk_change *change = &round->change;
    if (apply_round(&job->call, change, error) != STATUS_OK) {
        error_wrap(error, "stopped after about %" PRIu64 " timers", change->count);
        return error_hint(error, "ask again for the rest");
    }
    if (bulk_change_is_done(change) || change->room == 0)
        return answer(&job->call, change);
    round->handed_on = true;
    start_round(&job->call, change, round->topic_name);
    return STATUS_OK;
}

static enum status read_cursor(struct bytes text, uint64_t *from_ms, uint64_t *start,
                               struct error *error)
{
    struct bytes rest = text;
    int64_t numbers[2];
    if (!bytes_to_i64(bytes_split(&rest, '.'), &numbers[0]) || !bytes_to_i64(rest, &numbers[1]) ||
        numbers[0] < 0 || numbers[1] <= 0)
        return error_set(error, STATUS_INVALID, "\"%s\" is not a cursor from an earlier answer",
                         bytes_show(text).text);
    *from_ms = max_u64(*from_ms, (uint64_t)numbers[0]);
    *start = (uint64_t)numbers[1];
    return STATUS_OK;
}

enum status op_change_timers(struct op_call *call, struct error *error)
{
    const struct bulk_request *request = REQUEST_OF(call, struct bulk_request);
    struct topic *topic;
    struct bulk_plan plan = {request->head.op == OP_FIRE_TIMERS ? BULK_FIRE : BULK_CANCEL,
                             request->dry_run, .limit = request->limit};
    if (call->ops->bulk_change_count >= BULK_CHANGES_MAX)
        return STATUS_WOULD_BLOCK;
    TRY(topic_find(call->core, request->head.topic, &topic, error));
    TRY(timer_filter_of(call->core, &request->narrowing, &plan.filter, error));
    if (!request->all && !timer_filter_narrows(&plan.filter)) {
        error_set(error, STATUS_INVALID, "the request does not say which timers");
        return error_hint(error, "give a prefix, a tag or a range, or else all");
    }
    if (request->cursor.size)
        TRY(read_cursor(request->cursor, &plan.filter.from_ms, &plan.start, error));

    struct bulk_change change;
    struct topic_name name = {.size = topic->name.size};
    memcpy(name.text, topic->name.data, topic->name.size);
    plan.topic = topic->id;
    bulk_change_init(&change, call->core, plan);
    call->ops->bulk_change_count++;
    start_round(call, &change, name);
    return STATUS_OK;
}
