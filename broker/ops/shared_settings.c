/* shared_settings.c: a version is
 *
 *   | wall clock, in ms | count within that ms: 8 bits | hash of the broker name: 12 bits |
 *
 * A callback's has its `changed_ms` for the clock, and a hash of its definition in the rest. */
#include "broker/config/callback_config.h"
#include "broker/core/consume/groups.h"
#include "broker/core/store_view.h"
#include "broker/core/topics.h"
#include "broker/ops/shared_fields.h"
#include "broker/util/json_bytes.h"
#include "proto/model/placement.h"

enum {
    COUNT_BITS = 8,
    NAME_BITS = 12,
    WITHIN_MS_BITS = COUNT_BITS + NAME_BITS,
    WITHIN_MS_MASK = (1 << WITHIN_MS_BITS) - 1,
};

static const struct topic blank_topic;
static const struct group blank_group = {.settings = GROUP_SETTINGS_DEFAULT};

struct key {
    char text[64 + GROUP_BYTES_MAX + TOPIC_BYTES_MAX];
};

static struct key key_of(const char *field, struct bytes name, struct bytes mode_topic)
{
    struct key key;
    (void)snprintf(key.text, sizeof(key.text), "%s %.*s%s%.*s", field, BYTES_ARG(name),
                   mode_topic.size ? " " : "", BYTES_ARG(mode_topic));
    return key;
}

/* ---- Versions ---- */

static uint64_t version_of(const struct core *core, struct key key)
{
    return setting_versions_find(&core_catalog(core)->setting_versions, bytes_of_text(key.text));
}

static struct key key_of_callback(struct bytes group)
{
    return key_of(SHARED_GROUP_CALLBACK, group, BYTES(""));
}

static struct key key_of_callback_deletion(struct bytes group)
{
    return key_of(SHARED_CALLBACK_DELETED, group, BYTES(""));
}

static uint64_t deletion_version(const struct core *core, const struct shared_setting *setting)
{
    if (strcmp(setting->field->name, SHARED_GROUP_CALLBACK) == 0)
        return version_of(core, key_of_callback_deletion(setting->name));
    return version_of(core, key_of(setting->topic ? SHARED_TOPIC_DELETED : SHARED_GROUP_DELETED,
                                   setting->name, BYTES("")));
}

static struct key key_of_setting(const struct shared_setting *setting)
{
    return key_of(setting->field->name, setting->name, setting->mode_topic);
}

static void log_version(struct core *core, struct key key, uint64_t version)
{
    core_append(core, &(struct record){.type = RECORD_SETTING_VERSION,
                                       .entry_name = bytes_of_text(key.text),
                                       .version = version});
}

static bool keeps_versions(const struct core *core)
{
    bool has_shared =
        !list_empty(&core->topology.groups) || core_catalog(core)->setting_versions.entries;
    return has_shared && core_format_level(core) >= FORMAT_LEVEL_2;
}

static void note(struct core *core, struct key key)
{
    if (!keeps_versions(core))
        return;
    uint64_t time = max_u64(clock_wall_ms(core->clock) << COUNT_BITS,
                            (core_catalog(core)->setting_versions.highest >> NAME_BITS) + 1);
    uint64_t name = placement_hash(bytes_of_text(core->settings->broker_name));
    log_version(core, key, time << NAME_BITS | name % (1 << NAME_BITS));
}

/* A request may delete what cannot exist, and such a name could be taken for another. */
void shared_settings_note(struct core *core, const char *field, struct bytes name)
{
    struct error ignored;
    if (name_check("name", name, TOPIC_BYTES_MAX, &ignored) == STATUS_OK)
        note(core, key_of(field, name, BYTES("")));
}

void shared_settings_note_config(struct core *core, struct bytes topic, struct topic_config before,
                                 struct topic_config after)
{
    if (before.read_queues != after.read_queues || before.write_queues != after.write_queues)
        shared_settings_note(core, SHARED_TOPIC_QUEUES, topic);
    if (before.permissions != after.permissions)
        shared_settings_note(core, SHARED_TOPIC_PERMISSIONS, topic);
}

void shared_settings_note_mode(struct core *core, struct bytes group, struct bytes topic)
{
    note(core, key_of(SHARED_GROUP_MODE, group, topic));
}

void shared_settings_note_callback(struct core *core, struct bytes group, uint64_t changed_ms)
{
    uint64_t hash = placement_hash(catalog_group(core_catalog(core), group)->callback);
    if (keeps_versions(core))
        log_version(core, key_of_callback(group),
                    changed_ms << WITHIN_MS_BITS | (hash & WITHIN_MS_MASK));
}

