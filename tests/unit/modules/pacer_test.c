#include "broker/core/timers/pacer.h"

#include "base/check.h"
#include "tests/support/expect.h"

#define START_MS UINT64_C(1800000000123)

enum {
    SHARERS_MAX = 5,
    SPAN_S = 20
};

/* Each of the pacers has events without end, and is looked at every `tick_ms`. Returns how many
 * events there were, and the most in one tick. */
static uint64_t run(uint64_t rate, uint64_t sharers, uint64_t tick_ms, uint64_t *burst)
{
    struct pacer pacers[SHARERS_MAX] = {0};
    uint64_t total = 0;
    *burst = 0;
    for (uint64_t now_ms = START_MS; now_ms < START_MS + SPAN_S * SECOND_MS; now_ms += tick_ms) {
        uint64_t count = 0;
        for (uint64_t rank = 0; rank < sharers; rank++)
            for (struct pacer *pacer = &pacers[rank]; pacer_next_ms(pacer) <= now_ms; count++) {
                pacer_take_slot(pacer, now_ms, rate, (struct pacer_share){sharers, rank});
                if (pacer_next_ms(pacer) > now_ms)
                    break;
                pacer_count(pacer, now_ms, rate);
            }
        total += count;
        *burst = max_u64(*burst, count);
    }
    return total;
}

Test(pacer, sharers_together_keep_the_rate_and_its_burst)
{
    static const uint64_t rates[] = {1, 2, 3, 7, 200, 5000};
    for (size_t i = 0; i < COUNT_OF(rates); i++)
        for (uint64_t sharers = 1; sharers <= SHARERS_MAX; sharers++) {
            uint64_t burst;
            uint64_t total = run(rates[i], sharers, 1, &burst);
            uint64_t burst_max = max_u64(rates[i] / 10, 1);
            cr_assert_leq(burst, burst_max);
            cr_assert_geq(total, rates[i] * SPAN_S - 1);
            cr_assert_leq(total, rates[i] * SPAN_S + burst_max);
        }
}

Test(pacer, a_caller_that_always_comes_late_still_gets_turns)
{
    uint64_t burst;
    /* At worst it takes its slot at one look, and uses it at the next. */
    cr_assert_geq(run(10, SHARERS_MAX, SECOND_MS, &burst), SHARERS_MAX * SPAN_S / 2);
}
