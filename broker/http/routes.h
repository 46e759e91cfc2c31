/* routes.h: what the HTTP port serves. openapi.yaml describes every route but the pages. */
#pragma once

#include "broker/http/exchange.h"
#include "broker/ops/send.h"

enum input_type {
    INPUT_TEXT,
    INPUT_ANY_TEXT, /* may be empty */
    INPUT_NUMBER,
    INPUT_FLAG,
    INPUT_OBJECT,
    INPUT_ARRAY
};

/* A parameter of a query, or a member of a body. A list ends with one that has no name. */
struct input {
    const char *name;
    enum input_type type;
    bool chooses; /* without any such member, the request applies to all */
};

enum route_kind {
    ROUTE_API,
    ROUTE_PROBE, /* for anyone, even without TLS; needs no slot, and closes the connection */
    ROUTE_PAGE,  /* the same for everyone, so another site may link to it */
};

/* Replies, calls an operation, or returns a failure to be answered with: see exchange.h. */
typedef enum status route_handler(struct exchange *exchange, struct error *error);

struct route {
    const char *method;
    const char *path; /* a {segment} is a parameter */
    route_handler *serve;
    enum op_id op; /* for a handler that serves several routes */
    const struct input *query;
    const struct input *members; /* NULL unless it takes a body */
    enum route_kind kind;
    /* For serve_bulk: the handler of each item, and its members, as either `query` or `members`. */
    const struct route *item;
};

/* Ends with one that has no path. */
extern const struct route routes[];

/* api/reports.c */
route_handler serve_health, serve_master_health, serve_index, serve_openapi, serve_report,
    serve_one, serve_set_topic, serve_delete_topic, serve_delete_group;
/* api/health.c */
route_handler serve_cluster_health, serve_cluster_rates;
/* api/schedule.c */
route_handler serve_send, serve_cancel, serve_move;
/* From the body's delay, delayMs, at or dueMs. Leaves `*due` alone if it has none. */
enum status exchange_due(const struct exchange *exchange, struct due_time *due,
                         struct error *error);
exchange_encoder exchange_reply_moved;
/* api/controls.c */
route_handler serve_control_topic, serve_change_timer, serve_preview;
/* bulk.c */
route_handler serve_bulk;
/* api/timers.c */
route_handler serve_timers, serve_timer, serve_timer_history, serve_counts, serve_change_timers;
/* api/consume.c */
route_handler serve_receive, serve_ack, serve_extend;
/* api/group_control.c */
route_handler serve_control_group;
/* api/dead_letters.c */
route_handler serve_dead_letters, serve_clear_dead_letters;
/* api/callbacks.c */
route_handler serve_callbacks, serve_set_callback, serve_delete_callback;
/* api/moves.c */
route_handler serve_move_keys;
/* api/metrics.c */
route_handler serve_metrics;
/* console/pages.c */
route_handler serve_page;