void shared_settings_note_callback_deletion(struct core *core, struct bytes group,
                                            uint64_t changed_ms)
{
    if (keeps_versions(core))
        log_version(core, key_of_callback_deletion(group),
                    changed_ms << WITHIN_MS_BITS | WITHIN_MS_MASK);
}

uint64_t shared_settings_callback_changed_ms(const struct core *core, struct bytes group)
{
    uint64_t version = max_u64(version_of(core, key_of_callback(group)),
                               version_of(core, key_of_callback_deletion(group)));
    return version >> WITHIN_MS_BITS;
}

/* ---- Values ---- */

static const struct shared_field *field_named(const struct shared_field *table, struct bytes name)
{
    SHARED_FIELD_EACH(field, table)
    if (bytes_equal(bytes_of_text(field->name), name))
        return field;
    return NULL;
}

/* Its field is NULL for a deletion, and for a field of a later release. */
static struct shared_setting setting_of(const struct core *core, struct bytes key)
{
    struct bytes field = bytes_split(&key, ' ');
    struct shared_setting setting = {field_named(shared_topic_fields, field),
                                     .name = bytes_split(&key, ' ')};
    setting.mode_topic = key.size ? key : BYTES("");
    if (setting.field) {
        const struct topic *topic = catalog_topic_named(core_catalog(core), setting.name);
        setting.topic = topic ? topic : &blank_topic;
    } else {
        const struct group *group = catalog_group(core_catalog(core), setting.name);
        setting.field = field_named(shared_group_fields, field);
        setting.group = group ? group : &blank_group;
    }
    return setting;
}

static bool is_group_deletion(struct bytes key)
{
    return bytes_start_with(key, BYTES(SHARED_GROUP_DELETED " "));
}

static bool is_callback_deletion(struct bytes key)
{
    return bytes_start_with(key, BYTES(SHARED_CALLBACK_DELETED " "));
}

static json_t *default_of(const struct core *core, struct shared_setting setting)
{
    setting.topic = &blank_topic;
    setting.group = &blank_group;
    return setting.field->read(core, &setting);
}

static bool has_value(const struct core *core, const struct shared_setting *setting,
                      const json_t *value)
{
    json_t *own = setting->field->read(core, setting);
    bool is_same = json_equal(own, value);
    json_decref(own);
    return is_same;
}

static bool is_default(const struct core *core, const struct shared_setting *setting)
{
    json_t *value = default_of(core, *setting);
    bool is_same = has_value(core, setting, value);
    json_decref(value);
    return is_same;
}

/* ---- Giving ---- */

static json_t *item_of(const struct core *core, const struct shared_setting *setting,
                       uint64_t version)
{
    return json_pack("{sssIso}", "key", key_of_setting(setting).text, "version",
                     (json_int_t)version, "value", setting->field->read(core, setting));
}

/* The deletion of a topic is not passed on: another broker group may have refused it for the sake
 * of its timers. */
json_t *shared_settings_item(const struct core *core, const struct setting_version *entry)
{
    if (is_group_deletion(entry->key) || is_callback_deletion(entry->key))
        return json_pack("{sosI}", "key", json_of_bytes(entry->key), "version",
                         (json_int_t)entry->version);
    struct shared_setting setting = setting_of(core, entry->key);
    if (!setting.field || setting.topic == &blank_topic ||
        entry->version < deletion_version(core, &setting))
        return NULL;
    return item_of(core, &setting, entry->version);
}

static void list_setting(const struct core *core, struct shared_setting setting, json_t *items)
{
    if (!setting.field->is_routed && !is_default(core, &setting) &&
        !version_of(core, key_of_setting(&setting)))
        json_array_append_new(items, item_of(core, &setting, 0));
}

void shared_settings_list_topic(const struct core *core, const struct topic *topic, json_t *items)
{
    SHARED_FIELD_EACH(field, shared_topic_fields)
    list_setting(core, (struct shared_setting){field, topic->name, BYTES(""), .topic = topic},
                 items);
}

void shared_settings_list_group(const struct core *core, const struct group *group, json_t *items)
{
    struct shared_setting setting = {.name = group->name, .mode_topic = BYTES(""), .group = group};
    SHARED_FIELD_EACH(field, shared_group_fields)
    {
        setting.field = field;
        list_setting(core, setting, items);
    }
    setting.field = field_named(shared_group_fields, BYTES(SHARED_GROUP_MODE));
    HASH_EACH (mode, group->modes) {
        setting.mode_topic = mode->topic_name;
        list_setting(core, setting, items);
    }
}

/* ---- Taking ---- */

