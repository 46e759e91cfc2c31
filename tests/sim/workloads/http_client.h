/* http_client.h: a connection to a node's HTTP port, from its own host, over a stream that arrives
 * in arbitrary pieces. */
#pragma once

#include "tests/sim/engine/node.h"

struct http_client {
    struct sim *sim;
    struct stream_end *end;
    struct buffer input;
    struct buffer response; /* the latest, with a NUL after it */
    bool ended;
};

struct http_client http_connect(struct node *node);
void http_disconnect(struct http_client *client);

void http_send_text(struct http_client *client, const char *text);

/* `line` is the method and the target, and `body` is JSON. */
void http_send(struct http_client *client, const char *line, const char *body);

/* Whether another whole response has come, which is then in `response`. */
bool http_take_response(struct http_client *client);
