#include "broker/core/consume/inflight.h"

#include "broker/core/consume/groups.h"
#include "broker/core/topics.h"

/* Then the ids of the topic and the group, which are never reused, with a dot between. */
#define INFLIGHT_PREFIX INTERNAL_TOPIC_PREFIX "pop."
/* Then the same two ids and the queue's number. */
#define ORDERED_PREFIX INTERNAL_TOPIC_PREFIX "ordered."

/* The serial of a receipt is, for an in-flight topic and for an ordered one:
 *
 *   | 0 | 30 bits: a count                               | may have a key |
 *   | 1 | 16 bits: the queue's number | 14 bits: a count | may have a key | */
#define SERIAL_ORDERED 0x80000000U
enum {
    ORDERED_COUNT_BITS = 15
};

static struct topic_name name_for(struct consumer_key consumer_key)
{
    struct topic_name name;
    name.size = (size_t)snprintf((char *)name.text, sizeof(name.text), INFLIGHT_PREFIX "%u.%u",
                                 consumer_key.topic, consumer_key.group);
    return name;
}

const struct topic *inflight_topic(const struct catalog *catalog, struct consumer_key consumer_key)
{
    struct topic_name name = name_for(consumer_key);
    return catalog_internal_topic(catalog, topic_name_bytes(&name));
}

static struct topic_name ordered_name_for(struct consumer_key consumer_key, uint32_t queue)
{
    struct topic_name name;
    name.size = (size_t)snprintf((char *)name.text, sizeof(name.text), ORDERED_PREFIX "%u.%u.%u",
                                 consumer_key.topic, consumer_key.group, queue);
    return name;
}

const struct topic *inflight_ordered_topic(const struct catalog *catalog,
                                           struct consumer_key consumer_key, uint32_t queue)
{
    struct topic_name name = ordered_name_for(consumer_key, queue);
    return catalog_internal_topic(catalog, topic_name_bytes(&name));
}

bool inflight_is_ordered(const struct topic *topic)
{
    return bytes_start_with(topic->name, BYTES(ORDERED_PREFIX));
}

uint64_t inflight_invisible_count(const struct group *group, const struct topic *inflight)
{
    const struct group_offset *popped = group_offset(group, (struct queue_id){inflight->id, 0});
    return timer_counts_pending(&inflight->counts) + (popped ? popped->open_count : 0);
}

uint64_t inflight_held_count(const struct group *group, const struct topic *inflight)
{
    const struct group_offset *popped = group_offset(group, (struct queue_id){inflight->id, 0});
    return inflight_invisible_count(group, inflight) +
           minus_u64(inflight->queues.items[0].end_offset, popped ? popped->offset : 0);
}

static enum status ensure_named(struct core *core, struct topic_name name,
                                const struct group *group, struct topic **inflight,
                                struct error *error)
{
    TRY(topic_ensure_internal(core, topic_name_bytes(&name), inflight, error));
    struct queue_id queue = {(*inflight)->id, 0};
    return group_offset(group, queue) ? STATUS_OK
                                      : group_commit(core, group->name, queue, 0, error);
}

enum status inflight_ensure_topic(struct core *core, const struct topic *topic,
                                  const struct group *group, struct topic **inflight,
                                  struct error *error)
{
    return ensure_named(core, name_for((struct consumer_key){topic->id, group->id}), group,
                        inflight, error);
}

/* Resent dead letters go to the ordinary in-flight topic, so that is made for orderly pops too.
 * Queue 0's ordered topic lets other pops tell in one look-up that there are none. */
enum status inflight_ensure_destination(struct core *core, const struct pop_delivery *pop_delivery,
                                        struct topic **inflight, struct error *error)
{
    const struct group *group = pop_delivery->group;
    TRY(inflight_ensure_topic(core, pop_delivery->topic, group, inflight, error));
    if (pop_delivery->ordered_queue < 0)
        return STATUS_OK;
    struct consumer_key key = {pop_delivery->topic->id, group->id};
    TRY(ensure_named(core, ordered_name_for(key, 0), group, inflight, error));
    return ensure_named(core, ordered_name_for(key, (uint32_t)pop_delivery->ordered_queue), group,
                        inflight, error);
}

struct consumer_key inflight_consumer(const struct topic *topic)
{
    struct bytes prefix =
        inflight_is_ordered(topic) ? BYTES(ORDERED_PREFIX) : BYTES(INFLIGHT_PREFIX);
    int64_t topic_id = 0;
    int64_t group_id = 0;
    if (bytes_start_with(topic->name, prefix)) {
        struct bytes rest = bytes_after(topic->name, prefix.size);
        bytes_to_i64(bytes_split(&rest, '.'), &topic_id);
        bytes_to_i64(bytes_split(&rest, '.'), &group_id);
    }
    return (struct consumer_key){(uint32_t)topic_id, (uint32_t)group_id};
}

uint64_t inflight_count(const struct catalog *catalog, const struct group *group)
{
    uint64_t count = 0;
    HASH_EACH (offset, group->offsets) {
        const struct topic *topic = catalog_topic(catalog, offset->id.topic);
        if (topic->internal)
            count += inflight_invisible_count(group, topic);
    }
    return count;
}

int64_t receipt_ordered_queue(struct receipt_handle receipt)
{
    if (!(receipt.serial & SERIAL_ORDERED))
        return -1;
    return (receipt.serial & ~SERIAL_ORDERED) >> ORDERED_COUNT_BITS;
}

const struct topic *inflight_topic_of_receipt(const struct catalog *catalog,
                                              struct consumer_key consumer_key,
                                              struct receipt_handle receipt)
{
    int64_t queue = receipt_ordered_queue(receipt);
    return queue < 0 ? inflight_topic(catalog, consumer_key)
                     : inflight_ordered_topic(catalog, consumer_key, (uint32_t)queue);
}

struct receipt_handle inflight_new_receipt(const struct core *core, const struct group *group,
                                           const struct topic *inflight, int64_t ordered_queue,
                                           bool may_have_key)
{
    uint32_t serial =
        ((inflight->counts.accepted + group->pop_count) << 1 | may_have_key) & INT32_MAX;
    if (ordered_queue >= 0)
        serial = SERIAL_ORDERED | (uint32_t)ordered_queue << ORDERED_COUNT_BITS |
                 serial % (1U << ORDERED_COUNT_BITS);
    return (struct receipt_handle){.popped_ms = clock_wall_ms(core->clock), .serial = serial};
}

void inflight_drop(struct core *core, struct consumer_key gone)
{
    const struct catalog *catalog = &core->store.catalog;
    HASH_EACH (topic, catalog->internal_topic_count ? catalog->topics : NULL) {
        struct consumer_key consumer_key = inflight_consumer(topic);
        if (consumer_key.topic &&
            (consumer_key.topic == gone.topic || consumer_key.group == gone.group))
            core_append(core, &(struct record){
                                  .type = RECORD_TOPIC_DELETE, .more = true, .topic = topic->id});
    }
}
