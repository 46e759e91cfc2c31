/* group_control.c: duectl group pause, resume, set and reset. */
#include "client/duectl/commands.h"
#include "client/duectl/output/instant.h"
#include "client/duectl/rpc/collection.h"
#include "client/lib/arguments.h"
#include "proto/remoting/codes.h"

enum {
    OPTION_RETRIES = OPTION_LONG_FIRST,
    OPTION_BACKOFF,
    OPTION_BACKOFF_MAX,
    OPTION_TO,
    OPTION_TOPIC,
    FIELDS_MAX = 4,
};

const struct argp_option group_set_options[] = {
    {"retries", OPTION_RETRIES, "N", 0, "How often a failed message comes again", 0},
    {"backoff", OPTION_BACKOFF, "DURATION", 0,
     "The wait before the first retry, which then doubles; 0 for the delay levels", 0},
    {"backoff-max", OPTION_BACKOFF_MAX, "DURATION", 0, "The longest wait (default: 2h)", 0},
    {0},
};

const struct argp_option group_reset_options[] = {
    {"to", OPTION_TO, "WHEN", 0, "A time, a duration before now, \"beginning\" or \"end\"", 0},
    {"topic", OPTION_TOPIC, "TOPIC", 0, "Only in this topic (default: all that it reads)", 0},
    {0},
};

struct change {
    struct field fields[FIELDS_MAX];
    struct digits digits[FIELDS_MAX];
    size_t count;
};

static void add_text(struct change *change, const char *name, const char *value)
{
    change->fields[change->count++] = (struct field){bytes_of_text(name), bytes_of_text(value)};
}

static void add_number(struct change *change, const char *name, uint64_t number)
{
    struct digits *digits = &change->digits[change->count];
    digits_of(digits, min_u64(number, INT64_MAX));
    add_text(change, name, digits->text);
}

/* The broker would create a group whose name is mistyped. */
static enum due_status check_exists(struct invocation *invocation, struct due_error *error)
{
    json_t *group;
    DUE_TRY(collection_fetch_one(invocation, &group_collection, invocation->arguments[0], &group,
                                 error));
    json_decref(group);
    return DUE_OK;
}

/* Gives the group's description afterwards, unless it has printed that for --json. */
static enum due_status apply(struct invocation *invocation, const struct change *change,
                             json_t **group, struct due_error *error)
{
    DUE_TRY(
        admin_change(invocation, REQUEST_DUE_GROUP_CONTROL, change->fields, change->count, error));
    DUE_TRY(collection_fetch_one(invocation, &group_collection, invocation->arguments[0], group,
                                 error));
    if (invocation->json) {
        json_print(*group);
        *group = NULL;
    }
    return DUE_OK;
}

static enum due_status set_paused(struct invocation *invocation, bool paused,
                                  struct due_error *error)
{
    struct change change = {0};
    json_t *group;
    add_text(&change, "group", invocation->arguments[0]);
    add_text(&change, "paused", paused ? "true" : "false");
    DUE_TRY(check_exists(invocation, error));
    DUE_TRY(apply(invocation, &change, &group, error));
    if (group)
        printf("%s group %s\n", paused ? "Paused" : "Resumed", invocation->arguments[0]);
    json_decref(group);
    return DUE_OK;
}

enum due_status run_group_pause(struct invocation *invocation, struct due_error *error)
{
    return set_paused(invocation, true, error);
}

enum due_status run_group_resume(struct invocation *invocation, struct due_error *error)
{
    return set_paused(invocation, false, error);
}

static enum due_status add_duration(const struct invocation *invocation, int key, const char *name,
                                    struct change *change, struct due_error *error)
{
    uint64_t duration_ms = 0;
    DUE_TRY(invocation_duration(invocation, key, &duration_ms, error));
    if (invocation_option(invocation, key))
        add_number(change, name, duration_ms);
    return DUE_OK;
}

enum due_status run_group_set(struct invocation *invocation, struct due_error *error)
{
    const char *name = invocation->arguments[0];
    struct change change = {0};
    uint64_t retries = 0;
    DUE_TRY(arguments_check_name("group", name, GROUP_BYTES_MAX, error));
    add_text(&change, "group", name);
    DUE_TRY(invocation_number(invocation, OPTION_RETRIES, INT32_MAX, &retries, error));
    if (invocation_option(invocation, OPTION_RETRIES))
        add_number(&change, "retries", retries);
    DUE_TRY(add_duration(invocation, OPTION_BACKOFF, "backoffMs", &change, error));
    DUE_TRY(add_duration(invocation, OPTION_BACKOFF_MAX, "backoffMaxMs", &change, error));
    if (change.count == 1)
        return fail(error, DUE_INVALID, "give --retries, --backoff or --backoff-max");

    json_t *group;
    DUE_TRY(apply(invocation, &change, &group, error));
    if (group)
        printf("Group %s has a retry limit of %llu, and a back-off from %s to %s\n", name,
               (unsigned long long)json_count_at(group, "retries"),
               units_show_duration(json_count_at(group, "backoffMs")).text,
               units_show_duration(json_count_at(group, "backoffMaxMs")).text);
    json_decref(group);
    return DUE_OK;
}

static enum due_status read_target(const struct invocation *invocation, uint64_t *time_ms,
                                   struct due_error *error)
{
    const char *text = invocation_option(invocation, OPTION_TO);
    if (!text)
        return fail(error, DUE_INVALID, "give --to, with a time, a duration, beginning or end");
    *time_ms = strcasecmp(text, "end") == 0 ? NEVER : 0;
    if (*time_ms || strcasecmp(text, "beginning") == 0)
        return DUE_OK;
    /* "09:00:00" could be a time of day as well as a duration, so it is taken as neither. */
    if (strpbrk(text, "-/:") || (strspn(text, "0123456789") >= 8 && !strpbrk(text, "smh")))
        return instant_parse_typed(text, "--to", time_ms, error);
    uint64_t ago_ms = 0;
    DUE_TRY(invocation_duration(invocation, OPTION_TO, &ago_ms, error));
    *time_ms = minus_u64(instant_now_ms(), ago_ms);
    return DUE_OK;
}

enum due_status run_group_reset(struct invocation *invocation, struct due_error *error)
{
    const char *topic = invocation_option(invocation, OPTION_TOPIC);
    struct change change = {0};
    uint64_t time_ms = 0;
    json_t *group;
    DUE_TRY(read_target(invocation, &time_ms, error));
    add_text(&change, "group", invocation->arguments[0]);
    add_number(&change, "replayFromMs", time_ms);
    if (topic)
        add_text(&change, "topic", topic);
    DUE_TRY(check_exists(invocation, error));
    DUE_TRY(apply(invocation, &change, &group, error));
    if (group)
        printf("Reset group %s, which now has a lag of %llu\n", invocation->arguments[0],
               (unsigned long long)json_count_at(group, "lag"));
    json_decref(group);
    return DUE_OK;
}
