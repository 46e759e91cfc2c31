/* callback.h: one callback: a pop consumer that posts each message to a URL. What it has not
 * acknowledged is delivered again by a timer, on whichever node is then the master.
 *
 *   pop -> waiting -> posting -> ended -> acknowledged, or hidden for the back-off
 *             └──────────────────^  given back unposted, which uses up no retry
 *
 * A message is posted only once its pop is committed. So that posts need not wait for commits, the
 * callback pops ahead by as many messages as the URL has taken in 250 ms, and 1,024 at most. Each
 * is invisible for the timeout plus 5 s. One that has waited for 3 s is given back, so a post
 * always ends while its message is still invisible.
 *
 * After a crash nothing tells which popped messages were posted, so none has used up a retry. Only
 * a post that is known to have failed does. */
#pragma once

#include "broker/callbacks/callbacks.h"
#include "broker/callbacks/target.h"
#include "broker/ops/callbacks.h"

/* What all callbacks have in common. */
struct callback_context {
    struct callbacks_options options;
    size_t budget_bytes;
    size_t share_bytes; /* so much each callback may hold, even if others have used up the budget */
    size_t held_bytes;
};

/* How many messages the URL took in the present period of 250 ms, and in the one before. */
struct recent_rate {
    uint64_t period;
    uint64_t count;
    uint64_t previous_count;
};

/* Times are monotonic. */
struct callback {
    /* Its owner sets these three. */
    struct link link;
    uint64_t concurrency; /* the config's, or less if file descriptors are short */
    bool stopping;        /* it gives back the messages that wait, and pops and posts no more */

    struct callback_config config;
    struct callback_target *target;
    bool is_blocked; /* this node's callback-hosts does not allow its URL */

    struct callback_context *context;
    struct op_session session;
    size_t reference_count; /* answers that the operation layer has yet to give */
    struct link waiting;    /* oldest first */
    struct link posting;
    struct link ended;
    size_t held_count; /* in those three lists */
    size_t held_bytes;
    size_t posting_count;
    struct recent_rate taken;

    bool has_set_retries; /* since the last refusal */
    uint64_t start_ms;    /* wall: it has yet to skip the messages before then; or 0 */
    bool popping;         /* or skipping */
    size_t wanted_bytes;  /* for which the last pop found no room */
    uint64_t next_pop_ms;
    uint64_t next_settle_ms;
    uint64_t next_complaint_ms;
};

/* Borrows `context` until it is destroyed, and copies `config`. It shares the target of the
 * callback that it is `replacing`, unless that is NULL. */
struct callback *callback_create(struct callback_context *context,
                                 const struct callback_config *config,
                                 const struct callback *replacing);

/* Abandons its pop, and drops its messages. The poster must hold none of its posts. Harmless
 * if repeated. */
void callback_close(struct callback *callback);

/* Once it is closed, and `reference_count` is 0 or the core is closed too. */
void callback_destroy(struct callback *callback);

/* Takes back a post that has ended, for the callback that submitted it. */
void callback_end_post(struct post *post);

/* Begins posts, acknowledges or retries those that have ended, and pops. */
void callback_step(struct callback *callback);

/* When to step next, unless a commit, a pop's answer or a post's end comes first. */
uint64_t callback_next_ms(const struct callback *callback);
