/* etcd.h: broker/cluster/election/registry.h in memory, promising no more than that header does.
 *
 * One `sim_etcd` holds the map, and each node reaches it through its own `sim_registry`. A question
 * takes effect at one moment between its asking and its answer. One that fails may have taken
 * effect, and its swap may land seconds later, even after the registry has closed. */
#pragma once

#include "base/io/mailbox.h"
#include "base/random.h"
#include "broker/cluster/election/registry.h"
#include "tests/support/fakes/agenda.h"

/* The longest that an answer takes, and that a swap lands after its question has failed. */
#define SIM_ETCD_LATE_US ((uint64_t)3000000)

struct sim_etcd {
    /* Tests may set these at any time. */
    uint64_t delay_us;       /* the most that a question or an answer usually takes */
    uint64_t down_until_us;  /* every question fails */
    uint64_t flaky_until_us; /* many are lost or late, and leases may end early */

    /* And read these. */
    uint64_t swaps; /* that have been made */
    const struct sim_registry *last_swapper;

    struct agenda *agenda;
    struct random random;
    uint64_t revision;
    ARRAY(struct etcd_entry) entries; /* by key */
    struct link strays;               /* swaps that have yet to land */
};

struct sim_registry {
    struct registry interface;
    uint64_t cut_until_us; /* every question fails; tests may set it */

    struct sim_etcd *etcd;
    struct waker *waker;
    struct registry_question question; /* owns its bytes, as does the answer */
    struct registry_answer answer;
    struct event arrival;
    struct event reply;
    bool answered;
};

void sim_etcd_init(struct sim_etcd *etcd, struct agenda *agenda, uint64_t seed);
void sim_etcd_deinit(struct sim_etcd *etcd);

/* Forgets every entry. */
void sim_etcd_wipe(struct sim_etcd *etcd);

void sim_registry_init(struct sim_registry *registry, struct sim_etcd *etcd, struct waker *waker);

/* Gives up the question under way, and frees all. An `orderly` close also ends the lease, if etcd
 * can be reached. The registry may then be asked anew. */
void sim_registry_close(struct sim_registry *registry, bool orderly);
