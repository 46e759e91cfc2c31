/* repeats.h: operations on the rule of a repeat. */
#pragma once

#include "broker/ops/timers.h"

/* OP_CHANGE_RULE. It fails as OP_MOVE_TIMER does, and gives a struct move_result. */
struct change_rule_request {
    struct timer_request timer;
    struct bytes changes; /* properties; broker/core/timers/repeat_changes.h has the rules */
};

/* OP_SKIP_TIMER takes a struct timer_request, and is otherwise the same. */

enum {
    PREVIEW_TIMES_DEFAULT = 5,
    PREVIEW_TIMES_MAX = 100
};

/* OP_PREVIEW_RULE, which schedules nothing. It gives a struct rule_preview. */
struct preview_request {
    struct op_request head;
    struct bytes properties; /* as on a send */
    int64_t count;
};

struct rule_preview {
    uint64_t times_ms[PREVIEW_TIMES_MAX];
    size_t count;
};
