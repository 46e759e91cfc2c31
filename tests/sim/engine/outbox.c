#include "tests/sim/engine/outbox.h"

#include "broker/ops/op.h"
#include "store/format/moves.h"

struct bytes broker_outbox_taker(struct broker *broker)
{
    return batch_decode(core_catalog(broker_ops(broker)->core)->outbox).taker;
}
