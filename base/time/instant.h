/* instant.h: parses a point in time, as people, languages and databases write it, into milliseconds
 * since 1970. docs/reference/times.md lists the forms. An ambiguous text is refused, and the error
 * gives both meanings. */
#pragma once

#include "base/time/zone.h"

/* A time from 1 up to this, read as milliseconds, is before 1974: it was meant as seconds. */
#define INSTANT_SECONDS_MAX INT64_C(100000000000)

/* Where a time's zone comes from, unless the time has an offset from UTC. */
struct instant_zones {
    struct zones *database; /* for a time that names its zone */

    /* A time with no zone is read by the first of these that is set, and is otherwise refused. */
    const char *default_zone;
    int64_t (*local_offset_s)(int64_t time_s);
    const char *no_zone_hint; /* the caller's way to give a default; may be NULL */

    bool is_end; /* it is an inclusive end, so a date alone means that day's last millisecond */
};

/* A part of a millisecond rounds up. A time that a clock change skips or repeats is refused, and so
 * is one before 1975. Digits alone are milliseconds, subject to instant_check_ms(). */
enum status instant_parse(struct bytes text, const struct instant_zones *zones,
                          uint64_t *instant_ms, struct error *error);

/* Refuses a positive number that was surely not meant as milliseconds since 1970, since it is
 * plainly seconds, or spells a date such as 202703050900. */
enum status instant_check_ms(int64_t instant_ms, struct error *error);
