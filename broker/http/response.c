/* response.c: the status and headers of a response, and the form of an error. */
#include <time.h>

#include "broker/http/bulk.h"
#include "broker/http/gather/gather.h"

enum {
    HEAD_BYTES_USUAL = 384 /* so that most responses take one allocation */
};

static const struct {
    unsigned http_status;
    const char *word;
} faults[] = {
    [FAULT_INVALID] = {400, "invalid"},          [FAULT_UNAUTHORIZED] = {401, "unauthorized"},
    [FAULT_FORBIDDEN] = {403, "forbidden"},      [FAULT_NOT_FOUND] = {404, "not_found"},
    [FAULT_NOT_PENDING] = {404, "not_pending"},  [FAULT_WRONG_METHOD] = {405, "wrong_method"},
    [FAULT_TOO_LARGE] = {413, "too_large"},      [FAULT_WRONG_TYPE] = {415, "wrong_type"},
    [FAULT_WRONG_GROUP] = {421, "wrong_group"},  [FAULT_INTERNAL] = {500, "internal"},
    [FAULT_NOT_MASTER] = {503, "not_master"},    [FAULT_UNAVAILABLE] = {503, "unavailable"},
    [FAULT_NO_ANSWER] = {504, "no_answer"},      [FAULT_CONFLICT] = {409, "conflict"},
    [FAULT_HEAD_TOO_LARGE] = {431, "too_large"},
};

/* On every response. No other origin may read, frame or embed it, and a page loads only its own. */
static const char common_headers[] =
    "Cache-Control: no-store\r\n"
    "X-Content-Type-Options: nosniff\r\n"
    "Cross-Origin-Resource-Policy: same-origin\r\n"
    "Content-Security-Policy: default-src 'self'; base-uri 'none'; frame-ancestors 'none'\r\n";

static enum fault fault_of(const struct error *error)
{
    switch (error->reason) {
    case REASON_NOT_PENDING:
        return FAULT_NOT_PENDING;
    case REASON_NOT_MASTER:
        return FAULT_NOT_MASTER;
    case REASON_WRONG_GROUP:
        return FAULT_WRONG_GROUP;
    case REASON_UNCONFIRMED:
        return FAULT_NO_ANSWER;
    case REASON_UNAUTHENTICATED:
        return FAULT_UNAUTHORIZED;
    case REASON_HAS_TIMERS:
        return FAULT_CONFLICT;
    default:
        break;
    }
    switch (error->status) {
    case STATUS_INVALID:
    case STATUS_UNSUPPORTED:
        return FAULT_INVALID;
    case STATUS_DENIED:
        return FAULT_FORBIDDEN;
    case STATUS_NOT_FOUND:
        return FAULT_NOT_FOUND;
    case STATUS_BUSY:
    case STATUS_NO_SPACE:
        return FAULT_UNAVAILABLE;
    default:
        return FAULT_INTERNAL;
    }
}

static void write_header(struct buffer *out, struct bytes name, const char *value)
{
    buffer_append(out, name);
    buffer_append(out, BYTES(": "));
    buffer_append(out, bytes_of_text(value));
    buffer_append(out, BYTES("\r\n"));
}

static const char *date_now(struct http_server *http)
{
    uint64_t now_s = clock_wall_ms(http->server.options.clock) / 1000;
    struct tm parts;
    if (now_s != http->date_s && gmtime_r(&(time_t){(time_t)now_s}, &parts))
        (void)strftime(http->date, sizeof(http->date), "%a, %d %b %Y %H:%M:%S GMT", &parts);
    http->date_s = now_s;
    return http->date;
}

static const char *reason_phrase(unsigned http_status)
{
    static const struct {
        unsigned http_status;
        const char *text;
    } phrases[] = {
        {200, "OK"},
        {204, "No Content"},
        {400, "Bad Request"},
        {401, "Unauthorized"},
        {403, "Forbidden"},
        {404, "Not Found"},
        {405, "Method Not Allowed"},
        {409, "Conflict"},
        {413, "Content Too Large"},
        {415, "Unsupported Media Type"},
        {421, "Misdirected Request"},
        {431, "Request Header Fields Too Large"},
        {503, "Service Unavailable"},
        {504, "Gateway Timeout"},
    };
    for (size_t i = 0; i < COUNT_OF(phrases); i++)
        if (phrases[i].http_status == http_status)
            return phrases[i].text;
    return "Internal Server Error";
}

static void write_head(struct buffer *out, struct exchange *exchange, unsigned http_status,
                       const char *content_type)
{
    buffer_append(out, BYTES("HTTP/1.1 "));
    buffer_append_decimal(out, http_status);
    buffer_append(out, BYTES(" "));
    buffer_append(out, bytes_of_text(reason_phrase(http_status)));
    buffer_append(out, BYTES("\r\n"));
    write_header(out, BYTES("Date"), date_now(exchange->http));
    buffer_append(out, bytes_of(common_headers, sizeof(common_headers) - 1));
    if (!exchange->keep_alive || exchange->is_http_1_0)
        write_header(out, BYTES("Connection"), exchange->keep_alive ? "keep-alive" : "close");
    if (http_status == HTTP_STATUS_UNAUTHORIZED && !exchange->omits_challenge)
        write_header(out, BYTES("WWW-Authenticate"), "Basic realm=\"DueMQ\", charset=\"UTF-8\"");
    if (http_status == HTTP_STATUS_METHOD_NOT_ALLOWED)
        write_header(out, BYTES("Allow"), (const char *)exchange->allowed.data);
    if (http_status == HTTP_STATUS_SERVICE_UNAVAILABLE)
        write_header(out, BYTES("Retry-After"), "1");
    if (gathering_meets_move(exchange))
        buffer_append(out, BYTES(MOVING_HEADER));
    if (content_type) {
        write_header(out, BYTES("Content-Type"), content_type);
        buffer_append(out, BYTES("Content-Length: "));
        buffer_append_decimal(out, (int64_t)exchange->http->content.size);
        buffer_append(out, BYTES("\r\n"));
    }
    buffer_append(out, BYTES("\r\n"));
}

