/* callback_url.c: which URLs a request may give to a callback. */
#include <ctype.h>

#include "broker/config/callback_config.h"

#define SEPARATORS ",; \t"

struct endpoint {
    struct bytes host;
    int64_t port; /* 0 if none is written */
};

struct bytes callback_url_authority(const char *url)
{
    const char *start = url + strcspn(url, "/");
    start += strspn(start, "/");
    struct bytes authority = bytes_of(start, strcspn(start, "/?#"));
    while (bytes_contain(authority, '@'))
        bytes_split(&authority, '@');
    return authority;
}

/* False unless `text` is a name, an IPv4 address or an IPv6 address in brackets, and perhaps a
 * port. */
static bool read_endpoint(struct bytes text, struct endpoint *endpoint)
{
    bool bracketed = bytes_start_with(text, BYTES("["));
    size_t size = bracketed;
    while (size < text.size &&
           (isalnum(text.data[size]) || strchr(bracketed ? ":." : "._-", text.data[size])))
        size++;
    if (bracketed && !bytes_start_with(bytes_after(text, size++), BYTES("]")))
        return false;
    *endpoint = (struct endpoint){.host = bytes_head(text, size)};
    struct bytes rest = bytes_after(text, size);
    return size && (!rest.size || (rest.size > 1 && rest.data[0] == ':' && isdigit(rest.data[1]) &&
                                   bytes_to_i64(bytes_after(rest, 1), &endpoint->port) &&
                                   endpoint->port >= 1 && endpoint->port <= UINT16_MAX));
}

static bool read_url(const char *url, struct endpoint *endpoint)
{
    bool secure = strncasecmp(url, "https://", strlen("https://")) == 0;
    if (!secure && strncasecmp(url, "http://", strlen("http://")) != 0)
        return false;
    for (const char *at = url; *at; at++)
        if (*at == ' ' || iscntrl((uint8_t)*at))
            return false;
    const char *start = url + strlen(secure ? "https://" : "http://");
    if (!read_endpoint(bytes_of(start, strcspn(start, "/?#")), endpoint))
        return false;
    if (!endpoint->port)
        endpoint->port = secure ? 443 : 80;
    return true;
}

enum status callback_url_check(const char *url, const char *hosts, struct error *error)
{
    struct endpoint wanted;
    if (!read_url(url, &wanted)) {
        error_set(error, STATUS_INVALID, "the callback's url is not a URL that a request may give");
        return error_hint(error, "write http://HOST/PATH or https://HOST/PATH, with no spaces; a "
                                 "password goes in the header Authorization");
    }
    struct bytes malformed = {0};
    for (const char *at = hosts; *(at += strspn(at, SEPARATORS)); at += strcspn(at, SEPARATORS)) {
        struct bytes entry = bytes_of(at, strcspn(at, SEPARATORS));
        struct endpoint allowed;
        if (!read_endpoint(entry, &allowed))
            malformed = entry;
        else if (bytes_equal_any_case(allowed.host, wanted.host) &&
                 (!allowed.port || allowed.port == wanted.port))
            return STATUS_OK;
    }
    error_set(error, STATUS_DENIED, "%s:%d is not in the setting callback-hosts",
              bytes_show(wanted.host).text, (int)wanted.port);
    if (malformed.size)
        return error_hint(error, "its entry \"%s\" is neither HOST nor HOST:PORT",
                          bytes_show(malformed).text);
    return error_hint(error, "add that host to callback-hosts on every node");
}
