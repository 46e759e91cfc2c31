/* mover.h: carries this broker group's batches of timers to the masters of other groups, and gives
 * the core its turns at moving keys. broker/core/moves decides what moves. */
#pragma once

#include "broker/cluster/peer.h"

struct mover {
    struct node_state *node_state;
    uint64_t plan_ms; /* when to look at the plans next */

    /* The connection begins with an empty batch, which asks whether the taker is ready. */
    struct peer taker;
    char taker_name[SETTINGS_NAME_BYTES_MAX + 1];
    bool asking;
    bool ready;
    uint64_t taken; /* the sequence number in its last answer */
};

void mover_init(struct mover *mover, struct node_state *node_state, struct peers *peers);

/* Before the core ends its turn, since it appends. `leads` says that this node is the master. */
void mover_step(struct mover *mover, bool leads);

/* After it. Sends the outbox once that is committed. */
void mover_push(struct mover *mover);

/* Handles a REQUEST_DUE_BATCH from another broker group. This node must be its group's master. */
enum status mover_take(struct mover *mover, struct connection *connection, struct bytes batch,
                       struct error *error);
