#include "client/duectl/output/instant.h"

#include <stdlib.h>
#include <time.h>

#include "base/io/clock.h"
#include "base/time/instant.h"
#include "client/duectl/output/error_convert.h"

static int64_t local_offset_s(int64_t time_s)
{
    struct tm fields = {0};
    localtime_r(&(time_t){time_s}, &fields);
    return fields.tm_gmtoff;
}

static enum due_status parse_typed(const char *text, const char *what, bool is_end,
                                   uint64_t *instant_ms, struct due_error *error)
{
    struct zone_source source = zone_source_real();
    struct zones database = {.source = &source};
    struct instant_zones zones = {
        .database = &database, .local_offset_s = local_offset_s, .is_end = is_end};
    struct error cause;
    enum status status = instant_parse(bytes_of_text(text), &zones, instant_ms, &cause);
    zones_deinit(&database);
    return status == STATUS_OK ? DUE_OK : fail_value(error, &cause, what);
}

enum due_status instant_parse_typed(const char *text, const char *what, uint64_t *instant_ms,
                                    struct due_error *error)
{
    return parse_typed(text, what, false, instant_ms, error);
}

enum due_status instant_parse_typed_end(const char *text, const char *what, uint64_t *instant_ms,
                                        struct due_error *error)
{
    return parse_typed(text, what, true, instant_ms, error);
}

struct instant_text instant_show(uint64_t instant_ms)
{
    time_t seconds = (time_t)(instant_ms / SECOND_MS);
    struct tm fields = {0};
    localtime_r(&seconds, &fields);
    long minutes = labs(fields.tm_gmtoff) / 60;

    struct instant_text shown;
    size_t size = strftime(shown.text, sizeof(shown.text), "%FT%T", &fields);
    (void)snprintf(shown.text + size, sizeof(shown.text) - size, ".%03u%c%02ld:%02ld",
                   (unsigned)(instant_ms % SECOND_MS), fields.tm_gmtoff < 0 ? '-' : '+',
                   minutes / 60, minutes % 60);
    return shown;
}

struct units_text instant_show_wait(uint64_t instant_ms, uint64_t now_ms)
{
    uint64_t wait_ms = minus_u64(instant_ms, now_ms);
    return units_show_duration((wait_ms + SECOND_MS / 2) / SECOND_MS * SECOND_MS);
}

uint64_t instant_now_ms(void)
{
    struct clock clock = clock_real();
    return clock_wall_ms(&clock);
}
