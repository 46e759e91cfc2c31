/* key_history.h: where the key index keeps what happened to a business key, and resend ids.
 *
 * A key's own entry (keys.h) holds how its newest timer began, and how it ended if it has. So a key
 * that is used once costs no more reads or writes than it would without a history. The timer
 * carries its first event too, so that the record of its firing can rewrite the entry blindly.
 *
 * Every other event has entries of its own, which expire by themselves:
 *
 *   (topic, INDEX_EVENT, key, ~time, ~sequence)   each event that a history shows, newest first
 *   (topic, INDEX_RESEND, key, digest)            a send with a resend id; the key may be empty
 *   (topic, INDEX_OUTCOME, key, group)            the last event of that consumer group
 *   (topic, INDEX_OUTCOME, key)                   the last that a history shows, of any group
 *
 * In these names a zero byte ends the key, so they sort by key as the keys' own entries do. */
#pragma once

#include "store/format/key_event.h"
#include "store/keys/keys.h"

enum {
    HISTORY_EVENTS_MAX = 100, /* of one key; the oldest make way */
};

/* Whether the key could have come in a message's properties. No other has a history. */
bool key_history_can_name(struct bytes business_key);

/* Builds one of the names above in `name`, and returns its bytes. */
struct bytes key_history_name(struct index_key *name, uint32_t topic, enum index_key_kind kind,
                              struct bytes business_key, struct bytes rest);

/* The business key that any entry of the index belongs to; empty if none. It points into `name` or
 * `space`. */
struct bytes index_key_owner(struct bytes name, struct index_key *space);

/* Tells `sink` the entries of their own that the encoded events get. */
void key_history_store(struct key_sink *sink, uint32_t topic, struct bytes business_key,
                       struct bytes events);

/* Takes the next of the events in a key's own entry, with all that it left to the timer. `rest`
 * starts as `state->history`. */
bool key_history_take(const struct key_state *state, struct bytes *rest, struct key_event *event);

/* Appends the key's events that still count at `now_ms`, oldest first. */
enum status key_history_read(struct key_index *index, uint32_t topic, struct bytes business_key,
                             uint64_t now_ms, uint64_t retention_ms, struct buffer *events,
                             struct error *error);

/* Appends the last event of each consumer group that has one. */
enum status key_history_read_outcomes(struct key_index *index, uint32_t topic,
                                      struct bytes business_key, struct buffer *events,
                                      struct error *error);

/* Counts each key's events among names that it is shown in order. Zeroed, it has seen none. */
struct event_counter {
    struct index_key series; /* the last name, without its time and sequence */
    size_t series_size;
    size_t count;
};

/* Whether the entry is an event, and HISTORY_EVENTS_MAX newer ones of its key came before it. */
bool event_counter_is_surplus(struct event_counter *counter, struct bytes name);
