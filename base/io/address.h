/* address.h: IP addresses of both families, alone and with a port. */
#pragma once

#include "base/bytes.h"

/* Zeroed, it is 0.0.0.0. It has no padding, so it may be hashed and compared as bytes. */
struct ip {
    uint8_t bytes[16]; /* in network order; IPv4 uses the first four, and the rest are zeros */
    bool is_ipv6;
};

#define IP_LOOPBACK ((struct ip){.bytes = {127, 0, 0, 1}})

struct address {
    struct ip ip;
    uint16_t port;
};

/* `number` is in host byte order. */
static inline struct ip ip_of_ipv4(uint32_t number)
{
    return (struct ip){.bytes = {(uint8_t)(number >> 24), (uint8_t)(number >> 16),
                                 (uint8_t)(number >> 8), (uint8_t)number}};
}

/* The reverse, for formats that have room only for IPv4. An IPv6 address gives 0. */
static inline uint32_t ip_to_ipv4(struct ip ip)
{
    const uint8_t *at = ip.bytes;
    return ip.is_ipv6 ? 0 : (uint32_t)at[0] << 24 | (uint32_t)(at[1] << 16 | at[2] << 8 | at[3]);
}

/* From 4 or 16 bytes. An IPv4 address that is mapped into IPv6 becomes plain IPv4. */
struct ip ip_of_bytes(struct bytes bytes);

/* Points into `ip`. */
static inline struct bytes ip_bytes(const struct ip *ip)
{
    return bytes_of(ip->bytes, ip->is_ipv6 ? 16 : 4);
}

static inline bool ip_equal(struct ip a, struct ip b)
{
    return memcmp(&a, &b, sizeof(a)) == 0;
}

/* False for 0.0.0.0 and ::, which name no machine. */
static inline bool ip_is_set(struct ip ip)
{
    return !ip_equal(ip, (struct ip){.is_ipv6 = ip.is_ipv6});
}

static inline bool ip_is_loopback(struct ip ip)
{
    return ip.is_ipv6 ? ip_equal(ip, (struct ip){{[15] = 1}, true}) : ip.bytes[0] == 127;
}

static inline bool address_equal(struct address a, struct address b)
{
    return ip_equal(a.ip, b.ip) && a.port == b.port;
}

/* `given`, with `fallback`'s ip and port where it has none. */
static inline struct address address_or(struct address given, struct address fallback)
{
    return (struct address){ip_is_set(given.ip) ? given.ip : fallback.ip,
                            given.port ? given.port : fallback.port};
}

/* Use as `address_show(address).text` within one expression. */
struct address_text {
    char text[sizeof("[ffff:ffff:ffff:ffff:ffff:ffff:255.255.255.255]:65535")];
};

/* "10.0.0.1" or "fd00::1". */
struct address_text ip_show(struct ip ip);

/* "10.0.0.1:9876" or "[fd00::1]:9876". */
struct address_text address_show(struct address address);

/* Each reads what its counterpart shows. ip_read also takes an IPv6 address in brackets. */
bool ip_read(struct bytes text, struct ip *ip);
bool address_read(struct bytes text, struct address *address);

/* Splits "HOST", "HOST:PORT", "[IPV6]:PORT" or a bare IPv6 address. The host loses its brackets.
 * The port's `data` is NULL if there is none. */
struct host_and_port {
    struct bytes host;
    struct bytes port;
};
struct host_and_port address_split(struct bytes text);
