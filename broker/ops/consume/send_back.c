/* send_back.c: OP_SEND_BACK, which pull.h declares. */
#include "broker/core/consume/retries.h"
#include "broker/core/timers/produce.h"
#include "broker/ops/consume/handlers.h"
#include "broker/ops/consume/pull.h"

struct send_back {
    struct op_job job;
    uint64_t position;
    uint64_t committed;
    struct retry retry;
    struct buffer bytes;
    struct record original;
    struct buffer reason;
    struct buffer properties; /* the original's, with the reason */
    uint8_t group[GROUP_BYTES_MAX];
};

static enum status read_original(struct job *job, const struct job_tools *tools,
                                 struct error *error)
{
    struct send_back *back = CONTAINER_OF(job, struct send_back, job.job);
    return fetch_at(tools, back->position, back->committed, &back->bytes, &back->original, error);
}

static bool must_wait(struct job *job)
{
    return core_sends_must_wait(CONTAINER_OF(job, struct op_job, job)->call.core);
}

static enum status finish(struct op_job *job, struct error *error)
{
    struct send_back *back = CONTAINER_OF(job, struct send_back, job);
    if (!core_serving(job->call.core))
        return error_set(error, STATUS_BUSY, "the broker has stopped taking sends");
    TRY(op_check_found(&job->call, back->original.topic, error));
    retries_set_reason(job->call.core, &back->original.message, buffer_bytes(&back->reason),
                       &back->properties);
    TRY(produce_retry(job->call.core, &back->original, back->retry, error));
    return op_answer(&job->call, NULL);
}

static void release(struct op_job *job)
{
    struct send_back *back = CONTAINER_OF(job, struct send_back, job);
    buffer_deinit(&back->bytes);
    buffer_deinit(&back->reason);
    buffer_deinit(&back->properties);
}

enum status op_send_back(struct op_call *call, struct error *error)
{
    const struct send_back_request *request = REQUEST_OF(call, struct send_back_request);
    struct bytes group = request->head.group;
    TRY(name_check("group", group, GROUP_BYTES_MAX, error));

    struct send_back *back = NEW(struct send_back);
    back->job = (struct op_job){.job = {.run = read_original, .must_wait = must_wait},
                                .finish = finish,
                                .release = release};
    /* The extra byte shows whether the limit falls within a character. */
    buffer_append(&back->reason, bytes_head(request->reason,
                                            min_u64(request->reason.size, FAILURE_BYTES_MAX + 1)));
    back->position = request->position;
    back->committed = core_committed(call->core);
    back->retry = (struct retry){
        .group = bytes_of(memcpy(back->group, group.data, group.size), group.size),
        .level = request->delay_level,
        .reconsume_times_max = request->retries_max,
        .store_address = op_session_broker_address(call->caller.session),
    };
    core_ask_reader(call->core, op_defer(call, &back->job));
    return STATUS_OK;
}
