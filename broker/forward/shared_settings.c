/* shared_settings.c: the settings that hold for a whole cluster, as they travel between broker
 * groups. A page is {"topics": [...], "groups": [...], "next": N}. It lists what differs from the
 * defaults, first of the topics and then of the consumer groups, each in the order of their ids. A
 * topic's queues and permissions travel with the routes. */
#include "broker/core/consume/group_rules.h"
#include "broker/core/consume/groups.h"
#include "broker/core/store_view.h"
#include "broker/core/topics.h"
#include "broker/forward/settings_copy.h"
#include "broker/ops/consume/group_settings.h"
#include "broker/util/json_bytes.h"

enum {
    PAGE_ITEMS_MAX = 200 /* a callback's definition may have 16 KB */
};

#define FIRST_GROUP ((int64_t)1 << 32) /* as a place in the list, with the id added */

static uint64_t number_in(const json_t *object, const char *member)
{
    return (uint64_t)json_integer_value(json_object_get(object, member));
}

/* ---- Topics ---- */

static bool has_controls(const struct topic *topic)
{
    return topic->controls.paused || topic->controls.rate || topic->controls.expire_ms;
}

static json_t *describe_topic(const struct topic *topic)
{
    return json_pack("{sosIsIsIsI}", "name", json_of_bytes(topic->name), "messageType",
                     (json_int_t)topic->message_type, "paused", (json_int_t)topic->controls.paused,
                     "rate", (json_int_t)topic->controls.rate, "expireMs",
                     (json_int_t)topic->controls.expire_ms);
}

static enum status take_topic(struct core *core, const json_t *shared, struct error *error)
{
    struct bytes name = json_bytes(json_object_get(shared, "name"));
    struct topic *topic;
    if (!topic_is_for_group(name) && topic_check_exists(core, name, error) != STATUS_OK)
        return error_set(error, STATUS_BUSY, "the routes do not have the topic yet");
    TRY(topic_ensure(core, name, 1, &topic, error));
    if (!topic->message_type)
        topic_set_message_type(core, topic, (enum message_type)number_in(shared, "messageType"));
    if (!has_controls(topic))
        topic_set_controls(core, topic,
                           (struct topic_controls){.paused = number_in(shared, "paused"),
                                                   .rate = number_in(shared, "rate"),
                                                   .expire_ms = number_in(shared, "expireMs")});
    return STATUS_OK;
}

/* ---- Consumer groups, and their callbacks ---- */

static bool has_settings(const struct group *group)
{
    return memcmp(&group->settings, &group_default_settings, sizeof(group->settings)) != 0;
}

static bool has_control(struct group_control control)
{
    return control.paused || control.backoff_ms;
}

/* Where consumers may not create a group, that it exists is a setting too. */
static bool is_worth_sharing(const struct core *core, const struct group *group)
{
    return has_settings(group) || has_control(group->control) || group->callback.size ||
           group->modes || core->settings->auto_create_groups == CHOICE_NO;
}

static json_t *describe_group(const struct group *group)
{
    struct group_settings settings = group->settings;
    json_t *modes = json_array();
    json_t *shared = json_pack("{sosososIsIsI}", "name", json_of_bytes(group->name), "callback",
                               json_of_bytes(group->callback), "modes", modes, "paused",
                               (json_int_t)group->control.paused, "backoffMs",
                               (json_int_t)group->control.backoff_ms, "backoffMaxMs",
                               (json_int_t)group->control.backoff_max_ms);
    GROUP_SETTING_EACH(setting)
    {
        json_object_set_new(shared, setting->name,
                            json_integer(*group_setting_in(&settings, setting)));
    }
    HASH_EACH (mode, group->modes)
        json_array_append_new(modes, json_pack("{sosIsI}", "topic", json_of_bytes(mode->topic_name),
                                               "pops", (json_int_t)mode->mode.pops, "sharedWith",
                                               (json_int_t)mode->mode.shared_with));
    return shared;
}

static enum status take_modes(struct core *core, const struct group *group, const json_t *modes,
                              struct error *error)
{
    for (size_t i = 0; i < json_array_size(modes); i++) {
        const json_t *mode = json_array_get(modes, i);
        struct bytes topic = json_bytes(json_object_get(mode, "topic"));
        if (!group_mode(group, topic))
            TRY(group_set_mode(core, group->name, topic,
                               (struct request_mode){number_in(mode, "pops"),
                                                     (uint32_t)number_in(mode, "sharedWith")},
                               error));
    }
    return STATUS_OK;
}

static enum status take_group(struct core *core, const json_t *shared, struct error *error)
{
    struct bytes name = json_bytes(json_object_get(shared, "name"));
    struct bytes callback = json_bytes(json_object_get(shared, "callback"));
    struct group_control control = {number_in(shared, "paused"), number_in(shared, "backoffMs"),
                                    number_in(shared, "backoffMaxMs")};
    struct group_settings settings = group_default_settings;
    GROUP_SETTING_EACH(setting)
    {
        if (json_object_get(shared, setting->name))
            *group_setting_in(&settings, setting) = (uint32_t)number_in(shared, setting->name);
    }

    const struct group *group = catalog_group(core_catalog(core), name);
    if (!group || !has_settings(group))
        TRY(group_configure(core, name, settings, error));
    group = catalog_group(core_catalog(core), name);
    ASSERT(group);
    if (has_control(control) && !has_control(group->control))
        core_append(core, &(struct record){.type = RECORD_GROUP_CONTROL,
                                           .group = name,
                                           .group_control = control});
    if (callback.size && !group->callback.size)
        core_append(core,
                    &(struct record){.type = RECORD_CALLBACK, .group = name, .callback = callback});
    return take_modes(core, group, json_object_get(shared, "modes"), error);
}

/* ---- Pages ---- */

/* Names the next page at the first that does not fit. */
static bool fits_page(json_t *page, int64_t from, int64_t place)
{
    size_t count = json_array_size(json_object_get(page, "topics")) +
                   json_array_size(json_object_get(page, "groups"));
    if (place >= from && count == PAGE_ITEMS_MAX && !json_object_get(page, "next"))
        json_object_set_new(page, "next", json_integer(place));
    return place >= from && count < PAGE_ITEMS_MAX;
}

json_t *shared_settings_page(const struct core *core, int64_t from)
{
    json_t *topics = json_array();
    json_t *groups = json_array();
    json_t *page = json_pack("{soso}", "topics", topics, "groups", groups);
    HASH_EACH (topic, core_catalog(core)->topics)
        if (!topic->internal && (has_controls(topic) || topic->message_type) &&
            fits_page(page, from, topic->id))
            json_array_append_new(topics, describe_topic(topic));
    HASH_EACH (group, core_catalog(core)->groups)
        if (is_worth_sharing(core, group) && fits_page(page, from, FIRST_GROUP + group->id))
            json_array_append_new(groups, describe_group(group));
    return page;
}

enum status shared_settings_take(struct core *core, json_t *page, struct error *error)
{
    size_t i;
    json_t *shared;
    json_array_foreach (json_object_get(page, "topics"), i, shared)
        TRY(take_topic(core, shared, error));
    json_array_foreach (json_object_get(page, "groups"), i, shared)
        TRY(take_group(core, shared, error));
    return STATUS_OK;
}
