#include "broker/core/consume/inflight_timers.h"

#include "broker/core/consume/ordered_batch.h"
#include "broker/core/consume/retries.h"
#include "proto/model/properties.h"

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

struct timer_selector inflight_timer_selector(const struct topic *inflight,
                                              struct receipt_handle receipt,
                                              struct receipt_key *key)
{
    return (struct timer_selector){.topic = inflight, .business_key = key_of(receipt, key)};
}

struct timer inflight_timer_of(struct core *core, const struct group *group,
                               const struct topic *inflight, const struct record *record,
                               uint64_t popped_ms, bool uncounted)
{
    struct timer timer = {.tag_hash = record->tag_hash, .message = record->message};
    struct message *message = &timer.message;
    message->reconsume_times =
        uncounted ? (uint32_t)min_u64(message->reconsume_times,
                                      retries_limit(core, group->name, RETRIES_OF_GROUP))
                  : message->reconsume_times + 1;
    if (inflight_is_ordered(inflight) && record->topic != inflight->id)
        ordered_batch_set_place(message, record->offset, &core->timer_properties);

    struct buffer *properties = &core->properties;
    properties->size = 0;
    properties_copy_without(properties, message->properties, BYTES(PROPERTY_FAILURE));
    if (!properties_find(message->properties, BYTES(PROPERTY_FIRST_POP)).size)
        properties_append_i64(properties, BYTES(PROPERTY_FIRST_POP), (int64_t)popped_ms);
    message->properties = buffer_bytes(properties);
    return timer;
}

void inflight_timer_stage(struct core *core, struct timer timer, struct receipt_handle receipt,
                          struct clock_stamp stamp)
{
    struct receipt_key key;
    timer.epoch = catalog_epoch(&core->store.catalog);
    timer.business_key = key_of(receipt, &key);
    timer.stamp = stamp;
    timer.repeat.origin = TIMER_KEY_FIRST;
    core->timer.size = 0;
    timer_encode(&core->timer, timer);
}

void inflight_timer_append(struct core *core, uint32_t inflight_topic, uint64_t due_ms)
{
    core_append_staged(
        core, &(struct record){.more = true, .topic = inflight_topic, .key.due_ms = due_ms});
}
