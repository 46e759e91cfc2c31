/* keys.h: what the key index holds, and how each record changes it.
 *
 *   (topic, INDEX_BUSINESS_KEY, key)    a key_state: the pending timer, or how the last one ended
 *   (topic, INDEX_CANCEL_TOKEN, token)  the time at which that request cancelled a timer
 *   (0, INDEX_PROGRESS)                  the store's salt, and the furthest log position applied
 *
 * A cancel token lets a repeated cancel succeed again for an hour. A cancel by key stores its token
 * in the key's own entry, and so costs one read and one write. The token moves to a separate entry
 * only if a new timer takes the key within that hour.
 *
 * key_history.h describes the other entries.
 *
 * The changes are blind writes, so replaying them over an index that is ahead does no harm. */
#pragma once

#include "store/keys/key_filter.h"
#include "store/keys/recent_keys.h"
#include "store/timers/timers.h"

/* Stored: never renumber. */
enum index_key_kind {
    INDEX_PROGRESS = 0,
    INDEX_BUSINESS_KEY = 1,
    INDEX_CANCEL_TOKEN = 2,
    /* These name a timer by its key, to ask the segments for it. They are never in the index. */
    INDEX_TIMER_HEAD = 3,  /* without its body */
    INDEX_TIMER_WHOLE = 4, /* only for one that is known to be pending */

    INDEX_EVENT = 5,
    INDEX_RESEND = 6,
    INDEX_OUTCOME = 7,

    INDEX_HANDLE = 12, /* handle_entry.h */
    INDEX_TOKEN_BY_KEY =
        13, /* a copy of a key's cancel token, sorted so that it can move with it */
};

struct index_key {
    uint8_t data[5 + CANCEL_TOKEN_BYTES_MAX];
};

/* Each builds an index key in `name`, and returns its bytes. */
struct bytes index_key_of(struct index_key *name, uint32_t topic, enum index_key_kind kind,
                          struct bytes rest);
struct bytes index_key_of_timer(struct index_key *name, uint32_t topic, enum index_key_kind kind,
                                struct timer_key key);

uint64_t index_key_hash(struct bytes name);

struct index_key_parts {
    uint32_t topic;
    enum index_key_kind kind;
    struct timer_key key; /* if it names a timer */
};

struct index_key_parts index_key_split(struct bytes name);

static inline enum index_key_kind index_key_kind(struct bytes name)
{
    return name.size > sizeof(uint32_t) ? name.data[sizeof(uint32_t)] : INDEX_PROGRESS;
}

/* Enough of a timer to cancel it, and to write its handle. */
struct timer_ref {
    struct timer_key key;
    struct timer_key origin; /* what its handle names: the key of its first occurrence */
    uint32_t epoch;
    uint32_t queue;
    bool repeats;
    struct bytes unique_key;
    struct bytes business_key;
    struct bytes home; /* as in struct timer */
};

/* Points into the timer. */
struct timer_ref timer_ref_of(struct timer_key key, const struct timer *timer);

struct key_state {
    enum {
        KEY_FREE,
        KEY_PENDING,
        KEY_CANCELLED
    } kind; /* stored: never renumber */
    struct timer_ref timer;
    uint64_t cancelled_ms;
    struct bytes request_id;
    struct bytes history; /* encoded events: how the newest timer began, and how it ended */
};

/* The state of a pending timer's key. Points into the timer. */
struct key_state key_state_of_timer(struct timer_key key, const struct timer *timer);

/* Points into its arguments. `value` may be empty. */
struct key_state key_state_decode(struct bytes value, struct bytes business_key);

void key_state_encode(struct buffer *out, struct key_state state);

struct key_sink {
    /* An empty value removes the index key. */
    void (*set)(struct key_sink *sink, struct bytes name, struct bytes value, uint64_t expires_ms);
    uint64_t retention_ms; /* how long an event lasts */
};

/* Tells `sink` what the record changes. */
void keys_changed_by(const struct record *record, struct key_sink *sink);

/* A business key that the unapplied batch changes. */
struct changed_key {
    uint64_t hash;
    struct extent record; /* in the log; empty if it is not known */
};

/* The dispatch thread's side of the index. */
struct keys {
    struct key_index *index;
    uint64_t changed_at; /* the log position after the last change; saved in checkpoints */
    uint64_t reached;    /* the index holds nothing from beyond this, which is committed */

    struct key_filter filter; /* the event loop reads these two */
    struct recent_keys recent;

    struct key_sink sink;
    struct extent applying; /* the record whose changes the sink is being told */
    ARRAY(struct changed_key) changed;
    bool unapplied;
};

/* The filter takes `filter_bytes` of memory, and the cache of recent keys twice that. */
void keys_init(struct keys *keys, struct key_index *index, uint64_t retention_ms,
               size_t filter_bytes);
void keys_deinit(struct keys *keys);

struct progress_entry {
    struct index_key name;
    uint8_t value[16];
};

/* Fills `space`, and returns the entry which says that an index has reached `position`. */
struct key_entry keys_progress(struct progress_entry *space, uint64_t salt, uint64_t position);

void keys_apply(struct keys *keys, const struct record *record);

/* Makes the changes so far visible to other threads. After a failure it can be tried again. */
enum status keys_publish(struct keys *keys, uint64_t salt, struct error *error);

/* Whether the index is this store's, has all that the checkpoint says, and has nothing from
 * beyond `log_end`. If so it sets `reached`, and if not the error says why. */
enum status keys_check(struct keys *keys, uint64_t salt, uint64_t log_end, struct error *error);

/* For the event loop. Appends the value of a business key's entry, if the record that gave it is
 * recent and can be read without waiting. The value is as new as what has been published. */
bool keys_read_recent(const struct keys *keys, struct files *files, struct log_files *log_files,
                      uint64_t log_end, struct bytes name, struct buffer *value);

/* As timers_find. If the timer's business key still names it, that saves the search for its
 * tombstone. */
enum status keys_find_timer(struct key_index *index, struct timers *timers, uint32_t topic,
                            struct timer_key key, struct buffer *value, struct error *error);

/* Rebuilds the index from the pending timers, and from what can still be read of the log before
 * them. Only that log has cancel tokens, resend ids and history. No record may have been applied.
 */
enum status keys_rebuild(struct keys *keys, struct timers *timers, struct error *error);
