#include "broker/core/consume/inflight.h"

#include "broker/clock/delay_stamps.h"
#include "broker/core/consume/groups.h"
#include "broker/core/consume/retries.h"
#include "broker/core/timers/produce.h"
#include "broker/core/timers/timer_ops.h"
#include "proto/model/properties.h"
#include "proto/model/reason.h"

/* Then the ids of the topic and the group, which are never reused, with a dot between. */
#define INFLIGHT_PREFIX INTERNAL_TOPIC_PREFIX "pop."
/* Then the same two ids and the queue's number. */
#define ORDERED_PREFIX INTERNAL_TOPIC_PREFIX "ordered."

/* The serial of a receipt is a count, in 31 bits. For an ordered topic it is
 *
 *   | 1 | 16 bits: the queue's number | 15 bits: a count | */
#define SERIAL_ORDERED 0x80000000U
enum {
    ORDERED_COUNT_BITS = 15
};

struct receipt_key {
    uint8_t bytes[20];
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

bool inflight_is_empty(const struct group *group, const struct topic *inflight)
{
    const struct group_offset *popped = group_offset(group, (struct queue_id){inflight->id, 0});
    return timer_counts_pending(&inflight->counts) == 0 &&
           (popped ? popped->offset : 0) >= inflight->queues.items[0].end_offset;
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

/* Sets `*inflight` to the topic that takes the delivery's messages. Resent dead letters go to the
 * ordinary in-flight topic, so that is made for orderly pops too. Queue 0's ordered topic lets
 * other pops tell in one look-up that there are none. */
static enum status ensure_destination(struct core *core, const struct pop_delivery *pop_delivery,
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
            count += timer_counts_pending(&topic->counts);
    }
    return count;
}

static struct bytes key_of(struct receipt_handle receipt, struct receipt_key *key)
{
    struct buffer out = BUFFER_OVER(key->bytes);
    pack_u64(&out, receipt.popped_ms);
    pack_u32(&out, receipt.serial);
    pack_u64(&out, receipt.offset);
    return buffer_bytes(&out);
}

uint64_t inflight_popped_ms(const struct timer *timer)
{
    struct unpacker key = {.rest = timer->business_key};
    return unpack_u64(&key);
}

/* Negative unless the receipt is for an ordered topic. */
static int64_t ordered_queue_of(struct receipt_handle receipt)
{
    if (!(receipt.serial & SERIAL_ORDERED))
        return -1;
    return (receipt.serial & ~SERIAL_ORDERED) >> ORDERED_COUNT_BITS;
}

/* No delivery has had it before, so its key needs no look-up. */
static struct receipt_handle new_receipt(const struct core *core, const struct topic *inflight,
                                         int64_t ordered_queue)
{
    uint32_t serial = inflight->counts.accepted & INT32_MAX;
    if (ordered_queue >= 0)
        serial = SERIAL_ORDERED | (uint32_t)ordered_queue << ORDERED_COUNT_BITS |
                 serial % (1U << ORDERED_COUNT_BITS);
    return (struct receipt_handle){clock_wall_ms(core->clock), serial, 0, 0};
}

/* Copies the timer into the core's scratch. The message keeps its own TIMER_DELIVER_MS. */
static void stage_return(struct core *core, struct timer timer, struct receipt_handle receipt,
                         uint64_t now_ms)
{
    struct receipt_key key;
    timer.epoch = catalog_epoch(&core->store.catalog);
    timer.business_key = key_of(receipt, &key);
    timer.stamp = delay_stamp(core, now_ms);
    timer.repeat.origin = TIMER_KEY_FIRST;
    core->timer.size = 0;
    timer_encode(&core->timer, timer);
}

/* Atomic with the next record. */
static void schedule_return(struct core *core, const struct topic *inflight, struct timer timer,
                            struct receipt_handle receipt, uint64_t invisible_ms)
{
    stage_return(core, timer, receipt, receipt.popped_ms);
    core_append_staged(core, &(struct record){.more = true,
                                              .topic = inflight->id,
                                              .key.due_ms = receipt.popped_ms + invisible_ms});
}

/* The message's properties, and this one unless it is among them. */
static struct bytes with_default(struct core *core, struct bytes properties, struct property added)
{
    if (properties_find(properties, added.name).size)
        return properties;
    core->properties.size = 0;
    buffer_append(&core->properties, properties);
    properties_append(&core->properties, added.name, added.value);
    return buffer_bytes(&core->properties);
}

static void put_in_flight(struct core *core, const struct pop_delivery *pop_delivery,
                          const struct topic *inflight, const struct record *record)
{
    struct receipt_handle receipt = pop_delivery->receipt;
    receipt.offset = record->offset;
    uint8_t digits[32];
    struct buffer time = BUFFER_OVER(digits);
    buffer_append_decimal(&time, (int64_t)receipt.popped_ms);

    struct timer timer = {.tag_hash = record->tag_hash, .message = record->message};
    timer.message.reconsume_times++;
    if (pop_delivery->spares_last_attempt)
        timer.message.reconsume_times =
            (uint32_t)min_u64(timer.message.reconsume_times,
                              retries_limit(core, pop_delivery->group->name, RETRIES_OF_GROUP));
    timer.message.properties =
        with_default(core, timer.message.properties,
                     (struct property){BYTES(PROPERTY_FIRST_POP), buffer_bytes(&time)});
    schedule_return(core, inflight, timer, receipt, pop_delivery->invisible_ms);
}

/* In the in-flight topic, `reconsume_times` counts the deliveries that have timed out. */
static bool is_exhausted(const struct core *core, const struct pop_delivery *pop_delivery,
                         const struct topic *inflight, const struct record *record)
{
    return record->topic == inflight->id &&
           retries_exhausted(core, pop_delivery->group->name, record->message.reconsume_times,
                             RETRIES_OF_GROUP);
}

/* NULL if the fetch has no dead letter, or if the topic cannot be made: they are then delivered
 * again. */
static struct topic *ensure_dead_topic(struct core *core, const struct pop_delivery *pop_delivery,
                                       const struct topic *inflight, const struct fetch *fetch)
{
    ARRAY_EACH (fetched, &fetch->chosen) {
        struct record record;
        fetch_record(fetch, fetched, &record);
        if (!is_exhausted(core, pop_delivery, inflight, &record))
            continue;
        struct topic *dead;
        struct error error;
        enum status status =
            retries_ensure_topic(core, pop_delivery->group->name, true, &dead, &error);
        return status == STATUS_OK ? dead : NULL;
    }
    return NULL;
}

/* Atomic with the next record. `source` is the topic from which the group popped the message. */
static void append_dead_letter(struct core *core, const struct topic *dead, struct message message,
                               const struct topic *source, struct bytes group)
{
    produce_name_origin(core, message.properties, source, group);
    message.properties = buffer_bytes(&core->properties);
    produce_atomic(core, dead, message);
}

enum status inflight_deliver(struct core *core, struct pop_delivery *pop_delivery,
                             struct fetch *fetch, struct error *error)
{
    const struct group *group = pop_delivery->group;
    struct topic *inflight;
    /* Both offsets first: at the limit on offsets, a message that timed out could not be popped
     * again. */
    TRY(ensure_destination(core, pop_delivery, &inflight, error));
    if (!group_offset(group, fetch->queue))
        TRY(group_commit(core, group->name, fetch->queue, pop_delivery->from_offset, error));

