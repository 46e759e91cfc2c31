/* group_faults.h: faults that need more than one node. */
#pragma once

#include "tests/sim/engine/context.h"

/* Stops the whole process, as SIGSTOP does. */
void fault_pause(struct context *context);

/* Cuts the victim off from the others, in one direction or both; or cuts paths at random. */
void fault_partition(struct context *context);

/* Cuts the power of every node, at once or within moments. */
void fault_blackout(struct context *context);

/* Replaces the disk of one node, at a time when all the others are in sync. */
void fault_wipe(struct context *context);

/* Keeps one node down while the rest must serve as if nothing were amiss. With a short retention
 * it then needs a snapshot. */
void fault_long_absence(struct context *context);

/* Cuts the victim off from the others and from etcd, but not from clients. */
void fault_isolate(struct context *context);

void fault_switch_over(struct context *context);

/* Promotes a slave of a whole group by hand, mostly just after something has struck the master. */
void fault_promote(struct context *context);

/* The rest need etcd. */

/* An outage, for the victim or for all; or a period of lost and late replies. */
void fault_trouble_etcd(struct context *context);

/* An outage with no other fault, which excuses nothing. */
void fault_lose_etcd_alone(struct context *context);

/* Isolates the master at a quiet moment, and has the control client go from the new master back to
 * the old one. Needs a control workload. */
void fault_return_to_old_master(struct context *context);

/* Puts back an older copy of the victim's folder, and starts it first. Meanwhile the master may
 * die, or every node. */
void fault_roll_back(struct context *context);

/* One of the faults that can depose the victim. */
void fault_strike(struct context *context);

/* Injects a fault into the master, and again as each successor is elected or begins to serve. */
void fault_repeat_failovers(struct context *context);
