#include "broker/net/tls_conn.h"

#include "broker/net/connection.h"

enum {
    HANDSHAKE_MS_MAX = 10000,
    HANDSHAKES_MAX = 1024, /* under way; one more closes the oldest */
    HANDSHAKE_STEPS_PER_TURN = 4,
};

struct tls_conn {
    struct connection *connection;
    struct tls *tls;      /* NULL until the first step of its handshake */
    struct buffer unread; /* what has arrived of the handshake, and waits for a turn */
    uint64_t started_ms;
    struct error failure; /* once set, the peer is told and the connection closed */

    /* Its links in the server's lists of the same names. */
    struct link handshakes;
    struct link pending_handshakes;
};

static struct tls_conn *create(struct connection *connection)
{
    struct tls_conn *tls_conn = NEW(struct tls_conn);
    tls_conn->connection = connection;
    tls_conn->started_ms = clock_monotonic_ms(connection->server->options.clock);
    connection->tls_conn = tls_conn;
    connection->wire = WIRE_TLS;
    return tls_conn;
}

void tls_conn_accept(struct connection *connection)
{
    struct server *server = connection->server;
    if (server->handshake_count == HANDSHAKES_MAX)
        connection_close(LIST_PEEK(&server->handshakes, struct tls_conn, handshakes)->connection,
                         "too many TLS handshakes are under way");
    list_push(&server->handshakes, &create(connection)->handshakes);
    server->handshake_count++;
}

void tls_conn_dial(struct connection *connection)
{
    struct address_text host = ip_show(connection->peer.ip);
    create(connection)->tls = tls_create(connection->server->options.tls->dialling, host.text);
}

static void end_handshake(struct tls_conn *tls_conn)
{
    tls_conn->connection->server->handshake_count -= link_listed(&tls_conn->handshakes);
    link_remove(&tls_conn->handshakes);
}

void tls_conn_destroy(struct connection *connection)
{
    struct tls_conn *tls_conn = connection->tls_conn;
    end_handshake(tls_conn);
    link_remove(&tls_conn->pending_handshakes);
    tls_destroy(tls_conn->tls);
    buffer_deinit(&tls_conn->unread);
    free(tls_conn);
    connection->tls_conn = NULL;
}

static void decrypt(struct tls_conn *tls_conn, struct bytes wire)
{
    struct connection *connection = tls_conn->connection;
    struct buffer *plain = &connection->server->decrypted;
    plain->size = 0;
    tls_receive(tls_conn->tls, wire, plain, &tls_conn->failure);
    if (tls_conn->failure.status == STATUS_UNSUPPORTED) {
        connection_close(connection, TLS_IS_DISABLED);
        return;
    }
    if (tls_ready(tls_conn->tls))
        end_handshake(tls_conn);
    connection_touch(connection);
    if (plain->size)
        connection_take_in(connection, buffer_bytes(plain));
}

void tls_conn_receive(struct connection *connection, struct bytes wire)
{
    struct tls_conn *tls_conn = connection->tls_conn;
    if (!link_listed(&tls_conn->handshakes)) {
        decrypt(tls_conn, wire);
        return;
    }
    buffer_append(&tls_conn->unread, wire);
    list_push(&connection->server->pending_handshakes, &tls_conn->pending_handshakes);
}

bool tls_conn_may_receive(const struct connection *connection)
{
    const struct tls_conn *tls_conn = connection->tls_conn;
    return !link_listed(&tls_conn->pending_handshakes) && tls_conn->failure.status == STATUS_OK;
}

void tls_conn_fill_sending(struct connection *connection)
{
    struct tls_conn *tls_conn = connection->tls_conn;
    struct error *failure = &tls_conn->failure;
    if (!tls_conn->tls)
        return;
    if (failure->status == STATUS_OK && tls_ready(tls_conn->tls)) {
        tls_send(tls_conn->tls, buffer_bytes(&connection->ready), &connection->sending, failure);
        buffer_deinit(&connection->ready);
    }
    tls_flush(tls_conn->tls, &connection->sending);
    if (failure->status != STATUS_OK && connection->sending.size == 0)
        connection_close(connection,
                         failure->status == STATUS_NOT_FOUND ? NULL : error_line(failure).text);
}

static void step_handshake(struct server *server, struct tls_conn *tls_conn)
{
    struct buffer unread = tls_conn->unread;
    tls_conn->unread = (struct buffer){0};
    if (!tls_conn->tls) {
        tls_conn->tls = tls_create(server->options.tls->accepting, NULL);
        if (server->options.http2_handler)
            tls_accept_http2(tls_conn->tls, server->options.tls->http2_only);
    }
    decrypt(tls_conn, buffer_bytes(&unread));
    buffer_deinit(&unread);
}

void tls_handshakes_step(struct server *server)
{
    for (int i = 0; i < HANDSHAKE_STEPS_PER_TURN && !list_empty(&server->pending_handshakes); i++)
        step_handshake(server,
                       LIST_POP(&server->pending_handshakes, struct tls_conn, pending_handshakes));

    LIST_EACH (tls_conn, &server->handshakes, struct tls_conn, handshakes) {
        if (clock_monotonic_ms(server->options.clock) < tls_conn->started_ms + HANDSHAKE_MS_MAX)
            break;
        connection_close(tls_conn->connection, "its TLS handshake has stalled");
    }
}

uint64_t tls_handshakes_next_ms(const struct server *server)
{
    if (!list_empty(&server->pending_handshakes))
        return 0;
    const struct tls_conn *oldest = LIST_PEEK(&server->handshakes, struct tls_conn, handshakes);
    return oldest ? oldest->started_ms + HANDSHAKE_MS_MAX : NEVER;
}
