/* shared_settings.h: the settings that hold for a whole cluster: those of topics and of consumer
 * groups, and the callbacks.
 *
 * Each has a key, "FIELD NAME" or "mode GROUP TOPIC". A broker group that changes one gives it a
 * version, which rises with the time and is above all that the group has seen. The others read the
 * change (broker/forward/settings_sync.h), and the higher version wins. A setting that was made
 * before its broker group had met another has version 0, and replaces only a default.
 *
 * A deletion has a version too, so that no older setting brings back what was deleted.
 *
 * A request changes or deletes a callback in every broker group, whose clocks differ. So its
 * version follows from its definition, and that of its deletion from the definition that is
 * deleted. Both are then the same everywhere, and a group that has seen the deletion makes the
 * next callback of that name above it. */
#pragma once

#include <jansson.h>

#include "broker/core/core.h"

/* Stored, as are the names in group_setting_table, which are fields too. */
#define SHARED_TOPIC_QUEUES       "topic.queues"
#define SHARED_TOPIC_PERMISSIONS  "topic.permissions"
#define SHARED_TOPIC_TYPE         "topic.type"
#define SHARED_TOPIC_PAUSED       "topic.paused"
#define SHARED_TOPIC_RATE         "topic.rate"
#define SHARED_TOPIC_EXPIRE       "topic.expire"
#define SHARED_TOPIC_DELETED      "topic.deleted"
#define SHARED_GROUP_EXISTS       "exists"
#define SHARED_GROUP_PAUSED       "paused"
#define SHARED_GROUP_BACKOFF      "backoff"
#define SHARED_GROUP_RETRIES      "retryMaxTimes"
#define SHARED_GROUP_RETRY_QUEUES "retryQueueNums"
#define SHARED_GROUP_CALLBACK     "callback"
#define SHARED_GROUP_DELETED      "deleted"
#define SHARED_CALLBACK_DELETED   "callback.deleted"

/* Call these after a request has set that field of a topic or a consumer group, and before it is
 * answered. They do nothing in a broker group that has always been alone, or is below format
 * level 2. */
void shared_settings_note(struct core *core, const char *field, struct bytes name);
void shared_settings_note_config(struct core *core, struct bytes topic, struct topic_config before,
                                 struct topic_config after);
void shared_settings_note_mode(struct core *core, struct bytes group, struct bytes topic);

/* The same for a callback. `changed_ms` is that of the definition which is made, or deleted. */
void shared_settings_note_callback(struct core *core, struct bytes group, uint64_t changed_ms);
void shared_settings_note_callback_deletion(struct core *core, struct bytes group,
                                            uint64_t changed_ms);

/* The `changed_ms` of the latest definition that has a version, even if it is deleted; or 0. */
uint64_t shared_settings_callback_changed_ms(const struct core *core, struct bytes group);

/* Between broker groups a setting travels as an item: {"key", "version", "value"}. */

/* NULL if other broker groups are not to hear of it. */
json_t *shared_settings_item(const struct core *core, const struct setting_version *entry);

/* Append an item for each of its settings that has no version and is not the default. */
void shared_settings_list_topic(const struct core *core, const struct topic *topic, json_t *items);
void shared_settings_list_group(const struct core *core, const struct group *group, json_t *items);

/* Makes the setting, if the item wins. After STATUS_WOULD_BLOCK or STATUS_BUSY, try it again. */
enum status shared_settings_take(struct core *core, const json_t *item, struct error *error);
