/* origin.c: keeps web pages of other origins from driving the API through a visitor's browser,
 * which may be trusted for its address or hold a password.
 *
 * Most browsers name a request's origin in Origin or Sec-Fetch-Site. One that does not still sends
 * a CORS preflight before JSON or a method other than GET and POST, and no preflight is ever
 * granted. That leaves DNS rebinding, where a page points its own name at the broker, so Host is
 * checked. */
#include "broker/http/request.h"

/* Over TLS, the browser has checked the name against our certificate. */
static enum status check_host(const struct exchange *exchange, struct bytes host,
                              struct error *error)
{
    struct bytes name = address_split(host).host;
    if (exchange->connection->wire == WIRE_TLS || !name.size || ip_read(name, &(struct ip){0}) ||
        bytes_equal_any_case(name, BYTES("localhost")))
        return STATUS_OK;
    for (struct bytes rest = bytes_of_text(exchange->http->options.settings->http_hosts);
         rest.size;)
        if (bytes_equal_any_case(name, bytes_trim(bytes_split(&rest, ','))))
            return STATUS_OK;
    error_set(error, STATUS_DENIED, "this broker does not go by the name \"%s\"",
              bytes_show(name).text);
    return error_hint(error, "add it to http-hosts, or use an IP address or TLS");
}

/* The scheme may differ from ours, behind a proxy that ends TLS. */
static bool is_foreign(const struct request_head *head, struct bytes host)
{
    struct bytes site = head->headers[HEADER_FETCH_SITE];
    if (site.data && !bytes_equal_any_case(site, BYTES("same-origin")) &&
        !bytes_equal_any_case(site, BYTES("none")))
        return true;
    struct bytes origin = head->headers[HEADER_ORIGIN];
    if (!origin.data)
        return false;
    bytes_split(&origin, ':');
    return !bytes_start_with(origin, BYTES("//")) ||
           !bytes_equal_any_case(bytes_after(origin, 2), host);
}

enum status request_check_origin(struct exchange *exchange, const struct request_head *head,
                                 struct error *error)
{
    struct bytes host = head->headers[HEADER_HOST];
    TRY(check_host(exchange, host, error));
    if (exchange->route->kind != ROUTE_PAGE && is_foreign(head, host))
        return error_set(error, STATUS_DENIED, "a page of another origin may not use this API");

    struct bytes type = head->headers[HEADER_CONTENT_TYPE];
    if (!exchange->route->members ||
        bytes_equal_any_case(bytes_trim(bytes_split(&type, ';')), BYTES(JSON_TYPE)))
        return STATUS_OK;
    error_set(error, STATUS_INVALID, "the Content-Type must be " JSON_TYPE);
    error_hint(error, "give curl --json in place of --data");
    return exchange_fail(exchange, FAULT_WRONG_TYPE, error);
}
