#include "broker/net/connection.h"
#include "broker/net/tls_conn.h"

enum {
    ACCEPT_RETRY_MS = 100,
    COMPLAINT_INTERVAL_MS = 100,
    REVIEW_MS = 250,
};

static void on_accepted(struct net_op *op, int result);

void server_init(struct server *server, struct server_options options)
{
    static const struct server_tls no_tls;
    *server = (struct server){.options = options};
    if (!options.listener_count)
        server->options.pool = NULL;
    if (!options.tls)
        server->options.tls = &no_tls;
    for (size_t i = 0; i < options.listener_count; i++)
        server->acceptors[i] = (struct acceptor){.server = server, .accept.done = on_accepted};
    server->deadlines = wheel_create(clock_monotonic_ms(options.clock));
    list_init(&server->all);
    list_init(&server->unadmitted);
    list_init(&server->touched);
    list_init(&server->waiting);
    list_init(&server->holding);
    list_init(&server->senders);
    list_init(&server->handshakes);
    list_init(&server->pending_handshakes);
    for (size_t i = 0; i < COUNT_OF(server->large_inputs); i++)
        list_init(&server->large_inputs[i]);
}

void server_close_all(struct server *server)
{
    LIST_EACH (connection, &server->all, struct connection, all)
        connection_close(connection, NULL);
}

void server_deinit(struct server *server)
{
    LIST_EACH (connection, &server->all, struct connection, all)
        connection_destroy(connection);
    wheel_destroy(server->deadlines);
    buffer_deinit(&server->decrypted);
}

void server_complain(struct server *server, const char *action, struct address peer,
                     const char *reason)
{
    uint64_t now_ms = clock_monotonic_ms(server->options.clock);
    if (server->complained_ms && now_ms - server->complained_ms < COMPLAINT_INTERVAL_MS)
        return;
    server->complained_ms = now_ms;
    log_event(server->options.logger, LOG_WARNING, "%s from %s: %s", action,
              address_show(peer).text, reason);
}

size_t server_slots(const struct server *server)
{
    const struct server_options *options = &server->options;
    if (!options->pool)
        return options->connections_max;
    size_t others = options->pool->used - server->connection_count;
    return min_u64(options->connections_max,
                   minus_u64(options->pool->size, others + options->spare_connections));
}

static enum status refuse_connection(const struct server *server, struct error *error)
{
    return error_set(error, STATUS_BUSY, "the broker is at its limit of connections; raise %s",
                     server_slots(server) < server->options.connections_max
                         ? "ulimit -n"
                         : server->options.limit_name);
}

enum status connection_admit(struct connection *connection, struct error *error)
{
    struct server *server = connection->server;
    if (!link_listed(&connection->unadmitted))
        return STATUS_OK;
    if (server->client_count >= server_slots(server))
        return refuse_connection(server, error);
    link_remove(&connection->unadmitted);
    connection->is_client = true;
    server->client_count++;
    return STATUS_OK;
}

void connection_unadmit(struct connection *connection)
{
    if (connection->closed)
        return;
    connection->server->client_count -= connection->is_client;
    connection->is_client = false;
    link_remove(&connection->unadmitted);
    list_push(&connection->server->unadmitted, &connection->unadmitted);
}

void connection_mark_trusted(struct connection *connection)
{
    link_remove(&connection->unadmitted);
}

static struct origin origin_of_socket(struct net *net, int socket)
{
    struct origin origin = {0};
    net->addresses(net, socket, &origin.local, &origin.peer);
    return origin;
}

static void take_socket(struct server *server, struct net *net, int socket, struct origin origin)
{
    size_t count_max = server_slots(server) + server->options.spare_connections;
    struct connection *oldest = LIST_PEEK(&server->unadmitted, struct connection, unadmitted);
    struct error full;
    if (server->connection_count >= count_max) {
        refuse_connection(server, &full);
        if (oldest)
            connection_close(oldest, full.message);
    }

    if (server->connection_count < count_max) {
        connection_open(server, net, socket, origin);
        return;
    }
    server_complain(server, "refusing a connection", origin.peer, full.message);
    net->close(net, socket);
}

void server_accept_stream(struct server *server, struct net *stream, struct origin origin)
{
    take_socket(server, stream, 0, origin);
}

struct connection *server_open_stream(struct server *server, struct net *stream)
{
    return connection_open(server, stream, 0, (struct origin){0});
}

static void on_accepted(struct net_op *op, int result)
{
    struct acceptor *acceptor = CONTAINER_OF(op, struct acceptor, accept);
    struct server *server = acceptor->server;
    acceptor->accepting = false;
    if (result >= 0) {
        struct net *net = server->options.net;
        take_socket(server, net, result, origin_of_socket(net, result));
    } else if (server->accept_again_ms != NEVER) {
        struct error error;
        error_system(&error, -result, "cannot accept a connection");
        log_event(server->options.logger, LOG_WARNING, "%s", error_line(&error).text);
        server->accept_again_ms = clock_monotonic_ms(server->options.clock) + ACCEPT_RETRY_MS;
    }
}

