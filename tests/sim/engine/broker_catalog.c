#include "tests/sim/engine/broker_catalog.h"

#include "broker/ops/op.h"

const struct catalog *broker_catalog(struct broker *broker)
{
    return core_catalog(broker_ops(broker)->core);
}
