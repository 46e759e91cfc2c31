/* outlet.h: one broker group that this node forwards to, and the link to its master.
 *
 * Invariant: all of its streams are on one link. After a change of master, nothing is written until
 * the old master has answered the changes that it was sent, or has had DRAIN_MS to do so. So one
 * client's requests do not overtake each other. */
#pragma once

#include "broker/forward/forwarding.h"
#include "broker/forward/hop.h"

enum {
    STALL_MS = 500 /* longer than it takes to make a link */
};

enum link_state {
    LINK_NONE,
    LINK_DIALLED, /* the other node has yet to say that it is the master */
    LINK_UP,
    LINK_DRAINING,
};

struct outlet {
    struct forwarding *forwarding;
    struct group_name group;
    struct link link;
    struct link waiting; /* hops that want to write */
    struct link open;    /* hops with a stream on the present link */

    enum link_state state;
    struct mux mux;         /* except in LINK_NONE */
    struct peer peer;       /* the link's connection, unless */
    struct inlet *loopback; /* this node is the master itself */
    bool deposed;           /* the other node has said that it is not the master */
    bool asking;
    bool too_old; /* the last node that was dialled takes no forwarded requests */

    /* All monotonic. */
    uint64_t ask_ms;
    uint64_t drained_ms;
    uint64_t review_ms; /* of the hops that wait, while it is not usable */
    uint64_t usable_ms; /* when it was last usable, or else was created */
    uint64_t wanted_ms;
};

/* Creates it if need be. */
struct outlet *outlet_for(struct forwarding *forwarding, struct bytes group);
void outlet_destroy(struct outlet *outlet);

/* Whether requests may be written now. */
bool outlet_usable(const struct outlet *outlet);

bool outlet_awaits_changes(const struct outlet *outlet);

/* Follows the master, and tells the hops that wait. Destroys an outlet that is long unused. */
void outlet_step(struct outlet *outlet);

/* Returns the monotonic time at which to step again. */
uint64_t outlet_flush(struct outlet *outlet);
