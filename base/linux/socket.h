/* socket.h: the socket calls that never wait, and so are the same for every reactor. */
#pragma once

#include "base/error.h"
#include "base/io/net.h"

/* Opens a listener, for the caller to close. A port of 0 takes any free one. A port in use is
 * tried for about a second. The sockets that it accepts have Nagle's algorithm off. The
 * address :: takes connections of both families. */
enum status socket_listen(struct address address, int *listener, struct error *error);

/* As net.dial and net.addresses, whose signatures they have; `net` is not used. */
int socket_dial(struct net *net, struct address address);
void socket_addresses(struct net *net, int socket, struct address *local, struct address *peer);
