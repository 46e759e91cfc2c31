/* context.h: the state that the actions of a random scenario work on. */
#pragma once

#include "tests/sim/engine/profile.h"
#include "tests/sim/workloads/campaign_workload.h"
#include "tests/sim/workloads/cluster_workload.h"
#include "tests/sim/workloads/control_requests.h"
#include "tests/sim/workloads/key_probes.h"
#include "tests/sim/workloads/mixed_workload.h"
#include "tests/sim/workloads/resend_workload.h"

struct context {
    enum pace pace;
    uint64_t faults; /* injected so far */
    bool has_faults;
    struct world *world;
    struct sim *sim;
    struct random *random;
    /* These three are NULL, and the next is 0, unless the scenario has several broker groups. It
     * then has no other traffic. */
    struct groups *groups;
    struct cluster_workload *cluster_workload;
    struct key_probes *key_probes;
    uint64_t messages;

    ARRAY(struct node *) nodes; /* of every group that has been started, and not stopped for good */
    struct fleet *fleet;        /* the group of `node` */
    struct monitor *monitor;    /* that group's */
    struct node *node;          /* the target of the next fault; it runs as an action begins */
    struct traffic traffic;
    struct control_requests control_requests;    /* its workload is NULL if the scenario has none */
    struct campaign_workload *campaign_workload; /* NULL if the scenario has none */
    struct mixed_workload
        *mixed_workload; /* NULL in a scenario without transactions, pops and locks */
    struct resend_workload *resend_workload; /* NULL in a scenario without the control workload */
};

static inline bool context_has_group(const struct context *context)
{
    return context->fleet->mode != FLEET_ALONE;
}

/* The longest interval between checkpoints that a node of a group draws. */
static inline uint64_t context_checkpoint_ms_max(const struct context *context)
{
    return context->pace == PACE_LONG ? 10 * SECOND_MS : SECOND_MS;
}

/* With drawn settings and hardware. No node is started, and there is no traffic yet. */
void context_init(struct context *context, uint64_t seed);

void context_deinit(struct context *context);

/* Draws anew all of a node's settings that may differ between starts, and between nodes. */
void context_draw_layout(struct context *context, struct node *node);

/* Runs until a node is up, and makes one the target of the next fault: half the time a master. */
void context_draw_victim(struct context *context);

/* Makes the group the one in which faults fall. */
void context_turn_to(struct context *context, const struct sim_group *group);

/* A few messages, or many, of the scenario's main traffic. */
void context_trickle(struct context *context);
void context_burst(struct context *context);

/* While the node is down. */
void context_wipe_key_index(struct context *context, struct node *node);

/* Runs for at least that long, with some of every kind of traffic. */
void context_run_traffic(struct context *context, uint64_t duration_us);

/* Cancels any planned crash or power cut, and runs until every node is up and no fault counts any
 * more. */
void context_await_calm(struct context *context);
