/* last_firing.h: how far each consumer group has got with the message of a key's last firing. */
#pragma once

#include "broker/core/timers/history.h"

/* "waiting", "in_flight", "done", "dead" or "expired"; NULL if the group does not read the topic,
 * or if the message is in another broker group's queue. `outcomes` are the key's, as
 * key_history_read_outcomes gives them. */
const char *last_firing_state(const struct core *core, const struct topic *topic,
                              const struct group *group, const struct key_event *fired,
                              struct bytes outcomes);
