#include "broker/http/connection.h"

#include "broker/http/bulk.h"
#include "broker/http/gather/gather.h"
#include "broker/http/request.h"
#include "proto/security/secret.h"

enum {
    TRANSFER_MS = 30 * 1000, /* for a body to arrive or leave, and for the next request */
    ANSWER_MS = 10 * 1000,
    RESERVED_SLOTS_MAX = 512,
    KEPT_POLL_BYTES_MAX = 4 * KIB, /* a long poll keeps its body, to ask the next master */
};

enum phase {
    PHASE_READING,  /* the request, which stays in the connection's input */
    PHASE_SKIPPING, /* the rest of a request that has been answered already */
    PHASE_RUNNING,  /* the route's handler is to be called, or is being called */
    PHASE_WAITING,  /* paused, for an operation's answer */
    PHASE_HOLDING,  /* paused, until the response's log position is committed */
};

struct http_connection {
    struct connection connection;
    struct op_session session;
    enum phase phase;
    size_t pending_calls;
    bool wants_continue;  /* the client waits for "100 Continue" before it sends the body */
    size_t request_bytes; /* of a whole request that is still in the input */
    struct parser parser;
    struct exchange exchange;
};

static struct http_connection *of_connection(struct connection *connection)
{
    return CONTAINER_OF(connection, struct http_connection, connection);
}

static struct http_connection *of_session(struct op_session *session)
{
    return CONTAINER_OF(session, struct http_connection, session);
}

/* Requests under way leave a quarter of the slots free, so that a new connection can always take
 * the place of an idle one. Long polls leave as many again, for other requests. */
static size_t slots_less_reserves(const struct server *server, size_t reserves)
{
    size_t slots = server_slots(server);
    return slots - reserves * min_u64((slots + 3) / 4, RESERVED_SLOTS_MAX);
}

static enum status refuse_crowded(const char *what, struct error *error)
{
    error_set(error, STATUS_BUSY, "too many %s", what);
    return error_hint(error, "try again, or raise http-connections");
}

static void refuse(struct http_connection *client, const struct error *error)
{
    exchange_refuse(&client->exchange, &(struct op_refusal){.error = error});
}

static void end_request(struct http_connection *client)
{
    struct connection *connection = &client->connection;
    if (!client->exchange.keep_alive)
        connection_finish(connection);
    exchange_reset(&client->exchange);
    parser_reset(&client->parser);
    client->phase = PHASE_READING;
    connection_unadmit(connection);
    connection_set_deadline(connection, exchange_now_ms(&client->exchange) + TRANSFER_MS);
    if (connection->paused)
        connection_unpause(connection, false);
}

/* Chooses the next phase, after the handler has run or its operation has answered. */
static void advance(struct http_connection *client)
{
    struct connection *connection = &client->connection;
    if (client->exchange.answered && !connection_holds_output(connection)) {
        end_request(client);
        return;
    }
    const struct exchange *exchange = &client->exchange;
    bool has_alarm = exchange->alarm && !exchange->answered;
    connection_set_deadline(connection,
                            min_u64(exchange->deadline_ms, has_alarm ? exchange->alarm_ms : NEVER));
    connection_pause(connection);
    if (client->exchange.answered) {
        client->phase = PHASE_HOLDING;
    } else if (client->pending_calls || !list_empty(&client->exchange.parts)) {
        client->phase = PHASE_WAITING;
    } else {
        client->phase = PHASE_RUNNING;
        connection_unpause(connection, true);
    }
}

void exchange_proceed(struct exchange *exchange)
{
    struct http_connection *client = of_connection(exchange->connection);
    if (client->phase == PHASE_WAITING)
        advance(client);
}

void exchange_set_alarm(struct exchange *exchange, uint64_t after_ms,
                        void (*alarm)(struct exchange *exchange))
{
    exchange->alarm = alarm;
    exchange->alarm_ms = exchange_now_ms(exchange) + after_ms;
}

/* ---- Calling operations ---- */

static struct http_connection *take_answer(const struct op_caller *caller, uint64_t wait_position)
{
    struct http_connection *client = of_session(caller->session);
    client->pending_calls--;
    client->exchange.item = caller->tag;
    client->exchange.wait_position = max_u64(client->exchange.wait_position, wait_position);
    return client;
}

static void on_result(const struct op_caller *caller, const void *result, uint64_t wait_position)
{
    struct http_connection *client = take_answer(caller, wait_position);
    client->exchange.encode(&client->exchange, result);
    exchange_proceed(&client->exchange);
}

