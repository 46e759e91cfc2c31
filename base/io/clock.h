/* clock.h: the interface to the clocks, which the simulator replaces. Any thread may call it. */
#pragma once

#include <stdint.h>

#define SECOND_MS ((uint64_t)1000)
#define MINUTE_MS (60 * SECOND_MS)
#define HOUR_MS   (60 * MINUTE_MS)
#define DAY_MS    (24 * HOUR_MS)

/* As a time or a wait: not until something else happens. */
#define NEVER UINT64_MAX

struct clock {
    /* Since 1970. An operator or NTP may step it either way. */
    uint64_t (*wall_us)(struct clock *clock);
    /* Since some moment in the past. Never steps. */
    uint64_t (*monotonic_us)(struct clock *clock);
    /* Since the machine was started. Never steps, and goes on while the machine is suspended. */
    uint64_t (*boot_us)(struct clock *clock);
    /* May be NULL. While a large clock step is in doubt (broker/clock/trusted_clock.h), `wall_us`
     * gives the earlier of the two possible times, and this gives the later. */
    uint64_t (*latest_us)(struct clock *clock);
    /* May be NULL. As `monotonic_us`, but up to 10 ms behind it, and several times cheaper. */
    uint64_t (*coarse_us)(struct clock *clock);
};

static inline uint64_t clock_wall_ms(struct clock *clock)
{
    return clock->wall_us(clock) / 1000;
}

static inline uint64_t clock_monotonic_ms(struct clock *clock)
{
    return clock->monotonic_us(clock) / 1000;
}

/* For what is done for each message. Do not subtract a precise time from it. */
static inline uint64_t clock_coarse_ms(struct clock *clock)
{
    return (clock->coarse_us ? clock->coarse_us : clock->monotonic_us)(clock) / 1000;
}

/* For a timestamp that must not be too early, such as one that retention counts from. */
static inline uint64_t clock_latest_ms(struct clock *clock)
{
    return (clock->latest_us ? clock->latest_us : clock->wall_us)(clock) / 1000;
}

/* The operating system's clocks. */
struct clock clock_real(void);
