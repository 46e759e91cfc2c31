/* ops.c: the steps that every request passes through, and the choice of the commit that its answer
 * waits for. */
#include "broker/cluster/remote_group.h"
#include "broker/core/consume/group_rules.h"
#include "broker/ops/op.h"
#include "broker/ops/owners.h"
#include "broker/ops/producers.h"
#include "broker/ops/rights.h"

enum {
    SESSION_JOBS_MAX = 64,
    SEARCHES_MAX = 8,
    COMPLAINT_INTERVAL_MS = 100,
};

void ops_init(struct ops *ops, struct cluster *cluster, const struct access *access,
              const char *io_name)
{
    struct core *core = cluster->node_state.core;
    *ops = (struct ops){.core = core,
                        .cluster = cluster,
                        .access = access,
                        .io_name = io_name,
                        .started_ms = clock_monotonic_ms(core->clock),
                        .audit.logger = core->logger};
    list_init(&ops->sessions);
    consume_init(&ops->consume, core);
    core->transactions.ask = producers_ask;
    core->transactions.context = ops;
}

void ops_deinit(struct ops *ops)
{
    consume_deinit(&ops->consume);
    audit_deinit(&ops->audit);
    list_sessions_deinit(&ops->list_sessions);
    buffer_deinit(&ops->properties);
    buffer_deinit(&ops->tagged_properties);
    buffer_deinit(&ops->handle_in);
    buffer_deinit(&ops->handle_out);
    free(ops->positions.items);
}

uint64_t ops_end_turn(struct ops *ops)
{
    return min_u64(consume_end_turn(&ops->consume),
                   audit_flush(&ops->audit, clock_monotonic_ms(ops->core->clock)));
}

uint64_t ops_next_ms(const struct ops *ops)
{
    return wheel_next_ms(ops->consume.memberships.notices);
}

uint64_t ops_committed(const struct ops *ops)
{
    return core_committed(ops->core);
}

bool ops_serving(const struct ops *ops)
{
    return core_serving(ops->core);
}

bool ops_replicated(const struct ops *ops)
{
    return ops->core->replicated;
}

bool ops_not_master(const struct ops *ops)
{
    return ops->core->serve_state == SERVE_NOT_MASTER;
}

uint64_t ops_lookup_count(const struct ops *ops)
{
    return ops->core->key_overlay.asked_count;
}

void op_session_open(struct ops *ops, struct op_session *session)
{
    session->ops = ops;
    list_init(&session->waiters);
    list_init(&session->memberships);
    list_push(&ops->sessions, &session->link);
}

void op_session_close(struct ops *ops, struct op_session *session)
{
    ASSERT(session->ops == ops);
    if (session->closed)
        return;
    session->closed = true;
    link_remove(&session->link);
    consume_session_close(&ops->consume, session);
    free(session->recent_requests);
    session->recent_requests = NULL;
}

struct address op_session_broker_address(const struct op_session *session)
{
    return address_or(session->ops->core->settings->advertise, session->local);
}

/* ---- Admission ---- */

static bool must_wait(struct op_call *call, enum op_class class)
{
    struct core *core = call->core;
    if (call->caller.session->job_count >= SESSION_JOBS_MAX)
        return true;
    if (class == OP_ANY_NODE || core_stopping(core) || core->serve_state == SERVE_NOT_MASTER)
        return false;
    if (class == OP_SENDS && call->ops->awaits_settings)
        return true;
    if (class == OP_SENDS) {
        bool sends = op_table[call->request->op].rights & SENDS_TO_TOPIC;
        return core_sends_must_wait(core) &&
               !send_share_admit(core, sends ? call->request->topic : (struct bytes){0},
                                 &call->permit);
    }
    /* In a broker group even a read appends a record, for its read barrier. */
    return core->serve_state == SERVE_PAUSED ||
           ((class == OP_METADATA || core->replicated) &&
            !backpressure_allows_metadata(&core->backpressure));
}

static enum status check_role(const struct core *core, enum op_class class, struct error *error)
{
    if (core->serve_state == SERVE_NOT_MASTER ||
        (core->serve_state == SERVE_NO_QUORUM && class == OP_SENDS)) {
        *error = core->refusal;
        return error->status;
    }
    if (core_stopping(core) && (class != OP_READS || core->replicated))
        return error_set(error, STATUS_BUSY, "the broker is stopping");
    return STATUS_OK;
}

