/* verdict.h: judges whether a cluster can keep its promises, for `duectl health` and the console.
 */
#pragma once

#include "proto/health/nodes.h"

/* The values are the exit codes of a Nagios plug-in. */
enum health {
    HEALTH_OK = 0,
    HEALTH_WARNING = 1,
    HEALTH_CRITICAL = 2,
};

struct verdict {
    enum health health;
    json_t *problems; /* sentences, the worst first; the caller frees it */
    json_int_t pending;
};

/* `nodes` is sorted. An unreachable node that no other node names has no broker group. */
struct verdict verdict_of(json_t *nodes);

/* Both texts are UTF-8. */
void verdict_add(struct verdict *verdict, enum health health, const char *where, const char *what);

const char *health_name(enum health health);
