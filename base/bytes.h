/* bytes.h: a borrowed, counted string. It may hold NULs and need not end in one. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <strings.h>

struct bytes {
    const uint8_t *data;
    size_t size;
};

#define BYTES(literal) ((struct bytes){(const uint8_t *)"" literal, sizeof(literal) - 1})
/* The same, for a row of a static table. */
#define BYTES_INIT(literal)                                                                        \
    {                                                                                              \
        (const uint8_t *)"" literal, sizeof(literal) - 1                                           \
    }

/* The arguments for "%.*s". */
#define BYTES_ARG(bytes) (int)(bytes).size, (bytes).size ? (const char *)(bytes).data : ""

static inline struct bytes bytes_of(const void *data, size_t size)
{
    return (struct bytes){data, size};
}

static inline struct bytes bytes_of_text(const char *text)
{
    return bytes_of(text, strlen(text));
}

static inline bool bytes_equal(struct bytes a, struct bytes b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

/* As memcmp; a prefix comes first. */
static inline int bytes_compare(struct bytes a, struct bytes b)
{
    size_t common = a.size < b.size ? a.size : b.size;
    int order = common ? memcmp(a.data, b.data, common) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

/* As bytes_equal, ignoring the case of letters. One of the two must hold no NUL. */
static inline bool bytes_equal_any_case(struct bytes a, struct bytes b)
{
    return a.size == b.size &&
           (a.size == 0 || strncasecmp((const char *)a.data, (const char *)b.data, a.size) == 0);
}

/* At most the first `size` bytes. */
static inline struct bytes bytes_head(struct bytes bytes, size_t size)
{
    return bytes_of(bytes.data, size < bytes.size ? size : bytes.size);
}

/* All but the first `size` bytes, which must be there. */
static inline struct bytes bytes_after(struct bytes bytes, size_t size)
{
    return size ? bytes_of(bytes.data + size, bytes.size - size) : bytes;
}

static inline bool bytes_start_with(struct bytes bytes, struct bytes prefix)
{
    return bytes.size >= prefix.size && bytes_equal(bytes_of(bytes.data, prefix.size), prefix);
}

static inline bool bytes_contain(struct bytes bytes, uint8_t byte)
{
    return bytes.size && memchr(bytes.data, byte, bytes.size);
}

/* Prefetches the bytes into the CPU cache, so that their cache misses overlap. */
static inline void bytes_prefetch(struct bytes bytes)
{
    for (size_t at = 0; at < bytes.size; at += 64)
        __builtin_prefetch(bytes.data + at);
}

/* Returns what precedes the first `separator` (all, if there is none) and drops both from `rest`.
 */
struct bytes bytes_split(struct bytes *rest, uint8_t separator);

/* Whether `item` is one of the pieces that `separator` splits `list` into. */
bool bytes_list_has(struct bytes list, uint8_t separator, struct bytes item);

/* Without leading and trailing ASCII white space. */
struct bytes bytes_trim(struct bytes bytes);

/* A whole decimal integer with an optional sign. False on anything else, and on overflow. */
bool bytes_to_i64(struct bytes text, int64_t *value);

/* A NUL-terminated copy, for the caller to free. */
char *bytes_duplicate(struct bytes bytes);

/* Untrusted text made safe for a message: printable ASCII, the rest as \xNN, and cut short with
 * "..." if long. Use as `bytes_show(value).text` within one expression. */
struct shown {
    char text[96];
};
struct shown bytes_show(struct bytes bytes);

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* a - b, or 0 if that would be negative. */
static inline uint64_t minus_u64(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}
