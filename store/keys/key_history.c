#include "store/keys/key_history.h"

enum {
    TIME_BYTES = 6,
    ORDER_BYTES = TIME_BYTES + 4,
    NEVER_IN_A_KEY = 2, /* it parts one property from the next */
};

bool key_history_can_name(struct bytes business_key)
{
    return !bytes_contain(business_key, NEVER_IN_A_KEY);
}

struct bytes key_history_name(struct index_key *name, uint32_t topic, enum index_key_kind kind,
                              struct bytes business_key, struct bytes rest)
{
    size_t start = index_key_of(name, topic, kind, (struct bytes){0}).size;
    ASSERT(start + business_key.size + 1 + rest.size <= sizeof(name->data));
    struct buffer out = BUFFER_OVER(name->data);
    out.size = start;
    /* Raising the two lowest bytes frees zero, and keeps the order. */
    uint8_t *key = buffer_extend(&out, business_key.size);
    for (size_t i = 0; i < business_key.size; i++)
        key[i] = (uint8_t)(business_key.data[i] + (business_key.data[i] < NEVER_IN_A_KEY));
    pack_u8(&out, 0);
    buffer_append(&out, rest);
    return buffer_bytes(&out);
}

struct bytes index_key_owner(struct bytes name, struct index_key *space)
{
    struct unpacker in = {.rest = name};
    unpack_u32(&in);
    enum index_key_kind kind = unpack_u8(&in);
    if (kind == INDEX_BUSINESS_KEY)
        return in.rest;
    /* The token of a cancel by handle starts with a zero, and that of one by key with its id. */
    if (kind == INDEX_CANCEL_TOKEN)
        return unpack_counted(&in, 1).size ? in.rest : (struct bytes){0};
    if ((kind < INDEX_EVENT || kind > INDEX_OUTCOME) && kind != INDEX_TOKEN_BY_KEY)
        return (struct bytes){0};

    struct bytes raised = bytes_head(bytes_split(&in.rest, 0), sizeof(space->data));
    for (size_t i = 0; i < raised.size; i++)
        space->data[i] = (uint8_t)(raised.data[i] - (raised.data[i] <= NEVER_IN_A_KEY));
    return bytes_of(space->data, raised.size);
}

/* ---- Writing ---- */

static void store_event(struct key_sink *sink, uint32_t topic, struct bytes key,
                        const struct key_event *event, struct bytes value)
{
    struct index_key name;
    uint64_t expires_ms = event->at_ms + sink->retention_ms;
    bool shown = key_event_name(event->kind);
    if (shown) {
        uint8_t order[ORDER_BYTES];
        pack_at(order, ~event->at_ms, TIME_BYTES);
        pack_at(order + TIME_BYTES, ~event->sequence, ORDER_BYTES - TIME_BYTES);
        sink->set(sink,
                  key_history_name(&name, topic, INDEX_EVENT, key, bytes_of(order, sizeof(order))),
                  value, expires_ms);
    }
    if (event->remembers_ms)
        sink->set(sink, key_history_name(&name, topic, INDEX_RESEND, key, event->digest), value,
                  key_event_resend_end_ms(event));
    if (event->group.size)
        sink->set(sink, key_history_name(&name, topic, INDEX_OUTCOME, key, event->group), value,
                  expires_ms);
    if (event->group.size && shown)
        sink->set(sink, key_history_name(&name, topic, INDEX_OUTCOME, key, (struct bytes){0}),
                  value, expires_ms);
}

void key_history_store(struct key_sink *sink, uint32_t topic, struct bytes business_key,
                       struct bytes events)
{
    struct key_event event;
    for (struct bytes rest = events; key_event_take(&rest, &event); events = rest)
        store_event(sink, topic, business_key, &event, bytes_head(events, events.size - rest.size));
}

bool event_counter_is_surplus(struct event_counter *counter, struct bytes name)
{
    if (index_key_kind(name) != INDEX_EVENT || name.size < ORDER_BYTES ||
        name.size > sizeof(counter->series.data))
        return false;
    struct bytes series = bytes_head(name, name.size - ORDER_BYTES);
    if (!bytes_equal(series, bytes_of(counter->series.data, counter->series_size))) {
        memcpy(counter->series.data, series.data, series.size);
        counter->series_size = series.size;
        counter->count = 0;
    }
    return ++counter->count > HISTORY_EVENTS_MAX;
}

