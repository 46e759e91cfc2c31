/* groups.c: pausing a consumer group, setting its retries and back-off, and replaying. */
#include "client/lib/arguments.h"
#include "client/lib/control/control_request.h"
#include "proto/remoting/codes.h"

/* The broker would create a group whose name is mistyped. */
static enum due_status change_existing(struct due_client *client, const char *group,
                                       struct control_request *request, struct due_error *error)
{
    struct control_request find = {.code = REQUEST_DUE_GROUPS};
    DUE_TRY(control_add_name(&find, "group", group, error));
    DUE_TRY(control_call_all(client, &find, error));
    control_add_text(request, "group", group);
    return control_call_all(client, request, error);
}

static enum due_status set_paused(struct due_client *client, const char *group, const char *paused,
                                  struct due_error *error)
{
    struct control_request request = {.code = REQUEST_DUE_GROUP_CONTROL, .is_change = true};
    control_add_text(&request, "paused", paused);
    return change_existing(client, group, &request, error);
}

enum due_status due_group_pause(struct due_client *client, const char *group,
                                struct due_error *error)
{
    return set_paused(client, group, "true", error);
}

enum due_status due_group_resume(struct due_client *client, const char *group,
                                 struct due_error *error)
{
    return set_paused(client, group, "false", error);
}

enum due_status due_group_set(struct due_client *client, const char *group,
                              const struct due_group_settings *settings, struct due_error *error)
{
    ARGUMENTS_NEED(settings, error);
    struct control_request request = {.code = REQUEST_DUE_GROUP_CONTROL, .is_change = true};
    struct due_group_settings known;
    DUE_TRY(ARGUMENTS_READ(due_group_settings, &known, settings, error));
    DUE_TRY(control_add_name(&request, "group", group, error));
    control_add_number(&request, "retries", known.retries, "0");
    control_add_number(&request, "backoffMs", known.backoff_ms, "0");
    control_add_number(&request, "backoffMaxMs", known.backoff_max_ms, "0");
    return control_call_all(client, &request, error);
}

enum due_status due_group_reset(struct due_client *client, const char *group, const char *topic,
                                uint64_t time_ms, struct due_error *error)
{
    struct control_request request = {.code = REQUEST_DUE_GROUP_CONTROL, .is_change = true};
    time_ms = min_u64(time_ms, INT64_MAX);
    DUE_TRY(arguments_check_time(0, time_ms, error));
    if (topic)
        DUE_TRY(control_add_name(&request, "topic", topic, error));
    if (time_ms)
        control_add_number(&request, "replayFromMs", time_ms, NULL);
    else
        control_add_text(&request, "replayFromMs", "0");
    return change_existing(client, group, &request, error);
}
