#include "broker/core/consume/ordered_batch.h"

#include "broker/core/consume/message_state.h"
#include "broker/core/consume/retries.h"
#include "broker/core/timers/produce.h"
#include "store/catalog/open_pops.h"

/* As a property: the offset, and then " acked" if so. */
struct place {
    int64_t offset;
    bool acked;
};

struct member {
    struct place place;
    struct message message;
};

static struct place place_of(const struct message *message)
{
    struct bytes text = properties_find(message->properties, BYTES(PROPERTY_POP_PLACE));
    struct place place = {0};
    bytes_to_i64(bytes_split(&text, ' '), &place.offset);
    place.acked = text.size > 0;
    return place;
}

static void set_place(struct message *message, struct place place, struct buffer *scratch)
{
    uint8_t bytes[sizeof("-9223372036854775808 acked")];
    struct buffer text = BUFFER_OVER(bytes);
    buffer_append_decimal(&text, place.offset);
    buffer_append(&text, place.acked ? BYTES(" acked") : BYTES(""));
    scratch->size = 0;
    properties_copy_without(scratch, message->properties, BYTES(PROPERTY_POP_PLACE));
    properties_append(scratch, BYTES(PROPERTY_POP_PLACE), buffer_bytes(&text));
    message->properties = buffer_bytes(scratch);
}

void ordered_batch_set_place(struct message *message, uint64_t offset, struct buffer *scratch)
{
    set_place(message, (struct place){(int64_t)offset, false}, scratch);
}

bool ordered_batch_ack_is_final(const struct group *group, const struct topic *ordered,
                                const struct open_pop *pop, uint32_t bit)
{
    uint64_t count = inflight_held_count(group, ordered);
    if (!pop)
        return count <= 1;
    return count == (uint64_t)__builtin_popcount(pop->held) && !(pop->held & (bit - 1));
}

static void append_member(struct core *core, const struct topic *ordered, struct member member)
{
    set_place(&member.message, member.place, &core->properties);
    produce_atomic(core, ordered, member.message);
}

void ordered_batch_append_acked(struct core *core, const struct topic *ordered,
                                struct message message)
{
    append_member(core, ordered, (struct member){{place_of(&message).offset, true}, message});
}

static int compare_places(const void *left, const void *right)
{
    int64_t left_offset = ((const struct member *)left)->place.offset;
    int64_t right_offset = ((const struct member *)right)->place.offset;
    return (left_offset > right_offset) - (left_offset < right_offset);
}

static bool is_ready(const struct member *members, size_t count, uint32_t later_failures_max)
{
    for (size_t i = 0; i < count; i++)
        if (members[i].place.acked ||
            (i && (compare_places(&members[i - 1], &members[i]) > 0 ||
                   members[i].message.reconsume_times > later_failures_max)))
            return false;
    return true;
}

static void append_sorted(struct core *core, const struct group *group, const struct topic *source,
                          const struct topic *ordered, struct member *members, size_t count,
                          uint32_t later_failures_max)
{
    qsort(members, count, sizeof(*members), compare_places);
    size_t first = 0;
    for (; first < count && members[first].place.acked; first++)
        message_state_note(core, group, source, &members[first].message,
                           (struct key_event){.kind = KEY_EVENT_DONE});
    for (size_t i = first; i < count; i++) {
        struct member member = members[i];
        member.place.acked = false;
        if (i > first && member.message.reconsume_times > later_failures_max)
            member.message.reconsume_times = later_failures_max;
        append_member(core, ordered, member);
    }
}

bool ordered_batch_rewrite(struct core *core, const struct group *group, const struct topic *source,
                           const struct fetch *fetch)
{
    const struct topic *ordered = catalog_topic(&core->store.catalog, fetch->queue.topic);
    struct member members[POP_RECORD_MESSAGES_MAX];
    size_t count = fetch->chosen.count;
    ASSERT(count <= COUNT_OF(members));
    for (size_t i = 0; i < count; i++) {
        struct record record;
        fetch_record(fetch, &fetch->chosen.items[i], &record);
        members[i] = (struct member){place_of(&record.message), record.message};
    }

    /* Those behind a failing message must not use up their retries with it. */
    uint32_t later_failures_max = retries_limit(core, group->name, RETRIES_OF_GROUP) > 0;
    /* A read ends where the queue index does. Written again, those are read with the rest. */
    if (fetch->next_offset < ordered->queues.items[0].end_offset)
        for (size_t i = 0; i < count; i++)
            append_member(core, ordered, members[i]);
    else if (!is_ready(members, count, later_failures_max))
        append_sorted(core, group, source, ordered, members, count, later_failures_max);
    else
        return false;
    core_append(core, &(struct record){.type = RECORD_OFFSET,
                                       .group = group->name,
                                       .topic = ordered->id,
                                       .offset = fetch->next_offset});
    return true;
}
