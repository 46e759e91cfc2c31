/* clock_sync.h: waits, just after a boot, until NTP has set the wall clock. */
#pragma once

#include "base/logger.h"

/* Returns once the kernel says that its clock is synchronized, or the machine has been up for
 * `uptime_ms`. So only a start that comes soon after the boot can wait. */
void clock_sync_await(uint64_t uptime_ms, const struct logger *logger);
