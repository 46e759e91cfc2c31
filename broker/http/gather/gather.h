/* gather.h: an HTTP request that concerns all broker groups. The node that the client has reached
 * makes the same request of each group's master, its own included, and combines the responses.
 * table.c says how, for each operation that needs it. */
#pragma once

#include "broker/http/forward.h"

enum {
    GROUPS_ASKED_MAX = 256 /* more than a cluster may have */
};

struct gather;

struct gathering {
    /* Makes the first requests. NULL asks every broker group just what the client has asked. */
    void (*start)(struct gather *gather);
    /* Once all parts have ended. It replies, or unless `is_late`, may make more requests. */
    void (*finish)(struct gather *gather);
    /* The operation first runs on this node, and `result` starts as its JSON. */
    bool starts_here;
};

struct gather {
    struct exchange *exchange;
    const struct gathering *how;
    group_name_list groups;
    bool is_late; /* time is up, and the parts that had no response have been given up */

    bool has_met_move;

    /* For the functions of `how`. */
    size_t round;
    json_t *result;
    json_t *missing; /* the names of the broker groups that have not answered */
    uint64_t bound;
    size_t first_group;
    size_t tried_count;
};

/* ---- For connection.c ---- */

/* NULL if this node's broker group answers the request alone. */
const struct gathering *gathering_for(const struct exchange *exchange, enum op_id op);

/* `own` is this node's report if the gathering starts here, and otherwise NULL. */
void gathering_start(struct exchange *exchange, const struct gathering *how, const json_t *own);

/* Whether the response is a part of a gathering, and shows timers that are moving between groups.
 */
bool gathering_meets_move(const struct exchange *exchange);

/* Harmless for NULL. */
void gathering_end(struct gather *gather);

/* ---- For gatherings ---- */

#define PART_EACH(part, gather) LIST_EACH (part, &(gather)->exchange->parts, struct part, link)

static inline bool part_succeeded(const struct part *part)
{
    return part->http_status >= HTTP_STATUS_OK && part->http_status < HTTP_STATUS_BAD_REQUEST;
}

/* It may do better later, or at another master. */
static inline bool part_found_no_master(const struct part *part)
{
    return part->http_status >= HTTP_STATUS_INTERNAL_SERVER_ERROR ||
           part->http_status == HTTP_STATUS_MISDIRECTED_REQUEST;
}

/* `request` needs no group, and `ended` only if it is not to wait for all parts. */
struct part *gather_ask(struct gather *gather, const char *group, struct part_request request);
void gather_ask_all(struct gather *gather, struct part_request request);
void gather_drop_parts(struct gather *gather);

/* For a request that changes nothing. If a broker group finds fault with it, or none has what it
 * asks for, replies with that refusal and returns true. Otherwise notes the groups that have not
 * answered, and drops all parts but those that have succeeded. */
bool gather_refuse_read(struct gather *gather);

void gather_note_missing(struct gather *gather, const char *group);

/* Takes `object`, and replies with it. It says so if broker groups are missing. */
void gather_reply(struct gather *gather, json_t *object);

/* merge.c: adds one broker group's answer to the whole, which may take parts of it. */
void merge_share(json_t *whole, json_t *share, const char *group);

/* The sum of all parts that have succeeded. */
json_t *merge_parts(struct gather *gather);

/* reports.c */
extern const struct gathering gather_sum, gather_names, gather_node_report;
/* timers.c */
extern const struct gathering gather_timers;
/* dead_letters.c */
extern const struct gathering gather_dead_letters, gather_clearing;
/* changes.c */
extern const struct gathering gather_change, gather_topic_deletion, gather_callback;
/* Replies with a refusal and returns true, unless all broker groups have made the change. */
bool gather_refuse_change(struct gather *gather);
/* receive.c */
extern const struct gathering gather_receive;
void reply_no_messages(struct exchange *exchange);