enum status ops_admit(struct ops *ops, struct op_call *call, const struct op_caller *caller,
                      const struct op_request *head, const struct credentials *credentials,
                      struct error *error)
{
    const struct op *op = &op_table[head->op];
    *call = (struct op_call){
        .ops = ops, .core = ops->core, .caller = *caller, .request = head, .barrier = BARRIER_NONE};
    if (must_wait(call, op->class))
        return STATUS_WOULD_BLOCK;
    TRY(rights_check(call, op, credentials, error));

    call->barrier = op->barrier;
    if (op->barrier == BARRIER_DEFAULT)
        call->barrier = op->class == OP_ANY_NODE ? BARRIER_NONE : BARRIER_LOG;
    if (op->class == OP_ANY_NODE)
        return STATUS_OK;
    caller->session->uses_master = true;
    if (check_role(call->core, op->class, error) != STATUS_OK) {
        /* A broker group that cannot serve must not hold up the requests that are for others. */
        call->only_routes =
            op_may_be_foreign(ops, head->op) && !slave_role_linked(&ops->cluster->slave_role);
        return call->only_routes ? STATUS_OK : error->status;
    }
    if (op->rights & USES_GROUP && group_check_known(call->core, head->group, error) != STATUS_OK)
        return error_because(error, REASON_NO_GROUP);
    return STATUS_OK;
}

/* ---- Running ---- */

static enum status check_names(const struct op *op, const struct op_request *request,
                               struct error *error)
{
    if (op->rights & (SENDS_TO_TOPIC | READS_TOPIC) && !request->topic.data)
        return error_set(error, STATUS_INVALID, "the request names no topic");
    if (op->rights & USES_GROUP && !request->group.data)
        return error_set(error, STATUS_INVALID, "the request names no group");
    return STATUS_OK;
}

static bool was_admitted(const struct op_request *admitted, const struct op_request *request)
{
    const struct op *a = &op_table[admitted->op];
    const struct op *b = &op_table[request->op];
    return a->class == b->class && a->rank == b->rank && a->rights == b->rights &&
           (!(a->rights & (SENDS_TO_TOPIC | READS_TOPIC)) ||
            bytes_equal(admitted->topic, request->topic)) &&
           (!(a->rights & USES_GROUP) || bytes_equal(admitted->group, request->group));
}

enum status ops_run(struct op_call *call, const struct op_request *request, op_encoder *encode,
                    struct error *error)
{
    const struct op *op = &op_table[request->op];
    const struct op_request *admitted = call->request;
    ASSERT(was_admitted(admitted, request));
    TRY(check_names(op, request, error));

    /* Several operations can cancel a timer, so a cancel is detected by its effect on the count. */
    const struct timer_counts *totals = &core_catalog(call->core)->client_totals;
    uint64_t cancelled = totals->cancelled;
    call->caller.encode = encode;
    call->request = request;
    enum status status = (call->only_routes ? op_guess_owner : op_check_owner)(call, error);
    if (status == STATUS_OK)
        status =
            call->only_routes ? check_role(call->core, op->class, error) : op->run(call, error);
    call->request = admitted;
    if (op->rights & SENDS_TO_TOPIC && totals->cancelled != cancelled)
        audit_count_cancel(&call->ops->audit, &call->caller.principal, request->topic,
                           clock_monotonic_ms(call->core->clock));
    return status;
}

enum op_progress ops_end(struct op_call *call, enum status status, const struct error *error)
{
    send_share_charge(call->core, &call->permit);
    if (status == STATUS_WOULD_BLOCK)
        return OP_RETRY;
    if (status != STATUS_OK)
        op_refuse(call, error);
    return OP_TAKEN;
}

enum op_progress ops_call(struct ops *ops, const struct op_caller *caller,
                          const struct op_request *request)
{
    struct op_call call;
    struct error error;
    enum status status = ops_admit(ops, &call, caller, request, NULL, &error);
    if (status == STATUS_OK)
        status = ops_run(&call, request, caller->encode, &error);
    return ops_end(&call, status, &error);
}

