/* forward.h: passes a client's frames to the master that must handle them, and its frames back. */
#pragma once

#include "broker/forward/hop.h"
#include "broker/remoting/request_table.h"

/* `raw` is the whole of `frame`, which this node has refused with `error`. Returns STATUS_OK if the
 * request is on its way, STATUS_WOULD_BLOCK if there is no room for it now, and otherwise the
 * status of the error to refuse it with. */
enum status session_forward(struct session *session, const struct request_type *type,
                            const struct frame *frame, struct bytes raw, struct error *error);

/* Its two steps. `split` is NULL unless the frame is a share of a batch (split_batch.h). */
struct relayed_request {
    struct request_tag tag;
    bool one_way;
    struct split *split;
    bool is_impatient; /* as of a hop */
};
enum status session_check_room(struct session *session, struct bytes group, struct error *error);
void session_relay(struct session *session, struct bytes group, struct relayed_request request,
                   struct bytes frame);

/* Whether this node has become the master while earlier changes of the session's are on their way
 * to it. Later requests must not overtake those. */
bool session_must_let_pass(const struct session *session, const struct request_type *type);

/* Gives the master a copy of a frame that this node has handled too, if it has a part in the
 * session: a consumer's answer, or its leaving. */
void session_tell_master(struct session *session, const struct frame *frame, struct bytes raw);

/* For the end of a transaction that this broker group does not have: a client names the group that
 * it has sent the half message to, which may have forwarded it. Gives those groups a copy. */
void session_tell_other_groups(struct session *session, const struct frame *frame,
                               struct bytes raw);

/* Gives that broker group a copy of a request, which it does not answer. */
void session_tell_group(struct session *session, struct bytes group,
                        const struct request_type *type, const struct frame *frame,
                        struct bytes raw);

/* Keeps a heartbeat that has been taken, to repeat it to the next master. */
void session_keep_heartbeat(struct session *session, const struct frame *frame, struct bytes raw);

void session_end_forwarding(struct session *session);

/* node/link.c */
enum status session_take_streams(struct session *session, struct bytes records,
                                 struct error *error);
void session_end_link(struct session *session);
