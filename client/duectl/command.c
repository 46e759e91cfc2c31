#include "client/duectl/command.h"

#include <inttypes.h>

#include "base/units.h"
#include "client/duectl/output/error_convert.h"
#include "client/duectl/output/instant.h"

const char *invocation_option(const struct invocation *invocation, int key)
{
    for (size_t i = invocation->option_count; i > 0; i--)
        if (invocation->options[i - 1].key == key)
            return invocation->options[i - 1].value;
    return NULL;
}

static const char *option_name(const struct invocation *invocation, int key)
{
    const struct argp_option *option = invocation->command->options;
    while (option->key != key)
        option++;
    return option->name;
}

enum due_status invocation_number(const struct invocation *invocation, int key, uint64_t limit,
                                  uint64_t *value, struct due_error *error)
{
    const char *text = invocation_option(invocation, key);
    int64_t number;
    if (!text)
        return DUE_OK;
    if (!bytes_to_i64(bytes_of_text(text), &number) || number < 1 || (uint64_t)number > limit)
        return fail(error, DUE_INVALID, "--%s takes a number from 1 to %" PRIu64 ", not \"%s\"",
                    option_name(invocation, key), limit, bytes_show(bytes_of_text(text)).text);
    *value = (uint64_t)number;
    return DUE_OK;
}

enum due_status invocation_duration(const struct invocation *invocation, int key, uint64_t *value,
                                    struct due_error *error)
{
    const char *text = invocation_option(invocation, key);
    struct error cause;
    if (!text || units_parse_duration(bytes_of_text(text), value, &cause) == STATUS_OK)
        return DUE_OK;
    char what[32];
    (void)snprintf(what, sizeof(what), "--%s", option_name(invocation, key));
    return fail_value(error, &cause, what);
}

enum due_status invocation_time(const struct invocation *invocation, uint64_t *delay_ms,
                                uint64_t *due_ms, struct due_error *error)
{
    const char *at = invocation_option(invocation, OPTION_AT);
    if (at && invocation_option(invocation, OPTION_IN))
        return fail(error, DUE_INVALID, "give --in or --at, not both");
    if (at)
        return instant_parse_typed(at, "--at", due_ms, error);
    return invocation_duration(invocation, OPTION_IN, delay_ms, error);
}

static enum due_status read_edge(const struct invocation *invocation, int key, uint64_t *edge_ms,
                                 struct due_error *error)
{
    const char *text = invocation_option(invocation, key);
    if (!text)
        return DUE_OK;
    /* "09:00:00" could be a time of day as well as a duration, so it is taken as neither. */
    if (strpbrk(text, "-/:") || (strspn(text, "0123456789") >= 8 && !strpbrk(text, "smh")))
        return instant_parse_typed(text, key == OPTION_DUE_FROM ? "--from" : "--until", edge_ms,
                                   error);
    uint64_t ahead_ms = 0;
    DUE_TRY(invocation_duration(invocation, key, &ahead_ms, error));
    *edge_ms = instant_now_ms() + min_u64(ahead_ms, RANGE_END_MS / 2);
    return DUE_OK;
}

enum due_status invocation_range(const struct invocation *invocation, struct range *range,
                                 struct due_error *error)
{
    *range = (struct range){0, RANGE_END_MS, invocation_option(invocation, OPTION_ONLY_PREFIX),
                            invocation_option(invocation, OPTION_ONLY_TAG)};
    /* An unset variable of a script must not come to mean every timer. */
    if ((range->prefix && !*range->prefix) || (range->tag && !*range->tag))
        return fail(error, DUE_INVALID, "--prefix and --tag cannot be empty");
    DUE_TRY(read_edge(invocation, OPTION_DUE_UNTIL, &range->until_ms, error));
    DUE_TRY(read_edge(invocation, OPTION_DUE_FROM, &range->from_ms, error));
    if (range->from_ms >= range->until_ms)
        return fail(error, DUE_INVALID, "--from is not before --until");
    return DUE_OK;
}

enum due_status invocation_connect(struct invocation *invocation, struct due_error *error)
{
    if (invocation->client)
        return DUE_OK;
    bool suspects_tls = false;
    enum due_status status = client_open(invocation->name_servers, &invocation->credentials.client,
                                         &invocation->client, &suspects_tls, error);
    if (status == DUE_UNAVAILABLE)
        fail_hint(error, suspects_tls
                             ? "--tls has to match the broker's setting"
                             : "start a broker with \"duemq --data DIR\", or name one with -n");
    DUE_TRY(status);
    return due_producer_open(invocation->client, NULL, &invocation->producer, error);
}

enum due_status invocation_find_masters(struct invocation *invocation, struct due_error *error)
{
    if (invocation->masters.count)
        return DUE_OK;
    DUE_TRY(invocation_connect(invocation, error));
    return masters_find(&invocation->masters, invocation->client, error);
}
