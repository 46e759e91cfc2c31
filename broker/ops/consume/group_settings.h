/* group_settings.h: reading and changing the settings of consumer groups. */
#pragma once

#include "broker/ops/ops.h"
#include "store/format/record.h"

/* OP_GET_GROUP_SETTINGS takes a plain op_request that names a consumer group, and gives this. A
 * group that does not exist has the defaults. */
struct named_group_settings {
    struct bytes group;
    struct group_settings settings;
    uint64_t backoff_ms; /* before the first retry, doubling up to the next; 0 if it has none */
    uint64_t backoff_max_ms;
};

/* OP_LIST_GROUP_SETTINGS takes a plain op_request, and gives this. */
struct group_settings_list {
    const struct named_group_settings *groups;
    size_t count;
    uint64_t version; /* grows with every change */
    uint64_t now_ms;  /* wall */
};

/* The bit for one member of struct group_settings, such as GROUP_SETTING(retries_max). */
#define GROUP_SETTING(member) (1u << (offsetof(struct group_settings, member) / sizeof(uint32_t)))
#define GROUP_SETTINGS_ALL    (~0u)

/* OP_SET_GROUP_SETTINGS creates the consumer group if need be, and gives NULL. Nothing is written
 * to the log or the audit log if the group exists and has these values already. */
struct set_group_settings_request {
    struct op_request head;
    struct group_settings settings;
    unsigned which; /* the GROUP_SETTING bits of those to set; the others keep their values */
};

enum {
    GROUP_SETTING_COUNT = sizeof(struct group_settings) / sizeof(uint32_t),
    GROUP_SETTING_FLAG = 1,
};

struct group_setting {
    const char *name; /* RocketMQ's */
    size_t offset;
    unsigned bit;
    uint32_t max; /* GROUP_SETTING_FLAG for true or false */
};

extern const struct group_setting group_setting_table[GROUP_SETTING_COUNT];

#define GROUP_SETTING_EACH(setting)                                                                \
    for (const struct group_setting *setting = group_setting_table;                                \
         setting < group_setting_table + GROUP_SETTING_COUNT; setting++)

static inline uint32_t *group_setting_in(struct group_settings *settings,
                                         const struct group_setting *setting)
{
    return (uint32_t *)(void *)((char *)settings + setting->offset);
}

/* STATUS_INVALID, saying which values the setting takes. */
enum status group_setting_refuse(const struct group_setting *setting, struct error *error);
