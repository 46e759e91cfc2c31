/* faults.h: faults of one machine, whether or not it is in a broker group. */
#pragma once

#include "tests/sim/engine/context.h"

void fault_stop(struct context *context);
void fault_crash(struct context *context);
void fault_cut_power(struct context *context);

/* A crash or a power cut, during some change to the disk that is yet to come. */
void fault_end_at_change(struct context *context);

/* A crash, after which the broker returns with another layout. */
void fault_change_layout(struct context *context);

/* A power cut that damages the newest checkpoint. The one before it must do. */
void fault_spoil_checkpoint(struct context *context);

/* A crash that leaves unfinished writes at the ends of derived files. */
void fault_leave_garbage(struct context *context);

/* Needs a control workload, or several broker groups. */
void fault_lose_key_index(struct context *context);

/* Something else takes nearly all the disk, at a quiet moment, and traffic goes on. */
void fault_fill_disk(struct context *context);

/* Holds one thread back. */
void fault_stall(struct context *context);

void fault_break_connections(struct context *context);

/* The true time jumps, on all machines alike, and brokers believe it at once. */
void fault_step_clock(struct context *context);
