/* pop.h: consuming with acknowledgements. A popped message is invisible to its consumer group for
 * a time, and is delivered again unless it is acknowledged by then. Every request here names a
 * topic and a consumer group. */
#pragma once

#include "broker/config/settings.h"
#include "broker/core/consume/filters.h"
#include "broker/core/consume/leases.h"
#include "broker/ops/consume/message_batch.h"
#include "broker/ops/ops.h"

enum {
    POP_MESSAGES_MAX = LEASE_MESSAGES_MAX
};

/* OP_POP gives a pop_response, as soon as there is a message or when `wait_ms` is over. Closing the
 * session abandons it. Fails with REASON_BAD_FILTER, REASON_NO_TOPIC or REASON_NO_GROUP; with
 * STATUS_DENIED while the group has consuming turned off; and with STATUS_BUSY if too many wait. */
struct pop_request {
    struct op_request head;
    struct filter filter;  /* zeroed for every message */
    int64_t queue;         /* negative for any */
    uint64_t count_max;    /* 0, or more than POP_MESSAGES_MAX, means POP_MESSAGES_MAX */
    size_t compressed_max; /* of those, how many may have compressed bodies; 0 for all */
    uint64_t wait_ms;      /* cut to 60 s */
    int64_t invisible_ms;  /* see pop_check_invisible */
    bool ignores_range;    /* the broker itself has chosen that time, so it is not checked */
    /* For a consumer that sends no heartbeats: first creates the topic and the consumer group if
     * need be, and records the subscription, so that the group's lag shows. */
    bool subscribe;
    bool from_end; /* where a new group starts in a queue whose first messages have expired */

    /* Gives the next messages of a queue in which all before them have been acknowledged or have
     * become dead letters; only one for a holder. Fails with STATUS_BUSY until every node of the
     * broker group supports it. */
    bool orderly;
    bool orderly_if_group_is; /* the same, if the consumer group's settings say `orderly` */
    /* A message uses up no retry by running out of time. The consumer must report
     * each failure through extend_request's `failure_count`. */
    bool spares_last_attempt;
    /* 0, or from pop_holder_open. `invisible_ms` is then ignored: the messages stay invisible, and
     * their receipt handles valid, while the holder is open (leases.h). */
    uint64_t holder;
    /* With a holder; may be empty. A pop that repeats it gives back what the first was given. */
    struct bytes attempt_id;
};

/* Whether the settings allow that invisible time in an OP_POP or an OP_EXTEND. The minimum is only
 * for a pop, so that a message can always be given back at once. */
enum status pop_check_invisible(const struct settings *settings, enum op_id op,
                                int64_t invisible_ms, struct error *error);

/* A holder stands for one consumer whose messages the broker keeps invisible. Close it when the
 * consumer has gone, and its messages come again in a second. With `uncounted`, which suits a
 * consumer that has shut down cleanly, that uses up none of their retries. */
uint64_t pop_holder_open(struct ops *ops);
void pop_holder_close(struct ops *ops, uint64_t holder, bool uncounted);

/* For a front end that could not send the answer to a pop with a holder. Its messages come again at
 * once, and use up no retry. The arguments are from the pop_response. Harmless for other pops. */
void pop_give_back(struct ops *ops, struct consumer_key consumer_key,
                   struct receipt_handle receipt);

struct pop_response {
    struct message_batch messages; /* none if the wait ran out */
    struct receipt_handle receipt; /* what their receipt handles share: see pop_receipt */
    uint32_t queue;                /* that they were all read from */
    uint64_t invisible_ms;
    uint64_t left_count;              /* what the consumer group has yet to pop from that queue */
    struct consumer_key consumer_key; /* zeros if there are no messages */
};

/* The receipt handle of one of the response's messages. */
static inline struct receipt_handle pop_receipt(const struct pop_response *response,
                                                const struct delivery *message)
{
    struct receipt_handle receipt = response->receipt;
    receipt.offset = message->offset;
    return receipt;
}

/* OP_ACK gives NULL. It and OP_EXTEND fail with REASON_NOT_PENDING if the receipt handle has been
 * used or its invisible time is over. Both gain from ops_prefetch. */
struct ack_request {
    struct op_request head;
    struct receipt_handle receipt;
};

/* OP_EXTEND hides the message for `invisible_ms` from now, and gives an extend_response. A holder
 * no longer keeps the message afterwards. */
struct extend_request {
    struct op_request head;
    struct receipt_handle receipt;
    int64_t invisible_ms; /* see pop_check_invisible */
    bool ignores_range;   /* as in a pop_request */
    bool uncounted;       /* this delivery uses up none of the message's retries */
    bool dead_letter; /* the message becomes a dead letter now, and no receipt handle is valid */
    /* NULL, or how many of its retries the message has used up, this delivery included. */
    const uint32_t *failure_count;
    /* Instead of `invisible_ms`, the group's back-off. A message that has had all its retries
     * becomes a dead letter now. */
    bool backs_off;
    /* Why the delivery failed; may be empty. The message keeps the first 256 bytes until its next
     * delivery, and a dead letter shows them. */
    struct bytes reason;
};

struct extend_response {
    struct receipt_handle receipt; /* replaces the old one */
    uint64_t invisible_ms;
    bool dead; /* it has become a dead letter */
};
