/* cancel_range.h: cancels all of a topic's timers in a range. */
#pragma once

#include "client/duectl/timers/range.h"

/* Prints the counts, also after a failure part of the way. */
enum due_status cancel_range_run(struct invocation *invocation, struct range range,
                                 enum range_mode mode, struct due_error *error);
