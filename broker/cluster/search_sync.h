/* search_sync.h: carries the searches for handles (core/moves/search.h) between broker groups. */
#pragma once

#include "broker/cluster/peer.h"

/* Sends the questions of new searches, and ends those that have waited too long. */
void search_sync_step(struct node_state *node_state);

/* Answers a REQUEST_DUE_TOPOLOGY that has a `search_id`. This node must be a serving master. It may
 * return STATUS_WOULD_BLOCK. */
enum status search_sync_answer(struct core *core, struct connection *connection,
                               const struct repl_msg *msg, struct bytes question,
                               struct error *error);