    /* Creating the dead-letter topic in the loop would split the atomic group of records. */
    struct topic *dead = ensure_dead_topic(core, pop_delivery, inflight, fetch);

    pop_delivery->receipt = new_receipt(core, inflight, pop_delivery->ordered_queue);
    size_t delivered_count = 0;
    ARRAY_EACH (fetched, &fetch->chosen) {
        struct record record;
        fetch_record(fetch, fetched, &record);
        if (dead && is_exhausted(core, pop_delivery, inflight, &record)) {
            append_dead_letter(core, dead, record.message, pop_delivery->topic, group->name);
        } else {
            put_in_flight(core, pop_delivery, inflight, &record);
            fetch->chosen.items[delivered_count++] = *fetched;
        }
    }
    fetch->chosen.count = delivered_count;
    core_append(core, &(struct record){.type = RECORD_OFFSET,
                                       .group = group->name,
                                       .topic = fetch->queue.topic,
                                       .queue = fetch->queue.queue,
                                       .offset = fetch->next_offset});
    return STATUS_OK;
}

/* Points into `key`. */
static struct timer_selector target_of_receipt(const struct core *core,
                                               struct consumer_key consumer_key,
                                               struct receipt_handle receipt,
                                               struct receipt_key *key)
{
    const struct catalog *catalog = &core->store.catalog;
    int64_t queue = ordered_queue_of(receipt);
    return (struct timer_selector){
        .topic = queue < 0 ? inflight_topic(catalog, consumer_key)
                           : inflight_ordered_topic(catalog, consumer_key, (uint32_t)queue),
        .business_key = key_of(receipt, key)};
}

static enum status explain(enum status status, struct error *error)
{
    if (status != STATUS_NOT_FOUND)
        return status;
    error_set(error, STATUS_NOT_FOUND,
              "not pending: the receipt has been used, or its invisible time is over");
    return error_because(error, REASON_NOT_PENDING);
}

enum status inflight_ack(struct core *core, struct consumer_key consumer_key,
                         struct receipt_handle receipt, struct error *error)
{
    struct receipt_key key;
    struct timer_selector target = target_of_receipt(core, consumer_key, receipt, &key);
    return explain(timer_ops_cancel(core, &target, error), error);
}

void inflight_prefetch(struct core *core, struct consumer_key consumer_key,
                       struct receipt_handle receipt)
{
    struct receipt_key key;
    struct timer_selector target = target_of_receipt(core, consumer_key, receipt, &key);
    timer_ops_prefetch_cancel(core, &target);
}

/* Reads the timer of a message that is about to be logged again. */
static enum status read_for_copy(struct core *core, const struct timer_selector *target,
                                 struct timer_key *place, struct timer *timer, struct error *error)
{
    TRY(backpressure_check_disk(&core->backpressure, error));
    return explain(timer_ops_read(core, target, place, timer, error), error);
}

static void count_failures(struct message *message, struct extension extension)
{
    if (extension.failure_count)
        message->reconsume_times = *extension.failure_count;
    else if (extension.uncounted && message->reconsume_times)
        message->reconsume_times--;
}

enum status inflight_extend(struct core *core, struct consumer_key consumer_key,
                            struct receipt_handle *receipt, struct extension extension,
                            struct error *error)
{
    struct receipt_key key;
    struct timer_selector target = target_of_receipt(core, consumer_key, *receipt, &key);
    struct timer_key place;
    struct timer timer = {0};
    TRY(read_for_copy(core, &target, &place, &timer, error));

