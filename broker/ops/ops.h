/* ops.h: the operation layer, as front ends see it.
 *
 *   remoting   HTTP   callbacks      decode a request, call, encode the result or the refusal
 *        └──────┴──────┘
 *          ops_call                  back-pressure, rights, role, routing, audit, read barrier
 *             │
 *        broker/core
 *
 * Every answer comes with the log position that must be committed before the peer may see it. Only
 * this layer chooses that position. The front end encodes the answer at once, so that results can
 * borrow from the core and a send allocates nothing, and its transport holds the bytes until the
 * commit (connection_output). A front end that has no transport holds its action instead.
 *
 * All of it runs on the event loop. */
#pragma once

#include "base/io/net.h"
#include "base/list.h"
#include "broker/auth/access.h"
#include "broker/core/send_share.h"
#include "proto/model/reason.h"

/* The header that is named beside a family declares its typed requests and results. */
enum op_id {
    /* send.h */
    OP_SEND,
    OP_REPLY,
    OP_END_TRANSACTION,

    /* timers.h */
    OP_CANCEL,
    OP_SHOW_TIMER,
    OP_MOVE_TIMER,
    OP_LIST_TIMERS,
    OP_COUNT_TIMERS,
    OP_TIMER_HISTORY,
    OP_CANCEL_TIMERS,
    OP_FIRE_TIMERS,

    /* repeats.h */
    OP_CHANGE_RULE,
    OP_SKIP_TIMER,
    OP_PREVIEW_RULE,

    /* admin.h */
    OP_SET_TOPIC,
    OP_CONTROL_TOPIC,
    OP_DELETE_TOPIC,
    OP_DELETE_ROUTE,
    OP_DELETE_GROUP,

    /* callbacks.h */
    OP_LIST_CALLBACKS,
    OP_SET_CALLBACK,
    OP_DELETE_CALLBACK,

    /* reports.h */
    OP_STATUS,
    OP_RATES,
    OP_CLUSTER,
    OP_SURVEY,
    OP_RIGHTS,
    OP_LIST_TOPICS,
    OP_LIST_GROUPS,

    /* routes.h */
    OP_ROUTE,
    OP_BROKER_GROUPS,
    OP_TOPIC_NAMES,
    OP_TOPIC_CONFIGS,

    /* find.h */
    OP_VIEW_MESSAGE,
    OP_FIND_MESSAGES,

    /* figures.h */
    OP_NODE_FIGURES,
    OP_METER,

    /* node.h */
    OP_PROMOTE,
    OP_DETACH,
    OP_SWITCH_OVER,
    OP_REBALANCE,
    OP_DRAIN,
    OP_ACCEPT_CLOCK,
    OP_COPY_TIMER,

    /* Between nodes. The layer only admits these, and broker/remoting/node handles them. */
    OP_PROVE_SECRET,
    OP_REPLICATE,
    OP_SHARE_TOPOLOGY,

    /* consume/ */
    OP_POP,
    OP_ACK,
    OP_EXTEND,
    OP_PULL,
    OP_SEND_BACK,
    OP_GET_OFFSET,
    OP_COMMIT_OFFSET,
    OP_QUEUE_RANGE,
    OP_SEEK_TIME,
    OP_RESET_OFFSETS,
    OP_HEARTBEAT,
    OP_UNREGISTER,
    OP_LIST_CONSUMERS,
    OP_CHECK_FILTER,
    OP_LOCK_QUEUES,
    OP_UNLOCK_QUEUES,
    OP_ASSIGN_QUEUES,
    OP_SET_MODE,
    OP_GET_GROUP_SETTINGS,
    OP_LIST_GROUP_SETTINGS,
    OP_SET_GROUP_SETTINGS,
    OP_CONTROL_GROUP,
    OP_LIST_DEAD_LETTERS,
    OP_RESEND_DEAD_LETTERS,
    OP_DISCARD_DEAD_LETTERS,
    OP_TOPIC_PROGRESS,
    OP_GROUP_PROGRESS,
    OP_TOPIC_READERS,
    OP_CONSUMER_CONNECTIONS,
    OP_PRODUCER_CONNECTIONS,
    OP_ALL_PRODUCERS,
    OP_CONSUMER_RUNNING_INFO,
    OP_CONSUME_DIRECTLY,
    OP_CONSUMER_OFFSETS,

    OP_COUNT
};

struct ops;

/* The first member, `head`, of every typed request. Rights and routing go by these fields, so no
 * operation can check one name and act on another. Requests are borrowed for the call. */
struct op_request {
    enum op_id op;
    struct bytes topic; /* `data` is NULL if the request names none, as for the next */
    struct bytes group;
};

/* One client's connection, or one callback. The front end embeds it in its own struct, sets the
 * first three fields and zeroes the rest. */
struct op_session {
    const struct op_front_end *front_end;
    struct address local; /* where the client reached the broker */
    struct address peer;

    /* The rest is the layer's. */
    struct ops *ops;
    struct link link;
    bool closed;
    bool uses_master; /* it has been admitted for an operation that only a master performs */
    size_t job_count;
    struct link waiters; /* its pulls and pops that are not answered yet */
    size_t waiter_count;
    struct link memberships;
    size_t membership_count;
    struct recent_requests *recent_requests; /* NULL until it sends a message that wants a reply */
    struct principal
        client; /* with users: the last that it was admitted as; until then `ip` is 0 */
    bool several_clients;
};

