/* callbacks.h: making, changing, listing and deleting callbacks. A callback is a consumer group of
 * the same name, so each request names it as `head.group`.
 *
 * The definition of a request's callback is in the log, as a part of that group. The front end in
 * broker/callbacks runs what the catalog and the callbacks file define. If both define a name, the
 * file's callback is the one that runs. */
#pragma once

#include "broker/config/callback_config.h"
#include "broker/ops/ops.h"

/* OP_LIST_CALLBACKS takes a plain op_request, and gives JSON: {"callbacks": [...]}, or only the one
 * that the request names. Fails with STATUS_NOT_FOUND if there is none of that name.
 *
 * OP_DELETE_CALLBACK takes a plain op_request, deletes the callback with its consumer group, and
 * gives NULL. It is harmless if there is none, and fails for a callback of the file. */

#define CALLBACK_BACK_OFF_MS_MAX HOUR_MS /* before its jitter */

enum callback_change {
    CALLBACK_PUT,    /* makes it, or replaces all keys but `secret`, `from` and `paused` */
    CALLBACK_PATCH,  /* changes the given keys */
    CALLBACK_ROTATE, /* gives it a new secret. The keys are `overlap` and `secret` */
    CALLBACK_COPY,   /* takes another broker group's definition, unless it has a newer one */
    CALLBACK_CHANGE_COUNT
};

/* Such as "put". */
extern const char *const callback_change_names[CALLBACK_CHANGE_COUNT];

/* OP_SET_CALLBACK gives a callback_result. It needs FORMAT_LEVEL_2. */
struct set_callback_request {
    struct op_request head;
    enum callback_change change;
    json_t *keys;            /* may be NULL */
    struct bytes definition; /* for CALLBACK_COPY, as callback_seal.h writes it */
};

struct callback_result {
    json_t *report;          /* as in the list; with `secret` if this request has generated one */
    struct bytes definition; /* sealed, for the other broker groups; empty without etcd */
};

struct op_call;

/* Whether the request's consumer group is that of a callback. */
bool op_group_is_callback(const struct op_call *call);

/* ---- For the front end that runs callbacks ---- */

/* What the operations ask of it. */
struct callback_runner {
    const callback_config_list *file; /* never NULL */
    /* An array of those that run now, or of the one with that name if its `data` is not NULL. */
    json_t *(*describe)(struct callback_runner *runner, struct bytes name, bool with_urls);
    bool can_post; /* false if the node started with settings that allow no callback */
};

/* Borrows `runner` for as long as operations are called. */
void ops_set_callback_runner(struct ops *ops, struct callback_runner *runner);

/* Rises whenever the log makes, changes or deletes a callback. */
uint64_t ops_callback_changes(const struct ops *ops);

/* Adds the log's callbacks to `configs`, but for the names that it has already. */
void ops_add_logged_callbacks(const struct ops *ops, callback_config_list *configs);

/* Fails if this node's callback-hosts does not allow the callback, as after a change of setting. */
enum status ops_check_callback_host(const struct ops *ops, const struct callback_config *config,
                                    struct error *error);

/* Whether its consumer group has ever asked for messages of its topic. */
bool ops_callback_has_begun(const struct ops *ops, const struct callback_config *config);

/* Whether an operator has paused its consumer group. */
bool ops_callback_group_paused(const struct ops *ops, const struct callback_config *config);

/* The first back-off of the callback of that name; 0 if there is none. */
uint64_t ops_callback_back_off_ms(const struct ops *ops, struct bytes name);

/* How many broker groups share a callback's rate. */
uint64_t ops_callback_sharers(const struct ops *ops);

/* From 0 to `limit` - 1, from the broker's seed. */
uint64_t ops_random_below(struct ops *ops, uint64_t limit);

/* As health_issue_set, for HEALTH_CALLBACK. */
void ops_set_callback_issue(struct ops *ops, const struct error *reason);
