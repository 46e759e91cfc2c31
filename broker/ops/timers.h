/* timers.h: operations on the pending timers of `head.topic`. */
#pragma once

#include "broker/ops/send.h"
#include "proto/remoting/codes.h"
#include "proto/remoting/listed_timer.h"

/* OP_CANCEL, OP_SHOW_TIMER and OP_MOVE_TIMER. Each fails with REASON_NOT_PENDING or
 * REASON_NO_TOPIC if there is no such timer. */
struct timer_request {
    struct op_request head;
    struct bytes key; /* `data` is NULL if the timer is named by its handle */
    struct bytes handle;

    struct bytes id;     /* of a cancel by key, so that a repeat of it succeeds too; may be empty */
    struct due_time due; /* of a move; it has either this or `fire` */
    bool fire;
};

/* What OP_CANCEL gives. */
struct cancel_result {
    struct bytes id; /* of the message, if it was named by handle */
};

/* OP_SHOW_TIMER gives a struct listed_timer, with its body. It waits until there is room for it. */

/* What OP_MOVE_TIMER gives. */
struct move_result {
    struct bytes handle;
    uint64_t due_ms;
};

enum {
    TIMER_PAGE_DEFAULT = 100
};

/* OP_TIMER_HISTORY takes a struct timer_request with a key. It gives a JSON object, as a borrowed
 * `const json_t *`, which docs/reference/protocol.md describes. */

/* Which of a topic's timers a request is about. A text whose `data` is NULL is not given. */
struct narrowing {
    struct bytes prefix; /* of the business key */
    struct bytes tag;
    uint64_t from_ms;
    uint64_t until_ms; /* exclusive; NEVER for no end */
    bool has_within;   /* the end is instead `within_ms` from now, and included */
    uint64_t within_ms;
};

/* OP_LIST_TIMERS, in firing order. It gives a struct timer_page. */
struct list_timers_request {
    struct op_request head;
    struct bytes cursor; /* from the page before; if empty, the list starts at `from_ms` */
    struct narrowing narrowing;
    uint64_t limit; /* 1 to TIMER_PAGE_MAX */
    bool bodies;
};

struct timer_page {
    struct bytes timers; /* take them one by one with listed_timer_decode */
    struct bytes cursor; /* empty on the last page */
    uint64_t log_end;    /* the page is true as of this log position */
};

/* OP_COUNT_TIMERS, of `head.topic` or else of all topics. It gives a struct timer_histogram. */
struct count_timers_request {
    struct op_request head;
    struct bytes edges; /* rising times in milliseconds, joined by commas; may be empty */
    bool paged;         /* count only about 100 topics, starting at the id `from` */
    int64_t from;
    const struct narrowing *narrowing; /* may be NULL; if it narrows anything, it needs a topic */
};

struct timer_histogram {
    const int64_t *counts; /* before the first edge, between each two, and from the last on */
    size_t count;
    uint32_t next; /* if paged: `from` for the next page; 0 after the last */
    bool narrowed;
};

/* OP_CANCEL_TIMERS and OP_FIRE_TIMERS, of the timers that were pending when the request came. Each
 * gives a struct bulk_result. A fire goes in firing order, and leaves alone what is due already. */
struct bulk_request {
    struct op_request head;
    struct narrowing narrowing;
    bool all;            /* must be set if nothing narrows it */
    bool dry_run;        /* only count them */
    uint64_t limit;      /* 0 for none */
    struct bytes cursor; /* to go on from an answer that reached its limit */
};

struct bulk_result {
    uint64_t count;
    struct bytes cursor; /* empty unless it has stopped at its limit */
};
