#include "base/io/address.h"

#include <arpa/inet.h>
#include <stdio.h>

struct ip ip_of_bytes(struct bytes bytes)
{
    struct bytes mapped = BYTES("\0\0\0\0\0\0\0\0\0\0\xff\xff");
    if (bytes_start_with(bytes, mapped))
        bytes = bytes_after(bytes, mapped.size);
    struct ip ip = {.is_ipv6 = bytes.size == sizeof(ip.bytes)};
    if (ip.is_ipv6 || bytes.size == 4)
        memcpy(ip.bytes, bytes.data, bytes.size);
    return ip;
}

struct address_text ip_show(struct ip ip)
{
    struct address_text shown;
    inet_ntop(ip.is_ipv6 ? AF_INET6 : AF_INET, ip.bytes, shown.text, sizeof(shown.text));
    return shown;
}

struct address_text address_show(struct address address)
{
    struct address_text shown;
    (void)snprintf(shown.text, sizeof(shown.text), address.ip.is_ipv6 ? "[%.45s]:%u" : "%.15s:%u",
                   ip_show(address.ip).text, address.port);
    return shown;
}

static struct bytes without_brackets(struct bytes host)
{
    bool has_them = host.size > 2 && host.data[0] == '[' && host.data[host.size - 1] == ']';
    return has_them ? bytes_of(host.data + 1, host.size - 2) : host;
}

bool ip_read(struct bytes text, struct ip *ip)
{
    text = without_brackets(text);
    char copy[INET6_ADDRSTRLEN] = "";
    if (text.size == 0 || text.size >= sizeof(copy) || bytes_contain(text, '\0'))
        return false;
    memcpy(copy, text.data, text.size);

    struct ip read = {.is_ipv6 = bytes_contain(text, ':')};
    if (inet_pton(read.is_ipv6 ? AF_INET6 : AF_INET, copy, read.bytes) != 1)
        return false;
    *ip = ip_of_bytes(ip_bytes(&read));
    return true;
}

struct host_and_port address_split(struct bytes text)
{
    const uint8_t *colon = text.size ? memrchr(text.data, ':', text.size) : NULL;
    struct bytes before = bytes_head(text, colon ? (size_t)(colon - text.data) : 0);
    struct bytes host = without_brackets(before);
    if (!colon || (host.size == before.size && bytes_contain(host, ':')))
        return (struct host_and_port){.host = without_brackets(text)};
    return (struct host_and_port){host, bytes_of(colon + 1, text.size - before.size - 1)};
}

bool address_read(struct bytes text, struct address *address)
{
    struct host_and_port parts = address_split(text);
    int64_t port;
    *address = (struct address){0};
    if (!ip_read(parts.host, &address->ip) || !bytes_to_i64(parts.port, &port) || port < 0 ||
        port > UINT16_MAX)
        return false;
    address->port = (uint16_t)port;
    return true;
}
