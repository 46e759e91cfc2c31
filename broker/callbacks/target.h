/* target.h: what is known of the service behind a callback, and when it may be sent the next post.
 * It outlasts a change of the callback's settings. It reads no clock, and times are monotonic
 * unless they say otherwise. A zeroed struct knows nothing. */
#pragma once

#include "broker/callbacks/circuit.h"
#include "broker/callbacks/poster.h"

struct post_failure {
    uint64_t wall_ms; /* 0 if there has been none */
    unsigned status;  /* 0 if no answer came */
    char text[96];    /* such as "HTTP 503" */
};

struct callback_target {
    size_t user_count; /* the callback, and those that it replaces while their posts end */
    size_t posting_count;
    struct circuit circuit;
    uint64_t retry_after_ms; /* it has asked for no posts before then */
    uint64_t next_post_us;   /* by the rate */

    uint64_t failures_in_a_row;
    uint64_t failed_ms;
    struct post_failure last_failure;
};

/* Of a post that has failed. */
struct post_failure post_failure_of(const struct post *post, uint64_t wall_ms);

/* Counts a post that begins. `interval_us` is what the rate allows between posts, or 0. */
void target_begin_post(struct callback_target *target, uint64_t interval_us, uint64_t now_ms);

/* Counts a post that has ended, as circuit_record does. The caller sets `last_failure`. */
struct verdict target_end_post(struct callback_target *target, const struct post *post,
                               uint64_t id_hash, uint64_t now_ms);

/* For a new URL: keeps only the counts and the last failure. */
void target_start_afresh(struct callback_target *target);

/* When the circuit breaker and Retry-After allow a post. */
uint64_t target_resume_ms(const struct callback_target *target);

/* When the rate does. */
static inline uint64_t target_paced_ms(const struct callback_target *target)
{
    return (target->next_post_us + 999) / 1000;
}

/* Whether its last three posts have failed, or fewer if that is all that a message gets. This ends
 * with a success, or once no retry can be left: two hours after the last failure. */
bool target_is_failing(const struct callback_target *target, uint64_t retries, uint64_t now_ms);
