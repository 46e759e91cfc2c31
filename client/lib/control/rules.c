/* rules.c: changing the rule of a repeat, skipping an occurrence, and previewing a rule. */
#include "client/lib/arguments.h"
#include "client/lib/control/control_request.h"
#include "proto/remoting/codes.h"

/* Reads the application's `given` into `rule`, whose texts the request then borrows. */
static enum due_status add_rule(struct control_request *request, const struct due_message *given,
                                struct due_message *rule, struct due_error *error)
{
    if (!given)
        return fail(error, DUE_INVALID, "the argument \"rule\" is NULL");
    DUE_TRY(ARGUMENTS_READ(due_message, rule, given, error));
    DUE_TRY(arguments_check_time(rule->delay_ms, rule->due_ms, error));
    if (rule->missed > DUE_MISSED_ALL && rule->missed != DUE_NONE)
        return fail(error, DUE_INVALID, "missed is neither DUE_MISSED_ONE nor DUE_MISSED_ALL");
    control_add_number(request, "delayMs", rule->delay_ms, NULL);
    control_add_number(request, "deliverMs", rule->due_ms, NULL);
    control_add_duration(request, "every", rule->every_ms);
    control_add_text(request, "cron", rule->cron);
    control_add_text(request, "zone", rule->zone);
    control_add_number(request, "times", rule->times, "0");
    control_add_number(request, "start", rule->start_ms, "none");
    control_add_number(request, "until", rule->until_ms, "none");
    if (rule->missed)
        control_add_text(request, "missed", rule->missed == DUE_NONE ? "one" : "all");
    control_add_duration(request, "expire", rule->expire_ms);
    control_add_duration(request, "jitter", rule->jitter_ms);
    return DUE_OK;
}

enum due_status due_change_rule(struct due_producer *producer, const char *topic, const char *key,
                                const struct due_message *rule, struct due_receipt *receipt,
                                struct due_error *error)
{
    struct control_request request = {.code = REQUEST_DUE_RULE_CHANGE};
    struct due_message known = {0};
    DUE_TRY(add_rule(&request, rule, &known, error));
    return control_call_owner(producer, topic, key, &request, NULL, receipt, error);
}

enum due_status due_skip(struct due_producer *producer, const char *topic, const char *key,
                         struct due_receipt *receipt, struct due_error *error)
{
    struct control_request request = {.code = REQUEST_DUE_TIMER_SKIP};
    return control_call_owner(producer, topic, key, &request, NULL, receipt, error);
}

static enum due_status fetch_preview(struct due_client *client,
                                     const struct control_request *request,
                                     struct control_answer *answer, struct due_error *error)
{
    struct due_error cause;
    DUE_TRY(loop_check_may_wait(client->loop, error));
    if (client_request(client, request->code, request->fields, request->count, &answer->response,
                       &cause) == DUE_OK)
        return control_answer_parse(answer, error);
    cause = error_of_read(&cause);
    return fail_because(error, &cause, "cannot preview the rule");
}

enum due_status due_preview(struct due_producer *producer, const struct due_message *rule,
                            uint64_t *times_ms, size_t *count, struct due_error *error)
{
    ARGUMENTS_NEED(producer, error);
    ARGUMENTS_NEED(times_ms, error);
    ARGUMENTS_NEED(count, error);
    size_t room = *count;
    *count = 0;
    if (room == 0 || room > DUE_PREVIEW_TIMES_MAX)
        return fail(error, DUE_INVALID, "a preview has 1 to %d times", DUE_PREVIEW_TIMES_MAX);
    struct control_request request = {.code = REQUEST_DUE_RULE_PREVIEW};
    struct due_message known = {0};
    DUE_TRY(add_rule(&request, rule, &known, error));
    control_add_text(&request, "key", known.key);
    control_add_number(&request, "count", room, NULL);

    struct control_answer answer = {0};
    enum due_status status = fetch_preview(producer_client(producer), &request, &answer, error);
    JSON_VALUE_EACH (time, json_value_member(answer.root, "nextMs"))
        if (*count < room)
            times_ms[(*count)++] = control_number(time);
    control_answer_deinit(&answer);
    return status;
}
