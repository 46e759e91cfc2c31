/* instant.h: points in time as people type and read them, in milliseconds since 1970. */
#pragma once

#include "base/units.h"
#include "client/lib/error.h"

/* A time that was typed as the option `what`. Without a zone it is local time. */
enum due_status instant_parse_typed(const char *text, const char *what, uint64_t *instant_ms,
                                    struct due_error *error);

/* The same for an inclusive end: a date alone includes that day. */
enum due_status instant_parse_typed_end(const char *text, const char *what, uint64_t *instant_ms,
                                        struct due_error *error);

/* "2027-01-01T09:00:00.000+01:00", in local time. */
struct instant_text {
    char text[48];
};
struct instant_text instant_show(uint64_t instant_ms);

/* How long from `now_ms` until then, to the second: "1h30m", or "0ms" if it is past. */
struct units_text instant_show_wait(uint64_t instant_ms, uint64_t now_ms);

uint64_t instant_now_ms(void);