void server_stop_listening(struct server *server)
{
    server->accept_again_ms = NEVER;
    for (size_t i = 0; i < server->options.listener_count; i++)
        server->options.net->shutdown(server->options.net, server->options.listeners[i]);
}

enum status server_dial(struct server *server, struct address address,
                        struct connection **connection, struct error *error)
{
    struct net *net = server->options.net;
    int socket = net->dial(net, address);
    if (socket < 0)
        return error_system(error, -socket, "cannot dial %s", address_show(address).text);
    *connection = connection_open(server, net, socket, origin_of_socket(net, socket));
    (*connection)->peer = address;
    (*connection)->wire = WIRE_PLAIN;
    if (server->options.tls->dialling)
        tls_conn_dial(*connection);
    return STATUS_OK;
}

void server_resume(struct server *server)
{
    server->unpaused = false;
    tls_handshakes_step(server);

    struct link waiting;
    list_init(&waiting);
    list_splice(&waiting, &server->waiting);
    /* The one that went first goes last next time. */
    struct connection *first = LIST_PEEK(&waiting, struct connection, waiting);
    for (struct connection *connection;
         (connection = LIST_POP(&waiting, struct connection, waiting));)
        if (connection_must_drain(connection))
            list_push(&server->waiting, &connection->waiting);
        else
            connection_resume(connection);

    if (first && link_listed(&first->waiting)) {
        link_remove(&first->waiting);
        list_push(&server->waiting, &first->waiting);
    }
}

static void expire_deadlines(struct server *server, uint64_t now_ms)
{
    for (struct wheel_timer *wheel_timer;
         (wheel_timer = wheel_pop_due(server->deadlines, now_ms));) {
        struct connection *connection = CONTAINER_OF(wheel_timer, struct connection, deadline);
        uint64_t deadline_ms = connection->heard_ms + server->options.idle_timeout_ms;
        if (connection->handler->expired)
            connection->handler->expired(connection);
        else if (deadline_ms > now_ms)
            wheel_arm(server->deadlines, wheel_timer, deadline_ms);
        else
            connection_close(connection, NULL);
    }
}

static void close_slow_readers(struct server *server, uint64_t now_ms)
{
    LIST_EACH (connection, &server->senders, struct connection, senders) {
        if (!server_output_full(server) || now_ms - connection->sending_ms < SERVER_STALL_MS)
            break;
        connection_close(connection, "it does not read its replies, and buffers are short");
    }
}

static void close_slow_writers(struct server *server, struct link *queue, uint64_t now_ms)
{
    LIST_EACH (connection, queue, struct connection, large_inputs) {
        bool stalled = minus_u64(now_ms, connection->reading_ms) >= SERVER_STALL_MS;
        if (stalled && server->input_bytes > server->options.buffer_bytes)
            connection_close(connection,
                             "it is slow to finish a large frame, and buffers are short");
        else if (!connection->receiving)
            connection_touch(connection);
    }
}

static void flush_touched(struct server *server, uint64_t now_ms)
{
    for (struct connection *connection;
         (connection = LIST_POP(&server->touched, struct connection, touched));)
        connection_flush(connection, now_ms);
}

/* Returns the monotonic time at which to call it again. */
static uint64_t open_acceptors(struct server *server, uint64_t now_ms)
{
    const struct server_options *options = &server->options;
    if (now_ms < server->accept_again_ms)
        return server->accept_again_ms;
    for (size_t i = 0; i < options->listener_count; i++) {
        struct acceptor *acceptor = &server->acceptors[i];
        if (!acceptor->accepting)
            options->net->accept(options->net, options->listeners[i], &acceptor->accept);
        acceptor->accepting = true;
    }
    return NEVER;
}

uint64_t server_flush(struct server *server, uint64_t committed)
{
    const struct server_options *options = &server->options;
    uint64_t now_ms = clock_monotonic_ms(options->clock);
    if (committed != server->committed)
        LIST_EACH (connection, &server->holding, struct connection, holding)
            connection_touch(connection);
    server->committed = committed;

    expire_deadlines(server, now_ms);
    close_slow_readers(server, now_ms);
    for (size_t i = 0; i < COUNT_OF(server->large_inputs); i++)
        close_slow_writers(server, &server->large_inputs[i], now_ms);
    flush_touched(server, now_ms);

    uint64_t again_ms = min_u64(wheel_next_ms(server->deadlines), open_acceptors(server, now_ms));
    again_ms = min_u64(again_ms, tls_handshakes_next_ms(server));
    if (max_u64(server->input_bytes, server->output_bytes) > options->buffer_bytes)
        again_ms = min_u64(again_ms, now_ms + REVIEW_MS);
    return server->unpaused ? 0 : again_ms;
}
