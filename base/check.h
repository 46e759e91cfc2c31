/* check.h: assertions, and the few macros that every file wants.
 * Assertions stay in release builds: stopping beats writing bad data. */
#pragma once

#include <stddef.h>

_Noreturn void check_failed(const char *file, int line, const char *fact);

#define ASSERT(fact)                                                                               \
    (__builtin_expect(!!(fact), 1) ? (void)0 : check_failed(__FILE__, __LINE__, #fact))

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* The `type` whose `member` is at `pointer`. */
#define CONTAINER_OF(pointer, type, member)                                                        \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* For a small function of the hot path that is fast only once its arguments are constants. */
#define ALWAYS_INLINE inline __attribute__((always_inline))

/* The same from the caller's side: all that the function calls is compiled into it. */
#define FLATTEN __attribute__((flatten))

#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)
