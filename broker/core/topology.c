#include "broker/core/topology.h"

#include <ctype.h>

#include "proto/model/placement.h"

static struct bytes copy_to(struct buffer *space, struct bytes text)
{
    buffer_append(space, text);
    return bytes_after(buffer_bytes(space), space->size - text.size);
}

void topology_topics_put(struct topology_topic **topics, struct topology_topic topic)
{
    size_t size = topic.name.size + topic.key_owners.size + topic.previous_owners.size;
    struct topology_topic *copy = memory_allocate(sizeof(topic) + size);
    struct buffer space = {.data = (uint8_t *)(copy + 1), .capacity = size};
    *copy = topic;
    copy->name = copy_to(&space, topic.name);
    copy->key_owners = copy_to(&space, topic.key_owners);
    copy->previous_owners = copy_to(&space, topic.previous_owners);
    HASH_ADD_KEYPTR(hh, *topics, copy->name.data, (unsigned)topic.name.size, copy);
}

void topology_topics_clear(struct topology_topic **topics)
{
    struct topology_topic *first = *topics;
    HASH_CLEAR(hh, *topics);
    HASH_EACH (topic, first)
        free(topic);
}

const struct topology_group *topology_group(const struct topology *topology, struct bytes name)
{
    TOPOLOGY_EACH (group, topology)
        if (bytes_equal(bytes_of_text(group->name), name))
            return group;
    return NULL;
}

const struct topology_topic *topology_group_topic(const struct topology_group *group,
                                                  struct bytes name)
{
    const struct topology_topic *topic;
    HASH_FIND(hh, group->topics, name.data, (unsigned)name.size, topic);
    return topic;
}

const struct topology_topic *topology_topic(const struct topology *topology, struct bytes name)
{
    const struct topology_topic *latest = NULL;
    TOPOLOGY_EACH (group, topology) {
        const struct topology_topic *topic = topology_group_topic(group, name);
        if (topic && (!latest || topic->generation > latest->generation))
            latest = topic;
    }
    return latest;
}

enum status topology_check_sure(const struct topology *topology, struct error *error)
{
    if (topology->doubtful || topology->stale)
        return error_set(error, STATUS_BUSY,
                         "no topic can be made until etcd has told this master of all groups");
    TOPOLOGY_EACH (group, topology)
        if (!group->agrees)
            return error_set(error, STATUS_BUSY,
                             "no topic can be made until the master of %s has shown its topics",
                             group->name);
    return STATUS_OK;
}

bool name_is_valid(struct bytes name)
{
    for (size_t i = 0; i < name.size; i++)
        if (!isalnum(name.data[i]) && !memchr("_.-", name.data[i], 3))
            return false;
    return name.size > 0 && name.size <= SETTINGS_NAME_BYTES_MAX;
}

bool names_are_valid(struct bytes names)
{
    for (size_t count = 0; count < TOPOLOGY_GROUPS_MAX; count++) {
        if (!name_is_valid(bytes_split(&names, ',')))
            return false;
        if (names.size == 0)
            return true;
    }
    return false;
}

bool names_include(struct bytes names, struct bytes name)
{
    return bytes_list_has(names, ',', name);
}

struct bytes names_choose(struct bytes names, struct bytes business_key)
{
    uint64_t key_hash = placement_hash(business_key);
    uint64_t highest = 0;
    struct bytes chosen = {0};
    while (names.size) {
        struct bytes name = bytes_split(&names, ',');
        uint64_t claim = placement_claim(key_hash, placement_hash(name));
        if (claim > highest) {
            highest = claim;
            chosen = name;
        }
    }
    return chosen;
}