static void on_refusal(const struct op_caller *caller, const struct op_refusal *refusal,
                       uint64_t wait_position)
{
    struct http_connection *client = take_answer(caller, wait_position);
    struct exchange *exchange = &client->exchange;
    if (!exchange_forward(exchange, refusal->error))
        (exchange->on_refusal ? exchange->on_refusal : exchange_refuse)(exchange, refusal);
    exchange_proceed(exchange);
}

static void gather_after_own_report(struct exchange *exchange, const void *report)
{
    exchange->wait_position = 0; /* its figures of the log's contents are replaced */
    gathering_start(exchange, gathering_for(exchange, exchange->op), report);
}

struct basic_credentials {
    struct credentials credentials;
    struct bytes password;
};

static bool match_password(const struct credentials *credentials, struct bytes password)
{
    return secret_texts_match(
        CONTAINER_OF(credentials, struct basic_credentials, credentials)->password, password);
}

enum status exchange_call(struct exchange *exchange, const struct op_request *request,
                          exchange_encoder *encode)
{
    if (bulk_is_prefetching(exchange->bulk)) {
        ops_prefetch(exchange->http->options.ops, request);
        return STATUS_OK;
    }
    struct http_connection *client = of_connection(exchange->connection);
    struct op_caller caller = {.session = &client->session,
                               .principal.ip = client->connection.peer.ip,
                               .encode = on_result,
                               .tag = exchange->item};
    struct basic_credentials basic = {.credentials.match = match_password,
                                      .password = buffer_bytes(&exchange->login)};
    if (exchange->login.size)
        basic.credentials.user = bytes_split(&basic.password, ':');
    exchange->op = request->op;
    exchange->encode = encode;
    client->pending_calls++;

    struct op_call call;
    struct error error;
    enum status status = ops_admit(exchange->http->options.ops, &call, &caller, request,
                                   exchange->login.size ? &basic.credentials : NULL, &error);
    const struct gathering *gathering = gathering_for(exchange, request->op);
    bool is_admitted =
        status == STATUS_OK || (status == STATUS_BUSY && error.reason == REASON_NOT_MASTER);
    if (gathering && gathering->starts_here)
        exchange->encode = gather_after_own_report;
    if (gathering && !gathering->starts_here && is_admitted) {
        client->pending_calls--;
        gathering_start(exchange, gathering, NULL);
        status = STATUS_OK;
    } else if (status == STATUS_OK) {
        status = ops_run(&call, request, on_result, &error);
    }
    if (ops_end(&call, status, &error) == OP_RETRY) {
        client->pending_calls--;
        return STATUS_WOULD_BLOCK;
    }
    exchange->has_called = true;
    return STATUS_OK;
}

enum status exchange_begin_long_poll(struct exchange *exchange, uint64_t wait_ms,
                                     struct error *error)
{
    struct http_server *http = exchange->http;
    if (exchange->is_long_poll)
        return STATUS_OK;
    if (http->long_poll_count >= slots_less_reserves(&http->server, 2))
        return refuse_crowded("receives are waiting", error);
    http->long_poll_count++;
    exchange->is_long_poll = true;
    exchange->deadline_ms += wait_ms;
    exchange->wait_ends_ms = exchange_now_ms(exchange) + wait_ms;
    return STATUS_OK;
}

/* Answers a request whose operation or commit is not waited for any longer. */
static void give_up(struct http_connection *client, const char *reason)
{
    struct exchange *exchange = &client->exchange;
    /* Closing the session is the one way to abandon a call, and the connection ends with it. An
     * unconsumed request would be read again. */
    if (client->pending_calls || client->request_bytes) {
        op_session_close(exchange->http->options.ops, &client->session);
        exchange->keep_alive = false;
    }
    connection_discard_held(&client->connection);
    exchange->wait_position = 0;

    struct error error;
    if (exchange->on_timeout) {
        exchange->on_timeout(exchange);
    } else {
        exchange->fault = exchange->has_called ? FAULT_NO_ANSWER : FAULT_UNAVAILABLE;
        error_set(&error, STATUS_BUSY, "%s", reason);
        error_hint(&error, exchange->has_called ? "the request may or may not have taken effect"
                                                : "nothing was changed, so try again");
        refuse(client, &error);
    }
    end_request(client);
}

static void retain(struct op_session *session)
{
    connection_retain(&of_session(session)->connection);
}

static void release(struct op_session *session)
{
    connection_release(&of_session(session)->connection);
}

static enum output_room room_for(struct op_session *session, size_t bytes)
{
    struct exchange *exchange = &of_session(session)->exchange;
    size_t with_json = bytes + bytes / 8;
    if (exchange_has_room(exchange, with_json))
        return OUTPUT_ROOM;
    exchange->wanted_room = with_json;
    return OUTPUT_ROOM_LATER;
}

