/* ip_pattern.h: sets of IP addresses, as RocketMQ's white lists write them:
 *
 *   10.0.0.1    10.0.0.1,10.0.0.2    10.0.0.{1,2}    10.0.1-20.*    10.*    *
 *   fd00::1     fd00::{1,2}          fd00::1-ff      fd00:1:*
 */
#pragma once

#include "base/array.h"
#include "base/io/address.h"

struct ip_pattern {
    uint64_t values[4][4]; /* IPv4: for each byte, the set of values that it may have */
    uint16_t first[8];     /* IPv6: for each group of two bytes, its range */
    uint16_t last[8];
    uint64_t is_ipv6; /* so wide that the struct has no padding */
};
typedef ARRAY(struct ip_pattern) ip_patterns;

/* False if `text` is malformed. */
bool ip_patterns_add(ip_patterns *patterns, struct bytes text);

bool ip_patterns_match(const ip_patterns *patterns, struct ip ip);

/* Whether every pattern of `earlier` is still in the list. */
bool ip_patterns_keep(const ip_patterns *patterns, const ip_patterns *earlier);
