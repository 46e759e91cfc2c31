/* context.h: the state that the actions of a random scenario work on. */
#pragma once

#include "tests/sim/engine/profile.h"
#include "tests/sim/workloads/campaign_workload.h"
#include "tests/sim/workloads/control_requests.h"
#include "tests/sim/workloads/mixed_workload.h"
#include "tests/sim/workloads/resend_workload.h"

struct context {
    enum pace pace;
    uint64_t faults; /* injected so far */
    struct world *world;
    struct sim *sim;
    struct random *random;
    struct fleet *fleet;
    struct node *node; /* the target of the next fault; it runs as an action begins */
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

/* Draws anew all of a node's settings that may differ between starts, and between nodes. */
void context_draw_layout(struct context *context, struct node *node);

/* Runs until a node is up, and makes one the target of the next fault: half the time a master. */
void context_draw_victim(struct context *context);

/* Runs for at least that long, with some of every kind of traffic. */
void context_run_traffic(struct context *context, uint64_t duration_us);

/* Cancels any planned crash or power cut, and runs until every node is up and no fault counts any
 * more. */
void context_await_calm(struct context *context);
