#include "broker/auth/ip_pattern.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/pack.h"

enum {
    IPV6_GROUPS = 8
};

/* "*", "7" or "1-20". */
static bool add_range(uint64_t values[4], struct bytes text)
{
    int64_t first = 0;
    int64_t last = UINT8_MAX;
    if (!bytes_equal(text, BYTES("*"))) {
        struct bytes rest = text;
        if (!bytes_to_i64(bytes_split(&rest, '-'), &first) ||
            !bytes_to_i64(bytes_contain(text, '-') ? rest : text, &last))
            return false;
    }
    if (first > last || last > UINT8_MAX)
        return false;
    for (int64_t value = first; value <= last; value++)
        values[value / 64] |= (uint64_t)1 << (value % 64);
    return true;
}

/* A range, or several in braces. */
static bool add_values(uint64_t values[4], struct bytes text)
{
    if (text.size < 3 || text.data[0] != '{' || text.data[text.size - 1] != '}')
        return add_range(values, text);
    for (struct bytes rest = bytes_of(text.data + 1, text.size - 2); rest.size;)
        if (!add_range(values, bytes_trim(bytes_split(&rest, ','))))
            return false;
    return true;
}

static bool add_ipv4(ip_patterns *patterns, struct bytes text)
{
    struct ip_pattern pattern = {0};
    struct bytes part = {0};
    for (size_t i = 0; i < 4; i++) {
        /* A final star stands for all the rest. */
        if (text.size || !bytes_equal(part, BYTES("*")))
            part = bytes_split(&text, '.');
        if (!add_values(pattern.values[i], part))
            return false;
    }
    ARRAY_PUSH(patterns, pattern);
    return text.size == 0;
}

static bool read_hex(struct bytes text, uint16_t *value)
{
    char digits[sizeof("ffff")];
    (void)snprintf(digits, sizeof(digits), "%.*s", BYTES_ARG(text));
    *value = (uint16_t)strtoul(digits, NULL, 16);
    return text.size && strspn(digits, "0123456789abcdefABCDEF") == text.size;
}

/* "*", "7f" or "1-ff". */
static bool read_group(struct bytes text, struct ip_pattern *pattern, size_t i)
{
    struct bytes rest = text;
    pattern->first[i] = 0;
    pattern->last[i] = UINT16_MAX;
    return bytes_equal(text, BYTES("*")) ||
           (read_hex(bytes_split(&rest, '-'), &pattern->first[i]) &&
            read_hex(bytes_contain(text, '-') ? rest : text, &pattern->last[i]) &&
            pattern->first[i] <= pattern->last[i]);
}

static size_t count_groups(struct bytes text)
{
    size_t count = 0;
    for (; text.size; count++)
        bytes_split(&text, ':');
    return count;
}

/* Only the last group may be several in braces. Each of those makes a pattern. */
static bool add_ipv6(ip_patterns *patterns, struct bytes text)
{
    struct ip_pattern pattern = {.is_ipv6 = true};
    struct bytes part = {0};
    bool has_gap = false;
    if (bytes_start_with(text, BYTES("::")))
        text = bytes_after(text, 1);
    for (size_t i = 0; i < IPV6_GROUPS; i++) {
        if (text.size || !bytes_equal(part, BYTES("*"))) {
            if (!text.size)
                return false;
            part = bytes_split(&text, ':');
        }
        if (!part.size) { /* "::" stands for as many zeros as are missing */
            if (has_gap || i + count_groups(text) >= IPV6_GROUPS)
                return false;
            has_gap = true;
            i = IPV6_GROUPS - 1 - count_groups(text);
        } else if (i == IPV6_GROUPS - 1 && part.data[0] == '{' && part.data[part.size - 1] == '}') {
            for (part = bytes_of(part.data + 1, part.size - 2); part.size;) {
                if (!read_group(bytes_trim(bytes_split(&part, ',')), &pattern, i))
                    return false;
                ARRAY_PUSH(patterns, pattern);
            }
            return text.size == 0;
        } else if (!read_group(part, &pattern, i)) {
            return false;
        }
    }
    ARRAY_PUSH(patterns, pattern);
    return text.size == 0;
}

static bool add_pattern(ip_patterns *patterns, struct bytes text)
{
    if (bytes_equal(text, BYTES("*")))
        return add_ipv4(patterns, text) && add_ipv6(patterns, text);
    if (bytes_contain(text, ':'))
        return add_ipv6(patterns, text);
    return !text.size || add_ipv4(patterns, text);
}

bool ip_patterns_add(ip_patterns *patterns, struct bytes text)
{
    size_t start = 0;
    bool in_braces = false;
    for (size_t i = 0; i < text.size; i++) {
        in_braces = text.data[i] == '{' || (in_braces && text.data[i] != '}');
        if (in_braces || (text.data[i] != ',' && text.data[i] != ';'))
            continue;
        if (!add_pattern(patterns, bytes_trim(bytes_of(text.data + start, i - start))))
            return false;
        start = i + 1;
    }
    return add_pattern(patterns, bytes_trim(bytes_after(text, start)));
}

static bool part_matches(const struct ip_pattern *pattern, struct ip ip, size_t i)
{
    if (!ip.is_ipv6)
        return pattern->values[i][ip.bytes[i] / 64] >> (ip.bytes[i] % 64) & 1;
    uint64_t group = unpack_at(&ip.bytes[2 * i], 2);
    return group >= pattern->first[i] && group <= pattern->last[i];
}

static bool matches(const struct ip_pattern *pattern, struct ip ip)
{
    bool all = pattern->is_ipv6 == ip.is_ipv6;
    for (size_t i = 0; all && i < (ip.is_ipv6 ? IPV6_GROUPS : 4); i++)
        all = part_matches(pattern, ip, i);
    return all;
}

bool ip_patterns_match(const ip_patterns *patterns, struct ip ip)
{
    ARRAY_EACH (pattern, patterns)
        if (matches(pattern, ip))
            return true;
    return false;
}

bool ip_patterns_keep(const ip_patterns *patterns, const ip_patterns *earlier)
{
    ARRAY_EACH (wanted, earlier) {
        size_t i = 0;
        while (i < patterns->count && memcmp(&patterns->items[i], wanted, sizeof(*wanted)) != 0)
            i++;
        if (i == patterns->count)
            return false;
    }
    return true;
}
