/* groups.h: what is kept of consumer groups: their settings, subscriptions and offsets. */
#pragma once

#include "broker/core/core.h"

enum {
    GROUPS_MAX = 100000,
    SUBSCRIPTIONS_MAX = 200000, /* of all groups together, as are the next two */
    GROUP_OFFSETS_MAX = 1000000,
    ALL_FILTERS_BYTES_MAX = 16 * MIB,
};

extern const struct group_settings group_default_settings;

/* The group's own, or those that it would start with. */
const struct group_settings *group_settings_of(const struct core *core, struct bytes name);

/* Sets the error for a consumer group that does not exist, with REASON_NO_GROUP. */
enum status group_not_found(struct bytes name, struct error *error);

/* Whether it subscribes to the topic or has an offset in it. False for the topics of its retries,
 * its dead letters and its in-flight messages. */
bool group_reads_topic(const struct group *group, const struct topic *topic);

/* Finds the group, or creates it. */
enum status group_ensure(struct core *core, struct bytes name, struct group **group,
                         struct error *error);

/* Deletes it with its offsets, locks and in-flight messages. Harmless if there is none. */
void group_delete(struct core *core, struct bytes name);

struct subscribe_request {
    struct bytes topic_name;
    struct filter filter;
    uint64_t version;
    bool alone; /* the group has no other member, so a lower version is no sign of a stale one */
};

/* Keeps the subscription unless the group has a newer one. A subscription is a first use of its
 * topic. Sets `*changed` if the group's members now have other queues to share. */
enum status group_subscribe(struct core *core, const struct group *group,
                            struct subscribe_request request, bool *changed, struct error *error);

/* An offset beyond the queue's end is left over from a deleted topic, and is ignored. */
enum status group_commit(struct core *core, struct bytes name, struct queue_id queue,
                         uint64_t offset, struct error *error);

/* The same, beginning or ending a reset: see resets.h. */
enum status group_set_offset(struct core *core, struct bytes name, struct queue_id queue,
                             uint64_t offset, bool reset, struct error *error);
