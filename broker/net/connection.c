#include "broker/net/connection.h"

#include "broker/net/tls_conn.h"

enum {
    LARGE_INPUT_BYTES = 16 * KIB
};

#define HTTP2_PREFACE_START "PRI "

static uint64_t monotonic_ms(const struct connection *connection)
{
    return clock_monotonic_ms(connection->server->options.clock);
}

static void enlist(struct link *list, struct link *link)
{
    if (!link_listed(link))
        list_push(list, link);
}

void connection_touch(struct connection *connection)
{
    enlist(&connection->server->touched, &connection->touched);
}

size_t connection_backlog(const struct connection *connection)
{
    return connection->held.size + connection->ready.size + connection->sending.size;
}

void connection_recount(struct connection *connection)
{
    struct server *server = connection->server;
    server->input_bytes -= connection->counted_input;
    server->output_bytes -= connection->counted_output;
    bool large = !connection->closed && connection->input.size >= LARGE_INPUT_BYTES;
    if (!large) {
        link_remove(&connection->large_inputs);
    } else if (!link_listed(&connection->large_inputs)) {
        list_push(&server->large_inputs[link_listed(&connection->unadmitted)],
                  &connection->large_inputs);
        connection->reading_ms = NEVER;
    }
    connection->counted_input = large ? connection->input.size : 0;
    connection->counted_output = connection->closed ? 0 : connection_backlog(connection);
    if (!connection->closed) {
        connection->counted_input += connection->handler_input_bytes;
        connection->counted_output += connection->handler_output_bytes;
    }
    server->input_bytes += connection->counted_input;
    server->output_bytes += connection->counted_output;
}

bool connection_congested(const struct connection *connection)
{
    const struct server *server = connection->server;
    return connection_backlog(connection) >
           (server_output_full(server) ? 0 : CONNECTION_OUTPUT_BYTES_MAX);
}

bool connection_must_drain(const struct connection *connection)
{
    return !connection->handler->reads_when_congested && connection_congested(connection);
}

void connection_retain(struct connection *connection)
{
    connection->references++;
}

/* It is freed when the turn ends, so the caller may go on using it. */
void connection_release(struct connection *connection)
{
    ASSERT(connection->references > 0);
    connection->references--;
    connection_touch(connection);
}

void connection_destroy(struct connection *connection)
{
    connection->net->close(connection->net, connection->socket);
    if (connection->tls_conn)
        tls_conn_destroy(connection);
    link_remove(&connection->all);
    link_remove(&connection->touched);
    buffer_deinit(&connection->input);
    buffer_deinit(&connection->held);
    buffer_deinit(&connection->ready);
    buffer_deinit(&connection->sending);
    free(connection->holds.items);
    free(connection);
}

void connection_close(struct connection *connection, const char *reason)
{
    struct server *server = connection->server;
    if (connection->closed)
        return;
    /* Whoever dialled reports it, and would try again too often for the log. */
    if (reason && server->options.listener_count)
        server_complain(server, "closing the connection", connection->peer, reason);

    connection->closed = true;
    server->connection_count--;
    if (server->options.pool)
        server->options.pool->used--;
    server->client_count -= connection->is_client;
    connection->net->shutdown(connection->net, connection->socket);
    wheel_cancel(server->deadlines, &connection->deadline);
    link_remove(&connection->unadmitted);
    link_remove(&connection->waiting);
    link_remove(&connection->holding);
    link_remove(&connection->senders);
    connection_recount(connection);
    connection_touch(connection);
    connection->reason = reason;
    connection->handler->closed(connection);
    connection->reason = NULL;
    if (connection->tls_conn)
        tls_conn_destroy(connection);
}

/* False if more input is needed to tell which protocol the connection speaks. */
static bool choose_handler(struct connection *connection, struct bytes input)
{
    const struct server_options *options = &connection->server->options;
    const struct bytes start = BYTES(HTTP2_PREFACE_START);
    if (!connection->may_be_http2)
        return true;
    if (input.size < start.size && bytes_start_with(start, input))
        return false;
    connection->may_be_http2 = false;
    if (bytes_start_with(input, start) || (connection->tls_conn && options->tls->http2_only)) {
        connection->handler->closed(connection);
        connection->handler = options->http2_handler;
        connection->handler->opened(connection);
    }
    return true;
}

