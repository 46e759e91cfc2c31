/* server.h: TCP connections on the event loop, with or without TLS, for any protocol.
 *
 * The server accepts connections, passes their bytes to a `struct connection_handler`, and holds
 * each reply until the log is committed far enough. It also keeps one peer from harming another: a
 * peer that does not read its replies is not read from, and when buffers run short, peers that sit
 * on a half-sent request or an unread reply are closed.
 *
 * A new connection is unadmitted. Its handler admits it to one of the `connections_max` client
 * slots, or marks it as a trusted node, which needs no slot. `spare_connections` more sockets are
 * allowed, so that nodes can always connect. When those run out, the connection that has been
 * unadmitted longest is closed. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/io/net.h"
#include "base/logger.h"
#include "base/wheel.h"
#include "proto/security/tls.h"

enum {
    SERVER_LISTENERS_MAX = 4,
    SERVER_STALL_MS = 2000, /* how long a peer may sit on a buffer while others need one */
    CONNECTION_OUTPUT_BYTES_MAX = 2 * MIB, /* unsent; with more, a connection is congested */
    SERVER_SPARE_CONNECTIONS = 128         /* of the main port */
};

/* Replies up to `end` of the held buffer wait for the log to be committed up to `position`. */
struct hold {
    uint64_t position;
    size_t end;
};

enum wire {
    WIRE_UNKNOWN, /* its first byte will tell */
    WIRE_PLAIN,
    WIRE_TLS
};

/* Who is behind a connection. Zeroed, it is a socket of this node's. Otherwise it is a stream on
 * which another node forwards a client's requests. */
struct origin {
    uint8_t hops; /* how many nodes have forwarded it */
    bool is_http;
    bool knows_secret; /* the client has proved that to the first node */
    bool one_group;    /* an earlier node asks each broker group, so this one answers for itself */
    struct address peer;
    struct address local;
};

/* The first member of the struct that a handler keeps for each peer. */
struct connection {
    struct server *server;
    struct address local;
    struct address peer;
    struct origin origin;
    enum wire wire;
    bool closed;
    const char *reason; /* why it was closed, during the handler's `closed`; may be NULL */

    const struct connection_handler *handler;
    void *context; /* for the HTTP/2 handler, which has no struct around the connection */
    /* What the handler keeps in buffers of its own. connection_recount adds it to the totals. */
    size_t handler_input_bytes;
    size_t handler_output_bytes;

    /* The rest is private to the server. */
    bool may_be_http2; /* its first bytes will tell */
    struct net *net;
    int socket;
    size_t references;
    struct net_op receive;
    struct net_op send;
    bool receiving;
    bool is_client; /* it has a client slot */
    bool paused;
    bool input_ended;          /* the peer has shut down its side */
    bool finishing;            /* it closes once its output has been sent */
    struct tls_conn *tls_conn; /* with TLS, until closed */

    struct buffer input;
    size_t wanted_bytes; /* the handler is not called until `input` has this many */
    struct buffer held;  /* replies that wait for a commit */
    ARRAY(struct hold) holds;
    struct buffer ready; /* replies that may be sent */
    struct buffer sending;
    size_t sent;
    size_t counted_input; /* its part of the server's totals */
    size_t counted_output;

    uint64_t heard_ms;
    uint64_t reading_ms; /* since when a large request has been free to arrive */
    uint64_t sending_ms;
    struct wheel_timer deadline;

    /* Its links in the server's lists of the same names. */
    struct link all;
    struct link unadmitted;
    struct link touched;
    struct link waiting;
    struct link holding;
    struct link large_inputs;
    struct link senders;
};

enum handled {
    HANDLED,            /* the first `*size` bytes are consumed; call again with the rest */
    HANDLED_INCOMPLETE, /* call again once there is more: `*size` bytes in all, if that is set */
    HANDLED_LATER,      /* call again next turn with the same input, and read nothing meanwhile */
    HANDLED_BADLY,      /* close the connection: the error says why */
};

/* What a protocol does with its connections. */
struct connection_handler {
    size_t connection_bytes; /* allocated and zeroed for each connection */
    /* `input` is all that has arrived and is not consumed, and may be empty. `*size` starts at 0.
     */
    enum handled (*consume)(struct connection *connection, struct bytes input, size_t *size,
                            struct error *error);
    void (*closed)(struct connection *connection);

    /* The rest may be NULL. */
    void (*opened)(struct connection *connection);
    /* All of the connection's held replies are now committed. */
    void (*released)(struct connection *connection);
    /* The time from connection_set_deadline has come. Replaces the server's idle time-out. */
    void (*expired)(struct connection *connection);
    /* The peer will send no more. Returns whether to answer what it has sent before closing. */
    bool (*input_ended)(struct connection *connection);
    /* For the end that asks. If it stopped reading the answers because its requests are not read,
     * the two ends would wait for each other. */
    bool reads_when_congested;
};

/* The host may replace the contexts between turns. */
struct server_tls {
    struct tls_context *accepting; /* NULL: a handshake is refused */
    struct tls_context *dialling;  /* NULL: it dials without TLS */
    bool enforced;                 /* a plain connection is refused */
    bool http2_only;               /* a handshake is refused unless it asks for HTTP/2 */
};

/* The file descriptors that the process's listening servers share. */
struct socket_pool {
    size_t size;
    size_t used;
};

