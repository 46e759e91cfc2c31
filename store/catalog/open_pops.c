#include "store/catalog/open_pops.h"

struct open_pop *open_pop_find(const struct group *group, struct pop_key key)
{
    struct open_pop *pop;
    HASH_FIND(hh, group->open_pops, &key, sizeof(key), pop);
    return pop;
}

uint32_t open_pop_bit(const struct open_pop *pop, uint64_t offset)
{
    for (uint32_t i = 0; i < pop->count; i++)
        if (pop->messages[i].offset == offset)
            return pop->held & 1U << i;
    return 0;
}

uint64_t open_pops_first_position(const struct catalog *catalog)
{
    uint64_t position = NEVER;
    HASH_EACH (group, catalog->open_pop_bytes ? catalog->groups : NULL)
        HASH_EACH (pop, group->open_pops)
            position = min_u64(position, pop->messages[__builtin_ctz(pop->held)].position);
    return position;
}

static size_t memory_bytes(size_t count)
{
    return sizeof(struct open_pop) + count * sizeof(struct popped_message);
}

static struct group_offset *inflight_offset(const struct group *group, struct pop_key key)
{
    return group_offset(group, (struct queue_id){key.inflight_topic, 0});
}

static uint64_t message_bytes(const struct open_pop *pop, uint32_t bits)
{
    uint64_t bytes = 0;
    for (; bits; bits &= bits - 1)
        bytes += pop->messages[__builtin_ctz(bits)].size;
    return bytes;
}

static bool is_retry(const struct open_pop *pop)
{
    return pop->source.topic == pop->key.inflight_topic;
}

bool open_pops_apply_pop(struct catalog *catalog, struct group *group,
                         const struct pop_record *record)
{
    struct group_offset *inflight = inflight_offset(group, record->key);
    if (!inflight || !catalog_topic(catalog, inflight->id.topic)->internal ||
        open_pop_find(group, record->key))
        return false;

    size_t count = pop_record_count(record);
    struct open_pop *pop = memory_zeroed(1, memory_bytes(count));
    pop->key = record->key;
    pop->source = (struct queue_id){record->source_topic, record->source_queue};
    pop->due_ms = record->due_ms;
    pop->oldest_ms = record->oldest_ms;
    pop->uncounted = record->uncounted;
    pop->held = record->held;
    pop->count = (uint32_t)count;
    struct codec codec = codec_reader(record->messages);
    for (size_t i = 0; i < count; i++)
        popped_message_codec(&codec, &pop->messages[i]);
    HASH_ADD(hh, group->open_pops, key, sizeof(pop->key), pop);

    uint32_t held_count = (uint32_t)__builtin_popcount(pop->held);
    group->pop_count++;
    group->open_retry_count += is_retry(pop) ? held_count : 0;
    inflight->open_count += held_count;
    catalog->open_pop_bytes += memory_bytes(count);
    catalog->open_message_bytes += message_bytes(pop, pop->held);
    return true;
}

static void release(struct catalog *catalog, struct group *group, struct open_pop *pop,
                    uint32_t bits)
{
    uint32_t count = (uint32_t)__builtin_popcount(bits);
    group->open_retry_count -= is_retry(pop) ? count : 0;
    inflight_offset(group, pop->key)->open_count -= count;
    catalog->open_message_bytes -= message_bytes(pop, bits);
    pop->held &= ~bits;
    if (pop->held)
        return;
    catalog->open_pop_bytes -= memory_bytes(pop->count);
    HASH_DELETE(hh, group->open_pops, pop);
    free(pop);
}

bool open_pops_apply_release(struct catalog *catalog, struct group *group,
                             const struct pop_record *record)
{
    struct open_pop *pop = open_pop_find(group, record->key);
    if (!pop || record->held & ~pop->held)
        return false;
    if (record->lost)
        group->dropped_count += (uint64_t)__builtin_popcount(record->held);
    release(catalog, group, pop, record->held);
    return true;
}

void open_pops_remove(struct catalog *catalog, struct group *group, uint32_t inflight_topic)
{
    HASH_EACH (pop, group->open_pops)
        if (pop->key.inflight_topic == inflight_topic)
            release(catalog, group, pop, pop->held);
}

void open_pops_encode(struct buffer *out, const struct group *group)
{
    HASH_EACH (pop, group->open_pops) {
        uint8_t bytes[POP_RECORD_MESSAGES_MAX * sizeof(struct popped_message)];
        struct buffer messages = BUFFER_OVER(bytes);
        struct codec codec = codec_writer(&messages);
        for (uint32_t i = 0; i < pop->count; i++)
            popped_message_codec(&codec, &pop->messages[i]);
        codec = codec_writer(out);
        pop_record_codec(&codec, &(struct pop_record){.key = pop->key,
                                                      .held = pop->held,
                                                      .source_topic = pop->source.topic,
                                                      .source_queue = pop->source.queue,
                                                      .uncounted = pop->uncounted,
                                                      .due_ms = pop->due_ms,
                                                      .oldest_ms = pop->oldest_ms,
                                                      .messages = buffer_bytes(&messages)});
    }
}
