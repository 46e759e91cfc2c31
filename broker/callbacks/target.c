#include "broker/callbacks/target.h"

#include "base/io/clock.h"

enum {
    BURST_MS = 50, /* how far posts may catch up with the rate after a late turn */
    FAILING_POSTS = 3,
};

#define FAILING_MS_MAX (2 * HOUR_MS)

struct post_failure post_failure_of(const struct post *post, uint64_t wall_ms)
{
    struct post_failure failure = {.wall_ms = wall_ms, .status = post->status};
    if (post->status)
        (void)snprintf(failure.text, sizeof(failure.text), "HTTP %u", post->status);
    else
        (void)snprintf(failure.text, sizeof(failure.text), "%s", post->failure);
    return failure;
}

void target_begin_post(struct callback_target *target, uint64_t interval_us, uint64_t now_ms)
{
    target->posting_count++;
    target->next_post_us =
        max_u64(target->next_post_us, minus_u64(now_ms, BURST_MS) * 1000) + interval_us;
}

struct verdict target_end_post(struct callback_target *target, const struct post *post,
                               uint64_t id_hash, uint64_t now_ms)
{
    enum post_outcome outcome = post_outcome_of(post->status);
    target->posting_count--;
    target->failures_in_a_row = outcome == POST_TAKEN ? 0 : target->failures_in_a_row + 1;
    if (outcome != POST_TAKEN)
        target->failed_ms = now_ms;
    if (outcome == POST_UNANSWERED && post->retry_after_ms)
        target->retry_after_ms = max_u64(target->retry_after_ms, now_ms + post->retry_after_ms);
    return circuit_record(&target->circuit, outcome, id_hash, now_ms);
}

void target_start_afresh(struct callback_target *target)
{
    struct circuit circuit = {0};
    memcpy(circuit.outcomes, target->circuit.outcomes, sizeof(circuit.outcomes));
    target->circuit = circuit;
    target->retry_after_ms = target->failures_in_a_row = 0;
}

uint64_t target_resume_ms(const struct callback_target *target)
{
    return max_u64(target->circuit.resume_ms, target->retry_after_ms);
}

bool target_is_failing(const struct callback_target *target, uint64_t retries, uint64_t now_ms)
{
    return target->failures_in_a_row >= min_u64(FAILING_POSTS, retries + 1) &&
           now_ms < target->failed_ms + FAILING_MS_MAX;
}
