/* survey.h: asks every other node of the cluster for its report, when somebody wants them.
 *
 * One round of questions serves all who ask while it runs, and for a second afterwards. */
#pragma once

#include <jansson.h>

#include "base/array.h"
#include "broker/cluster/peer.h"

/* The owner sets `peers` and zeroes the rest. */
struct survey {
    struct peers *peers;
    ARRAY(struct survey_question *) questions; /* of the round under way */
    json_t *nodes;                             /* of the last round */
    uint64_t fresh_until_ms;
};

void survey_deinit(struct survey *survey);

/* Lends the other nodes, as proto/health/nodes.h describes them. NULL while they are being asked,
 * which takes two seconds at most. */
const json_t *survey_nodes(struct survey *survey);

/* Once in each turn of the event loop. */
void survey_step(struct survey *survey);
