/* receipts.h: what a consumer does with a message that is in flight (inflight.h).
 *
 * STATUS_WOULD_BLOCK and STATUS_NOT_FOUND are as in timer_ops.h. */
#pragma once

#include "broker/core/consume/inflight.h"

/* One delivery. `group` is NULL if there is no such group or topic, so that nothing is pending. */
struct delivered {
    const struct group *group;
    uint32_t topic;
    struct receipt_handle receipt;
};

/* Never waits while the message's pop is open, unless it is out of turn (ordered_batch.h). */
enum status receipt_ack(struct core *core, struct delivered delivered, struct error *error);

/* Starts the look-up that an ack or an extend will need, so that many requests share one wait. */
void receipt_prefetch(struct core *core, struct delivered delivered);

struct extension {
    uint64_t invisible_ms;         /* from now */
    bool uncounted;                /* the delivery uses up none of the message's retries */
    const uint32_t *failure_count; /* NULL, or how many retries it has used up in all */
    bool backs_off; /* the group's back-off decides the time, and whether it is `dead` */
    bool dead;      /* it becomes a dead letter now, whatever retries it has left */
    struct bytes reason;
};

/* Gives the message a new invisible time, or makes it a dead letter, and leaves in `extension`
 * what was done. Only the new receipt, which it leaves in `delivered`, is good afterwards. */
enum status receipt_extend(struct core *core, struct delivered *delivered,
                           struct extension *extension, struct error *error);

/* Gives it a new invisible time under the same receipt. It goes by the first three fields. */
enum status receipt_renew(struct core *core, struct delivered delivered, struct extension extension,
                          struct error *error);