struct server_options {
    struct net *net;
    struct clock *clock;
    const struct logger *logger;
    const struct connection_handler *handler;
    /* May be NULL. If a connection begins with HTTP/2's preface, `handler` is told that it has
     * closed, and this one that it has opened. */
    const struct connection_handler *http2_handler;
    const struct server_tls *tls; /* NULL for none */
    bool allows_plain;            /* even if TLS is enforced, which is then the handler's job */
    int listeners[SERVER_LISTENERS_MAX];
    size_t listener_count;  /* 0 for a server that only dials */
    size_t connections_max; /* client slots */
    size_t spare_connections;
    const char *limit_name;   /* the setting behind `connections_max`, for messages */
    struct socket_pool *pool; /* NULL if only `connections_max` limits it */
    uint64_t idle_timeout_ms;
    size_t buffer_bytes; /* for all large inputs, and as much again for all output */
};

struct acceptor {
    struct server *server;
    struct net_op accept;
    bool accepting;
};

struct server {
    struct server_options options;
    struct acceptor acceptors[SERVER_LISTENERS_MAX];
    uint64_t accept_again_ms; /* NEVER once it has stopped listening */
    uint64_t complained_ms;
    struct wheel *deadlines;

    size_t connection_count;
    size_t client_count;
    size_t input_bytes; /* of large inputs, and of what handlers keep */
    size_t output_bytes;
    uint64_t committed;
    bool unpaused; /* a connection with input has been unpaused since server_resume began */
    size_t handshake_count;
    struct buffer decrypted; /* scratch */

    struct link all;        /* closed ones too, until their last reference goes */
    struct link unadmitted; /* with no slot and not trusted, oldest first */
    struct link touched;    /* to be flushed when the turn ends */
    struct link waiting;    /* whose handler is called again next turn */
    struct link holding;    /* with replies that wait for a commit */
    struct link senders;    /* with a send under way, oldest first */
    /* In the middle of a large request, oldest first. Unadmitted connections are in the second
     * queue, so that many of them that stall do not hold up the clients. */
    struct link large_inputs[2];
    struct link handshakes;         /* TLS handshakes under way, oldest first */
    struct link pending_handshakes; /* those of them with input that waits for a turn */
};

/* `server` must not move until deinit. */
void server_init(struct server *server, struct server_options options);

/* Closes every connection, telling the handler. Operations under way must never complete. */
void server_close_all(struct server *server);

/* Frees the connections, whatever references remain. */
void server_deinit(struct server *server);

void server_stop_listening(struct server *server);

/* The connection may be written to at once, and closes if it cannot be made. */
enum status server_dial(struct server *server, struct address address,
                        struct connection **connection, struct error *error);

/* Each takes a stream of mux.h, for a connection like one that is dialled, or accepted. */
struct connection *server_open_stream(struct server *server, struct net *stream);
void server_accept_stream(struct server *server, struct net *stream, struct origin origin);

/* What the next node is to know of the connection's client. */
static inline struct origin connection_origin(const struct connection *connection)
{
    struct origin origin = connection->origin;
    origin.peer = connection->peer;
    origin.local = connection->local;
    return origin;
}

/* Early in a turn: calls the handlers of the waiting connections, and advances TLS handshakes. */
void server_resume(struct server *server);

/* Ends a turn: sends the replies that `committed` releases, starts receives, and closes idle and
 * stalled connections. Returns the monotonic time by which the next turn must run. */
uint64_t server_flush(struct server *server, uint64_t committed);

/* How many client slots there are now: `connections_max`, or fewer if the pool is short. */
size_t server_slots(const struct server *server);

/* Logs a warning, unless one was logged in the last 100 ms: a flood must not fill the disk. */
void server_complain(struct server *server, const char *action, struct address peer,
                     const char *reason);

/* Gives an unadmitted connection a client slot; does nothing to others. Fails if none is free. */
enum status connection_admit(struct connection *connection, struct error *error);

/* Frees the connection's slot, if it has one, and makes it the newest of the unadmitted. */
void connection_unadmit(struct connection *connection);

/* The connection needs no slot, and is never closed to make room. */
void connection_mark_trusted(struct connection *connection);

/* Where to append a whole reply that may leave once the log is committed up to `position`. Call it
 * anew for each reply. A reply that need not wait overtakes those that do, so a protocol that needs
 * its replies in order pauses until `released`. Output for a closed connection is discarded. */
struct buffer *connection_output(struct connection *connection, uint64_t position);

static inline bool connection_holds_output(const struct connection *connection)
{
    return connection->holds.count > 0;
}

/* Drops the replies that wait for a commit. */
void connection_discard_held(struct connection *connection);

/* `consume` is not called while the connection is paused. A little more is still read, so that a
 * peer that hangs up is noticed. After unpausing, it is called next turn if there is input, or in
 * any case with `even_if_empty`. */
void connection_pause(struct connection *connection);
void connection_unpause(struct connection *connection, bool even_if_empty);

/* The handler's `expired` is called at that monotonic time, unless another is set before. */
void connection_set_deadline(struct connection *connection, uint64_t deadline_ms);

/* Ignores all further input, and closes the connection once its output has been sent. */
void connection_finish(struct connection *connection);

/* Harmless if closed. A `reason` is logged as a warning. */
void connection_close(struct connection *connection, const char *reason);

/* The bytes written for it that have not been sent yet. */
size_t connection_backlog(const struct connection *connection);

/* Whether the peer is so far behind in reading that it should be given nothing large. */
bool connection_congested(const struct connection *connection);

/* Call it after writing something large, so that server_output_full knows at once. */
void connection_recount(struct connection *connection);

/* Whether nobody should be given anything large until some output has been sent. */
static inline bool server_output_full(const struct server *server)
{
    return server->output_bytes > server->options.buffer_bytes;
}

/* A reference keeps the struct, though not the connection, alive. */
void connection_retain(struct connection *connection);
void connection_release(struct connection *connection);
