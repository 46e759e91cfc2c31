/* peer.h: a client's connection to a fleet, speaking the real protocol.
 *
 * It dials when it has something to send and a node serves, and never resends. While a fault lasts
 * it also dials slaves and deposed masters, as a client with an old route does.
 *
 * Fails the simulation on a malformed answer, a second answer, or none. */
#pragma once

#include "proto/remoting/codes.h"
#include "proto/remoting/frame.h"
#include "tests/sim/engine/fleet.h"

/* Embedded in its owner, who sets `done`. */
struct call {
    /* Runs exactly once. `response` is NULL if the connection broke first. */
    void (*done)(struct call *call, const struct frame *response);
    enum {
        SILENCE_NEVER,
        SILENCE_IF_DISK_FAILS,
        SILENCE_ANY_TIME
    } silence; /* when it may get no answer, and so end as if the connection broke */
    struct link link;
    int32_t code;
    int32_t opaque;
    uint64_t sent_us;
};

struct peer {
    struct sim *sim;
    struct fleet *fleet;
    struct node *node; /* the last that it dialled */
    bool pinned;       /* to that node: while it is down, calls end as if the connection broke */
    bool patient;      /* never hangs up on a call; its owner may set this */
    bool astray;       /* the node did not serve when it was dialled */
    bool is_stock;     /* not taken for libduemq, so a slave keeps its calls through an election */
    struct node *next_node; /* may be NULL */
    /* For what the broker asks by itself. Its owner may set this. */
    void (*take_request)(struct peer *peer, const struct frame *request);
    struct sim_thread thread;
    struct watcher watcher;
    struct stream_end *end; /* NULL when not connected */
    struct link calls;      /* oldest first */
    int32_t last_opaque;
    uint64_t hang_ups;
    struct buffer output;
    size_t output_sent;
    struct buffer input;
    struct buffer scratch;
};

void peer_init(struct peer *peer, struct fleet *fleet);
void peer_init_pinned(struct peer *peer, struct fleet *fleet, struct node *node);
/* Calls under way end as if the connection broke. */
void peer_deinit(struct peer *peer);

/* If it is idle, hangs up, and dials `node` next if that runs then. */
void peer_turn_to(struct peer *peer, struct node *node);

/* Begins a request, with either kind of header. The caller adds to it and calls frame_end.
 * Borrows `call` until done. */
struct frame_writer peer_request(struct peer *peer, struct call *call, enum request_code code);

static inline bool call_under_way(const struct call *call)
{
    return link_listed(&call->link);
}

/* Whether the broker may have been stopping, or unable to serve, when it got the request. */
static inline bool peer_met_fault(const struct peer *peer, const struct call *call)
{
    return peer->node->stopping || peer->astray || peer->sim->calm_since_us >= call->sent_us;
}

static inline bool peer_met_bad_disk(const struct peer *peer, const struct call *call)
{
    return peer->sim->disk_ok_since_us >= call->sent_us;
}

/* Whether the response is a refusal that a fault accounts for. */
static inline bool peer_excuses(const struct peer *peer, const struct call *call,
                                const struct frame *response)
{
    return (response->code == RESPONSE_UNAVAILABLE && peer_met_fault(peer, call)) ||
           (response->code == RESPONSE_SYSTEM_ERROR && peer_met_bad_disk(peer, call));
}

static inline bool peer_idle(const struct peer *peer)
{
    return list_empty(&peer->calls);
}

/* Whether there is an answer, with code 0 or `usual`. Any other fails the simulation, unless a
 * fault explains it. */
bool peer_answered(const struct peer *peer, const struct call *call, const struct frame *response,
                   enum response_code usual);

/* A field that the response must have, and that is not negative. */
uint64_t peer_field(const struct peer *peer, const struct frame *response, const char *name);
