#include "broker/ops/consume/group_settings.h"

#include "broker/core/consume/group_rules.h"
#include "broker/core/consume/groups.h"
#include "broker/core/consume/retries.h"
#include "broker/ops/consume/handlers.h"
#include "broker/ops/shared_settings.h"

enum {
    LISTED_GROUPS_MAX = 32768 /* what is sure to fit in a remoting frame */
};

#define MEMBER(member) offsetof(struct group_settings, member), GROUP_SETTING(member)

const struct group_setting group_setting_table[GROUP_SETTING_COUNT] = {
    {"consumeEnable", MEMBER(may_consume), GROUP_SETTING_FLAG},
    {"consumeBroadcastEnable", MEMBER(may_broadcast), GROUP_SETTING_FLAG},
    {"notifyConsumerIdsChangedEnable", MEMBER(notifies), GROUP_SETTING_FLAG},
    {"retryQueueNums", MEMBER(retry_queues), TOPIC_QUEUES_MAX},
    {"retryMaxTimes", MEMBER(retries_max), INT32_MAX},
    {"consumeFromMinEnable", MEMBER(from_min), GROUP_SETTING_FLAG},
    {"consumeMessageOrderly", MEMBER(orderly), GROUP_SETTING_FLAG},
    {"consumeTimeoutMinute", MEMBER(timeout_minutes), INT32_MAX},
};

enum status group_setting_refuse(const struct group_setting *setting, struct error *error)
{
    if (setting->max == GROUP_SETTING_FLAG)
        return error_set(error, STATUS_INVALID, "%s is true or false", setting->name);
    return error_set(error, STATUS_INVALID, "%s is a whole number from 0 to %u", setting->name,
                     setting->max);
}

static struct named_group_settings describe(const struct core *core, struct bytes name)
{
    const struct group *group = catalog_group(core_catalog(core), name);
    return (struct named_group_settings){name, *group_settings_of(core, name),
                                         group ? group->control.backoff_ms : 0,
                                         retries_backoff_ms(core, name, INT32_MAX)};
}

enum status op_get_group_settings(struct op_call *call, struct error *error)
{
    struct bytes name = call->request->group;
    TRY(name_check("group", name, GROUP_BYTES_MAX, error));
    struct named_group_settings found = describe(call->core, name);
    return op_answer(call, &found);
}

enum status op_list_group_settings(struct op_call *call, struct error *error)
{
    const struct catalog *catalog = core_catalog(call->core);
    if (HASH_COUNT(catalog->groups) > LISTED_GROUPS_MAX) {
        error_set(error, STATUS_UNSUPPORTED, "one answer can list %d groups", LISTED_GROUPS_MAX);
        return error_hint(error, "ask for each by name");
    }
    ARRAY(struct named_group_settings) groups = {0};
    HASH_EACH (group, catalog->groups)
        ARRAY_PUSH(&groups, describe(call->core, group->name));
    /* The log only grows, so its end will do for a version. */
    op_answer(call,
              &(struct group_settings_list){groups.items, groups.count, core_log_end(call->core),
                                            clock_wall_ms(call->core->clock)});
    free(groups.items);
    return STATUS_OK;
}

/* Shows the settings that have changed, in the JSON of RocketMQ's request. */
static void audit_change(const struct op_call *call, struct group_settings before,
                         struct group_settings after)
{
    struct buffer text = {0};
    buffer_printf(&text, "{\"groupName\": \"%.*s\"", BYTES_ARG(call->request->group));
    GROUP_SETTING_EACH(setting)
    {
        uint32_t value = *group_setting_in(&after, setting);
        if (value == *group_setting_in(&before, setting))
            continue;
        if (setting->max == GROUP_SETTING_FLAG)
            buffer_printf(&text, ", \"%s\": %s", setting->name, value ? "true" : "false");
        else
            buffer_printf(&text, ", \"%s\": %u", setting->name, value);
    }
    op_audit(call, "set the settings of a group: %.*s}", BYTES_ARG(buffer_bytes(&text)));
    buffer_deinit(&text);
}

enum status op_set_group_settings(struct op_call *call, struct error *error)
{
    const struct set_group_settings_request *request =
        REQUEST_OF(call, struct set_group_settings_request);
    struct bytes name = request->head.group;
    struct group_settings wanted = request->settings;
    struct group_settings before = *group_settings_of(call->core, name);
    struct group_settings after = before;
    GROUP_SETTING_EACH(setting)
    {
        if (!(request->which & setting->bit))
            continue;
        if (*group_setting_in(&wanted, setting) > setting->max)
            return group_setting_refuse(setting, error);
        *group_setting_in(&after, setting) = *group_setting_in(&wanted, setting);
    }
    if (!catalog_group(core_catalog(call->core), name) ||
        memcmp(&before, &after, sizeof(after)) != 0) {
        TRY(group_configure(call->core, name, after, error));
        audit_change(call, before, after);
    }
    shared_settings_note(call->core, SHARED_GROUP_EXISTS, name);
    GROUP_SETTING_EACH(setting)
    {
        if (request->which & setting->bit)
            shared_settings_note(call->core, setting->name, name);
    }
    return op_answer(call, NULL);
}
