/* leases.h: keeps in-flight messages invisible for as long as their consumer is alive.
 *
 * A front end opens a holder for such a consumer, and closes it when the consumer has gone. The
 * messages of one pop for that holder are a lease. While the holder is open, their invisible time
 * is renewed under the same receipt handles, until each is acknowledged or given a new invisible
 * time. Closing the holder makes the rest visible again.
 *
 * Leases are only in the master's memory. After a restart or a failover nothing renews them, so a
 * message comes again within LEASE_INVISIBLE_MS unless it is acknowledged by then. A message that
 * is acknowledged before its first renewal costs no record besides those of any pop. */
#pragma once

#include "base/hash.h"
#include "base/list.h"
#include "broker/core/consume/receipts.h"

enum {
    LEASE_INVISIBLE_MS = 30 * 1000, /* it is renewed when half of this has passed */
    LEASE_MS_MAX = 3 * 60 * 60 * 1000,
    LEASE_MESSAGES_MAX = 32,
    LEASES_MAX = 65536,
};

/* Whom a pop is for. Zeros for a pop without a lease. */
struct lease_owner {
    uint64_t holder;
    uint64_t attempt; /* identifies the consumer's request; 0 if nothing does */
};

struct leases {
    struct core *core; /* NULL until a holder is opened */
    struct lease_holder *holders;
    uint64_t last_holder;
    struct lease *by_pop;
    struct lease *by_attempt;
    struct link renewing; /* by the time of the next renewal */
    struct link ending;   /* their messages are to be made visible */
    uint64_t retry_ms;    /* monotonic: when to go on with what the last step left undone */
};

void leases_init(struct leases *leases);
void leases_deinit(struct leases *leases);

/* The result is never 0, and is not used again. */
uint64_t leases_open_holder(struct core *core);

/* Its messages become visible in a second, which leaves time for acknowledgements that are on their
 * way. If `uncounted`, their deliveries use up no retry. Harmless if it is not open. */
void leases_close_holder(struct leases *leases, uint64_t holder, bool uncounted);

/* Call this before a pop for `owner`. STATUS_BUSY at LEASES_MAX. A consumer that repeats an attempt
 * did not get its answer, so that attempt's messages become visible now, and use up no retry. */
enum status leases_prepare_pop(struct leases *leases, struct lease_owner owner,
                               struct error *error);

/* Leases the messages that have just been put in flight. Does nothing unless the holder is open. */
void leases_add(struct leases *leases, struct lease_owner owner,
                const struct pop_delivery *pop_delivery, const struct fetch *fetch);

/* The answer to that pop has not reached its consumer, so its messages become visible now, and use
 * up no retry. Harmless if they are in no lease. */
void leases_give_back(struct leases *leases, struct consumer_key consumer_key,
                      struct receipt_handle receipt);

/* The receipt handle has been used. Harmless if it is in no lease. */
void leases_remove(struct leases *leases, struct consumer_key consumer_key,
                   struct receipt_handle receipt);

/* Forgets every lease, when the node stops serving. The holders stay open. */
void leases_clear(struct leases *leases);

/* Renews and ends a bounded number of leases. */
void leases_step(struct leases *leases);

/* The monotonic time at which to step next. */
uint64_t leases_next_ms(const struct leases *leases);