/* Credentials count for one request, so only one that is still waiting has anything to lose. */
static void evict(struct op_session *session, const char *reason)
{
    struct http_connection *client = of_session(session);
    if (client->phase == PHASE_WAITING && client->pending_calls)
        give_up(client, reason);
}

/* ---- Reading requests ---- */

static enum status refuse_size(struct exchange *exchange, struct error *error)
{
    exchange->keep_alive = false;
    error_set(error, STATUS_INVALID, "a request's body has at most %d bytes", UPLOAD_BYTES_MAX);
    return exchange_fail(exchange, FAULT_TOO_LARGE, error);
}

static enum status take_head(struct http_connection *client, struct bytes input,
                             struct error *error)
{
    struct exchange *exchange = &client->exchange;
    struct request_head head = parser_head(&client->parser, input);
    exchange->omits_content = strcmp(head.method, "HEAD") == 0;
    exchange->is_http_1_0 = head.is_http_1_0;
    exchange->keep_alive = head.keep_alive;
    client->wants_continue = !head.is_http_1_0 && bytes_equal_any_case(head.headers[HEADER_EXPECT],
                                                                       BYTES("100-continue"));
    if (head.content_length > UPLOAD_BYTES_MAX)
        return refuse_size(exchange, error);
    return request_accept(exchange, &head, error);
}

static enum status take_body(struct http_connection *client, struct bytes input,
                             struct error *error)
{
    struct exchange *exchange = &client->exchange;
    struct server *server = client->connection.server;
    if (exchange->route->kind == ROUTE_PROBE)
        return STATUS_OK;
    if (server->client_count >= slots_less_reserves(server, 1))
        return refuse_crowded("HTTP requests are under way", error);
    TRY(connection_admit(&client->connection, error));
    return request_read_body(exchange, parser_body(&client->parser, input), error);
}

/* Refusing an upload just short of the budget gives its client a 503. Past the budget, the server
 * would make uploads take turns, and close those that then take over 2 s. */
static bool upload_fits(const struct http_connection *client, struct bytes input)
{
    const struct server *server = client->connection.server;
    return input.size <= HEAD_BYTES_MAX ||
           server->input_bytes + MIB <= server->options.buffer_bytes;
}

/* No more requests can be found in the input. */
static enum handled refuse_syntax(struct http_connection *client, enum parsed parsed,
                                  struct error *error)
{
    client->exchange.keep_alive = false;
    if (parsed == PARSED_HEAD_TOO_LARGE) {
        error_set(error, STATUS_INVALID, "a request's head has at most %d bytes", HEAD_BYTES_MAX);
        client->exchange.fault = FAULT_HEAD_TOO_LARGE;
    } else {
        error_set(error, STATUS_INVALID, "this is not an HTTP/1.1 request: %s",
                  parser_problem(&client->parser));
    }
    refuse(client, error);
    end_request(client);
    return HANDLED;
}

static enum handled read_request(struct http_connection *client, struct bytes input, size_t *size,
                                 struct error *error)
{
    struct connection *connection = &client->connection;
    struct exchange *exchange = &client->exchange;
    enum status status = STATUS_OK;
    enum parsed parsed = parser_advance(&client->parser, input);
    if (parsed == PARSED_HEAD) {
        status = take_head(client, input, error);
        if (status == STATUS_OK)
            parsed = parser_advance(&client->parser, input);
        if (parsed == PARSED_PART && client->wants_continue)
            buffer_append(connection_output(connection, 0), BYTES("HTTP/1.1 100 Continue\r\n\r\n"));
        if (parsed != PARSED_WHOLE)
            connection_set_deadline(connection, exchange_now_ms(exchange) + TRANSFER_MS);
    }
    if (parsed == PARSED_MALFORMED || parsed == PARSED_HEAD_TOO_LARGE)
        return refuse_syntax(client, parsed, error);
    if (parsed == PARSED_PART) {
        if (upload_fits(client, input))
            return HANDLED_INCOMPLETE;
        status = error_set(error, STATUS_BUSY, "too many large requests are under way");
    }
    if (parsed == PARSED_BODY_TOO_LARGE)
        status = refuse_size(exchange, error);
    if (parsed == PARSED_WHOLE)
        status = take_body(client, input, error);

    if (status == STATUS_OK) {
        client->request_bytes = client->parser.parsed_bytes;
        client->phase = PHASE_RUNNING;
        exchange->deadline_ms = exchange_now_ms(exchange) + ANSWER_MS;
        return HANDLED;
    }
    /* A client that is refused in place of "100 Continue" may or may not send its body. */
    if (client->wants_continue && parsed == PARSED_HEAD)
        exchange->keep_alive = false;
    refuse(client, error);
    *size = parser_skip_body(&client->parser);
    client->phase = PHASE_SKIPPING;
    return HANDLED;
}

