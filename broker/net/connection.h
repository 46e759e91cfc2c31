/* connection.h: what server.c and tls_conn.c need of connection.c. */
#pragma once

#include "broker/net/server.h"

/* Takes the socket, which is one of `net`. */
struct connection *connection_open(struct server *server, struct net *net, int socket,
                                   struct origin origin);

/* Whether its input is left unread until it has sent some of its output. */
bool connection_must_drain(const struct connection *connection);

/* Frees it without regard to references. */
void connection_destroy(struct connection *connection);

/* Has it flushed when the turn ends. */
void connection_touch(struct connection *connection);

/* Takes bytes that have arrived, decrypted if need be. */
void connection_take_in(struct connection *connection, struct bytes data);

/* Offers the handler the input that has been kept. */
void connection_resume(struct connection *connection);

/* Releases replies, and starts whatever send and receive it can. */
void connection_flush(struct connection *connection, uint64_t now_ms);
