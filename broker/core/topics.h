/* topics.h: creating, changing and deleting topics. */
#pragma once

#include "broker/core/core.h"
#include "proto/model/limits.h"
#include "proto/model/message_type.h"
#include "proto/model/names.h"
#include "proto/model/reason.h"
#include "proto/remoting/codes.h"

enum {
    TOPICS_MAX = 100000,
    QUEUES_MAX = 1000000, /* of all topics together */
    TOPIC_QUEUES_DEFAULT = 4,
};

/* A group's retry or dead-letter topic, by its prefix. The group's name must have been checked. */
struct topic_name {
    uint8_t text[TOPIC_BYTES_MAX];
    size_t size;
};
struct topic_name topic_name_for_group(struct bytes prefix, struct bytes group);

static inline struct bytes topic_name_bytes(const struct topic_name *name)
{
    return bytes_of(name->text, name->size);
}

static inline bool topic_is_for_group(struct bytes name)
{
    return bytes_start_with(name, BYTES(RETRY_TOPIC_PREFIX)) ||
           bytes_start_with(name, BYTES(DEAD_TOPIC_PREFIX));
}

/* The configuration of a topic that is created on first use, with about that many queues. */
struct topic_config topic_default_config(const struct core *core, struct bytes name,
                                         uint64_t queues);

/* Whether the topic may be created on first use. Without auto-create-topics, only those that the
 * broker and its clients use by themselves may. */
bool topic_may_appear(const struct core *core, struct bytes name);

/* STATUS_NOT_FOUND if there is none. */
enum status topic_find(const struct core *core, struct bytes name, struct topic **topic,
                       struct error *error);

/* STATUS_NOT_FOUND unless this broker group or another one has the topic. STATUS_WOULD_BLOCK or
 * STATUS_BUSY while that is not known. */
enum status topic_check_exists(const struct core *core, struct bytes name, struct error *error);

/* STATUS_DENIED if its permissions forbid it. */
enum status topic_check_readable(const struct topic *topic, struct error *error);

/* The broker groups that own the topic's business keys, joined by commas. Never empty. */
static inline struct bytes topic_key_owners(const struct core *core, const struct topic *topic)
{
    return topic->key_owners.size ? topic->key_owners : bytes_of_text(core->settings->broker_name);
}

/* Whether routes name this broker for the topic even before it exists here. */
bool topic_is_routed_here(const struct core *core, struct bytes name);

/* The configuration and the key owners that routes give a topic, even before it exists here.
 * `key_owners` is left empty if every broker group takes its keys. */
enum status topic_find_route(const struct core *core, struct bytes name,
                             struct topic_config *config, struct bytes *key_owners,
                             struct error *error);

/* The same, without the owners. It checks the name first. */
enum status topic_routed_config(const struct core *core, struct bytes name,
                                struct topic_config *config, struct error *error);

/* The next four return STATUS_WOULD_BLOCK, or STATUS_BUSY, while it is not known whether another
 * broker group has a topic that this one lacks. */

/* Fails with REASON_WRONG_GROUP if the key belongs to another broker group. */
enum status topic_check_key(struct core *core, struct bytes name, struct bytes business_key,
                            struct error *error);

/* Finds the topic, or creates it with another broker group's configuration, or else the default.
 * STATUS_NOT_FOUND if it may not be created. */
enum status topic_ensure(struct core *core, struct bytes name, uint64_t queues,
                         struct topic **topic, struct error *error);

/* Finds the topic, or creates it if routes name this broker for it. */
enum status topic_ensure_if_routed(struct core *core, struct bytes name, struct topic **topic,
                                   struct error *error);

/* Creates the topic, or changes its configuration. No message or timer is lost by a change. */
enum status topic_set(struct core *core, struct bytes name, struct topic_config config,
                      struct error *error);

/* Does nothing at format level 1, which cannot store it. */
void topic_set_message_type(struct core *core, const struct topic *topic, enum message_type type);

/* Finds one of the broker's internal topics, or creates it with one queue. */
enum status topic_ensure_internal(struct core *core, struct bytes name, struct topic **topic,
                                  struct error *error);

/* Drops its messages, its pending timers and its groups' offsets. Harmless if there is none. */
void topic_delete(struct core *core, struct bytes name);

/* Logs them, unless they are as before. It sets `released_ms` itself. Needs format level 2. */
void topic_set_controls(struct core *core, const struct topic *topic,
                        struct topic_controls controls);

/* The time from which a timer of the topic counts as late, if it was due before then. */
static inline uint64_t topic_held_until_ms(const struct topic *topic, uint64_t now_ms)
{
    if (topic_holds_timers(topic))
        return now_ms;
    return topic->controls.released_ms <= now_ms ? topic->controls.released_ms : 0;
}
