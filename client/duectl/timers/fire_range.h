/* fire_range.h: fires all the timers of a range now, each topic's in order. */
#pragma once

#include "client/duectl/timers/range.h"

/* In the topic that the first argument gives, or else in all but those of consumer groups. Prints
 * the count, also after a failure part of the way. */
enum due_status fire_range_run(struct invocation *invocation, struct range range,
                               enum range_mode mode, struct due_error *error);
