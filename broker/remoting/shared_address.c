#include "broker/remoting/shared_address.h"

#include "broker/ops/owners.h"
#include "broker/remoting/forward.h"
#include "broker/util/json_bytes.h"

/* A request that was forwarded goes on only by its key, or it could go round in a circle. */
static bool may_stand_in(const struct session *session)
{
    return session->connection.origin.hops == 0 &&
           ip_is_set(session->remoting->settings->advertise.ip) &&
           forwarding_has_other_groups(session->remoting->ops);
}

static enum status check_name(const struct ops *ops, struct bytes name, struct error *error)
{
    return ops_shares_address(ops, name) ? ops_check_named_group(ops, name, error) : STATUS_OK;
}

/* A client locks the queues of one broker group at a time. */
static enum status check_locked_queues(const struct ops *ops, struct bytes body,
                                       struct error *error)
{
    json_t *request = json_loadb((const char *)body.data, body.size, 0, NULL);
    const json_t *queue = json_array_get(json_object_get(request, "mqSet"), 0);
    enum status status = check_name(ops, json_bytes(json_object_get(queue, "brokerName")), error);
    json_decref(request);
    return status;
}

enum status shared_address_check(const struct session *session, const struct request_type *type,
                                 const struct frame *frame, struct error *error)
{
    const struct ops *ops = session->remoting->ops;
    /* A heartbeat is for all of them. */
    if (!may_stand_in(session) || op_table[type->op].rank == RANK_NODE ||
        type->op == OP_HEARTBEAT || type->op == OP_UNREGISTER)
        return STATUS_OK;
    if (type->op == OP_LOCK_QUEUES || type->op == OP_UNLOCK_QUEUES)
        return check_locked_queues(ops, frame->body, error);
    struct bytes name = frame_field(frame, BYTES("bname"));
    if (!name.size && type->op == OP_SEND)
        name = frame_field(frame, BYTES("n"));
    return check_name(ops, name, error);
}

void shared_address_copy(struct session *session, const struct request_type *type,
                         const struct frame *frame, struct bytes raw)
{
    if (!may_stand_in(session))
        return;
    const struct ops *ops = session->remoting->ops;
    group_name_list groups = {0};
    forwarding_list_groups(ops, &session->connection.origin, &groups);
    ARRAY_EACH (group, &groups)
        if (ops_shares_address(ops, bytes_of_text(group->text)))
            session_tell_group(session, bytes_of_text(group->text), type, frame, raw);
    free(groups.items);
}
