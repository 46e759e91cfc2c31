/* outbox.h: a look inside a broker, so that a fault can be aimed at a batch that is under way. No
 * check depends on it. */
#pragma once

#include "broker/broker.h"

/* The batch in its outbox; empty if there is none. */
struct bytes broker_outbox(struct broker *broker);

/* The broker group that the batch is for. */
struct bytes batch_taker(struct bytes batch);

/* Whether the broker is of that group, and has appended the batch. */
bool broker_has_taken(struct broker *broker, struct bytes batch);

/* Between two steps of a serving master: as if the batch had come on some connection. False if it
 * has to wait. */
bool broker_offer_batch(struct broker *broker, struct bytes batch);
