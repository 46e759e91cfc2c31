/* json.h: JSON bodies of requests and replies, through jansson. */
#pragma once

#include "broker/remoting/request.h"
#include "broker/util/json_bytes.h"

enum {
    JSON_BODY_BYTES_MAX = 4 * MIB
};

/* The request's body, which must be an object. The caller releases it. */
enum status request_json(const struct request *request, json_t **body, struct error *error);

/* A string member; `data` is NULL if there is none. */
struct bytes json_member_text(const json_t *object, const char *name);

void json_set_count(json_t *object, const char *name, uint64_t count);

/* For an operation that gives a JSON report. */
op_encoder encode_json;

/* Takes `body`. */
void reply_json(struct reply_target caller, json_t *body);

/* For this broker group's share of the cluster's timers. The reply says if any are moving, since a
 * client that asks the groups one by one may then miss some. */
struct frame_writer reply_begin_share(struct reply_target caller);
void reply_json_share(struct reply_target caller, json_t *body);
