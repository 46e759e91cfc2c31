/* plan.h: changes the key owners of topics, so that they match the states of the members.
 *
 * The first of a topic's owners decides each change, by logging it with the next generation, and
 * only when all the owners have finished the one before. The other groups follow once they see it
 * in a list of topics. So there is one sequence of owners for a topic, and etcd has no part in it.
 */
#pragma once

#include "broker/core/moves/ownership.h"

/* Whether a topic with these owners is due for a change. */
bool plan_is_due(const struct core *core, struct bytes topic_name, struct bytes owners);

/* How many of this group's topics are moving, or are due to. */
uint32_t plan_topics_left(struct core *core);

/* Begins the changes that this group decides or has heard of. It costs a pass over all topics if
 * anything has changed since the last call. Only for a serving master at format level 2. */
void plan_step(struct core *core);

/* Whether this group may yet begin to give keys to that one. It leads a change only while all
 * groups answer, but it follows any that it has heard of. */
bool plan_may_give_to(const struct core *core, const struct topology_group *taker);

/* Logs the handover's new state, or with `finished` its end. */
void plan_set_handover(struct core *core, const struct topic *topic, struct handover handover,
                       bool finished, bool more);

/* Logs that timers of the topic are changing groups, unless that is known. It is atomic with the
 * next record. */
void plan_mark_moved(struct core *core, const struct topic *topic);