void ops_prefetch(struct ops *ops, const struct op_request *request)
{
    if (op_table[request->op].prefetch)
        op_table[request->op].prefetch(ops, request);
}

/* ---- Answering ---- */

static uint64_t wait_position(const struct op_call *call)
{
    struct core *core = call->core;
    if (call->caller.one_way)
        return 0;
    switch (call->barrier) {
    case BARRIER_TOPICS:
        return core->topics_changed;
    case BARRIER_ROUTES:
        return core_serving(core) ? core->topics_changed : 0;
    case BARRIER_NOT_STUCK:
        return core_log_stuck(core) ? 0 : core_log_end(core);
    case BARRIER_SEEN:
        return call->seen;
    case BARRIER_NONE:
        return 0;
    default:
        return core_read_barrier(core);
    }
}

enum status op_answer(const struct op_call *call, const void *result)
{
    if (!call->caller.session->closed)
        call->caller.encode(&call->caller, result, wait_position(call));
    return STATUS_OK;
}

struct redirect op_redirect(const struct ops *ops, const struct error *error,
                            struct address nodes[REPLICA_SET_NODES_MAX])
{
    if (error->reason != REASON_NOT_MASTER && error->reason != REASON_WRONG_GROUP)
        return (struct redirect){0};
    bool ours = error->reason == REASON_NOT_MASTER;
    struct bytes name = bytes_of_text(ours ? ops->core->settings->broker_name : error->subject);
    struct master_addresses master =
        ours ? cluster_master(ops->cluster) : cluster_master_of(ops->cluster, name);
    const struct topology_group *group = ours ? NULL : topology_group(&ops->core->topology, name);
    size_t count = group ? remote_group_replica_set(group)->count : 0;
    for (size_t i = 0; i < count; i++)
        nodes[i] = remote_group_replica_set(group)->nodes[i].address;
    return (struct redirect){name, master.main, master.http, nodes, count};
}

void op_refuse(const struct op_call *call, const struct error *error)
{
    if (call->caller.session->closed)
        return;
    /* "Not now" says nothing about the log, which may be the very thing that is stuck. */
    bool not_now = error->status == STATUS_BUSY || error->status == STATUS_NO_SPACE;
    struct address nodes[REPLICA_SET_NODES_MAX];
    struct op_refusal refusal = {error, op_redirect(call->ops, error, nodes)};
    call->caller.session->front_end->refuse(&call->caller, &refusal,
                                            not_now ? 0 : wait_position(call));
}

struct op_call op_keep(const struct op_call *call)
{
    struct op_call kept = *call;
    kept.request = NULL;
    call->caller.session->front_end->retain(call->caller.session);
    return kept;
}

void op_release(const struct op_call *kept)
{
    kept->caller.session->front_end->release(kept->caller.session);
}

static void finish_job(struct job *base, bool ran)
{
    struct op_job *job = CONTAINER_OF(base, struct op_job, job);
    struct error *error = &base->error;
    if (ran && base->status != STATUS_OK) {
        /* A missing file or a full disk is the broker's fault, and says nothing of the request. */
        error->status = base->status == STATUS_DAMAGED ? STATUS_DAMAGED : STATUS_IO;
        op_refuse(&job->call, error);
    } else if (ran && job->finish(job, error) != STATUS_OK) {
        op_refuse(&job->call, error);
    }
    if (job->release)
        job->release(job);
    job->call.caller.session->job_count--;
    op_release(&job->call);
    free(job);
}

struct job *op_defer(const struct op_call *call, struct op_job *job)
{
    job->job.finish = finish_job;
    job->call = op_keep(call);
    call->caller.session->job_count++;
    return &job->job;
}

enum status op_await_search_turn(const struct op_call *call)
{
    return call->ops->search_count < SEARCHES_MAX ? STATUS_OK : STATUS_WOULD_BLOCK;
}

void op_complain(const struct op_call *call, const char *action, const char *reason)
{
    struct ops *ops = call->ops;
    uint64_t now_ms = clock_monotonic_ms(call->core->clock);
    if (ops->complained_ms && now_ms - ops->complained_ms < COMPLAINT_INTERVAL_MS)
        return;
    ops->complained_ms = now_ms;
    log_event(call->core->logger, LOG_WARNING, "%s from %s: %s", action,
              address_show(call->caller.session->peer).text, reason);
}
