/* catalog_groups.h: the consumer groups' part of the catalog. Only this folder uses this header. */
#pragma once

#include "store/catalog/catalog.h"

static inline struct bytes own(struct bytes bytes)
{
    return bytes_of(bytes_duplicate(bytes), bytes.size);
}

static inline void disown(struct bytes bytes)
{
    free((void *)bytes.data);
}

/* As catalog_apply, for a record that names a group. */
bool catalog_apply_to_group(struct catalog *catalog, const struct record *record);

/* Drops every group's offsets, locks and interest in the topic. */
void catalog_remove_topic_from_groups(struct catalog *catalog, const struct topic *topic);

void catalog_remove_groups(struct catalog *catalog);

/* The end of a group's entry in a checkpoint of format level 2. */
void group_encode_end(struct buffer *out, struct group *group);
void group_decode_end(struct codec *codec, struct catalog *catalog, struct group *group);

/* Copies `definition`. */
static inline void group_set_callback(struct group *group, struct bytes definition)
{
    disown(group->callback);
    group->callback = own(definition);
}
