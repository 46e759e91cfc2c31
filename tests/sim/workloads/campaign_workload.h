/* campaign_workload.h: a topic with a drawn rate and default expiry, which is paused and resumed.
 * It gets timers with jitter and expiry, and repeats with bounds that deliver all that they miss,
 * which are declared again, skipped and changed. Fails the simulation if a rule of those is broken.
 *
 * Reading after each step leaves the timers to fire among the faults that follow. */
#pragma once

#include "tests/sim/engine/world.h"

struct campaign_workload;

struct campaign_workload *campaign_workload_open(struct world *world);

void campaign_workload_step(struct campaign_workload *workload);

/* With no fault on: lets the rest fire, checks that nothing is missing, and frees the workload. */
void campaign_workload_close(struct campaign_workload *workload);
