/* shared_fields.h: how each field of shared_settings.h is read as JSON, and is set from that. */
#pragma once

#include "broker/ops/shared_settings.h"

/* One setting. `topic` or `group` is the one called `name`, or a blank one with the defaults. */
struct shared_setting {
    const struct shared_field *field;
    struct bytes name;
    struct bytes mode_topic;
    const struct topic *topic;
    const struct group *group;
};

#define SHARED_GROUP_MODE "mode"

struct shared_field {
    const char *name; /* NULL ends a table */
    json_t *(*read)(const struct core *core, const struct shared_setting *setting);
    /* The topic or the consumer group exists. */
    enum status (*write)(struct core *core, const struct shared_setting *setting,
                         const json_t *value, struct error *error);
    size_t offset;  /* of the member, if several fields share the functions */
    bool is_routed; /* a broker group that joins learns it from the routes */
};

extern const struct shared_field shared_topic_fields[];
extern const struct shared_field shared_group_fields[];

#define SHARED_FIELD_EACH(field, table)                                                            \
    for (const struct shared_field *field = (table); field->name; field++)
