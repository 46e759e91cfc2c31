/* sender.h: a producer's transport to a broker. A queue's messages all travel on one connection, so
 * that "send order" has a meaning. */
#pragma once

#include "bench/duebench/producer.h"

struct sender {
    struct transport transport;

    struct producer *producer;
    struct send_template *templates; /* for each queue and kind of send */
    struct connection *connections;
    struct carriage *carriages; /* by slot index */

    const char *topic;
    struct send_template entry_templates[SEND_KEYED_TIMER + 1];
    struct batch *batches; /* for each queue, the one that is being filled */
};

/* Borrows `producer` and `topic` until closed. */
void sender_open(struct sender *sender, struct producer *producer, const char *topic);
void sender_close(struct sender *sender);

/* After each step of the producer. Sends the batches that nothing more will join. */
void sender_step(struct sender *sender);
