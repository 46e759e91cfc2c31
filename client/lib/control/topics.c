/* topics.c: pausing a topic, and setting its rate and expiry. */
#include "client/lib/arguments.h"
#include "client/lib/control/control_request.h"
#include "proto/remoting/codes.h"

static enum due_status set_paused(struct due_client *client, const char *topic, const char *paused,
                                  struct due_error *error)
{
    struct control_request request = {.code = REQUEST_DUE_TOPIC_CONTROL, .is_change = true};
    DUE_TRY(control_add_name(&request, "topic", topic, error));
    control_add_text(&request, "paused", paused);
    return control_call_all(client, &request, error);
}

enum due_status due_topic_pause(struct due_client *client, const char *topic,
                                struct due_error *error)
{
    return set_paused(client, topic, "true", error);
}

enum due_status due_topic_resume(struct due_client *client, const char *topic,
                                 struct due_error *error)
{
    return set_paused(client, topic, "false", error);
}

enum due_status due_topic_set(struct due_client *client, const char *topic,
                              const struct due_topic_settings *settings, struct due_error *error)
{
    ARGUMENTS_NEED(settings, error);
    struct control_request request = {.code = REQUEST_DUE_TOPIC_CONTROL, .is_change = true};
    struct due_topic_settings known;
    DUE_TRY(ARGUMENTS_READ(due_topic_settings, &known, settings, error));
    DUE_TRY(control_add_name(&request, "topic", topic, error));
    control_add_number(&request, "rate", known.rate, "0");
    control_add_duration(&request, "expire", known.expire_ms);
    return control_call_all(client, &request, error);
}
