/* resolve.h: looks up the name of a host. That blocks, so the event loop must not do it. */
#pragma once

#include "base/error.h"
#include "base/io/address.h"

/* `host` is a name or an IP address. A name that has addresses of both families gives IPv4.
 * STATUS_BUSY if the name has no address, since it may have one later. */
enum status resolve_host(struct bytes host, struct ip *ip, struct error *error);
