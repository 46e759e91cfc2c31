#include "tests/sim/engine/outbox.h"

#include "broker/core/moves/members.h"
#include "broker/core/moves/take.h"
#include "broker/ops/op.h"

struct bytes broker_outbox(struct broker *broker)
{
    return core_catalog(broker_ops(broker)->core)->outbox;
}

struct bytes batch_taker(struct bytes batch)
{
    return batch_decode(batch).taker;
}

bool broker_has_taken(struct broker *broker, struct bytes batch)
{
    const struct core *core = broker_ops(broker)->core;
    struct batch head = batch_decode(batch);
    return bytes_equal(head.taker, core_name(core)) &&
           member_named(core, head.giver).sequence >= head.sequence;
}

bool broker_offer_batch(struct broker *broker, struct bytes batch)
{
    uint64_t sequence;
    struct error error;
    return take_batch(broker_ops(broker)->core, batch, &sequence, &error) != STATUS_WOULD_BLOCK;
}
