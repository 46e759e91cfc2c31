/* op.h: the operation layer, as operations see it: the rows of table.c, and how to answer. */
#pragma once

#include "broker/cluster/cluster.h"
#include "broker/core/store_view.h"
#include "broker/ops/audit.h"
#include "broker/ops/consume/state.h"
#include "broker/ops/list_sessions.h"
#include "broker/ops/ops.h"

/* What an operation may append to the log, which decides when it must wait or be refused. */
enum op_class {
    OP_ANY_NODE, /* the rest are for a master */
    OP_READS,
    OP_METADATA,
    OP_SENDS,
};

/* As broker/auth/access.h defines them. The strictest is first, for a row that names none. */
enum rank {
    RANK_NODE, /* has proved the shared secret, as a node or duectl does on connecting */
    RANK_ADMIN,
    RANK_OBSERVER,
    RANK_CLIENT,
    RANK_ANYONE,
};

/* The rights that a client needs to the request's `topic` and `group`. For a name that is found
 * elsewhere, the operation calls op_check_topic or op_check_group. */
enum {
    SENDS_TO_TOPIC = 1,
    READS_TOPIC = 2,
    USES_GROUP = 4,
};

/* Calls op_answer, op_defer or op_keep, or else fails. STATUS_WOULD_BLOCK has done nothing, and
 * the request is offered again on a later turn. */
typedef enum status op_function(struct op_call *call, struct error *error);
typedef void op_prefetcher(struct ops *ops, const struct op_request *request);

struct op {
    const char *name;
    enum op_class class;
    enum rank rank;
    unsigned rights;
    op_function *run;
    enum op_barrier barrier;
    /* The business key by which the request is routed to a broker group; its `data` is NULL if the
     * request has none. May be NULL. */
    struct bytes (*route_key)(const struct op_request *request);
    op_prefetcher *prefetch; /* may be NULL */
};

extern const struct op op_table[OP_COUNT];

/* The call's typed request, whose first member is `head`. */
#define REQUEST_OF(call, type) CONTAINER_OF((call)->request, const type, head)

struct ops {
    struct core *core;
    struct cluster *cluster;
    struct forwarding *forwarding; /* set by forwarding_init */
    struct survey *survey;         /* the same */
    const struct access *access;
    const char *io_name;
    const size_t *connection_count;          /* of the main port, for the status report */
    struct callback_runner *callback_runner; /* see callbacks.h */
    uint64_t started_ms;                     /* monotonic */
    uint64_t complained_ms;                  /* monotonic */

    bool awaits_settings; /* sends wait while a new broker group copies the cluster's settings */
    struct link sessions;
    struct consume_state consume;
    struct audit audit;
    struct list_sessions list_sessions;
    size_t search_count;  /* searches for messages and tables of offsets under way */
    size_t listing_count; /* lists and counts of timers under way */
    size_t history_count; /* the same, of readings of a key's history */
    size_t bulk_change_count;
    size_t overdue_jobs;
    uint64_t overdue_count; /* this and the next as last counted */
    uint64_t held_count;

    /* Scratch space, for the length of one call. */
    struct buffer properties;
    struct buffer tagged_properties;
    struct buffer handle_in;
    struct buffer handle_out;
    ARRAY(uint64_t) positions;
};

/* ---- For broker.c ---- */

/* `ops` must not move until deinit. The caller sets `connection_count` afterwards. */
void ops_init(struct ops *ops, struct cluster *cluster, const struct access *access,
              const char *io_name);

/* After every session has been closed, and the core has given back all jobs. */
void ops_deinit(struct ops *ops);

/* Before the front ends flush. Returns the monotonic time at which to call it again. */
uint64_t ops_end_turn(struct ops *ops);

/* After they flush, which may have closed sessions: when consumers must hear of that. */
uint64_t ops_next_ms(const struct ops *ops);

/* After a reload of the users. A session holds what its earlier requests were allowed, such as
 * waiting pulls and memberships, so one whose user has lost any right is evicted. */
void ops_review_sessions(struct ops *ops, const struct access *before);

/* ---- Answering ---- */

/* Both choose the wait position now, by `call->barrier`. Neither does anything for a closed
 * session. op_answer returns STATUS_OK. */
enum status op_answer(const struct op_call *call, const void *result);
void op_refuse(const struct op_call *call, const struct error *error);

/* Where a request that is refused with that error should go. It may point into `nodes`. */
struct redirect op_redirect(const struct ops *ops, const struct error *error,
                            struct address nodes[REPLICA_SET_NODES_MAX]);

/* Narrows the barrier to a position that the core has given for all that the answer shows. */
static inline void op_saw(struct op_call *call, uint64_t position)
{
    call->barrier = BARRIER_SEEN;
    call->seen = position;
}

/* Copies the call for a later answer, and keeps its session's memory until op_release. */
struct op_call op_keep(const struct op_call *call);
void op_release(const struct op_call *kept);

static inline enum output_room op_room_for(const struct op_call *call, size_t bytes)
{
    return call->caller.session->front_end->room_for(call->caller.session, bytes);
}

/* Work for another thread. It is the first member of the operation's own struct, which the
 * operation allocates and the layer frees. Set `job.run`, `finish` and optionally `job.must_wait`
 * and `release`. */
struct op_job {
    struct job job;
    struct op_call call;
    /* Answers, or returns a failure to refuse with. If `job.run` failed, the layer refuses with
     * STATUS_DAMAGED or STATUS_IO instead of calling this. Not called if the store closes first. */
    enum status (*finish)(struct op_job *job, struct error *error);
    void (*release)(struct op_job *job); /* always called last, to free what the struct owns */
};

/* Makes the job ready for core_ask_reader or core_ask_dispatch. */
struct job *op_defer(const struct op_call *call, struct op_job *job);

/* Searches hold much memory while they wait for the disk, so they take turns. STATUS_WOULD_BLOCK
 * if `search_count` is at its limit. */
enum status op_await_search_turn(const struct op_call *call);

/* ---- Rights that a row cannot state ---- */

enum status op_check_topic(const struct op_call *call, enum right right, struct bytes topic,
                           struct error *error);
enum status op_check_group(const struct op_call *call, struct bytes group, struct error *error);

/* Fails unless the caller may resend or discard the consumer group's dead letters. */
enum status op_check_dead_letters(const struct op_call *call, struct bytes group,
                                  struct error *error);

/* For a message that was found by its position: fails unless its topic exists and the caller may
 * read it. A refusal does not name the topic. */
enum status op_check_found(const struct op_call *call, uint32_t topic_id, struct error *error);

/* ---- Logging ---- */

/* Says in the past tense what the caller did: "deleted the topic ...". */
#define op_audit(call, ...) audit_log(&(call)->ops->audit, &(call)->caller.principal, __VA_ARGS__)

/* Logs a warning about the caller, unless one was logged a moment ago. */
void op_complain(const struct op_call *call, const char *action, const char *reason);
