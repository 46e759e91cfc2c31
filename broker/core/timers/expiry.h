/* expiry.h: works out when a message expires, as it enters its queue. proto/model/expiry.h says how
 * it then carries that time. */
#pragma once

#include "broker/core/core.h"
#include "broker/core/timers/schedule.h"

/* How late a timer may be delivered, by its own DUE_EXPIRE or its topic's; 0 for any lateness. A
 * retry has 0, because it keeps the expiry of its first delivery. */
static inline uint64_t expiry_of_timer_ms(const struct topic *topic, const struct timer *timer)
{
    if (timer->message.system_flag & MESSAGE_EXPIRES)
        return 0;
    return timer->expire_ms ? timer->expire_ms : topic->controls.expire_ms;
}

/* For a message that is being accepted, whose properties are in the core's scratch. It gets its
 * expiry now, unless it becomes a timer, which gets it when it fires. */
void expiry_accept(struct core *core, const struct topic *topic, const struct schedule *schedule,
                   uint64_t now_ms, struct message *message);