/* Calls the handler for as long as it consumes. Returns how many bytes of `input` it took. */
static size_t offer_input(struct connection *connection, struct bytes input)
{
    struct server *server = connection->server;
    struct bytes rest = input;
    struct error error;
    enum handled handled = HANDLED;

    while (handled == HANDLED && !connection->closed && !connection->paused &&
           !connection->finishing && rest.size >= connection->wanted_bytes) {
        size_t size = 0;
        if (rest.size && connection_must_drain(connection))
            handled = HANDLED_LATER;
        else if (!choose_handler(connection, rest))
            handled = HANDLED_INCOMPLETE;
        else
            handled = connection->handler->consume(connection, rest, &size, &error);
        connection->wanted_bytes = handled == HANDLED_INCOMPLETE ? size : 0;
        if (handled == HANDLED)
            rest = bytes_after(rest, size);
    }

    if (rest.size < input.size || handled == HANDLED_LATER)
        connection->heard_ms = monotonic_ms(connection);
    if (rest.size < input.size)
        link_remove(&connection->large_inputs); /* its next request joins at the back */
    if (handled == HANDLED_BADLY)
        connection_close(connection, error_line(&error).text);
    else if (handled == HANDLED_LATER && !connection->closed)
        enlist(&server->waiting, &connection->waiting);
    connection_touch(connection);
    return connection->finishing ? input.size : input.size - rest.size;
}

void connection_resume(struct connection *connection)
{
    buffer_drop(&connection->input, offer_input(connection, buffer_bytes(&connection->input)));
    if (connection->input.size == 0)
        buffer_deinit(&connection->input);
    connection_recount(connection);
}

void connection_pause(struct connection *connection)
{
    connection->paused = true;
}

void connection_unpause(struct connection *connection, bool even_if_empty)
{
    connection->paused = false;
    connection_touch(connection);
    if (connection->closed || !(even_if_empty || connection->input.size))
        return;
    enlist(&connection->server->waiting, &connection->waiting);
    connection->server->unpaused = true;
}

void connection_set_deadline(struct connection *connection, uint64_t deadline_ms)
{
    if (!connection->closed)
        wheel_arm(connection->server->deadlines, &connection->deadline, deadline_ms);
}

void connection_finish(struct connection *connection)
{
    connection->finishing = true;
    connection_touch(connection);
}

/* Whole requests are handled in the receive buffer. Only what is left over is copied. */
void connection_take_in(struct connection *connection, struct bytes data)
{
    while (connection->input.size && data.size && !link_listed(&connection->waiting)) {
        size_t missing = minus_u64(connection->wanted_bytes, connection->input.size);
        size_t size = missing ? min_u64(missing, data.size) : data.size;
        buffer_append(&connection->input, bytes_head(data, size));
        data = bytes_after(data, size);
        connection_resume(connection);
    }
    if (connection->input.size == 0 && data.size && !link_listed(&connection->waiting))
        data = bytes_after(data, offer_input(connection, data));
    buffer_append(&connection->input, data);
    connection_recount(connection);
}

static void choose_wire(struct connection *connection, uint8_t first_byte)
{
    const struct server_tls *tls = connection->server->options.tls;
    if (first_byte == TLS_FIRST_BYTE && tls->accepting &&
        (!tls->http2_only || connection->may_be_http2))
        tls_conn_accept(connection);
    else if (first_byte == TLS_FIRST_BYTE)
        connection_close(connection, TLS_IS_DISABLED);
    else if (tls->enforced && !connection->server->options.allows_plain)
        connection_close(connection, "it does not speak TLS, which is enforced");
    else
        connection->wire = WIRE_PLAIN;
}

static void on_received(struct net_op *op, int result)
{
    struct connection *connection = CONTAINER_OF(op, struct connection, receive);
    const struct connection_handler *handler = connection->handler;
    connection->receiving = false;
    if (result == 0 && !connection->closed && handler->input_ended &&
        handler->input_ended(connection))
        connection->input_ended = true;
    else if (result <= 0)
        connection_close(connection, NULL);
    else if (connection->wire == WIRE_UNKNOWN && !connection->closed)
        choose_wire(connection, op->received[0]);

    if (result > 0 && connection->tls_conn)
        tls_conn_receive(connection, bytes_of(op->received, (size_t)result));
    else if (result > 0 && !connection->closed)
        connection_take_in(connection, bytes_of(op->received, (size_t)result));
    connection_release(connection);
}

static void send_rest(struct connection *connection)
{
    struct net *net = connection->net;
    connection_retain(connection);
    net->send(net, connection->socket,
              bytes_after(buffer_bytes(&connection->sending), connection->sent), &connection->send);
}

static void on_sent(struct net_op *op, int result)
{
    struct connection *connection = CONTAINER_OF(op, struct connection, send);
    if (result <= 0)
        connection_close(connection, NULL);
    else
        connection->sent += (size_t)result;

    if (!connection->closed && connection->sent < connection->sending.size) {
        send_rest(connection);
    } else {
        buffer_deinit(&connection->sending);
        link_remove(&connection->senders);
        connection_recount(connection);
    }
    connection_release(connection);
}

