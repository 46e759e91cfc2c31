#include "base/linux/socket.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/linux/startup_retry.h"

enum {
    BACKLOG = 65535 /* the kernel lowers it to net.core.somaxconn */
};

union socket_name {
    struct sockaddr any;
    struct sockaddr_in ipv4;
    struct sockaddr_in6 ipv6;
};

static union socket_name name_of(struct address address)
{
    union socket_name name = {.ipv6 = {.sin6_family = AF_INET6, .sin6_port = htons(address.port)}};
    if (address.ip.is_ipv6)
        memcpy(&name.ipv6.sin6_addr, address.ip.bytes, sizeof(name.ipv6.sin6_addr));
    else
        name.ipv4 = (struct sockaddr_in){.sin_family = AF_INET,
                                         .sin_port = htons(address.port),
                                         .sin_addr = {htonl(ip_to_ipv4(address.ip))}};
    return name;
}

static struct address address_of(const union socket_name *name)
{
    if (name->any.sa_family != AF_INET6)
        return (struct address){ip_of_ipv4(ntohl(name->ipv4.sin_addr.s_addr)),
                                ntohs(name->ipv4.sin_port)};
    return (struct address){ip_of_bytes(bytes_of(&name->ipv6.sin6_addr, sizeof(struct in6_addr))),
                            ntohs(name->ipv6.sin6_port)};
}

/* Returns a listener, or a negative errno. */
static int try_listen(struct address address)
{
    union socket_name name = name_of(address);
    int listener = socket(name.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (listener < 0)
        return -errno;

    const int on = 1;
    const int off = 0;
    if (setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) == 0 &&
        (!address.ip.is_ipv6 ||
         setsockopt(listener, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof(off)) == 0) &&
        setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) == 0 && /* inherited */
        bind(listener, &name.any, sizeof(name)) == 0 && listen(listener, BACKLOG) == 0)
        return listener;

    int code = errno;
    close(listener);
    return -code;
}

enum status socket_listen(struct address address, int *listener, struct error *error)
{
    int result = try_listen(address);
    for (unsigned waited_ms = 0; result == -EADDRINUSE && startup_retry_lasts(&waited_ms);)
        result = try_listen(address);
    if (result >= 0) {
        *listener = result;
        return STATUS_OK;
    }

    error_system(error, -result, "cannot listen on %s", address_show(address).text);
    if (result == -EADDRINUSE)
        error_hint(error,
                   "stop the program that has port %u (see ss -ltnp), or give another --port",
                   address.port);
    else if (result == -EADDRNOTAVAIL)
        error_hint(error, "give --bind an address of this machine, or 0.0.0.0; an address that "
                          "only leads here belongs in --advertise");
    else if (result == -EAFNOSUPPORT)
        error_hint(error, "this machine has no IPv6: give --bind an IPv4 address, or 0.0.0.0");
    else if (result == -EACCES)
        error_hint(error, "give a --port of 1024 or more");
    return error->status;
}

int socket_dial(struct net *net, struct address address)
{
    (void)net;
    union socket_name name = name_of(address);
    int dialled = socket(name.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (dialled < 0)
        return -errno;

    /* Only connecting must not block: io_uring waits for nothing on a socket that never does. */
    const int on = 1;
    if (setsockopt(dialled, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) == 0 &&
        (connect(dialled, &name.any, sizeof(name)) == 0 || errno == EINPROGRESS) &&
        fcntl(dialled, F_SETFL, 0) == 0)
        return dialled;

    int code = errno;
    close(dialled);
    return -code;
}

void socket_addresses(struct net *net, int socket, struct address *local, struct address *peer)
{
    (void)net;
    /* A call that fails leaves the zeros. */
    union socket_name local_name = {.ipv6 = {0}};
    union socket_name peer_name = {.ipv6 = {0}};
    (void)getsockname(socket, &local_name.any, &(socklen_t){sizeof(local_name)});
    (void)getpeername(socket, &peer_name.any, &(socklen_t){sizeof(peer_name)});
    *local = address_of(&local_name);
    *peer = address_of(&peer_name);
}
