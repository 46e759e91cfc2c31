#include "broker/core/timers/expiry.h"

#include "broker/core/topics.h"
#include "proto/model/expiry.h"

/* 0 for none. */
static uint64_t expires_on_acceptance_ms(const struct core *core, const struct topic *topic,
                                         const struct schedule *schedule, uint64_t now_ms)
{
    /* A stock consumer sends a retry itself if its request for one fails. */
    if (schedule->leftover_expires_ms && core_format_level(core) >= FORMAT_LEVEL_2 &&
        bytes_start_with(topic->name, BYTES(RETRY_TOPIC_PREFIX)))
        return schedule->leftover_expires_ms;
    uint64_t expire_ms = schedule->expire_ms ? schedule->expire_ms : topic->controls.expire_ms;
    return expire_ms && !schedule->delayed ? now_ms + expire_ms : 0;
}

void expiry_accept(struct core *core, const struct topic *topic, const struct schedule *schedule,
                   uint64_t now_ms, struct message *message)
{
    message->system_flag &= ~(uint32_t)MESSAGE_EXPIRES;
    uint64_t expires_ms = expires_on_acceptance_ms(core, topic, schedule, now_ms);
    if (expires_ms == 0)
        return;
    message->system_flag |= MESSAGE_EXPIRES;
    properties_append_i64(&core->properties, BYTES(PROPERTY_EXPIRES_MS), (int64_t)expires_ms);
}
