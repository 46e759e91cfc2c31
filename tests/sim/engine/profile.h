/* profile.h: what kind of scenario a seed gives. Any 2,000 seeds in a row have the same mix. */
#pragma once

#include "tests/sim/engine/fleet.h"

/* A simulated second costs a group far more than a lone broker, since its nodes never rest. So the
 * times of a short scenario in a group are all within a few failover timeouts. */
enum pace {
    PACE_SHORT, /* little traffic, and many faults */
    PACE_LONG,  /* enough traffic to outgrow the memory budget */
    PACE_COUNT
};

struct profile {
    enum fleet_mode mode;
    enum pace pace;
    bool moves; /* it has several broker groups, between which keys move */
    bool small; /* of those: few nodes, timers and actions, so that very many can be run */
};

/* From here on, every seed has moves. */
#define FIRST_MOVES_SEED 1000000

static inline struct profile profile_of(uint64_t seed)
{
    static const enum fleet_mode modes[10] = {
        [1] = FLEET_ETCD, [3] = FLEET_ETCD, [5] = FLEET_MANUAL}; /* by the last digit */
    enum pace pace = seed % 2000 < 10 ? PACE_LONG : PACE_SHORT;
    if (seed >= FIRST_MOVES_SEED || (seed % 20 == 17 && pace == PACE_SHORT))
        return (struct profile){FLEET_ETCD, PACE_SHORT, true, seed % 200 != 17};
    return (struct profile){modes[seed % 10], pace, false, false};
}
