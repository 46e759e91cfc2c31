/* timer_ops.h: finding, cancelling and moving pending timers.
 *
 * Every call that takes an error may return STATUS_WOULD_BLOCK, having changed nothing: it has
 * asked for what it lacks, and is to be called again on a later turn. STATUS_NOT_FOUND is "not
 * pending", and is true as of the end of the log. A handle whose timer another broker group may
 * have fails with REASON_WRONG_GROUP. */
#pragma once

#include "broker/core/core.h"
#include "proto/model/handle.h"

/* How a request names a timer: by business key, or by handle. */
struct timer_selector {
    const struct topic *topic; /* NULL if there is none, so that nothing is pending */
    struct bytes business_key;
    bool by_handle;
    struct bytes issuer; /* of a handle: its broker group */
    bool foreign;        /* that group is not this one */
    struct timer_key origin;
    uint32_t epoch;
    struct bytes unique_key; /* of a handle */
    struct bytes request_id; /* of a cancel by key; may be empty */
    struct bytes user;       /* who asks, for the key's history; may be empty */
    struct bytes reason;     /* the same */
};

struct timer_selector timer_selector_of_key(const struct core *core, struct bytes topic_name,
                                            struct bytes business_key, struct bytes request_id);

/* Points into `handle`. */
struct timer_selector timer_selector_of_handle(const struct core *core,
                                               const struct handle *handle);

struct handle handle_of_timer(struct bytes broker_name, struct bytes topic_name, uint32_t topic_id,
                              const struct timer_ref *ref);

/* What these three give lasts until the next append or turn. */
enum status timer_ops_key_state(struct core *core, const struct timer_selector *selector,
                                struct key_state *state, struct error *error);
enum status timer_ops_find(struct core *core, const struct timer_selector *selector,
                           struct timer_ref *ref, struct error *error);
enum status timer_ops_read(struct core *core, const struct timer_selector *selector,
                           struct timer_key *key, struct timer *timer, struct error *error);

/* Succeeds, changing nothing, if the same request succeeded within the last hour. */
enum status timer_ops_cancel(struct core *core, const struct timer_selector *selector,
                             struct error *error);

/* Fails as timer_ops_cancel would, but changes nothing. `repeated` says that it would succeed only
 * because the same request has succeeded before. */
enum status timer_ops_check_cancel(struct core *core, const struct timer_selector *selector,
                                   bool *repeated, struct error *error);

/* Cancels a business key's timer, atomically with the next record. The timer must have been found
 * pending, or been scheduled, in this turn. */
void timer_ops_cancel_atomic(struct core *core, const struct timer_selector *selector);

/* Sets the error that says "not pending". */
enum status timer_ops_not_pending(const struct timer_selector *selector, struct error *error);

/* Cancels a timer that was found since the turn began, and so cannot fail. */
void timer_ops_cancel_found(struct core *core, const struct timer_selector *selector);

/* Cancels the pending timer of that state. `selector` need not name it. */
void timer_ops_cancel_known(struct core *core, const struct timer_selector *selector,
                            const struct key_state *state);

/* Asks for all that timer_ops_cancel will need, so that many requests share one wait. */
void timer_ops_prefetch_cancel(struct core *core, const struct timer_selector *selector);

/* The key must have been looked up in this turn. The result lasts until the key changes. */
struct key_state timer_ops_known_state(const struct core *core, const struct topic *topic,
                                       struct bytes business_key);

/* Clears a key of that state for a new timer, which must be appended next. */
void timer_ops_claim_key(struct core *core, const struct topic *topic,
                         const struct key_state *state);

struct move {
    uint64_t now_ms;
    uint64_t due_ms;
    bool keeps_plan; /* a repeating timer goes on as before, after this occurrence */
    bool relative;   /* `due_ms` counts from `now_ms` */
};

/* Replaces the timer by the same message at another time. `moved` lasts until the next call on
 * the core. */
enum status timer_ops_move(struct core *core, const struct timer_selector *selector,
                           struct move move, struct timer_ref *moved, struct error *error);

/* The same for the timer that is known to be pending at `old`. `selector` need not name it. */
struct timer_ref timer_ops_move_known(struct core *core, const struct timer_selector *selector,
                                      struct timer_key old, struct timer timer, struct move move);
