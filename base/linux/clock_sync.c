#include "base/linux/clock_sync.h"

#include <sys/timex.h>
#include <unistd.h>

#include "base/units.h"

enum {
    POLL_US = 100000,
    UNSYNCHRONIZED_ERROR_US = 16000000, /* the kernel's `maxerror` until a daemon lowers it */
};

/* Some daemons leave the flag STA_UNSYNC set, so that the kernel does not write the hardware clock.
 * All of them lower `maxerror`. */
static bool is_synchronized(void)
{
    struct timex state = {0};
    return adjtimex(&state) >= 0 && state.maxerror < UNSYNCHRONIZED_ERROR_US;
}

static uint64_t uptime_now_ms(struct clock *clock)
{
    return clock->boot_us(clock) / 1000;
}

void clock_sync_await(uint64_t uptime_ms, const struct logger *logger)
{
    uint64_t left_ms = minus_u64(uptime_ms, uptime_now_ms(logger->clock));
    if (left_ms == 0 || is_synchronized())
        return;
    log_event(logger, LOG_INFO, "waiting up to %s for NTP to set the clock",
              units_show_duration(left_ms).text);
    while (!is_synchronized()) {
        if (uptime_now_ms(logger->clock) >= uptime_ms) {
            log_event(logger, LOG_WARNING, "NTP has not set the clock; starting with it as it is");
            return;
        }
        usleep(POLL_US);
    }
}
