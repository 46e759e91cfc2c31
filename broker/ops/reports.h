/* reports.h: DueMQ's own reports. Each gives a JSON object, as a borrowed `const json_t *`, which
 * docs/reference/protocol.md describes.
 *
 *   OP_STATUS       this node's store
 *   OP_RATES        rates and lateness, of `head.topic` or else of the node
 *   OP_CLUSTER      this node's role, the other nodes, and its health issues
 *   OP_SURVEY       an array of the other nodes, as proto/health/nodes.h describes it
 *   OP_RIGHTS       who the caller is, and what it may do with `head.topic` and `head.group`
 *   OP_LIST_TOPICS  {"topics": [...], "next": id}; with `head.topic`, that one in full
 *   OP_LIST_GROUPS  {"groups": [...], "next": id}; with `head.group`, that one in full */
#pragma once

#include <jansson.h>

#include "broker/core/health_issues.h"
#include "broker/ops/ops.h"

struct report_request {
    struct op_request head;
    int64_t from; /* of a list: the `next` of the page before, or 0 */
};
