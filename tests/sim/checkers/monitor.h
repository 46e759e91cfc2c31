/* monitor.h: keeps asking each node of a broker group for its role and position (request 21007).
 *
 * Fails the simulation if two nodes serve in one epoch, or if a master lacks what was committed
 * before its time. With no fault on, it also fails unless the group is whole, which means that one
 * node serves, if enough are up, and all that are up are in sync. */
#pragma once

#include "tests/sim/engine/peer.h"

/* What a node said of itself. */
struct report {
    uint64_t asked_us; /* 0 if it has never answered */
    bool master;
    bool elected; /* it is the master of the newest epoch that it knows */
    bool serving;
    bool in_sync;
    bool takes_snapshot;
    bool moving;  /* it knows of a rebalance or a drain that has not finished */
    bool drained; /* its own group */
    uint64_t epoch;
    uint64_t committed;
    uint64_t synced;
    uint64_t pending;
    uint64_t overdue;
};

/* The most that any node has reported. */
struct high_water {
    uint64_t epoch;
    uint64_t committed;
};

struct probe {
    struct monitor *monitor;
    struct peer peer;
    struct sim_thread thread;
    struct call call;
    struct high_water when_asked;
    struct report report;
};

struct monitor {
    struct fleet *fleet;
    struct probe probes[LAN_MACHINES_MAX];
    struct high_water high_water;
    ARRAY(const struct node *) masters; /* by epoch; NULL if none was seen to serve */
    bool expects_whole;                 /* true at first; a test may clear it */
};

/* Asks nothing of a broker that runs alone. */
void monitor_init(struct monitor *monitor, struct fleet *fleet);
void monitor_deinit(struct monitor *monitor);

/* Runs until `node` has answered a new question. */
struct report monitor_ask(struct monitor *monitor, const struct node *node);

/* Runs until every node is in sync with one that serves, and returns that. */
struct node *monitor_await_whole(struct monitor *monitor);

/* Runs until all nodes are at one committed position, where their counts of pending timers must
 * agree. For a time of no faults and little traffic. */
void monitor_compare(struct monitor *monitor);
