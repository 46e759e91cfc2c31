/* outbox.h: a look inside a broker, so that a fault can be aimed at a batch that is under way. No
 * check depends on it. */
#pragma once

#include "broker/broker.h"

/* The broker group that the batch in its outbox is for; empty if there is none. */
struct bytes broker_outbox_taker(struct broker *broker);