/* Closing with input unread would reset the connection, and could destroy the response. */
static enum handled skip_request(struct http_connection *client, struct bytes input, size_t *size)
{
    enum parsed parsed = parser_advance(&client->parser, input);
    *size = parser_skip_body(&client->parser);
    if (parsed == PARSED_PART)
        return *size ? HANDLED : HANDLED_INCOMPLETE;
    if (parsed != PARSED_WHOLE)
        client->exchange.keep_alive = false;
    end_request(client);
    return HANDLED;
}

/* A request that must be retried stays in the input, where it counts against the memory budget. */
static enum handled run_handler(struct http_connection *client, size_t *size, struct error *error)
{
    struct exchange *exchange = &client->exchange;
    enum status status = exchange_has_room(exchange, exchange->wanted_room)
                             ? exchange->route->serve(exchange, error)
                             : STATUS_WOULD_BLOCK;
    if (status == STATUS_WOULD_BLOCK) {
        connection_set_deadline(&client->connection, exchange->deadline_ms);
        return HANDLED_LATER;
    }
    if (status != STATUS_OK)
        refuse(client, error);
    if (exchange->foreign_items)
        exchange_forward_items(exchange);
    *size = client->request_bytes;
    client->request_bytes = 0;
    if (exchange->answered ||
        (exchange->is_long_poll && !exchange->gather && *size > KEPT_POLL_BYTES_MAX)) {
        json_decref(exchange->body);
        exchange->body = NULL;
    }
    parser_reset(&client->parser);
    advance(client);
    /* A handler that has more calls to make lets other connections have their turn first. */
    return client->phase == PHASE_RUNNING && *size == 0 ? HANDLED_LATER : HANDLED;
}

static enum handled consume(struct connection *connection, struct bytes input, size_t *size,
                            struct error *error)
{
    struct http_connection *client = of_connection(connection);
    if (client->phase == PHASE_RUNNING)
        return run_handler(client, size, error);
    if (client->phase == PHASE_SKIPPING)
        return skip_request(client, input, size);
    return input.size ? read_request(client, input, size, error) : HANDLED_INCOMPLETE;
}

static void released(struct connection *connection)
{
    end_request(of_connection(connection));
}

static void expired(struct connection *connection)
{
    struct http_connection *client = of_connection(connection);
    struct exchange *exchange = &client->exchange;
    void (*alarm)(struct exchange *) = exchange->alarm;
    exchange->alarm = NULL;
    if (client->phase == PHASE_READING || client->phase == PHASE_SKIPPING) {
        connection_close(connection, NULL);
    } else if (alarm && !exchange->answered && exchange_now_ms(exchange) < exchange->deadline_ms) {
        alarm(exchange);
        advance(client);
    } else {
        give_up(client, "the broker has not answered in time");
    }
}

/* A client that has gone away must not be given messages. A node that gathers a receive ends its
 * output to say that it wants the answer now. */
static bool input_ended(struct connection *connection)
{
    struct http_connection *client = of_connection(connection);
    struct exchange *exchange = &client->exchange;
    if (!connection->origin.one_group)
        return !(exchange->is_long_poll && client->phase == PHASE_WAITING);
    if (exchange->is_long_poll && !exchange->answered) {
        exchange->on_timeout = reply_no_messages;
        give_up(client, "");
    }
    return true;
}

static void opened(struct connection *connection)
{
    static const struct op_front_end front_end = {.refuse = on_refusal,
                                                  .retain = retain,
                                                  .release = release,
                                                  .room_for = room_for,
                                                  .evict = evict};
    struct http_connection *client = of_connection(connection);
    struct http_server *http = CONTAINER_OF(connection->server, struct http_server, server);
    client->exchange.http = http;
    client->exchange.connection = connection;
    list_init(&client->exchange.parts);
    parser_reset(&client->parser);
    /* Message ids name the main port. */
    client->session =
        (struct op_session){.front_end = &front_end,
                            .local = {connection->local.ip, (uint16_t)http->options.settings->port},
                            .peer = connection->peer};
    op_session_open(http->options.ops, &client->session);
}

static void closed(struct connection *connection)
{
    struct http_connection *client = of_connection(connection);
    op_session_close(client->exchange.http->options.ops, &client->session);
    exchange_reset(&client->exchange);
    parser_reset(&client->parser);
}

const struct connection_handler http_connection_handler = {
    .connection_bytes = sizeof(struct http_connection),
    .consume = consume,
    .closed = closed,
    .opened = opened,
    .released = released,
    .expired = expired,
    .input_ended = input_ended,
};
