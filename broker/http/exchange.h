/* exchange.h: one HTTP request and its response, as a route's handler sees them.
 *
 * A handler either replies, or fails, or calls one operation. The operation's encoder then replies,
 * now or on a later turn. If the encoder does not, the handler runs again on the next turn, which
 * is how a route makes several calls. The response leaves once all that they saw is committed. */
#pragma once

#include <llhttp.h>

#include "broker/http/server.h"
#include "broker/ops/ops.h"
#include "broker/util/message_json.h"

enum {
    PARAMETERS_MAX = 8,
    SMALL_RESPONSE_BYTES = 16 * KIB, /* up to this, one is sent however short memory is */
};

/* Why a request failed: an HTTP status, and a word for programs. */
enum fault {
    FAULT_BY_ERROR, /* its reason and status decide */
    FAULT_INVALID,
    FAULT_UNAUTHORIZED,
    FAULT_FORBIDDEN,
    FAULT_NOT_FOUND,
    FAULT_NOT_PENDING,
    FAULT_WRONG_METHOD,
    FAULT_CONFLICT,
    FAULT_TOO_LARGE,
    FAULT_HEAD_TOO_LARGE,
    FAULT_WRONG_TYPE,
    FAULT_WRONG_GROUP,
    FAULT_INTERNAL,
    FAULT_NOT_MASTER,
    FAULT_UNAVAILABLE,
    FAULT_NO_ANSWER,
};

struct http_server {
    struct server server;
    struct http_options options;
    size_t long_poll_count;
    size_t receive_count;  /* of those that were gathered, so that each begins at another group */
    struct buffer content; /* of the response that is being written */
    uint64_t date_s;       /* the time that `date` shows */
    char date[64];         /* the Date header */
};

struct parameter {
    struct bytes name;
    struct bytes value;
};

struct exchange;

/* Takes an operation's typed result, which lasts only for the call. */
typedef void exchange_encoder(struct exchange *exchange, const void *result);

struct exchange {
    struct http_server *http;
    struct connection *connection;

    const struct route *route;
    struct parameter parameters[PARAMETERS_MAX]; /* of the path and the query, unescaped */
    size_t parameter_count;
    struct buffer values; /* that the parameters point into */
    struct buffer login;  /* "user:password"; empty without credentials */
    json_t *body;         /* NULL, or an object with the route's members, of the right types */
    bool omits_content;   /* the method is HEAD */
    bool omits_challenge; /* a script asks for the password, so the browser must not */
    bool is_http_1_0;
    bool keep_alive;

    /* For a handler. */
    uint64_t deadline_ms; /* monotonic: for all of its calls and their commit together */
    json_t *gathered;     /* this and the next keep what it needs from one call to the next */
    uint64_t cursor;
    /* If set, these two are called in place of sending a refusal or a 504, and must reply. */
    void (*on_refusal)(struct exchange *exchange, const struct op_refusal *refusal);
    void (*on_timeout)(struct exchange *exchange);

    struct bulk *bulk; /* NULL unless the request has many items: see bulk.h */
    size_t item;       /* the one whose call is being made or answered */

    json_t *foreign_items; /* this and the next are for forward.h */
    struct link parts;
    struct gather *gather;                    /* NULL unless it concerns all broker groups */
    void (*alarm)(struct exchange *exchange); /* may be NULL */
    uint64_t alarm_ms;
    uint64_t wait_ends_ms; /* of a long poll */
    enum op_id op;         /* of the call under way, as is the next */
    exchange_encoder *encode;
    uint64_t wait_position;
    size_t
        wanted_room; /* the call is not repeated, with its read of the message, until this fits */
    bool has_called; /* an operation has taken the request, so it may have had an effect */
    bool is_long_poll;
    bool answered;
    enum fault fault;
    struct buffer allowed; /* the methods that the path takes, if not this one */
};

/* ---- exchange.c: the request ---- */

/* Frees what the request owns, and readies the exchange for the connection's next. */
void exchange_reset(struct exchange *exchange);

/* `data` is NULL if there is none. */
struct bytes exchange_parameter(const struct exchange *exchange, const char *name);
struct bytes exchange_text(const struct exchange *exchange, const char *member);

/* `fallback` if the query or the body has none. */
int64_t exchange_query_number(const struct exchange *exchange, const char *name, int64_t fallback);
int64_t exchange_number(const struct exchange *exchange, const char *member, int64_t fallback);
bool exchange_query_flag(const struct exchange *exchange, const char *name);
bool exchange_flag(const struct exchange *exchange, const char *member);

/* Of the query or the body. Leaves `*value` alone if there is none, and fails if it is negative. */
enum status exchange_unsigned(const struct exchange *exchange, const char *name, uint64_t *value,
                              struct error *error);

/* Leaves `*duration_ms` alone if the body has no such member. */
enum status exchange_duration(const struct exchange *exchange, const char *member,
                              uint64_t *duration_ms, struct error *error);

/* The head of a typed request, with the parameters `topic` and `group`. */
struct op_request exchange_op(const struct exchange *exchange, enum op_id op);

uint64_t exchange_now_ms(const struct exchange *exchange); /* monotonic */

/* ---- connection.c: operations ---- */

/* Returns what the handler then returns: STATUS_WOULD_BLOCK if nothing has happened and the handler
 * must run again. A refusal is answered without the handler. */
enum status exchange_call(struct exchange *exchange, const struct op_request *request,
                          exchange_encoder *encode);

/* Counts the request as a long poll, and adds `wait_ms` to its deadline. Fails if there are too
 * many. Does nothing the second time. */
enum status exchange_begin_long_poll(struct exchange *exchange, uint64_t wait_ms,
                                     struct error *error);

/* ---- response.c ---- */

/* An empty buffer to write the content into, for exchange_reply. */
struct buffer *exchange_content(struct exchange *exchange);

/* Sends that content. If memory for responses is short, a large answer to a GET becomes a 503.
 * Other answers are always sent, because a 503 promises that nothing was changed. */
void exchange_reply(struct exchange *exchange, unsigned http_status, const char *content_type);

/* The same however short memory is. `content_type` is NULL if there is no content. */
void exchange_send(struct exchange *exchange, unsigned http_status, const char *content_type);

void exchange_reply_bytes(struct exchange *exchange, const char *content_type,
                          struct bytes content);
/* Takes `object`. */
void exchange_reply_json(struct exchange *exchange, json_t *object);
/* An encoder that replies with 204. */
void exchange_reply_empty(struct exchange *exchange, const void *result);

/* Sends the error, with the status that `exchange->fault` or else the error calls for. */
void exchange_refuse(struct exchange *exchange, const struct op_refusal *refusal);

/* Appends the error's JSON to `out`, and returns its HTTP status. */
unsigned refusal_write(struct buffer *out, enum fault fault, const struct op_refusal *refusal);

/* For a handler that fails with a fault that its error does not tell. Returns the error's status.
 */
enum status exchange_fail(struct exchange *exchange, enum fault fault, const struct error *error);

/* Whether a response of that size fits the memory for responses now. */
bool exchange_has_room(const struct exchange *exchange, size_t bytes);
