/* command.h: one command of duectl, and what it is given. commands.c holds the table. */
#pragma once

#include <argp.h>

#include "client/duectl/credentials.h"
#include "client/lib/control/masters.h"

enum {
    ARGUMENTS_MAX = 2,
    OPTIONS_MAX = 256,
    /* Options with no short form have keys from here on. */
    OPTION_LONG_FIRST = 0x200,
    /* Options that command.c reads for several commands. */
    OPTION_IN = 0x180,
    OPTION_AT,
    OPTION_DUE_FROM,
    OPTION_DUE_UNTIL,
    OPTION_ONLY_PREFIX,
    OPTION_ONLY_TAG,
};

enum {
    EXIT_HEALTH_UNKNOWN = 3,
    EXIT_FOLDER_DAMAGED = 8,
};

/* The timers that are due from the first time up to, but not including, the second. */
struct range {
    uint64_t from_ms;
    uint64_t until_ms;
    const char *prefix; /* unless NULL, only those whose key starts with this */
    const char *tag;    /* unless NULL, only those with this tag */
};

#define RANGE_END_MS ((uint64_t)INT64_MAX)

/* The rows for invocation_time and invocation_range. */
/* clang-format off */
#define TIME_OPTIONS                                                                               \
    {"in", OPTION_IN, "DURATION", 0, "Deliver after a delay, such as 90s, 1h30m or 7d", 0},        \
    {"at", OPTION_AT, "TIME", 0,                                                                   \
     "Deliver at a time, such as '2027-01-01 09:00' (local) or 2027-01-01T09:00:00Z", 0}
#define RANGE_OPTIONS                                                                              \
    {"from", OPTION_DUE_FROM, "WHEN", 0,                                                           \
     "Only timers due then or later: a time, or a duration from now", 0},                          \
    {"until", OPTION_DUE_UNTIL, "WHEN", 0, "Only timers due before then", 0},                      \
    {"prefix", OPTION_ONLY_PREFIX, "TEXT", 0, "Only timers whose key starts with this", 0},        \
    {"tag", OPTION_ONLY_TAG, "TAG", 0, "Only timers with this tag", 0}
/* clang-format on */

struct invocation {
    const struct command *command;
    const char *name_servers;
    struct credentials credentials;
    bool json;
    const char *arguments[ARGUMENTS_MAX]; /* NULL where not given */
    size_t argument_count;
    struct given_option {
        int key;
        char *value; /* empty for a flag */
    } options[OPTIONS_MAX];
    size_t option_count;

    struct due_client *client; /* after invocation_connect */
    struct due_producer *producer;
    struct masters masters; /* after invocation_find_masters */
    int exit_code;          /* if not 0, overrides the exit code of the status */
};

struct command {
    const char *name;  /* one word, or a noun and a verb */
    const char *usage; /* of the arguments */
    size_t arguments_min;
    size_t arguments_max;
    const char *summary;
    const char *examples;
    const struct argp_option *options;
    enum due_status (*run)(struct invocation *invocation, struct due_error *error);
};

/* The last value given for one of the command's own options, or NULL. */
const char *invocation_option(const struct invocation *invocation, int key);

/* These leave `*value` alone if the option was not given. */
enum due_status invocation_number(const struct invocation *invocation, int key, uint64_t limit,
                                  uint64_t *value, struct due_error *error);
enum due_status invocation_duration(const struct invocation *invocation, int key, uint64_t *value,
                                    struct due_error *error);

enum due_status invocation_time(const struct invocation *invocation, uint64_t *delay_ms,
                                uint64_t *due_ms, struct due_error *error);

/* The range that --from, --until, --prefix and --tag give; unbounded where they are absent. */
enum due_status invocation_range(const struct invocation *invocation, struct range *range,
                                 struct due_error *error);

/* Opens `client` and `producer`, which main closes. A command checks its input before it calls
 * this. Harmless if repeated. */
enum due_status invocation_connect(struct invocation *invocation, struct due_error *error);

/* invocation_connect, which then also finds the broker groups and their masters. */
enum due_status invocation_find_masters(struct invocation *invocation, struct due_error *error);
