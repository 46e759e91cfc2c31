#include "broker/clock/trusted_clock.h"

#include "base/bytes.h"
#include "base/check.h"

enum {
    CHECKED_FOR_US = 10 * 1000,
    READING_US_MAX = 1000, /* a reading of both clocks that took longer was interrupted */
    READINGS_MAX = 4,
};

/* The believed time if `wall_us`, which has just been read, is in doubt; else `wall_us`. */
static uint64_t other_time_us(struct trusted_clock *clock, uint64_t wall_us)
{
    if (wall_us - atomic_load_explicit(&clock->checked_us, memory_order_relaxed) < CHECKED_FOR_US)
        return wall_us;
    uint64_t believed_us =
        clock->host->boot_us(clock->host) + (uint64_t)atomic_load(&clock->believed_offset_us);
    if (clocks_agree((int64_t)(wall_us - believed_us) / 1000, 0))
        return wall_us;
    atomic_store_explicit(&clock->suspect, true, memory_order_relaxed);
    return believed_us;
}

static uint64_t read_earlier(struct clock *interface)
{
    struct trusted_clock *clock = CONTAINER_OF(interface, struct trusted_clock, clock);
    uint64_t wall_us = clock->host->wall_us(clock->host);
    return min_u64(wall_us, other_time_us(clock, wall_us));
}

static uint64_t read_later(struct clock *interface)
{
    struct trusted_clock *clock = CONTAINER_OF(interface, struct trusted_clock, clock);
    uint64_t wall_us = clock->host->wall_us(clock->host);
    return max_u64(wall_us, other_time_us(clock, wall_us));
}

static uint64_t read_monotonic(struct clock *interface)
{
    struct clock *host = CONTAINER_OF(interface, struct trusted_clock, clock)->host;
    return host->monotonic_us(host);
}

static uint64_t read_coarse(struct clock *interface)
{
    return clock_coarse_ms(CONTAINER_OF(interface, struct trusted_clock, clock)->host) * 1000;
}

/* Sets `host_offset_us`, and returns the wall clock's reading. */
static uint64_t measure(struct trusted_clock *clock)
{
    struct clock *host = clock->host;
    for (int readings = 1;; readings++) {
        uint64_t before_us = host->boot_us(host);
        uint64_t wall_us = host->wall_us(host);
        uint64_t after_us = host->boot_us(host);
        if (after_us - before_us <= READING_US_MAX || readings == READINGS_MAX) {
            clock->host_offset_us = (int64_t)(wall_us - after_us);
            return wall_us;
        }
    }
}

void trusted_clock_init(struct trusted_clock *clock, struct clock *host, uint64_t boot_id)
{
    *clock = (struct trusted_clock){
        .clock = {.wall_us = read_earlier,
                  .monotonic_us = read_monotonic,
                  .latest_us = read_later,
                  .coarse_us = read_coarse},
        .host = host,
        .boot_id = boot_id,
    };
    measure(clock);
    atomic_store(&clock->believed_offset_us, clock->host_offset_us);
}

/* Returns whether there is no doubt. */
static bool follow_small_step(struct trusted_clock *clock)
{
    bool agrees = clocks_agree(trusted_clock_step_ms(clock), 0);
    if (agrees)
        atomic_store_explicit(&clock->believed_offset_us, clock->host_offset_us,
                              memory_order_relaxed);
    atomic_store_explicit(&clock->suspect, !agrees, memory_order_relaxed);
    return agrees;
}

void trusted_clock_review(struct trusted_clock *clock)
{
    int64_t last_offset_us = clock->host_offset_us;
    uint64_t wall_us = measure(clock);
    clock->reviewed = true;
    clock->accepted &= clocks_agree(clock->host_offset_us / 1000, last_offset_us / 1000);
    atomic_store_explicit(&clock->checked_us, follow_small_step(clock) ? wall_us : 0,
                          memory_order_relaxed);
}

void trusted_clock_believe(struct trusted_clock *clock, int64_t offset_us)
{
    atomic_store(&clock->checked_us, 0);
    atomic_store(&clock->believed_offset_us, offset_us);
    follow_small_step(clock);
}

int64_t trusted_clock_accept(struct trusted_clock *clock)
{
    trusted_clock_review(clock);
    int64_t step_ms = trusted_clock_step_ms(clock);
    clock->accepted |= step_ms != 0;
    trusted_clock_believe(clock, clock->host_offset_us);
    return step_ms;
}
