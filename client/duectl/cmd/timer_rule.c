/* timer_rule.c: duectl timer set, skip and preview. */
#include "client/duectl/commands.h"
#include "client/duectl/output/instant.h"
#include "client/duectl/output/json.h"
#include "client/duectl/timers/rescheduled.h"
#include "client/duectl/timers/rule_options.h"
#include "client/duectl/timers/timer_choice.h"
#include "proto/model/properties.h"

enum {
    OPTION_COUNT = OPTION_AFTER_TIMER_CHOICE
};

const struct argp_option timer_set_options[] = {
    TIMER_CHOICE_OPTIONS, RULE_OPTIONS, TIME_OPTIONS, {0}};

const struct argp_option timer_preview_options[] = {
    RULE_OPTIONS,
    TIME_OPTIONS,
    {"key", OPTION_KEY, "KEY", 0, "Add the jitter that a repeat with this key would get", 0},
    {"count", OPTION_COUNT, "N", 0, "Show this many times, up to 100 (default: 5)", 0},
    {0},
};

/* Appends the request's fields, encoded as properties are. */
static enum due_status write_rule(const struct invocation *invocation, struct buffer *fields,
                                  struct due_error *error)
{
    struct rule_options options;
    uint64_t delay_ms = 0;
    uint64_t due_ms = 0;
    DUE_TRY(rule_options_read(invocation, &options, error));
    DUE_TRY(invocation_time(invocation, &delay_ms, &due_ms, error));
    ARRAY_EACH (option, &options)
        properties_append(fields, bytes_of_text(option->field), bytes_of_text(option->value));
    if (invocation_option(invocation, OPTION_IN))
        properties_append_i64(fields, BYTES("delayMs"), (int64_t)min_u64(delay_ms, INT64_MAX));
    if (invocation_option(invocation, OPTION_AT))
        properties_append_i64(fields, BYTES("deliverMs"), (int64_t)due_ms);
    return DUE_OK;
}

/* ---- set and skip ---- */

/* It takes a producer's path, as a move does. It adds the timer's name to `fields`. */
static enum due_status change(struct invocation *invocation, int32_t code, struct buffer *fields,
                              const char *done, struct due_error *error)
{
    struct timer_choice choice;
    DUE_TRY(timer_choice_read(invocation, &choice, error));
    DUE_TRY(invocation_connect(invocation, error));
    properties_append(fields, choice.key ? BYTES("key") : BYTES("recallHandle"),
                      bytes_of_text(choice.key ? choice.key : choice.handle));
    struct produce_request request = {
        .code = code,
        .route_key =
            choice.key ? route_key_at_key(bytes_of_text(choice.key)) : choice.location.route_key,
        .not_pending_code = RESPONSE_ILLEGAL_OPERATION,
        .requirement = {SERVER_DUEMQ, "a change to a repeat"},
        .properties = buffer_bytes(fields),
    };
    struct due_receipt receipt = DUE_RECEIPT_INIT;
    DUE_TRY(producer_send_sync(invocation->producer, bytes_of_text(choice.topic), request, &receipt,
                               error));
    return rescheduled_print(invocation, done, choice.topic, receipt.recall_handle, error);
}

enum due_status run_timer_set(struct invocation *invocation, struct due_error *error)
{
    struct buffer fields = {0};
    enum due_status status = write_rule(invocation, &fields, error);
    if (status == DUE_OK && fields.size == 0)
        status = fail(error, DUE_INVALID, "give what is to change, such as --cron or --until");
    if (status == DUE_OK)
        status = change(invocation, REQUEST_DUE_RULE_CHANGE, &fields, "Changed 1 repeat", error);
    buffer_deinit(&fields);
    return status;
}

enum due_status run_timer_skip(struct invocation *invocation, struct due_error *error)
{
    struct buffer fields = {0};
    enum due_status status =
        change(invocation, REQUEST_DUE_TIMER_SKIP, &fields, "Skipped 1 occurrence", error);
    buffer_deinit(&fields);
    return status;
}

/* ---- preview ---- */

static enum due_status fetch_preview(struct invocation *invocation, struct bytes rule,
                                     json_t **answer, struct due_error *error)
{
    struct field fields[RULE_OPTION_COUNT + 3];
    size_t count = 0;
    for (struct property property; properties_next(&rule, &property);)
        fields[count++] = (struct field){property.name, property.value};
    const char *key = invocation_option(invocation, OPTION_KEY);
    if (key)
        fields[count++] = (struct field){BYTES("key"), bytes_of_text(key)};
    const char *times = invocation_option(invocation, OPTION_COUNT);
    if (times)
        fields[count++] = (struct field){BYTES("count"), bytes_of_text(times)};

    DUE_TRY(invocation_find_masters(invocation, error));
    return admin_fetch(&invocation->masters, &invocation->masters.items[0],
                       REQUEST_DUE_RULE_PREVIEW, fields, count, answer, error);
}

enum due_status run_timer_preview(struct invocation *invocation, struct due_error *error)
{
    struct buffer rule = {0};
    json_t *answer = NULL;
    enum due_status status = write_rule(invocation, &rule, error);
    if (status == DUE_OK)
        status = fetch_preview(invocation, buffer_bytes(&rule), &answer, error);
    buffer_deinit(&rule);
    DUE_TRY(status);

    if (invocation->json) {
        json_print(answer);
        return DUE_OK;
    }
    size_t index;
    json_t *time;
    json_array_foreach (json_object_get(answer, "nextMs"), index, time)
        puts(instant_show((uint64_t)json_integer_value(time)).text);
    json_decref(answer);
    return DUE_OK;
}
