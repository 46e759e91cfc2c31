/* rate_claims.h: divides a topic's rate among the broker groups that have timers to fire.
 *
 * A group claims a share while it has a timer that is due or nearly so. The masters fetch each
 * other's claims at every heartbeat, and those that claim take turns. A group fires only once its
 * claim has stood for `window.notice_ms`, by when the others have made room. A group whose claims
 * are not known, as in a partition, is taken to claim every topic. */
#pragma once

#include "broker/core/core.h"

/* Appends this group's claims, for the `claims` of its struct topology_group on other masters. */
void rate_claims_write(struct buffer *out, const struct window *window);

/* How long a new claim takes to reach every other group; 0 if there is none. */
uint64_t rate_claims_notice_ms(const struct core *core);

/* For a topic that this group claims. */
struct pacer_share rate_claims_share(const struct core *core, const struct topic *topic);
