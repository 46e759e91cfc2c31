#include "broker/http/request.h"

#include "base/base64.h"

static bool is_placeholder(struct bytes segment)
{
    return bytes_start_with(segment, BYTES("{"));
}

static bool matches(const struct route *route, struct bytes path)
{
    struct bytes pattern = bytes_of_text(route->path);
    if (path.size > 1 && path.data[path.size - 1] == '/')
        return false;
    while (pattern.size && path.size) {
        struct bytes wanted = bytes_split(&pattern, '/');
        struct bytes given = bytes_split(&path, '/');
        if (is_placeholder(wanted) ? given.size == 0 : !bytes_equal(wanted, given))
            return false;
    }
    return pattern.size == 0 && path.size == 0;
}

/* OPTIONS is what HAProxy sends unless it is told otherwise. */
static bool takes(const struct route *route, const char *method)
{
    if (strcmp(method, "HEAD") == 0 ||
        (route->kind == ROUTE_PROBE && strcmp(method, "OPTIONS") == 0))
        method = "GET";
    return strcmp(route->method, method) == 0;
}

static enum status find_route(struct exchange *exchange, const char *method, struct bytes path,
                              struct error *error)
{
    for (const struct route *route = routes; route->path; route++) {
        if (takes(route, method) && matches(route, path)) {
            exchange->route = route;
            return STATUS_OK;
        }
    }
    struct buffer *allowed = &exchange->allowed;
    for (const struct route *route = routes; route->path; route++)
        if (matches(route, path))
            buffer_printf(allowed, "%s%s", allowed->size ? ", " : "", route->method);
    if (allowed->size) {
        error_set(error, STATUS_INVALID, "this path takes %s", allowed->data);
        return exchange_fail(exchange, FAULT_WRONG_METHOD, error);
    }
    error_set(error, STATUS_NOT_FOUND, "there is nothing at \"%s\"", bytes_show(path).text);
    return error_hint(error, "GET /v1 lists the routes; write a / in a key as %%2F");
}

/* A path is split before it is unescaped, so that a key may hold a slash. */
static enum status read_path(struct exchange *exchange, struct bytes path, struct error *error)
{
    for (struct bytes pattern = bytes_of_text(exchange->route->path); pattern.size;) {
        struct bytes wanted = bytes_split(&pattern, '/');
        struct bytes given = bytes_split(&path, '/');
        if (is_placeholder(wanted))
            TRY(request_add_parameter(exchange, bytes_of(wanted.data + 1, wanted.size - 2), given,
                                      false, error));
    }
    return STATUS_OK;
}

/* The operation layer checks them, if the operation needs them. */
static enum status read_credentials(struct exchange *exchange, struct bytes header,
                                    struct error *error)
{
    if (!header.data)
        return STATUS_OK;
    struct bytes scheme = bytes_split(&header, ' ');
    if (!bytes_equal_any_case(scheme, BYTES("Basic")) ||
        !base64_decode(&exchange->login, bytes_trim(header), BASE64_STANDARD)) {
        error_set(error, STATUS_INVALID, "only Basic authentication is understood");
        return exchange_fail(exchange, FAULT_UNAUTHORIZED, error);
    }
    struct bytes password = buffer_bytes(&exchange->login);
    struct bytes user = bytes_split(&password, ':');
    if (user.size && password.size)
        return STATUS_OK;
    error_set(error, STATUS_INVALID, "Basic authentication needs a user and a password");
    return exchange_fail(exchange, FAULT_UNAUTHORIZED, error);
}

enum status request_accept(struct exchange *exchange, const struct request_head *head,
                           struct error *error)
{
    struct bytes query = head->target;
    struct bytes path = bytes_split(&query, '?');
    TRY(find_route(exchange, head->method, path, error));
    if (exchange->route->kind == ROUTE_PROBE) {
        exchange->keep_alive = false;
        return STATUS_OK;
    }
    if (exchange->connection->wire != WIRE_TLS && exchange->http->server.options.tls->enforced &&
        exchange->connection->origin.hops == 0) {
        error_set(error, STATUS_DENIED, "this broker takes only TLS");
        return error_hint(error, "use https://");
    }
    exchange->omits_challenge =
        bytes_equal(head->headers[HEADER_REQUESTED_WITH], BYTES("XMLHttpRequest"));
    TRY(request_check_origin(exchange, head, error));
    TRY(read_credentials(exchange, head->headers[HEADER_AUTHORIZATION], error));
    buffer_reserve(&exchange->values, head->target.size);
    TRY(read_path(exchange, path, error));
    return exchange->route->kind == ROUTE_PAGE ? STATUS_OK
                                               : request_read_query(exchange, query, error);
}
