/* history.h: logs what happens to business keys. store/keys/key_history.h says where it is kept.
 *
 * Below FORMAT_LEVEL_2, in an internal topic, and for a message without a business key, nothing is
 * noted, so a caller need not check. An event's time and sequence are set here. */
#pragma once

#include "broker/core/core.h"
#include "store/keys/key_history.h"

/* The reason of a move that fires a timer before its time. */
#define REASON_TEXT_FIRE_NOW "fire now"

struct history_space {
    uint8_t data[KEY_EVENTS_BYTES_MAX];
};

bool history_is_kept(const struct core *core, const struct topic *topic, struct bytes business_key);

/* Logs one event, atomically with the next record if `more`. */
void history_note(struct core *core, const struct topic *topic, struct bytes business_key,
                  struct key_event event, bool more);

/* The same for what a consumer group did with a message that fired in the topic `topic_name`, or
 * with a copy of it. `event` needs a kind and a group, and may have a reason. */
void history_note_message(struct core *core, struct bytes topic_name, const struct message *message,
                          struct key_event event, bool more);

/* Appends the RECORD_FIRE or RECORD_CANCEL that ends `timer`, or one occurrence of it, together
 * with the event. That needs a kind, and may have a reason. */
void history_append_end(struct core *core, struct record *record, const struct timer *timer,
                        struct key_event event);

/* The same for a timer that is known by its key's state. */
void history_append_end_of(struct core *core, struct record *record, const struct key_state *state,
                           struct key_event event);

/* For a new timer, which must be appended next: saves the events that the key's entry holds, and
 * returns `event` as the timer is to carry it, in `space`. */
struct bytes history_begin(struct core *core, const struct topic *topic,
                           const struct key_state *before, struct key_event event,
                           struct history_space *space);

/* The same for a copy of the pending timer at `key` that is to take its place, as in a move. Call
 * it before changing the copy; it sets `timer->history`. A copy that keeps its origin must say its
 * new time in `event.due_ms`. */
void history_begin_again(struct core *core, const struct topic *topic, struct timer_key key,
                         struct timer *timer, struct key_event event, struct history_space *space);

/* What a firing's event has in `epoch`, if it fired in this broker group. */
uint32_t history_place(const struct core *core);

/* The bits that a digest sets in `earlier_digests`. */
uint64_t history_digest_bits(struct bytes digest);

/* The key's last event; of kind KEY_EVENT_NONE if it has none. It lasts until the next append or
 * turn. STATUS_WOULD_BLOCK is as in timer_ops.h. */
enum status history_find_last(struct core *core, const struct topic *topic,
                              const struct key_state *state, struct key_event *last,
                              struct error *error);
