/* topic_control.c: duectl topic pause, resume and set. */
#include <inttypes.h>

#include "client/duectl/commands.h"
#include "client/duectl/output/text.h"
#include "client/duectl/rpc/collection.h"
#include "proto/remoting/codes.h"

enum {
    OPTION_RATE = OPTION_LONG_FIRST,
    OPTION_EXPIRE,
};

const struct argp_option topic_set_options[] = {
    {"rate", OPTION_RATE, "RATE", 0,
     "Fire at most this many timers in the whole cluster, such as 200/s or 600/m; or none", 0},
    {"expire", OPTION_EXPIRE, "DURATION", 0,
     "By default, do not deliver later than this after the due time; or none", 0},
    {0},
};

static const struct rate_unit {
    const char *names;
    int64_t seconds;
} rate_units[] = {{"s sec second", 1}, {"m min minute", 60}, {"h hour", 3600}};

/* 0 if there is no such unit. */
static int64_t seconds_in(struct bytes unit)
{
    for (size_t i = 0; i < COUNT_OF(rate_units); i++)
        for (struct bytes rest = bytes_of_text(rate_units[i].names); rest.size;)
            if (bytes_equal_any_case(bytes_split(&rest, ' '), unit))
                return rate_units[i].seconds;
    return 0;
}

static enum due_status read_rate(const char *text, uint64_t *rate, struct due_error *error)
{
    struct bytes unit = bytes_of_text(text);
    bool has_unit = bytes_contain(unit, '/');
    struct bytes number = bytes_trim(bytes_split(&unit, '/'));
    int64_t seconds = has_unit ? seconds_in(bytes_trim(unit)) : 1;
    int64_t count = 0;
    bool is_none = !has_unit && bytes_equal_any_case(number, BYTES("none"));
    if (!is_none && (!bytes_to_i64(number, &count) || count < 0 || seconds == 0))
        return fail(error, DUE_INVALID, "--rate takes a rate such as 200/s, or none, not \"%s\"",
                    bytes_show(bytes_of_text(text)).text);
    if (count % seconds)
        return fail(error, DUE_INVALID, "--rate %s is not a whole number of timers a second",
                    bytes_show(bytes_of_text(text)).text);
    *rate = (uint64_t)(count / seconds);
    return DUE_OK;
}

static void print_controls(const char *name, json_t *topic)
{
    uint64_t rate = json_count_at(topic, "rate");
    uint64_t held = json_count_at(topic, "timers.held");
    const char *expire = json_string_value(json_at(topic, "expire"));
    printf("Topic %s is %s", name, json_is_true(json_at(topic, "paused")) ? "paused" : "running");
    if (rate)
        printf(", with a rate of %" PRIu64 "/s", rate);
    if (expire)
        printf("; its messages expire after %s", bytes_show(bytes_of_text(expire)).text);
    if (held)
        printf("; it holds %" PRIu64 " due timer%s", held, text_plural(held));
    putchar('\n');
}

/* The first field is the topic. */
static enum due_status control(struct invocation *invocation, const struct field *fields,
                               size_t field_count, struct due_error *error)
{
    const char *name = invocation->arguments[0];
    json_t *topic;
    DUE_TRY(admin_change(invocation, REQUEST_DUE_TOPIC_CONTROL, fields, field_count, error));
    /* It is done by now, so a failure must not read as "nothing was changed". */
    if (collection_fetch_one(invocation, &topic_collection, name, &topic, error) != DUE_OK)
        return error->status = DUE_UNCERTAIN;
    if (invocation->json)
        json_print(json_incref(topic));
    else
        print_controls(name, topic);
    json_decref(topic);
    return DUE_OK;
}

static enum due_status set_paused(struct invocation *invocation, struct bytes paused,
                                  struct due_error *error)
{
    const struct field fields[] = {{BYTES("topic"), bytes_of_text(invocation->arguments[0])},
                                   {BYTES("paused"), paused}};
    return control(invocation, fields, COUNT_OF(fields), error);
}

enum due_status run_topic_pause(struct invocation *invocation, struct due_error *error)
{
    return set_paused(invocation, BYTES("true"), error);
}

enum due_status run_topic_resume(struct invocation *invocation, struct due_error *error)
{
    return set_paused(invocation, BYTES("false"), error);
}

enum due_status run_topic_set(struct invocation *invocation, struct due_error *error)
{
    const char *rate_text = invocation_option(invocation, OPTION_RATE);
    const char *expire = invocation_option(invocation, OPTION_EXPIRE);
    if (expire ? !expire[0] : !rate_text)
        return fail(error, DUE_INVALID, "give --rate or --expire, with a value");

    struct field fields[3] = {{BYTES("topic"), bytes_of_text(invocation->arguments[0])}};
    size_t count = 1;
    struct digits digits;
    if (rate_text) {
        uint64_t rate = 0;
        DUE_TRY(read_rate(rate_text, &rate, error));
        fields[count++] = (struct field){BYTES("rate"), digits_of(&digits, rate)};
    }
    if (expire)
        fields[count++] = (struct field){BYTES("expire"), bytes_of_text(expire)};
    return control(invocation, fields, count, error);
}
