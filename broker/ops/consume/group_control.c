#include "broker/ops/consume/group_control.h"

#include <inttypes.h>

#include "base/units.h"
#include "broker/core/consume/group_rules.h"
#include "broker/core/consume/groups.h"
#include "broker/core/consume/retries.h"
#include "broker/core/format_check.h"
#include "broker/ops/callbacks.h"
#include "broker/ops/consume/handlers.h"
#include "broker/ops/consume/reset_offsets.h"
#include "broker/ops/shared_settings.h"

static enum status read_wait(const char *what, struct optional_number given, uint64_t *wait_ms,
                             struct error *error)
{
    if (!given.given)
        return STATUS_OK;
    if (given.value < 0 || given.value > (int64_t)AHEAD_MS_MAX)
        return error_set(error, STATUS_INVALID, "%s is from 0 to 10 years", what);
    *wait_ms = (uint64_t)given.value;
    return STATUS_OK;
}

static enum status read_control(const struct control_group_request *request,
                                struct group_control *control, struct error *error)
{
    if (request->paused.given)
        control->paused = request->paused.value;
    TRY(read_wait("the back-off", request->backoff_ms, &control->backoff_ms, error));
    TRY(read_wait("the longest back-off", request->backoff_max_ms, &control->backoff_max_ms,
                  error));
    if (!control->backoff_ms && request->backoff_max_ms.value)
        return error_set(error, STATUS_INVALID, "a longest back-off needs a first one");
    if (!control->backoff_ms)
        control->backoff_max_ms = 0;
    if (control->backoff_max_ms && control->backoff_max_ms < control->backoff_ms)
        return error_set(error, STATUS_INVALID, "the back-off, %s, is over the longest, %s",
                         units_show_duration(control->backoff_ms).text,
                         units_show_duration(control->backoff_max_ms).text);
    return STATUS_OK;
}

static enum status read_retries(struct optional_number retries, struct group_settings *settings,
                                struct error *error)
{
    if (!retries.given)
        return STATUS_OK;
    if (retries.value < 0 || retries.value > INT32_MAX)
        return error_set(error, STATUS_INVALID, "retries is from 0 to %d", INT32_MAX);
    settings->retries_max = (uint32_t)retries.value;
    if (retries.value && !settings->retry_queues)
        settings->retry_queues = 1;
    return STATUS_OK;
}

static enum status check_replay(const struct op_call *call, struct error *error)
{
    const struct control_group_request *request = REQUEST_OF(call, struct control_group_request);
    struct bytes topic = request->head.topic;
    if (!request->replay_from_ms.given)
        return topic.data ? error_set(error, STATUS_INVALID, "a topic goes only with a replay")
                          : STATUS_OK;
    if (request->replay_from_ms.value < 0)
        return error_set(error, STATUS_INVALID, "the time to replay from is negative");
    if (topic.data)
        TRY(topic_routed_config(call->core, topic, &(struct topic_config){0}, error));
    return op_await_search_turn(call);
}

/* A callback would ignore the group's back-off, and set its retries back. */
static enum status check_not_callback(const struct op_call *call, struct error *error)
{
    const struct control_group_request *request = REQUEST_OF(call, struct control_group_request);
    bool sets_retrying =
        request->retries.given || request->backoff_ms.given || request->backoff_max_ms.given;
    if (!sets_retrying || !op_group_is_callback(call))
        return STATUS_OK;
    error_set(error, STATUS_INVALID,
              "the group \"%.*s\" belongs to a callback, which has its own retries and back-off",
              BYTES_ARG(request->head.group));
    return error_hint(error, "change them with \"duectl callback set\", or in the callbacks file");
}

static bool controls_equal(struct group_control a, struct group_control b)
{
    return a.paused == b.paused && a.backoff_ms == b.backoff_ms &&
           a.backoff_max_ms == b.backoff_max_ms;
}

static void share(struct core *core, const struct control_group_request *request, bool is_new)
{
    struct bytes name = request->head.group;
    if (is_new)
        shared_settings_note(core, SHARED_GROUP_EXISTS, name);
    if (request->paused.given)
        shared_settings_note(core, SHARED_GROUP_PAUSED, name);
    if (request->backoff_ms.given || request->backoff_max_ms.given)
        shared_settings_note(core, SHARED_GROUP_BACKOFF, name);
    if (request->retries.given)
        shared_settings_note(core, SHARED_GROUP_RETRIES, name);
    if (request->retries.value)
        shared_settings_note(core, SHARED_GROUP_RETRY_QUEUES, name);
}

enum status op_control_group(struct op_call *call, struct error *error)
{
    const struct control_group_request *request = REQUEST_OF(call, struct control_group_request);
    struct core *core = call->core;
    struct bytes name = request->head.group;
    const struct group *group = catalog_group(core_catalog(core), name);
    struct group_control old_control = group ? group->control : (struct group_control){0};
    struct group_control control = old_control;
    struct group_settings settings = *group_settings_of(core, name);
    TRY(name_check("group", name, GROUP_BYTES_MAX, error));
    TRY(check_not_callback(call, error));
    TRY(read_control(request, &control, error));
    TRY(read_retries(request->retries, &settings, error));
    TRY(check_replay(call, error));
    bool changes_control = !controls_equal(control, old_control);
    if (changes_control)
        TRY(format_check(core, "a group's pause or back-off", error));

    bool changes_settings = !group || memcmp(&settings, &group->settings, sizeof(settings)) != 0;
    if (changes_settings)
        TRY(group_configure(core, name, settings, error));
    if (changes_control)
        core_append(core, &(struct record){.type = RECORD_GROUP_CONTROL,
                                           .group = name,
                                           .group_control = control});
    share(core, request, !group);
    if (changes_settings || changes_control)
        op_audit(call,
                 "set the group \"%.*s\" to paused=%s, retries=%" PRIu64 ", backoffMs=%" PRIu64
                 ", backoffMaxMs=%" PRIu64,
                 BYTES_ARG(name), control.paused ? "true" : "false",
                 retries_limit(core, name, RETRIES_OF_GROUP), control.backoff_ms,
                 control.backoff_max_ms);
    if (request->replay_from_ms.given)
        return reset_offsets_to_time(call, (uint64_t)request->replay_from_ms.value);
    return op_answer(call, &(struct progress_report){.broker_name = core->settings->broker_name});
}
