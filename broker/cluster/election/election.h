/* election.h: changes the replica set, and elects a new master when the old one is gone.
 *
 * Without etcd a change takes effect at once. With etcd it is a compare-and-set on the "record":
 * the key that holds the broker group's replica set. Each node polls the record and the list of
 * live nodes once a heartbeat interval. candidacy.h decides whose log may win.
 *
 * Invariant: a compare-and-set that got no answer may still take effect later. So a master retries
 * its proposal, and treats it as possibly in force, until the record's revision changes. */
#pragma once

#include "broker/cluster/election/candidacy.h"
#include "broker/cluster/election/registry.h"

/* What this node knows of the master, for deciding whether to stand for election. */
struct election_input {
    bool leading;
    bool stuck;         /* if this node is the master: it cannot commit, and another might */
    bool master_serves; /* otherwise: the master is heard from, and is not stuck */
    bool may_stand;
};

struct election {
    struct node_state *node_state;
    struct registry *registry; /* NULL without etcd */
    bool asking;
    uint64_t asked_ms;
    uint64_t ask_ms; /* when to poll next */
    bool reachable;  /* the last question was answered */

    /* For election_confirm: when the last question with any outcome was asked, and when the
     * command that is waiting was first and last tried. */
    uint64_t answered_ms;
    uint64_t first_try_ms;
    uint64_t last_try_ms;

    /* As of the last answer. */
    struct replica_set record;
    uint64_t digest; /* of its text, which seldom changes */
    uint64_t revision;
    uint64_t disagrees_ms; /* since when the record has been behind the replica set; or NEVER */
    uint64_t live_digest;
    uint64_t own_number; /* which it publishes while it is unverified; 0 if it has drawn none */
    uint64_t waits_ms;   /* since when it has been unable to verify its log; or NEVER */

    struct replica_set proposal;
    enum {
        PROPOSING_NOTHING,
        PROPOSING_ONCE,
        PROPOSING_UNTIL_SETTLED
    } proposing;
};

void election_init(struct election *election, struct node_state *node_state,
                   struct registry *registry);

/* Processes etcd's answer, and stands for election if it is time to. Returns the answer, which
 * lasts until election_ask, or NULL if there is no new one. */
const struct registry_answer *election_collect(struct election *election,
                                               struct election_input input);

/* Asks etcd again if it is time to. Returns the monotonic time at which to call it next. */
uint64_t election_ask(struct election *election, struct election_input input);

/* STATUS_BUSY while etcd does not answer, or another change is under way. */
enum status election_check_open(const struct election *election, struct error *error);

/* For a command that the client retries at once. STATUS_BUSY until etcd has answered a read that
 * began after the first try. Then sets whether etcd's record matches this node's replica set. */
enum status election_confirm(struct election *election, bool *record_agrees, struct error *error);

/* election_check_open must have succeeded. */
void election_propose(struct election *election, const struct replica_set *replica_set);

/* Whether a change that may yet take effect has that node in sync. */
bool election_awaits(const struct election *election, uint64_t node);

/* A forced promotion: makes this node the master and the only node in sync, whatever etcd holds. */
enum status election_force(struct election *election, struct error *error);

/* Sets `*name` to the broker name if the entry is the record of a broker group in this cluster. */
bool election_is_record(const struct election *election, const struct registry_entry *entry,
                        struct bytes *name);

/* The same if it is the presence of a live node that has data. */
bool election_is_node_with_data(const struct election *election, const struct registry_entry *entry,
                                struct bytes *name);