/* ---- Reading ---- */

bool key_history_take(const struct key_state *state, struct bytes *rest, struct key_event *event)
{
    if (!key_event_take(rest, event))
        return false;
    const struct timer_ref *timer = &state->timer;
    if (timer->key.id) {
        event->due_ms = event->due_ms ? event->due_ms : timer->origin.due_ms;
        event->unique_key = event->unique_key.size ? event->unique_key : timer->unique_key;
        event->queue = timer->queue;
        event->origin = timer->origin;
        event->epoch = timer->epoch;
        event->home = timer->home;
        event->repeats = timer->repeats;
    }
    return true;
}

struct gathering {
    struct key_visitor visitor;
    struct index_key space;
    struct bytes start; /* of every name that it wants */
    size_t room;
    struct buffer *events;
};

static bool gather_one(struct key_visitor *visitor, struct key_entry entry)
{
    struct gathering *gathering = CONTAINER_OF(visitor, struct gathering, visitor);
    if (!bytes_start_with(entry.key, gathering->start))
        return false;
    buffer_append(gathering->events, entry.value);
    return --gathering->room > 0;
}

/* Appends the values of the key's first `count_max` entries of that kind. */
static enum status gather(struct key_index *index, uint32_t topic, enum index_key_kind kind,
                          struct bytes key, size_t count_max, struct buffer *events,
                          struct error *error)
{
    struct gathering gathering = {{gather_one}, .room = count_max, .events = events};
    gathering.start = key_history_name(&gathering.space, topic, kind, key, (struct bytes){0});
    return index->scan(index, gathering.start, &gathering.visitor, error);
}

static int compare_events(const void *a, const void *b)
{
    const struct key_event *left = a;
    const struct key_event *right = b;
    if (left->at_ms != right->at_ms)
        return left->at_ms < right->at_ms ? -1 : 1;
    return (left->sequence > right->sequence) - (left->sequence < right->sequence);
}

/* A timer's beginning counts for as long as the timer is pending, and then as long as its end. */
static void merge(const struct key_state *state, struct bytes others, uint64_t since_ms,
                  struct buffer *out)
{
    ARRAY(struct key_event) events = {0};
    struct key_event event;
    for (struct bytes rest = state->history; key_history_take(state, &rest, &event);)
        ARRAY_PUSH(&events, event);
    if (state->kind != KEY_PENDING && events.count && ARRAY_LAST(&events)->at_ms < since_ms)
        events.count = 0;
    while (key_event_take(&others, &event))
        if (event.at_ms >= since_ms)
            ARRAY_PUSH(&events, event);

    if (events.count > 1)
        qsort(events.items, events.count, sizeof(*events.items), compare_events);
    /* An event may be in the key's entry and in one of its own. */
    size_t count = 0;
    ARRAY_EACH (each, &events)
        if (count == 0 || compare_events(&events.items[count - 1], each) != 0)
            events.items[count++] = *each;
    for (size_t i = minus_u64(count, HISTORY_EVENTS_MAX); i < count; i++)
        key_event_encode(out, events.items[i]);
    free(events.items);
}

enum status key_history_read(struct key_index *index, uint32_t topic, struct bytes business_key,
                             uint64_t now_ms, uint64_t retention_ms, struct buffer *events,
                             struct error *error)
{
    struct index_key name;
    struct buffer own = {0};
    struct buffer others = {0};
    enum status status = index->get(
        index, index_key_of(&name, topic, INDEX_BUSINESS_KEY, business_key), &own, error);
    if (status == STATUS_OK)
        status =
            gather(index, topic, INDEX_EVENT, business_key, HISTORY_EVENTS_MAX, &others, error);
    if (status == STATUS_OK) {
        struct key_state state = key_state_decode(buffer_bytes(&own), business_key);
        merge(&state, buffer_bytes(&others), minus_u64(now_ms, retention_ms), events);
    }
    buffer_deinit(&others);
    buffer_deinit(&own);
    return status;
}

enum status key_history_read_outcomes(struct key_index *index, uint32_t topic,
                                      struct bytes business_key, struct buffer *events,
                                      struct error *error)
{
    return gather(index, topic, INDEX_OUTCOME, business_key, SIZE_MAX, events, error);
}
