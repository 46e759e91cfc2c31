/* node.h: one simulated machine, and the real broker running on it.
 *
 * A step can be preempted at any call to the disk or the key index: the simulation then goes on for
 * a moment from inside that call. So the broker must hold no lock across one.
 *
 * A broker that must reopen is closed and opened again, as the real host does. The simulation fails
 * if the broker spins, leaves a file or socket open, or stops by itself on a healthy disk. After a
 * disk fault it may stop or refuse to start, and is then started again, as a supervisor would. */
#pragma once

#include "broker/broker.h"
#include "tests/sim/engine/sim.h"
#include "tests/sim/faults/disk_fault.h"
#include "tests/support/fakes/disk.h"
#include "tests/support/fakes/etcd.h"
#include "tests/support/fakes/key_index.h"
#include "tests/support/fakes/net.h"
#include "tests/support/fakes/poster.h"
#include "tests/support/fakes/thread.h"

#define CHECKPOINT_PREFIX "checkpoint-"

enum ending {
    ENDING_CLEAN,
    ENDING_CRASH,
    ENDING_POWER_CUT
};

struct node_thread {
    struct sim_thread thread;
    struct node *node;
    bool in_step;
    bool woken_in_step;
};

struct node {
    struct sim *sim;
    struct host_clock clock;
    struct trusted_clock trusted_clock;
    struct sim_disk disk;
    struct sim_key_index key_index;
    struct sim_net net;
    struct sim_registry registry; /* unused unless the host is given it */
    struct sim_poster poster;     /* the same */
    struct node_thread threads[BROKER_THREAD_COUNT];
    struct logger logger; /* the simulation's, with the node's number on each line */
    struct waker *state_waker;

    /* Tests may set these. Settings count from the next start. */
    struct settings settings;
    uint64_t disk_delay_us;         /* the most that one stage of a commit takes, */
    uint64_t disk_bytes_per_us;     /* besides the time for its bytes */
    uint64_t preempt_one_in;        /* calls to the disk during which the other threads run */
    uint64_t recovery_fault_one_in; /* restarts that crash again during recovery */
    struct waker *commit_waker;     /* woken when the broker learns that a commit is done */
    bool tampered; /* until it next starts, the broker may pass over a checkpoint */

    struct disk_fault disk_fault;
    bool may_fail; /* its disk has had a fault since it was started */

    struct broker *broker; /* NULL while it is down */
    struct broker_host host;
    uint64_t starts;
    uint64_t failures; /* how often it has stopped by itself, or refused to start */
    uint64_t reopenings;
    uint64_t epochs; /* how often it has begun to serve */
    uint64_t steps;

    struct node_thread *running;
    size_t steps_under_way;
    struct event disk_turn;
    struct event restart;
    enum ending planned_ending;
    uint64_t down_us;
    bool stopping;
    bool serving;
    uint64_t work;
    uint64_t steps_since_work;
};

/* With default settings, and not started. Wakes `state_waker` when the broker has started, and when
 * it begins or ceases to serve. */
void node_init(struct node *node, struct sim *sim, struct sim_etcd *etcd,
               struct waker *state_waker);
void node_deinit(struct node *node);

/* Before it starts. Callbacks to that host may then be made, if they stay paused. */
static inline void node_allow_callbacks(struct node *node, const char *host)
{
    (void)snprintf(node->settings.callback_hosts, sizeof(node->settings.callback_hosts), "%s",
                   host);
    sim_poster_init(&node->poster, &node->sim->agenda);
    node->host.poster = &node->poster.interface;
}

/* For tests that expect a refusal. */
enum status node_try_start(struct node *node, struct error *error);
void node_start(struct node *node);

/* While it is down. The wait counts as a fault. */
void node_start_in(struct node *node, uint64_t down_us);

/* Ends the broker, and starts it again `down_us` later, unless that is NEVER. A clean stop only
 * begins here. */
void node_end(struct node *node, enum ending ending, uint64_t down_us);

/* The same for a crash or a power cut, during the `nth` change to the disk from now. */
void node_end_at_change(struct node *node, enum ending ending, uint64_t nth, uint64_t down_us);

void node_stall(struct node *node, enum broker_thread thread, uint64_t duration_us);

/* Stalls every thread, as SIGSTOP does. The kernel goes on with a commit and with connections. */
void node_pause(struct node *node, uint64_t duration_us);

/* While it is down: gives it an empty disk. */
void node_wipe(struct node *node);

/* While it is down: adds bytes to every derived file, which the next start must cut off. */
void node_append_garbage(struct node *node);

/* The real host steps the loop every second, in case the wall clock has been set. Years could
 * not pass that way, so here it does so only when the clock has been. */
void node_notice_clock(struct node *node);

/* As logs and failures give it, from 1. */
static inline size_t node_number(const struct node *node)
{
    return node->net.number + 1;
}

static inline bool node_running(const struct node *node)
{
    return node->broker && !node->stopping;
}

/* Whether it takes itself for the master, and takes sends. */
static inline bool node_serving(const struct node *node)
{
    return node_running(node) && node->serving;
}

#define NODE_NOTE(node, ...) log_event(&(node)->logger, LOG_INFO, "sim: " __VA_ARGS__)
