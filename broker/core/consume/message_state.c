#include "broker/core/consume/message_state.h"

static bool is_in_open_pop(const struct group *group, struct queue_id queue, uint64_t offset)
{
    HASH_EACH (pop, group->open_pops)
        if (queue_id_equal(pop->source, queue) && open_pop_bit(pop, offset))
            return true;
    return false;
}

enum message_state message_state_of(const struct group *group, struct queue_id queue,
                                    uint64_t offset)
{
    const struct group_offset *known = group_offset(group, queue);
    if (known && offset < known->offset)
        return is_in_open_pop(group, queue, offset) ? MESSAGE_IN_FLIGHT : MESSAGE_PASSED;
    return known && known->pulled != NEVER && offset < known->pulled ? MESSAGE_IN_FLIGHT
                                                                     : MESSAGE_WAITING;
}
