#include "store/catalog/catalog_groups.h"

#include "store/catalog/open_pops.h"
#include "store/catalog/settled.h"

struct group *catalog_group(const struct catalog *catalog, struct bytes name)
{
    struct group *group;
    HASH_FIND(hh, catalog->groups, name.data, (unsigned)name.size, group);
    return group;
}

struct subscription *group_subscription(const struct group *group, struct bytes topic_name)
{
    struct subscription *subscription;
    HASH_FIND(hh, group->subscriptions, topic_name.data, (unsigned)topic_name.size, subscription);
    return subscription;
}

struct group_offset *group_offset(const struct group *group, struct queue_id id)
{
    struct group_offset *offset;
    HASH_FIND(hh, group->offsets, &id, sizeof(id), offset);
    return offset;
}

struct group_offset *catalog_offset(const struct catalog *catalog, struct bytes group,
                                    struct queue_id id)
{
    const struct group *found = catalog_group(catalog, group);
    return found ? group_offset(found, id) : NULL;
}

struct topic_mode *group_mode(const struct group *group, struct bytes topic_name)
{
    struct topic_mode *mode;
    HASH_FIND(hh, group->modes, topic_name.data, (unsigned)topic_name.size, mode);
    return mode;
}

struct queue_lock *group_lock(const struct group *group, struct queue_id id)
{
    struct queue_lock *lock;
    HASH_FIND(hh, group->locks, &id, sizeof(id), lock);
    return lock;
}

struct group_interest *group_interest(const struct group *group, uint32_t topic)
{
    struct group_interest *interest;
    HASH_FIND(hh, group->interests, &topic, sizeof(topic), interest);
    return interest;
}

static void remove_interest(struct catalog *catalog, struct group *group,
                            struct group_interest *interest)
{
    HASH_DELETE(hh, group->interests, interest);
    catalog->interest_count--;
    free(interest);
}

static void remove_offset(struct catalog *catalog, struct group *group, struct group_offset *offset)
{
    if (offset->open_count)
        open_pops_remove(catalog, group, offset->id.topic);
    HASH_DELETE(hh, group->offsets, offset);
    catalog->offset_count--;
    free(offset);
}

static void remove_lock(struct catalog *catalog, struct group *group, struct queue_lock *lock)
{
    HASH_DELETE(hh, group->locks, lock);
    catalog->lock_count--;
    disown(lock->holder);
    free(lock);
}

static void remove_mode(struct catalog *catalog, struct group *group, struct topic_mode *mode)
{
    HASH_DELETE(hh, group->modes, mode);
    catalog->mode_count--;
    disown(mode->topic_name);
    free(mode);
}

static void remove_group(struct catalog *catalog, struct group *group)
{
    while (group->offsets)
        remove_offset(catalog, group, group->offsets);
    HASH_EACH (settled, group->settled)
        settled_forget(catalog, group, settled->id, NEVER);
    while (group->interests)
        remove_interest(catalog, group, group->interests);
    while (group->locks)
        remove_lock(catalog, group, group->locks);
    while (group->modes)
        remove_mode(catalog, group, group->modes);
    while (group->subscriptions) {
        struct subscription *subscription = group->subscriptions;
        HASH_DELETE(hh, group->subscriptions, subscription);
        catalog->subscription_count--;
        catalog->expression_bytes -= subscription->expression.size;
        disown(subscription->topic_name);
        disown(subscription->expression);
        free(subscription);
    }
    HASH_DELETE(hh, catalog->groups, group);
    catalog->callback_changes += group->callback.size > 0;
    disown(group->callback);
    disown(group->name);
    free(group);
}

void catalog_remove_groups(struct catalog *catalog)
{
    while (catalog->groups)
        remove_group(catalog, catalog->groups);
}

void catalog_remove_topic_from_groups(struct catalog *catalog, const struct topic *topic)
{
    HASH_EACH (group, catalog->groups) {
        struct group_interest *interest = group_interest(group, topic->id);
        if (interest)
            remove_interest(catalog, group, interest);
        for (struct queue_id id = {topic->id, 0}; id.queue < topic->queues.count; id.queue++) {
            struct group_offset *offset = group_offset(group, id);
            struct queue_lock *lock = group_lock(group, id);
            if (offset)
                remove_offset(catalog, group, offset);
            if (lock)
                remove_lock(catalog, group, lock);
            settled_forget(catalog, group, id, NEVER);
        }
    }
}

static void apply_group(struct catalog *catalog, struct group *group, const struct record *record)
{
    if (!group) {
        group = NEW(struct group);
        group->id = ++catalog->last_group_id;
        group->name = own(record->group);
        HASH_ADD_KEYPTR(hh, catalog->groups, group->name.data, (unsigned)group->name.size, group);
    }
    group->settings = record->settings;
}

