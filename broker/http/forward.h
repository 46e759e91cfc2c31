/* forward.h: an HTTP request that masters elsewhere answer. It has one part for each request that
 * is made on its behalf, and a part's request is written anew from the exchange. */
#pragma once

#include "broker/forward/hop.h"
#include "broker/http/routes.h"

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

    json_t *context; /* its starter's; freed with it */
    unsigned http_status;
    struct buffer content;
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
    const json_t *query;
    const json_t *body;
};

/* The exchange owns the part, and waits until one of its parts replies. */
struct part *part_start(struct exchange *exchange, struct part_request request);

/* Ends a part that has not ended, as one whose time is up. `ended` is not called. */
void part_give_up(struct part *part);

void part_destroy(struct part *part);

/* The JSON of its response, for the caller to free; NULL if it has none. */
json_t *part_json(const struct part *part);

/* Sends the part's response to the client. */
void part_reply(struct part *part);

/* Forwards a request that this node has refused with that error. False if the refusal stands. */
bool exchange_forward(struct exchange *exchange, const struct error *error);

/* forward_items.c: the first notes `exchange->item`, and the second forwards all that are noted. */
void exchange_set_item_aside(struct exchange *exchange, struct bytes group);
void exchange_forward_items(struct exchange *exchange);

/* connection.c: an encoder's work is done, or a part's `ended`. */
void exchange_proceed(struct exchange *exchange);
