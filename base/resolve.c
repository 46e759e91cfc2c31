#include "base/resolve.h"

#include <netdb.h>
#include <netinet/in.h>
#include <stdio.h>

static struct ip ip_of_entry(const struct addrinfo *entry)
{
    const struct sockaddr_in *ipv4 = (const void *)entry->ai_addr;
    const struct sockaddr_in6 *ipv6 = (const void *)entry->ai_addr;
    return ip_of_bytes(entry->ai_family == AF_INET
                           ? bytes_of(&ipv4->sin_addr, sizeof(ipv4->sin_addr))
                           : bytes_of(&ipv6->sin6_addr, sizeof(ipv6->sin6_addr)));
}

enum status resolve_host(struct bytes host, struct ip *ip, struct error *error)
{
    if (ip_read(host, ip))
        return STATUS_OK;
    char name[NI_MAXHOST];
    (void)snprintf(name, sizeof(name), "%.*s", BYTES_ARG(host));
    /* The resolver would read "9876" and "10.1" as addresses. */
    if (strspn(name, "0123456789.") == host.size || bytes_contain(host, ':'))
        return error_set(error, STATUS_INVALID, "\"%s\" is not a host", bytes_show(host).text);

    struct addrinfo *list;
    int code = getaddrinfo(name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &list);
    if (code != 0)
        return error_set(error, STATUS_BUSY, "found no address for \"%s\": %s",
                         bytes_show(host).text, gai_strerror(code));
    *ip = ip_of_entry(list);
    for (const struct addrinfo *entry = list; entry && ip->is_ipv6; entry = entry->ai_next)
        if (entry->ai_family == AF_INET)
            *ip = ip_of_entry(entry);
    freeaddrinfo(list);
    return STATUS_OK;
}
