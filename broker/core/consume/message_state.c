#include "broker/core/consume/message_state.h"

enum message_state message_state_of(const struct group *group, struct queue_id queue,
                                    uint64_t offset)
{
    const struct group_offset *known = group_offset(group, queue);
    if (known && offset < known->offset)
        return MESSAGE_PASSED;
    return known && known->pulled != NEVER && offset < known->pulled ? MESSAGE_IN_FLIGHT
                                                                     : MESSAGE_WAITING;
}
