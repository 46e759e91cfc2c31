#include "broker/ops/shared_fields.h"

#include "broker/core/consume/group_rules.h"
#include "broker/core/topics.h"
#include "broker/util/json_bytes.h"

static uint64_t number_of(const json_t *value)
{
    return (uint64_t)json_integer_value(value);
}

static json_t *pair_of(uint64_t first, uint64_t second)
{
    return json_pack("[II]", (json_int_t)first, (json_int_t)second);
}

/* ---- Topics ---- */

static json_t *read_queues(const struct core *core, const struct shared_setting *setting)
{
    (void)core;
    return pair_of(setting->topic->config.read_queues, setting->topic->config.write_queues);
}

static enum status write_queues(struct core *core, const struct shared_setting *setting,
                                const json_t *value, struct error *error)
{
    struct topic_config config = setting->topic->config;
    config.read_queues = (uint32_t)number_of(json_array_get(value, 0));
    config.write_queues = (uint32_t)number_of(json_array_get(value, 1));
    return topic_set(core, setting->name, config, error);
}

static json_t *read_permissions(const struct core *core, const struct shared_setting *setting)
{
    (void)core;
    return json_integer(setting->topic->config.permissions);
}

static enum status write_permissions(struct core *core, const struct shared_setting *setting,
                                     const json_t *value, struct error *error)
{
    struct topic_config config = setting->topic->config;
    config.permissions = (uint32_t)number_of(value);
    return topic_set(core, setting->name, config, error);
}

static json_t *read_type(const struct core *core, const struct shared_setting *setting)
{
    (void)core;
    return json_integer((json_int_t)setting->topic->message_type);
}

static enum status write_type(struct core *core, const struct shared_setting *setting,
                              const json_t *value, struct error *error)
{
    (void)error;
    topic_set_message_type(core, setting->topic, (enum message_type)number_of(value));
    return STATUS_OK;
}

static uint64_t *control_in(struct topic_controls *controls, const struct shared_field *field)
{
    return (void *)((char *)controls + field->offset);
}

static json_t *read_control(const struct core *core, const struct shared_setting *setting)
{
    (void)core;
    struct topic_controls controls = setting->topic->controls;
    return json_integer((json_int_t)*control_in(&controls, setting->field));
}

static enum status write_control(struct core *core, const struct shared_setting *setting,
                                 const json_t *value, struct error *error)
{
    (void)error;
    struct topic_controls controls = setting->topic->controls;
    *control_in(&controls, setting->field) = number_of(value);
    topic_set_controls(core, setting->topic, controls);
    return STATUS_OK;
}

#define CONTROL(member)                                                                            \
    read_control, write_control, .offset = offsetof(struct topic_controls, member)

const struct shared_field shared_topic_fields[] = {
    {SHARED_TOPIC_QUEUES, read_queues, write_queues, .is_routed = true},
    {SHARED_TOPIC_PERMISSIONS, read_permissions, write_permissions, .is_routed = true},
    {SHARED_TOPIC_TYPE, read_type, .write = write_type},
    {SHARED_TOPIC_PAUSED, CONTROL(paused)},
    {SHARED_TOPIC_RATE, CONTROL(rate)},
    {SHARED_TOPIC_EXPIRE, CONTROL(expire_ms)},
    {0},
};

/* ---- Consumer groups, and their callbacks ---- */

/* Where consumers may not create a group, that it exists is a setting too. */
static json_t *read_exists(const struct core *core, const struct shared_setting *setting)
{
    return json_boolean(setting->group->id && core->settings->auto_create_groups == CHOICE_NO);
}

static enum status write_nothing(struct core *core, const struct shared_setting *setting,
                                 const json_t *value, struct error *error)
{
    (void)core, (void)setting, (void)value, (void)error;
    return STATUS_OK;
}

static enum status log_control(struct core *core, struct bytes group, struct group_control control)
{
    core_append(core, &(struct record){
                          .type = RECORD_GROUP_CONTROL, .group = group, .group_control = control});
    return STATUS_OK;
}

