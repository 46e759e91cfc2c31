#include "bench/duebench/address.h"

#include "base/resolve.h"

enum status address_resolve(struct bytes text, struct address *address, struct error *error)
{
    struct host_and_port parts = address_split(text);
    int64_t port;
    if (!parts.host.size || !bytes_to_i64(parts.port, &port) || port < 1 || port > UINT16_MAX)
        return error_set(error, STATUS_INVALID, "\"%s\" is not HOST:PORT", bytes_show(text).text);
    address->port = (uint16_t)port;
    return resolve_host(parts.host, &address->ip, error);
}
