/* bulk.h: a request of many items, each of which stands for a request of its own.
 *
 * The items run in order, through the handler of the route's `item`. So each is an ordinary call of
 * the operation layer, with its own rights, routing and refusal, and several may await their
 * answers at once. What the handler would reply becomes the item's result. The response leaves when
 * every item has one, after a single commit. */
#pragma once

#include "broker/http/exchange.h"

enum {
    BULK_ITEMS_MAX = 1000,
    BULK_VALUES_MAX = 32 * BULK_ITEMS_MAX,
};

/* Takes the content that has been written, in place of a response, as the result of
 * `exchange->item`. */
void bulk_take_reply(struct exchange *exchange, unsigned http_status);

/* Whether a call is only to start its look-ups. */
bool bulk_is_prefetching(const struct bulk *bulk);

/* Harmless for NULL. */
void bulk_destroy(struct bulk *bulk);
