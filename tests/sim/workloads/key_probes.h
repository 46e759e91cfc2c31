/* key_probes.h: two things that can give a key a second timer in a cluster, or lose it its first.
 *
 * A race sends the same keys for a new topic through every group, each time keeping a pending
 * timer. All answers for one key must name the same timer. A transaction has a key that may be
 * about to change groups, and is committed later. Their timers never fire. */
#pragma once

#include "tests/sim/engine/groups.h"

enum {
    RACES_MAX = 4,
    RACE_KEYS = 3,
    PROBE_TXNS_MAX = 6
};

struct key_probes {
    struct groups *groups;
    struct peer peers[GROUPS_MAX];
    char *handles[RACES_MAX][RACE_KEYS]; /* the first answer's */
    size_t race_count;
    struct probe_txn {
        uint64_t position;
        uint64_t number;
    } txns[PROBE_TXNS_MAX];
    size_t txn_count;
    size_t committed_count;
};

struct key_probes *key_probes_open(struct groups *groups);

/* Begins a race, if there may be another, and sends its keys through every live group. */
void key_probes_race(struct key_probes *probes);

/* The two halves of that, for a caller that chooses the moments. */
void key_probes_begin_race(struct key_probes *probes);
void key_probes_join_race(struct key_probes *probes, const struct sim_group *group);

void key_probes_await_answers(struct key_probes *probes);

/* Each runs until it is done. */
void key_probes_begin_transaction(struct key_probes *probes);
void key_probes_commit_transactions(struct key_probes *probes);

/* Once the faults have stopped: runs each race again, and frees the probes. Returns how many timers
 * they have left pending. */
uint64_t key_probes_close(struct key_probes *probes);