struct connection *connection_open(struct server *server, struct net *net, int socket,
                                   struct origin origin)
{
    const struct server_options *options = &server->options;
    struct connection *connection = memory_zeroed(1, options->handler->connection_bytes);
    connection->server = server;
    connection->handler = options->handler;
    connection->may_be_http2 = options->http2_handler != NULL;
    connection->net = net;
    connection->socket = socket;
    connection->receive.done = on_received;
    connection->send.done = on_sent;
    connection->heard_ms = monotonic_ms(connection);
    connection->origin = origin;
    connection->local = origin.local;
    connection->peer = origin.peer;
    if (net != options->net)
        connection->wire = WIRE_PLAIN; /* the link that carries it has TLS, if the nodes do */

    server->connection_count++;
    if (options->pool)
        options->pool->used++;
    list_push(&server->all, &connection->all);
    list_push(&server->unadmitted, &connection->unadmitted);
    connection_set_deadline(connection, connection->heard_ms + options->idle_timeout_ms);
    connection_touch(connection);
    if (options->handler->opened)
        options->handler->opened(connection);
    return connection;
}

/* The last hold covers all that follows it, until the turn ends and its end is written down. */
struct buffer *connection_output(struct connection *connection, uint64_t position)
{
    connection_touch(connection);
    if (position <= connection->server->committed || connection->closed)
        return &connection->ready;

    if (connection->holds.count == 0 || ARRAY_LAST(&connection->holds)->end != SIZE_MAX)
        ARRAY_PUSH(&connection->holds, {0, SIZE_MAX});
    struct hold *hold = ARRAY_LAST(&connection->holds);
    hold->position = max_u64(hold->position, position);
    enlist(&connection->server->holding, &connection->holding);
    return &connection->held;
}

void connection_discard_held(struct connection *connection)
{
    connection->holds.count = 0;
    buffer_deinit(&connection->held);
    link_remove(&connection->holding);
}

static void release_holds(struct connection *connection)
{
    if (connection->holds.count == 0)
        return;
    ARRAY_LAST(&connection->holds)->end = connection->held.size;

    size_t count = 0;
    while (count < connection->holds.count &&
           connection->holds.items[count].position <= connection->server->committed)
        count++;
    if (count == 0)
        return;

    size_t end = connection->holds.items[count - 1].end;
    if (end == connection->held.size && !connection->ready.data) {
        connection->ready = connection->held;
        connection->held = (struct buffer){0};
    } else {
        buffer_append(&connection->ready, bytes_head(buffer_bytes(&connection->held), end));
        buffer_drop(&connection->held, end);
    }
    ARRAY_REMOVE(&connection->holds, 0, count);
    ARRAY_EACH (hold, &connection->holds)
        hold->end -= end;
    if (connection->holds.count > 0)
        return;
    connection_discard_held(connection);
    if (connection->handler->released)
        connection->handler->released(connection);
}

/* When input memory is short, only the first large request of each queue is read, so that one
 * always completes. A peer counts as stalling only while it is the one that holds things up. */
static bool may_receive(struct connection *connection, uint64_t now_ms)
{
    const struct server *server = connection->server;
    bool waiting = link_listed(&connection->waiting);
    if (connection->closed || connection->input_ended ||
        (connection->tls_conn && !tls_conn_may_receive(connection)))
        return false;
    if (!link_listed(&connection->large_inputs))
        return !waiting;

    bool its_turn = server->input_bytes <= server->options.buffer_bytes ||
                    server->large_inputs[0].next == &connection->large_inputs ||
                    server->large_inputs[1].next == &connection->large_inputs;
    bool its_fault = waiting ? connection_must_drain(connection) : its_turn || connection->paused;
    connection->reading_ms = its_fault ? min_u64(connection->reading_ms, now_ms) : NEVER;
    return its_turn && !waiting && !connection->paused;
}

static void start_sending(struct connection *connection, uint64_t now_ms)
{
    if (connection->tls_conn) {
        tls_conn_fill_sending(connection);
    } else if (connection->ready.size) {
        connection->sending = connection->ready;
        connection->ready = (struct buffer){0};
    }
    if (connection->sending.size == 0)
        return;
    connection->sent = 0;
    connection->sending_ms = now_ms;
    list_push(&connection->server->senders, &connection->senders);
    send_rest(connection);
}

/* Whether everything has been said on a connection that is to close after its output. */
static bool is_finished(const struct connection *connection)
{
    bool drained =
        connection->input_ended && !connection->paused && !link_listed(&connection->waiting);
    return (connection->finishing || drained) && connection_backlog(connection) == 0;
}

void connection_flush(struct connection *connection, uint64_t now_ms)
{
    if (connection->closed) {
        if (connection->references == 0)
            connection_destroy(connection);
        return;
    }

    release_holds(connection);
    if (connection->sending.size == 0)
        start_sending(connection, now_ms);
    connection_recount(connection);
    if (is_finished(connection))
        connection_close(connection, NULL);

    if (!connection->receiving && may_receive(connection, now_ms)) {
        connection->receiving = true;
        connection_retain(connection);
        connection->net->receive(connection->net, connection->socket, &connection->receive);
    }
}
