/* rule_options.h: the options that state a repeat's rule, a jitter and an expiry. The broker checks
 * their values, except for times, which may be local. */
#pragma once

#include "client/duectl/command.h"
#include "client/duectl/rpc/admin.h"

enum rule_option {
    OPTION_EVERY = 0x1c0,
    OPTION_CRON,
    OPTION_ZONE,
    OPTION_TIMES,
    OPTION_START,
    OPTION_UNTIL,
    OPTION_MISSED,
    OPTION_JITTER,
    OPTION_EXPIRE,
    OPTION_AFTER_RULE,
};

enum {
    RULE_OPTION_COUNT = OPTION_AFTER_RULE - OPTION_EVERY
};

/* clang-format off */
#define RULE_OPTIONS                                                                               \
    {"every", OPTION_EVERY, "DURATION", 0, "Repeat at this interval", 0},                          \
    {"cron", OPTION_CRON, "EXPRESSION", 0, "Repeat whenever this matches", 0},                     \
    {"zone", OPTION_ZONE, "ZONE", 0, "For --cron, such as Europe/Berlin (default: UTC)", 0},       \
    {"times", OPTION_TIMES, "N", 0, "Stop repeating after this many deliveries", 0},               \
    {"start", OPTION_START, "TIME", 0, "Repeat from this time on: in --zone, or else local", 0},   \
    {"until", OPTION_UNTIL, "TIME", 0, "Repeat up to and including this time", 0},                 \
    {"missed", OPTION_MISSED, "one|all", 0,                                                        \
     "How many missed occurrences to deliver (default: one)", 0},                                  \
    {"jitter", OPTION_JITTER, "DURATION", 0, "Deliver up to this much later, evenly spread", 0},   \
    {"expire", OPTION_EXPIRE, "DURATION", 0, "Do not deliver later than this after its time", 0}
/* clang-format on */

/* The options that were given. It points into itself, so it must not be copied. */
struct rule_options {
    struct given_rule_option {
        enum rule_option key;
        const char *field;    /* its name in a request */
        const char *property; /* its name on a message */
        const char *value;
        struct digits digits;
    } items[RULE_OPTION_COUNT];
    size_t count;
};

enum due_status rule_options_read(const struct invocation *invocation, struct rule_options *options,
                                  struct due_error *error);