static json_t *read_paused(const struct core *core, const struct shared_setting *setting)
{
    (void)core;
    return json_boolean(setting->group->control.paused);
}

static enum status write_paused(struct core *core, const struct shared_setting *setting,
                                const json_t *value, struct error *error)
{
    (void)error;
    struct group_control control = setting->group->control;
    control.paused = json_is_true(value);
    return log_control(core, setting->name, control);
}

static json_t *read_backoff(const struct core *core, const struct shared_setting *setting)
{
    (void)core;
    return pair_of(setting->group->control.backoff_ms, setting->group->control.backoff_max_ms);
}

static enum status write_backoff(struct core *core, const struct shared_setting *setting,
                                 const json_t *value, struct error *error)
{
    (void)error;
    struct group_control control = setting->group->control;
    control.backoff_ms = number_of(json_array_get(value, 0));
    control.backoff_max_ms = number_of(json_array_get(value, 1));
    return log_control(core, setting->name, control);
}

static uint32_t *member_in(struct group_settings *settings, const struct shared_field *field)
{
    return (void *)((char *)settings + field->offset);
}

static json_t *read_member(const struct core *core, const struct shared_setting *setting)
{
    (void)core;
    struct group_settings settings = setting->group->settings;
    return json_integer(*member_in(&settings, setting->field));
}

static enum status write_member(struct core *core, const struct shared_setting *setting,
                                const json_t *value, struct error *error)
{
    struct group_settings settings = setting->group->settings;
    *member_in(&settings, setting->field) = (uint32_t)number_of(value);
    return group_configure(core, setting->name, settings, error);
}

static json_t *read_callback(const struct core *core, const struct shared_setting *setting)
{
    (void)core;
    return json_of_bytes(setting->group->callback);
}

static enum status write_callback(struct core *core, const struct shared_setting *setting,
                                  const json_t *value, struct error *error)
{
    (void)error;
    core_append(core, &(struct record){.type = RECORD_CALLBACK,
                                       .group = setting->name,
                                       .callback = json_bytes(value)});
    return STATUS_OK;
}

static json_t *read_mode(const struct core *core, const struct shared_setting *setting)
{
    (void)core;
    const struct topic_mode *known = group_mode(setting->group, setting->mode_topic);
    return known ? pair_of(known->mode.pops, known->mode.shared_with) : pair_of(0, 0);
}

static enum status write_mode(struct core *core, const struct shared_setting *setting,
                              const json_t *value, struct error *error)
{
    struct request_mode mode = {number_of(json_array_get(value, 0)),
                                (uint32_t)number_of(json_array_get(value, 1))};
    return group_set_mode(core, setting->name, setting->mode_topic, mode, error);
}

#define MEMBER(member) read_member, write_member, .offset = offsetof(struct group_settings, member)

const struct shared_field shared_group_fields[] = {
    {SHARED_GROUP_EXISTS, read_exists, .write = write_nothing},
    {SHARED_GROUP_PAUSED, read_paused, .write = write_paused},
    {SHARED_GROUP_BACKOFF, read_backoff, .write = write_backoff},
    {"consumeEnable", MEMBER(may_consume)},
    {"consumeBroadcastEnable", MEMBER(may_broadcast)},
    {"notifyConsumerIdsChangedEnable", MEMBER(notifies)},
    {SHARED_GROUP_RETRY_QUEUES, MEMBER(retry_queues)},
    {SHARED_GROUP_RETRIES, MEMBER(retries_max)},
    {"consumeFromMinEnable", MEMBER(from_min)},
    {"consumeMessageOrderly", MEMBER(orderly)},
    {"consumeTimeoutMinute", MEMBER(timeout_minutes)},
    {SHARED_GROUP_CALLBACK, read_callback, .write = write_callback},
    {SHARED_GROUP_MODE, read_mode, .write = write_mode},
    {0},
};