    count_failures(&timer.message, extension);
    uint64_t offset = receipt->offset;
    *receipt = new_receipt(core, target.topic, ordered_queue_of(*receipt));
    receipt->offset = offset;
    schedule_return(core, target.topic, timer, *receipt, extension.invisible_ms);
    timer_ops_cancel_found(core, &target);
    return STATUS_OK;
}

enum status inflight_renew(struct core *core, struct consumer_key consumer_key,
                           struct receipt_handle receipt, struct extension extension,
                           struct error *error)
{
    struct receipt_key key;
    struct timer_selector target = target_of_receipt(core, consumer_key, receipt, &key);
    struct timer_key place = {0};
    struct timer timer = {0};
    TRY(read_for_copy(core, &target, &place, &timer, error));

    uint64_t now_ms = clock_wall_ms(core->clock);
    count_failures(&timer.message, extension);
    stage_return(core, timer, receipt, now_ms); /* before the cancel frees what it points into */
    core_append(core, &(struct record){.type = RECORD_CANCEL,
                                       .more = true,
                                       .topic = target.topic->id,
                                       .key = place,
                                       .reason = CANCEL_REPLACED,
                                       .time_ms = now_ms});
    core_append_staged(core, &(struct record){.topic = target.topic->id,
                                              .key.due_ms = now_ms + extension.invisible_ms});
    return STATUS_OK;
}

enum status inflight_dead_letter(struct core *core, struct bytes group,
                                 struct consumer_key consumer_key, struct receipt_handle receipt,
                                 struct error *error)
{
    struct receipt_key key;
    struct timer_selector target = target_of_receipt(core, consumer_key, receipt, &key);
    struct topic *dead;
    struct timer_key place;
    struct timer timer = {0};
    /* A stale receipt creates no topic. The timer is read last, since it lasts until an append. */
    TRY(explain(timer_ops_find(core, &target, &(struct timer_ref){0}, error), error));
    TRY(retries_ensure_topic(core, group, true, &dead, error));
    TRY(read_for_copy(core, &target, &place, &timer, error));

    append_dead_letter(core, dead, timer.message,
                       catalog_topic(&core->store.catalog, consumer_key.topic), group);
    timer_ops_cancel_found(core, &target);
    return STATUS_OK;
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
