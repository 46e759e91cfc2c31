/* logger.h: writes one log line for each event. Any thread may log. */
#pragma once

#include <stdio.h>

#include "base/check.h"
#include "base/io/clock.h"

enum log_level {
    LOG_DEBUG,
    LOG_INFO,
    LOG_WARNING,
    LOG_ERROR
};

struct logger {
    FILE *stream; /* NULL logs nothing */
    struct clock *clock;
    _Atomic enum log_level level; /* the lowest that is written */
};

/* Writes "2027-01-01T09:00:00.000Z info  text". Control characters in the text are escaped, so
 * nobody's input can forge a line. */
void log_event(const struct logger *logger, enum log_level level, const char *format, ...)
    PRINTF_LIKE(3, 4);
