#include "broker/core/timers/history.h"

#include "proto/model/placement.h"
#include "proto/model/properties.h"

static bool can_log(const struct core *core, const struct topic *topic)
{
    return topic && !topic->internal && core_format_level(core) >= FORMAT_LEVEL_2;
}

bool history_is_kept(const struct core *core, const struct topic *topic, struct bytes business_key)
{
    return business_key.size && business_key.size <= BUSINESS_KEY_BYTES_MAX &&
           can_log(core, topic) && key_history_can_name(business_key);
}

static void encode_now(const struct core *core, struct key_event event, struct buffer *out)
{
    event.at_ms = clock_wall_ms(core->clock);
    event.sequence = (uint32_t)store_end(&core->store);
    key_event_encode(out, event);
}

static void append_events(struct core *core, const struct topic *topic, struct bytes business_key,
                          struct bytes events, bool more)
{
    core_append(core, &(struct record){.type = RECORD_KEY_EVENTS,
                                       .more = more,
                                       .topic = topic->id,
                                       .history_key = business_key,
                                       .history = events});
}

void history_note(struct core *core, const struct topic *topic, struct bytes business_key,
                  struct key_event event, bool more)
{
    if (event.kind == KEY_EVENT_SENT ? !can_log(core, topic)
                                     : !history_is_kept(core, topic, business_key))
        return;
    struct history_space space;
    struct buffer encoded = BUFFER_OVER(space.data);
    encode_now(core, event, &encoded);
    append_events(core, topic, business_key, buffer_bytes(&encoded), more);
}

void history_note_message(struct core *core, struct bytes topic_name, const struct message *message,
                          struct key_event event, bool more)
{
    struct bytes key = properties_find(message->properties, BYTES(PROPERTY_DUE_FIRED_KEY));
    if (key.size == 0)
        return;
    event.unique_key = properties_find(message->properties, BYTES(PROPERTY_UNIQUE_KEY));
    history_note(core, catalog_topic_named(&core->store.catalog, topic_name), key, event, more);
}

/* Copies the events of a key's entry, so that they no longer depend on its timer. */
static void copy_events(const struct key_state *state, struct buffer *out)
{
    struct key_event event;
    struct bytes rest = state->history;
    while (out->capacity - out->size >= KEY_EVENT_BYTES_MAX &&
           key_history_take(state, &rest, &event))
        key_event_encode(out, event);
}

uint32_t history_place(const struct core *core)
{
    return (uint32_t)placement_hash(bytes_of_text(core->settings->broker_name));
}

void history_append_end_of(struct core *core, struct record *record, const struct key_state *state,
                           struct key_event event)
{
    struct history_space space;
    struct buffer events = BUFFER_OVER(space.data);
    const struct topic *topic = catalog_topic(&core->store.catalog, record->topic);
    if (history_is_kept(core, topic, record->business_key)) {
        struct key_event first;
        struct bytes rest = state->history;
        /* The next occurrence of a repeat goes on carrying its first event. */
        if (!record->repeats && key_history_take(state, &rest, &first))
            key_event_encode(&events, first);
        event.due_ms = record->key.due_ms;
        event.epoch = record->type == RECORD_FIRE ? history_place(core) : 0;
        event.queue = record->queue;
        event.offset = record->offset;
        event.unique_key = record->type == RECORD_FIRE ? properties_find(record->message.properties,
                                                                         BYTES(PROPERTY_UNIQUE_KEY))
                                                       : state->timer.unique_key;
        size_t start = events.size;
        encode_now(core, event, &events);
        /* A new timer could then overwrite the key's entry without having seen this event. */
        if (!record->repeats && key_overlay_skips(&core->key_overlay, record))
            append_events(core, topic, record->business_key,
                          bytes_after(buffer_bytes(&events), start), true);
    }
    record->history = buffer_bytes(&events);
    core_append(core, record);
    record->history = (struct bytes){0};
}

void history_append_end(struct core *core, struct record *record, const struct timer *timer,
                        struct key_event event)
{
    if (timer->business_key.size == 0) {
        core_append(core, record);
        return;
    }
    if (record->type == RECORD_CANCEL && record->more) {
        /* An occurrence is left out, and the next one is about to overwrite the key's entry. */
        event.due_ms = record->key.due_ms;
        history_note(core, catalog_topic(&core->store.catalog, record->topic), timer->business_key,
                     event, true);
        core_append(core, record);
        return;
    }
    struct key_state state = key_state_of_timer(record->key, timer);
    history_append_end_of(core, record, &state, event);
}

uint64_t history_digest_bits(struct bytes digest)
{
    return digest.size < 2 ? 0 : 1ULL << digest.data[0] % 64 | 1ULL << digest.data[1] % 64;
}

/* Lets a later send tell from the key's entry alone that its id is new, in all but a few cases. */
static void carry_digests(const struct key_state *before, uint64_t now_ms, struct key_event *event)
{
    struct key_event first;
    struct bytes rest = before->history;
    if (!key_event_take(&rest, &first))
        return;
    if (first.earlier_until_ms > now_ms) {
        event->earlier_digests = first.earlier_digests;
        event->earlier_until_ms = first.earlier_until_ms;
    }
    if (key_event_resend_end_ms(&first) > now_ms) {
        event->earlier_digests |= history_digest_bits(first.digest);
        event->earlier_until_ms = max_u64(event->earlier_until_ms, key_event_resend_end_ms(&first));
    }
}

struct bytes history_begin(struct core *core, const struct topic *topic,
                           const struct key_state *before, struct key_event event,
                           struct history_space *space)
{
    if (!history_is_kept(core, topic, before->timer.business_key))
        return (struct bytes){0};
    if (before->history.size) {
        struct history_space saved;
        struct buffer events = BUFFER_OVER(saved.data);
        copy_events(before, &events);
        carry_digests(before, clock_wall_ms(core->clock), &event);
        append_events(core, topic, before->timer.business_key, buffer_bytes(&events), true);
    }
    struct buffer encoded = BUFFER_OVER(space->data);
    encode_now(core, event, &encoded);
    return buffer_bytes(&encoded);
}

void history_begin_again(struct core *core, const struct topic *topic, struct timer_key key,
                         struct timer *timer, struct key_event event, struct history_space *space)
{
    struct key_state before = key_state_of_timer(key, timer);
    struct key_event first;
    struct bytes rest = timer->history;
    /* It is still the timer that that send made, so a resend must find it pending. */
    if (key_event_take(&rest, &first))
        event.digest = first.digest;
    timer->history = history_begin(core, topic, &before, event, space);
}

enum status history_find_last(struct core *core, const struct topic *topic,
                              const struct key_state *state, struct key_event *last,
                              struct error *error)
{
    struct key_event event;
    *last = (struct key_event){0};
    /* The overlay has skipped the end of this timer. */
    if (state->kind == KEY_FREE && state->timer.key.id)
        return STATUS_OK;
    for (struct bytes rest = state->history; key_history_take(state, &rest, &event);)
        *last = event;
    if (last->at_ms + core->settings->retention_ms < clock_wall_ms(core->clock))
        *last = (struct key_event){0};
    if (last->kind != KEY_EVENT_FIRED)
        return STATUS_OK;

    struct index_key name;
    struct bytes outcome;
    TRY(key_overlay_get(&core->key_overlay,
                        key_history_name(&name, topic->id, INDEX_OUTCOME, state->timer.business_key,
                                         (struct bytes){0}),
                        &outcome, error));
    if (key_event_take(&outcome, &event) && event.at_ms >= last->at_ms)
        *last = event;
    return STATUS_OK;
}
