/* message_state.h: how far a consumer group has got with one message of a queue. */
#pragma once

#include "broker/core/core.h"

enum message_state {
    MESSAGE_WAITING,   /* no consumer of the group has been given it */
    MESSAGE_IN_FLIGHT, /* one has it, and has not acknowledged it */
    /* The group has moved past it. It is done, unless the group's filter left it out, it expired,
     * it is a dead letter, or it is being retried. */
    MESSAGE_PASSED,
};

/* The queue exists. Reads no disk. */
enum message_state message_state_of(const struct group *group, struct queue_id queue,
                                    uint64_t offset);
