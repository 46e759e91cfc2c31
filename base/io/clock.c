#include "base/io/clock.h"

#include <time.h>

static uint64_t read_us(clockid_t id)
{
    struct timespec time;
    clock_gettime(id, &time);
    return (uint64_t)time.tv_sec * 1000000 + (uint64_t)time.tv_nsec / 1000;
}

static uint64_t wall_us(struct clock *clock)
{
    (void)clock;
    return read_us(CLOCK_REALTIME);
}

static uint64_t monotonic_us(struct clock *clock)
{
    (void)clock;
    return read_us(CLOCK_MONOTONIC);
}

static uint64_t boot_us(struct clock *clock)
{
    (void)clock;
    return read_us(CLOCK_BOOTTIME);
}

static uint64_t coarse_us(struct clock *clock)
{
    (void)clock;
    return read_us(CLOCK_MONOTONIC_COARSE);
}

struct clock clock_real(void)
{
    return (struct clock){.wall_us = wall_us,
                          .monotonic_us = monotonic_us,
                          .boot_us = boot_us,
                          .coarse_us = coarse_us};
}
