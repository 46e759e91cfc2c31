#include "client/duectl/timers/rule_options.h"

#include "client/duectl/output/instant.h"
#include "proto/model/properties.h"

static const struct given_rule_option all[RULE_OPTION_COUNT] = {
    {OPTION_EVERY, "every", .property = PROPERTY_DUE_EVERY},
    {OPTION_CRON, "cron", .property = PROPERTY_DUE_CRON},
    {OPTION_ZONE, "zone", .property = PROPERTY_DUE_ZONE},
    {OPTION_TIMES, "times", .property = PROPERTY_DUE_TIMES},
    {OPTION_START, "start", .property = PROPERTY_DUE_START},
    {OPTION_UNTIL, "until", .property = PROPERTY_DUE_UNTIL},
    {OPTION_MISSED, "missed", .property = PROPERTY_DUE_MISSED},
    {OPTION_JITTER, "jitter", .property = PROPERTY_DUE_JITTER},
    {OPTION_EXPIRE, "expire", .property = PROPERTY_DUE_EXPIRE},
};

/* Only this machine knows its local time. With --zone, the broker reads the time in that zone. */
static enum due_status read_bound(const struct invocation *invocation,
                                  struct given_rule_option *option, struct due_error *error)
{
    if (invocation_option(invocation, OPTION_ZONE))
        return DUE_OK;
    uint64_t bound_ms = 0;
    if (option->key == OPTION_START)
        DUE_TRY(instant_parse_typed(option->value, "--start", &bound_ms, error));
    else
        DUE_TRY(instant_parse_typed_end(option->value, "--until", &bound_ms, error));
    digits_of(&option->digits, bound_ms);
    option->value = option->digits.text;
    return DUE_OK;
}

enum due_status rule_options_read(const struct invocation *invocation, struct rule_options *options,
                                  struct due_error *error)
{
    options->count = 0;
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        const char *value = invocation_option(invocation, (int)all[i].key);
        if (!value)
            continue;
        struct given_rule_option *option = &options->items[options->count++];
        *option = all[i];
        option->value = value;
        bool removes = strcasecmp(value, "none") == 0;
        if (!value[0] || !properties_can_hold(bytes_of_text(value)))
            return fail(error, DUE_INVALID, "--%s is empty, or holds the byte 1 or 2",
                        option->field);
        if (option->key == OPTION_TIMES && removes)
            option->value = "0";
        if ((option->key == OPTION_START || option->key == OPTION_UNTIL) && !removes)
            DUE_TRY(read_bound(invocation, option, error));
    }
    return DUE_OK;
}
