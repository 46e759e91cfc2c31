/* lan.h: the network between simulated machines. Each direction between two can fail on its own. */
#pragma once

#include "tests/support/fakes/stream.h"

enum {
    LAN_MACHINES_MAX = 9
};

struct lan {
    struct agenda *agenda;
    struct random random;
    struct stream_quality quality; /* of connections made from now on; tests may set it */
    size_t count;
    struct sim_net *machines[LAN_MACHINES_MAX];
    struct path paths[LAN_MACHINES_MAX][LAN_MACHINES_MAX]; /* from, to */
};

void lan_init(struct lan *lan, struct agenda *agenda, uint64_t seed);

/* Borrows `machine` for good, and returns its number. */
size_t lan_join(struct lan *lan, struct sim_net *machine);

/* Where a machine listens: 10.0.0.1:9876 for the first. */
struct address lan_address(size_t number);

/* Nothing passes that way for that long. If the path `rejects`, senders are told so. */
void lan_cut(struct lan *lan, size_t from, size_t to, uint64_t duration_us, bool rejects);

/* Ends every cut. */
void lan_heal(struct lan *lan);

/* Nothing reaches a machine that has no power, and no sender is told. */
void lan_set_power(struct lan *lan, size_t number, bool on);