struct buffer *exchange_content(struct exchange *exchange)
{
    struct buffer *content = &exchange->http->content;
    if (content->capacity > (size_t)4 * SMALL_RESPONSE_BYTES)
        buffer_deinit(content);
    content->size = 0;
    return content;
}

bool exchange_has_room(const struct exchange *exchange, size_t bytes)
{
    const struct server *server = &exchange->http->server;
    /* One response may exceed the whole budget, if no other large one is waiting. */
    return bytes <= SMALL_RESPONSE_BYTES || server->output_bytes <= MIB ||
           server->output_bytes + bytes <= server->options.buffer_bytes;
}

void exchange_send(struct exchange *exchange, unsigned http_status, const char *content_type)
{
    if (exchange->bulk) {
        bulk_take_reply(exchange, http_status);
        return;
    }
    struct buffer *content = &exchange->http->content;
    struct buffer *out = connection_output(exchange->connection, exchange->wait_position);
    buffer_reserve(out, HEAD_BYTES_USUAL + (exchange->omits_content ? 0 : content->size));
    write_head(out, exchange, http_status, content_type);
    if (!exchange->omits_content)
        buffer_append(out, buffer_bytes(content));
    connection_recount(exchange->connection);
    exchange_content(exchange); /* frees a large one */
    exchange->answered = true;
}

void exchange_reply(struct exchange *exchange, unsigned http_status, const char *content_type)
{
    bool may_have_changed = exchange->encode && strcmp(exchange->route->method, "GET") != 0;
    if (may_have_changed || exchange_has_room(exchange, exchange->http->content.size)) {
        exchange_send(exchange, http_status, content_type);
        return;
    }
    struct error error;
    error_set(&error, STATUS_BUSY, "too many large responses are under way");
    exchange_refuse(exchange, &(struct op_refusal){.error = &error});
}

void exchange_reply_bytes(struct exchange *exchange, const char *content_type, struct bytes content)
{
    buffer_append(exchange_content(exchange), content);
    exchange_reply(exchange, HTTP_STATUS_OK, content_type);
}

static void write_json(struct exchange *exchange, json_t *object)
{
    struct buffer *content = exchange_content(exchange);
    json_write(content, object);
    buffer_append(content, BYTES("\n"));
}

void exchange_reply_json(struct exchange *exchange, json_t *object)
{
    write_json(exchange, object);
    exchange_reply(exchange, HTTP_STATUS_OK, JSON_TYPE);
}

void exchange_reply_empty(struct exchange *exchange, const void *result)
{
    (void)result;
    exchange_content(exchange);
    exchange_send(exchange, HTTP_STATUS_NO_CONTENT, NULL);
}

static void add_redirect(json_t *object, enum fault fault, const struct redirect *redirect)
{
    if (redirect->broker_name.size)
        json_object_set_new(object, "brokerName", json_of_text(redirect->broker_name));
    if (redirect->master_http.port)
        json_object_set_new(object, "httpAddress",
                            json_string(address_show(redirect->master_http).text));
    if (fault != FAULT_WRONG_GROUP)
        return;
    json_t *addresses = json_array();
    for (size_t i = 0; i < redirect->node_count; i++)
        json_array_append_new(addresses, json_string(address_show(redirect->nodes[i]).text));
    json_object_set_new(object, "addresses", addresses);
}

unsigned refusal_write(struct buffer *out, enum fault fault, const struct op_refusal *refusal)
{
    struct error error = *refusal->error;
    if (fault == FAULT_BY_ERROR)
        fault = fault_of(&error);
    if (error.reason == REASON_UNAUTHENTICATED)
        error_hint(&error, "by Basic authentication, give a user's accessKey and secretKey, or "
                           "else " SECRET_USER " and the text of the broker's secret-file");
    if (error.reason == REASON_HAS_TIMERS)
        error_hint(&error, "add ?force=true to drop them with the topic");

    json_t *object = json_pack("{ssso}", "error", faults[fault].word, "message",
                               json_of_text(bytes_of_text(error_line(&error).text)));
    add_redirect(object, fault, &refusal->redirect);
    json_write(out, object);
    buffer_append(out, BYTES("\n"));
    return faults[fault].http_status;
}

void exchange_refuse(struct exchange *exchange, const struct op_refusal *refusal)
{
    /* Behind a load balancer, a new connection may reach a node that can do more. */
    if (refusal->error->reason == REASON_NOT_MASTER)
        exchange->keep_alive = false;
    exchange_send(exchange, refusal_write(exchange_content(exchange), exchange->fault, refusal),
                  JSON_TYPE);
}

enum status exchange_fail(struct exchange *exchange, enum fault fault, const struct error *error)
{
    exchange->fault = fault;
    return error->status;
}