static enum status set_value(struct core *core, struct shared_setting setting, const json_t *value,
                             struct error *error)
{
    struct topic *topic;
    struct group *group;
    if (setting.topic == &blank_topic) {
        if (!topic_is_for_group(setting.name) &&
            topic_check_exists(core, setting.name, error) != STATUS_OK)
            return error_set(error, STATUS_BUSY, "the routes do not have the topic yet");
        TRY(topic_ensure(core, setting.name, 1, &topic, error));
        setting.topic = topic;
    }
    if (has_value(core, &setting, value))
        return STATUS_OK;
    if (setting.group == &blank_group) {
        TRY(group_ensure(core, setting.name, &group, error));
        setting.group = group;
    }
    TRY(setting.field->write(core, &setting, value, error));
    log_event(core->logger, LOG_INFO, "took the setting \"%s\" from another broker group",
              key_of_setting(&setting).text);
    return STATUS_OK;
}

static enum status reset_if_older(struct core *core, struct shared_setting setting,
                                  uint64_t version, struct error *error)
{
    if (version_of(core, key_of_setting(&setting)) >= version)
        return STATUS_OK;
    json_t *value = default_of(core, setting);
    enum status status = set_value(core, setting, value, error);
    json_decref(value);
    return status;
}

/* Its consumer group goes with it. */
static void take_callback_deletion(struct core *core, struct shared_setting setting,
                                   uint64_t version)
{
    struct bytes definition = setting.group->callback;
    if (!definition.size || callback_definition_changed_ms(definition) > version >> WITHIN_MS_BITS)
        return;
    group_delete(core, setting.name);
    log_event(core->logger, LOG_INFO, "deleted the callback \"%.*s\", as another group has",
              BYTES_ARG(setting.name));
}

/* These end only with the callback. */
static bool is_set_by_callback(const struct shared_setting *setting)
{
    const char *name = setting->field->name;
    return setting->group->callback.size &&
           (strcmp(name, SHARED_GROUP_CALLBACK) == 0 || strcmp(name, SHARED_GROUP_RETRIES) == 0);
}

/* The consumer group keeps its offsets, since consumers may have made it anew in the meantime. */
static enum status take_group_deletion(struct core *core, struct shared_setting setting,
                                       uint64_t version, struct error *error)
{
    SHARED_FIELD_EACH(field, shared_group_fields)
    {
        setting.field = field;
        if (!is_set_by_callback(&setting))
            TRY(reset_if_older(core, setting, version, error));
    }
    HASH_EACH (mode, setting.group->modes) {
        /* The reset frees the mode, and its topic's name. */
        struct key key = key_of(SHARED_GROUP_MODE, setting.name, mode->topic_name);
        TRY(reset_if_older(core, setting_of(core, bytes_of_text(key.text)), version, error));
    }
    return STATUS_OK;
}

/* A full table may have forgotten such a version, and taking it again would push out another. */
static bool may_be_forgotten(const struct core *core, uint64_t version)
{
    const struct setting_version *oldest = core_catalog(core)->setting_versions.entries;
    return HASH_COUNT(oldest) == SETTING_VERSIONS_MAX && version < oldest->version;
}

static enum status take_deletion(struct core *core, struct bytes text, uint64_t version,
                                 struct error *error)
{
    struct shared_setting setting = setting_of(core, text);
    bool of_callback = is_callback_deletion(text);
    struct key key = key_of(of_callback ? SHARED_CALLBACK_DELETED : SHARED_GROUP_DELETED,
                            setting.name, BYTES(""));
    if (of_callback) /* even if its version is forgotten, since that is as old as the callback */
        take_callback_deletion(core, setting, version);
    if (version <= version_of(core, key) || may_be_forgotten(core, version))
        return STATUS_OK;
    if (!of_callback)
        TRY(take_group_deletion(core, setting, version, error));
    log_version(core, key, version);
    return STATUS_OK;
}

enum status shared_settings_take(struct core *core, const json_t *item, struct error *error)
{
    struct bytes text = json_bytes(json_object_get(item, "key"));
    const json_t *value = json_object_get(item, "value");
    uint64_t version = (uint64_t)json_integer_value(json_object_get(item, "version"));
    if (is_group_deletion(text) || is_callback_deletion(text))
        return take_deletion(core, text, version, error);
    struct shared_setting setting = setting_of(core, text);
    if (!setting.field)
        return STATUS_OK;

    struct key key = key_of_setting(&setting);
    uint64_t own = max_u64(version_of(core, key), deletion_version(core, &setting));
    if (!version && !own && is_default(core, &setting))
        return set_value(core, setting, value, error);
    if (version <= own || may_be_forgotten(core, version))
        return STATUS_OK;
    TRY(set_value(core, setting, value, error));
    log_version(core, key, version);
    return STATUS_OK;
}
