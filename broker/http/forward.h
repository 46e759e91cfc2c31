/* forward.h: an HTTP request that masters elsewhere answer. It has one part for each request that
 * is made on its behalf, and a part's request is written anew from the exchange. */
#pragma once

#include "broker/forward/hop.h"
#include "broker/http/routes.h"

#define MOVING_HEADER "DueMQ-Moving: yes\r\n" /* only between nodes */

enum part_state {
    PART_UNWRITTEN,
    PART_WRITTEN,
    PART_ENDED, /* it has a response: the far node's, or one that says why there is none */
};

struct part {
    struct hop hop; /* it names the broker group */
    struct exchange *exchange;
    struct link link;
    enum part_state state;
    struct buffer request;
    bool is_repeatable;
    size_t repeat_count;

    size_t taken_count; /* for its starter, as is the next */
    json_t *context;    /* freed with it */
    unsigned http_status;
    bool is_moving; /* the response has MOVING_HEADER */
    struct buffer content;
    size_t counted_content;
    /* Called once it has ended. It replies, or else waits for other parts, or starts more. */
    void (*ended)(struct part *part);
};

struct part_request {
    struct bytes group;
    void (*ended)(struct part *part);
    bool one_group; /* the far node answers for its own broker group alone */
    /* Each replaces what the client has sent, unless it is NULL. A parameter of the query that is
     * null in `query` is left out, and one that is not in it stays. */
    const char *method;
    const char *last_segment; /* of the path, with its slash */
    const json_t *query;
    const json_t *body;
};

/* The exchange owns the part, and waits until one of its parts replies. */
struct part *part_start(struct exchange *exchange, struct part_request request);

/* Ends a part that has not ended, as one whose time is up. `ended` is not called. */
void part_give_up(struct part *part);

/* Asks for the response to a written long poll now. False if the master has not been sent it yet,
 * and now never will be. */
bool part_hasten(struct part *part);

void part_destroy(struct part *part);

/* The JSON of its response, for the caller to free; NULL if it has none. */
json_t *part_json(const struct part *part);

/* Sends the part's response to the client. */
void part_reply(struct part *part);

/* Health and metrics describe the node itself. */
static inline bool route_spans_cluster(const struct route *route)
{
    return bytes_start_with(bytes_of_text(route->path), BYTES("/v1/"));
}

/* Forwards a request that this node has refused with that error. False if the refusal stands. */
bool exchange_forward(struct exchange *exchange, const struct error *error);

/* forward_items.c: the first notes `exchange->item`, and the second forwards all that are noted. */
void exchange_set_item_aside(struct exchange *exchange, struct bytes group);
void exchange_forward_items(struct exchange *exchange);

/* connection.c: calls `alarm` after that time, unless the exchange is over or another is set. It
 * may do what a part's `ended` may. */
void exchange_set_alarm(struct exchange *exchange, uint64_t after_ms,
                        void (*alarm)(struct exchange *exchange));

/* connection.c: an encoder's work is done, or a part's `ended`. */
void exchange_proceed(struct exchange *exchange);
