/* producer.h: sends a request that is already packed, for callers other than due_send. Each call
 * waits for room under the in-flight limits, then posts the request to the loop. `topic` must be
 * a valid name. */
#pragma once

#include "client/lib/produce/produce_request.h"

/* As due_send_async. */
enum due_status producer_send_async(struct due_producer *producer, struct bytes topic,
                                    struct produce_request request, due_sent_callback *callback,
                                    void *context, struct due_error *error);

/* As due_send. Not for a batch. */
enum due_status producer_send_sync(struct due_producer *producer, struct bytes topic,
                                   struct produce_request request, struct due_receipt *receipt,
                                   struct due_error *error);

/* Whether a message went without its resend id, since its broker keeps none. Only after a flush. */
bool producer_dropped_resend_id(const struct due_producer *producer);

struct due_client *producer_client(const struct due_producer *producer);
uint32_t producer_timeout_ms(const struct due_producer *producer);
