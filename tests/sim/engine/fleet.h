/* fleet.h: the nodes of one broker group, with their etcd. A broker that runs alone is a fleet of
 * one. */
#pragma once

#include "tests/sim/engine/node.h"

enum fleet_mode {
    FLEET_ALONE,
    FLEET_MANUAL, /* the first node is the master, and the others are started as its slaves */
    FLEET_ETCD,
    FLEET_MODE_COUNT
};

/* Someone who wants to know when a broker has started, or has begun or ceased to serve. */
struct watcher {
    struct link link;
    struct waker *waker;
};

struct fleet {
    struct sim *sim;
    enum fleet_mode mode;
    ARRAY(struct node) nodes; /* which never move */
    struct sim_etcd etcd;
    struct link watchers;
    struct waker state_waker;
};

/* With default settings, but for those that make it a group. No node is started. */
void fleet_init(struct fleet *fleet, struct sim *sim, enum fleet_mode mode, size_t count);
/* Another broker group under the etcd of `first`, which must outlive it. */
void fleet_init_beside(struct fleet *fleet, struct fleet *first, size_t count);
void fleet_deinit(struct fleet *fleet);

/* Starts every node that is down. */
void fleet_start(struct fleet *fleet);

/* Any node for which `test` holds; NULL if none. */
struct node *fleet_pick(struct fleet *fleet, bool (*test)(const struct node *node));

/* Runs until a node serves, and returns it. While a deposed master has yet to find out, two do. */
struct node *fleet_await_master(struct fleet *fleet);

/* Cuts both ways between `node` and every other machine, and between it and etcd. */
void fleet_isolate(struct fleet *fleet, struct node *node, uint64_t duration_us);
