/* message_state.h: how far a consumer group has got with one message of a queue. */
#pragma once

#include "broker/core/core.h"
#include "store/keys/key_history.h"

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

/* The same for the copy that a KEY_EVENT_RETRYING of the group stands for. It is in flight from the
 * failure until the group has finished with it. */
enum message_state message_state_of_retry(const struct group *group, const struct key_event *mark);

/* Notes in the history of the message's business key what the group did with it, atomically with
 * the next record. `source` is the topic that the group got it from, or the group's retry topic. */
void message_state_note(struct core *core, const struct group *group, const struct topic *source,
                        const struct message *message, struct key_event event);

/* The same for a send, if it is a retry that a consumer sends to its retry topic itself. */
void message_state_note_sent(struct core *core, struct bytes topic_name,
                             const struct message *message, bool dead);

/* A KEY_EVENT_RETRYING that says where the copy is, so that its end needs no event. */
struct key_event message_state_retry_at(const struct record *copy);
