/* key_overlay.h: what the event loop knows of business keys, cancel tokens and far timers without
 * waiting for the disk.
 *
 * It is an overlay on the key index. Every change that has been appended stays in it until it has
 * been dispatched. For a business key that is not in it, the key filter or the cache of recent keys
 * usually answers at once. Anything else is looked up by another thread; the request that needs it
 * is put off, and tried again once the answer is in. A change that comes in between overrules the
 * answer, so whatever the overlay says is true as of the end of the log.
 *
 * The catalog knows which timers have fired or expired. So those ends are tracked here only for a
 * key's history, and only while there is room: a burst must not fill the memory.
 * Timers are not tracked by their id. A look-up of one is answered from the log if dispatch has not
 * reached it yet, and waits for dispatch only if the timer may just have been cancelled. */
#pragma once

#include "broker/core/fair_share.h"
#include "broker/core/timers/key_changes.h"
#include "store/keys/keys.h"
#include "store/store.h"

enum {
    CANCEL_SLOTS = 8192
};

/* The last cancel among the timers whose ids hash to one slot. */
struct cancel_slot {
    uint64_t id;
    uint64_t end;          /* the log position after that cancel */
    uint64_t previous_end; /* the same of the one before, whose timer is no longer known */
};

struct key_overlay {
    struct store *store;
    struct key_changes changed;
    /* Bounds the changes by requests. Back-pressure bounds those by firing. */
    struct fair_share changes;

    struct lookup *entries;
    struct link answered;     /* by time */
    struct link for_one_turn; /* whole timers and failures, which last for one turn */
    size_t whole_count;
    _Atomic size_t whole_bytes; /* of their values, also in jobs. Dispatch adds what it reads */
    bool deferred_whole;        /* in this turn, a look-up of a whole timer was put off */
    bool applying_firing;
    uint64_t now_ms;      /* monotonic */
    uint64_t asked_count; /* ever */
    size_t turn_count;    /* questions for the reader in this turn */

    struct lookup_job *for_reader; /* the questions of this turn */
    struct lookup_job *for_dispatch;
    struct lookup_job *for_dispatch_later; /* once it has caught up with this turn */

    struct cancel_slot cancels[CANCEL_SLOTS];
    struct key_sink sink;
    struct buffer scratch;
    struct error error; /* of the last question that failed */
};

/* `key_overlay` must not move until deinit. */
void key_overlay_init(struct key_overlay *key_overlay, struct store *store, size_t budget_bytes);
/* Only after the store has given back all jobs. */
void key_overlay_deinit(struct key_overlay *key_overlay);

/* Sets `*value`, which is empty if there is none and lasts until the next append or turn.
 * STATUS_WOULD_BLOCK if it is not known yet; it has then been asked for, and the loop will wake. */
enum status key_overlay_get(struct key_overlay *key_overlay, struct bytes name, struct bytes *value,
                            struct error *error);

/* What is known without asking; empty if nothing is. */
struct bytes key_overlay_peek(const struct key_overlay *key_overlay, struct bytes name);

/* False only if no cancel of the timer, and no move, lies after that position in the log. */
bool key_overlay_may_be_cancelled(struct key_overlay *key_overlay, struct timer_key key,
                                  uint64_t position);

/* Whether the record ends a keyed timer in a way that the overlay is not going to show. */
bool key_overlay_skips(const struct key_overlay *key_overlay, const struct record *record);

/* Takes in a record that was just appended. */
void key_overlay_apply(struct key_overlay *key_overlay, const struct record *record);

static inline size_t key_overlay_change_count(const struct key_overlay *key_overlay)
{
    return key_overlay->changed.counts[CHANGE_BY_REQUEST];
}

/* False while sends have to wait for some of the changes to be dispatched. */
static inline bool key_overlay_have_room(const struct key_overlay *key_overlay)
{
    return key_overlay_change_count(key_overlay) < key_overlay->changes.limit;
}

/* Forgets the changes that have been dispatched. */
void key_overlay_begin_turn(struct key_overlay *key_overlay);

/* Starts the turn's look-ups, and forgets answers that no request has used, unless `requests_wait`
 * for room. Returns whether a look-up that was put off can now be made. */
bool key_overlay_end_turn(struct key_overlay *key_overlay, bool requests_wait);
