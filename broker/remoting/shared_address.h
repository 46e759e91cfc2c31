/* shared_address.h: several broker groups behind one load balancer. A stock client has a single
 * connection for each address, so the node that it reaches must stand in for all of those groups.
 */
#pragma once

#include "broker/remoting/request_table.h"

/* REASON_WRONG_GROUP if the request names another of those broker groups. */
enum status shared_address_check(const struct session *session, const struct request_type *type,
                                 const struct frame *frame, struct error *error);

/* Gives them a copy of a heartbeat, or of a client's leaving, since these name no broker group. */
void shared_address_copy(struct session *session, const struct request_type *type,
                         const struct frame *frame, struct bytes raw);