struct op_caller;

/* Encodes the operation's typed result, which lasts only for this call. */
typedef void op_encoder(const struct op_caller *caller, const void *result, uint64_t wait_position);

/* Who asks, and where the answer goes. The layer copies it if the answer comes later. */
struct op_caller {
    struct op_session *session;
    struct principal principal;
    op_encoder *encode;
    uint64_t tag; /* the front end's own, such as a request's opaque and flags */
    bool one_way; /* the answer is discarded, so it waits for no commit */
};

/* Where a refused request should go instead. An address is zero if it is not known. */
struct redirect {
    struct bytes broker_name;
    struct address master;       /* its main port */
    struct address master_http;  /* its HTTP port */
    const struct address *nodes; /* with REASON_WRONG_GROUP: the main ports of that group's nodes */
    size_t node_count;
};

struct op_refusal {
    const struct error *error; /* its `reason` is an enum reason */
    struct redirect redirect;  /* for REASON_NOT_MASTER and REASON_WRONG_GROUP */
};

enum output_room {
    OUTPUT_ROOM,
    OUTPUT_ROOM_LATER, /* the output of all sessions together is at its limit */
    OUTPUT_ROOM_NONE,  /* this peer is not reading what it is sent */
};

struct op_front_end {
    void (*refuse)(const struct op_caller *caller, const struct op_refusal *refusal,
                   uint64_t wait_position);
    /* The layer holds a reference for each answer that is still to come. */
    void (*retain)(struct op_session *session);
    void (*release)(struct op_session *session);
    /* Whether that many bytes of messages may be encoded for the session now. */
    enum output_room (*room_for)(struct op_session *session, size_t bytes);
    /* What the broker sends unasked (pushes.h). NULL for a front end that cannot. */
    const struct op_pushes *pushes;
    /* The session's user has lost a right in a reload. The front end must close the session if it
     * is a member of a group or waits for an answer. May be NULL if no caller is ever a user. */
    void (*evict)(struct op_session *session, const char *reason);
};

/* The wait position of an answer is NEVER if this node can no longer commit. Such an answer must
 * not be sent. */
enum op_progress {
    OP_TAKEN, /* exactly one of `encode` and `refuse` has been called, or will be */
    OP_RETRY, /* nothing has happened: offer the same request again on a later turn */
};

enum op_progress ops_call(struct ops *ops, const struct op_caller *caller,
                          const struct op_request *request);

/* Starts the look-ups that a later call will need, so that many requests share one wait. */
void ops_prefetch(struct ops *ops, const struct op_request *request);

/* Adds to `principal`, whose `ip` is set, what the credentials prove. */
enum status ops_identify(struct ops *ops, const struct credentials *credentials,
                         struct principal *principal, struct error *error);

void op_session_open(struct ops *ops, struct op_session *session);
/* Abandons what the session waits for. No answer is given to it afterwards, but references are
 * still released, some of them on a later turn. Harmless if it is closed already. */
void op_session_close(struct ops *ops, struct op_session *session);

/* The address at which this client is to reach the broker. */
struct address op_session_broker_address(const struct op_session *session);

/* How far the log is committed, and whether this node is a master that takes sends. */
uint64_t ops_committed(const struct ops *ops);
bool ops_serving(const struct ops *ops);

/* Whether this node is in a broker group, and whether it refuses all that is for a master. */
bool ops_replicated(const struct ops *ops);
bool ops_not_master(const struct ops *ops);

/* Rises with every look-up that has to wait for the disk. */
uint64_t ops_lookup_count(const struct ops *ops);

/* ---- ops_call in its three steps ----
 *
 * For a front end that decodes the rest of a request only once its caller has been admitted. */

/* Which commit an answer waits for. */
enum op_barrier {
    BARRIER_DEFAULT,   /* BARRIER_NONE for an operation of any node, and otherwise BARRIER_LOG */
    BARRIER_LOG,       /* the whole log; in a group, its commit proves that this is the master */
    BARRIER_TOPICS,    /* the last change to a topic */
    BARRIER_ROUTES,    /* the same, but none unless the node takes sends */
    BARRIER_NOT_STUCK, /* the end of the log, but none if the log cannot be committed */
    BARRIER_SEEN,      /* the call's `seen`, which the core has given for what was read */
    BARRIER_NONE,
};

/* One request on its way through the layer. Front ends only provide the space. */
struct op_call {
    struct ops *ops;
    struct core *core;
    struct op_caller caller;
    const struct op_request *request; /* NULL in a copy that is kept for a later answer */
    enum op_barrier barrier;
    uint64_t seen;
    struct send_permit permit;
    bool only_routes; /* it is admitted only to learn whether it is another broker group's */
};

/* Checks back-pressure, rights and the node's role. `credentials` may be NULL. They are verified
 * only if the operation needs them, and not while it waits. `head` is borrowed until ops_end. */
enum status ops_admit(struct ops *ops, struct op_call *call, const struct op_caller *caller,
                      const struct op_request *head, const struct credentials *credentials,
                      struct error *error);

/* Routes and performs an admitted request, which must name what was admitted. */
enum status ops_run(struct op_call *call, const struct op_request *request, op_encoder *encode,
                    struct error *error);

/* Takes the first failure of those two steps or of the decoding in between, and refuses with it. */
enum op_progress ops_end(struct op_call *call, enum status status, const struct error *error);
