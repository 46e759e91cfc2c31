/* request.h: what a request goes through before its handler sees it. */
#pragma once

#include "broker/http/parser.h"
#include "broker/http/routes.h"

/* Once the head is in: finds the route, copies the parameters and the credentials, and refuses what
 * must not be served. */
enum status request_accept(struct exchange *exchange, const struct request_head *head,
                           struct error *error);

/* origin.c: fails if a web page of another origin could be behind the request. */
enum status request_check_origin(struct exchange *exchange, const struct request_head *head,
                                 struct error *error);

/* inputs.c: these fail on a name that the route does not take, and on a value of the wrong type. */
enum status request_read_query(struct exchange *exchange, struct bytes query, struct error *error);
enum status request_read_body(struct exchange *exchange, struct bytes text, struct error *error);
enum status request_check_members(const struct input *inputs, json_t *object, struct error *error);

/* Borrows `name`, and unescapes the value into `exchange->values`, which must have the room. In a
 * query, a plus sign stands for a space. */
enum status request_add_parameter(struct exchange *exchange, struct bytes name,
                                  struct bytes escaped, bool in_query, struct error *error);