static void apply_subscribe(struct catalog *catalog, struct group *group,
                            const struct record *record)
{
    struct subscription *subscription = group_subscription(group, record->topic_name);
    if (!subscription) {
        subscription = NEW(struct subscription);
        struct bytes name = subscription->topic_name = own(record->topic_name);
        HASH_ADD_KEYPTR(hh, group->subscriptions, name.data, (unsigned)name.size, subscription);
        catalog->subscription_count++;
    }
    catalog->expression_bytes += record->expression.size - subscription->expression.size;
    disown(subscription->expression);
    subscription->expression = own(record->expression);
    subscription->filter_kind = record->filter_kind;
    subscription->version = record->version;
}

static bool apply_offset(struct catalog *catalog, struct group *group, const struct record *record)
{
    struct queue_id id = {record->topic, record->queue};
    if (!catalog_queue(catalog, id))
        return false;
    struct group_offset *offset = group_offset(group, id);
    if (!offset) {
        offset = NEW(struct group_offset);
        offset->id = id;
        offset->pulled = NEVER;
        HASH_ADD(hh, group->offsets, id, sizeof(offset->id), offset);
        catalog->offset_count++;
    }
    if (record->reset)
        offset->pulled = NEVER;
    offset->reset = record->reset;
    offset->offset = record->offset;
    offset->changed_at = record->position + record->size;
    settled_forget(catalog, group, id, record->offset);
    return true;
}

static bool apply_settle(struct catalog *catalog, struct group *group, const struct record *record)
{
    struct settlement settlement = record->settlement;
    if (!settled_add(catalog, group, (struct queue_id){record->topic, record->queue},
                     (struct settled_range){record->offset, record->offset + settlement.count}))
        return false;
    group->expired_count += settlement.expired ? settlement.count : 0;
    return true;
}

/* Pulling is the default, and takes no entry. */
static void apply_mode(struct catalog *catalog, struct group *group, const struct record *record)
{
    struct topic_mode *mode = group_mode(group, record->topic_name);
    if (mode)
        remove_mode(catalog, group, mode);
    if (!record->mode.pops)
        return;
    mode = NEW(struct topic_mode);
    struct bytes name = mode->topic_name = own(record->topic_name);
    mode->mode = record->mode;
    HASH_ADD_KEYPTR(hh, group->modes, name.data, (unsigned)name.size, mode);
    catalog->mode_count++;
}

static bool apply_lock(struct catalog *catalog, struct group *group, const struct record *record)
{
    struct queue_id id = {record->topic, record->queue};
    if (!catalog_queue(catalog, id))
        return false;
    struct queue_lock *lock = group_lock(group, id);
    if (lock)
        remove_lock(catalog, group, lock);
    if (record->holder.size) {
        lock = NEW(struct queue_lock);
        lock->id = id;
        lock->holder = own(record->holder);
        HASH_ADD(hh, group->locks, id, sizeof(lock->id), lock);
        catalog->lock_count++;
    }
    return true;
}

static bool apply_interest(struct catalog *catalog, struct group *group,
                           const struct record *record)
{
    if (!catalog_topic(catalog, record->topic))
        return false;
    struct group_interest *entry = group_interest(group, record->topic);
    if (!entry) {
        entry = NEW(struct group_interest);
        entry->topic = record->topic;
        HASH_ADD(hh, group->interests, topic, sizeof(entry->topic), entry);
        catalog->interest_count++;
    }
    entry->interest = record->interest;
    return true;
}

bool catalog_apply_to_group(struct catalog *catalog, const struct record *record)
{
    struct group *group = catalog_group(catalog, record->group);
    if (!group && record->type != RECORD_GROUP)
        return false;

    switch (record->type) {
    case RECORD_GROUP:
        apply_group(catalog, group, record);
        return true;
    case RECORD_GROUP_DELETE:
        remove_group(catalog, group);
        return true;
    case RECORD_SUBSCRIBE:
        apply_subscribe(catalog, group, record);
        return true;
    case RECORD_REQUEST_MODE:
        apply_mode(catalog, group, record);
        return true;
    case RECORD_OFFSET:
        return apply_offset(catalog, group, record);
    case RECORD_POP:
        return open_pops_apply_pop(catalog, group, &record->pop);
    case RECORD_RELEASE:
        return open_pops_apply_release(catalog, group, &record->pop);
    case RECORD_SETTLE:
        return apply_settle(catalog, group, record);
    case RECORD_GROUP_CONTROL:
        group->control = record->group_control;
        return true;
    case RECORD_CALLBACK:
        group_set_callback(group, record->callback);
        catalog->callback_changes++;
        return true;
    case RECORD_INTEREST:
        return apply_interest(catalog, group, record);
    case RECORD_LOCK:
        return apply_lock(catalog, group, record);
    default:
        return false;
    }
}
