#include "broker/remoting/refusal.h"

#include "broker/remoting/request_table.h"

/* RESPONSE_OK for a reason whose code depends on the request. */
static const enum response_code reason_codes[REASON_COUNT] = {
    [REASON_NO_GROUP] = RESPONSE_NO_GROUP,
    [REASON_NO_OFFSET] = RESPONSE_NO_OFFSET,
    [REASON_NO_SUBSCRIPTION] = RESPONSE_NO_SUBSCRIPTION,
    [REASON_STALE_SUBSCRIPTION] = RESPONSE_STALE_SUBSCRIPTION,
    [REASON_NOT_ONLINE] = RESPONSE_NOT_ONLINE,
    [REASON_BAD_MESSAGE] = RESPONSE_ILLEGAL_MESSAGE,
    [REASON_BAD_FILTER] = RESPONSE_BAD_FILTER,
    [REASON_HAS_TIMERS] = RESPONSE_ILLEGAL_OPERATION,
};

static enum response_code usual_code(const struct error *error)
{
    if (reason_codes[error->reason])
        return reason_codes[error->reason];
    switch (error->status) {
    case STATUS_INVALID:
        return RESPONSE_INVALID_PARAMETER;
    case STATUS_NOT_FOUND:
        return RESPONSE_NO_TOPIC;
    case STATUS_DENIED:
        return RESPONSE_NO_PERMISSION;
    case STATUS_BUSY:
    case STATUS_NO_SPACE:
        return RESPONSE_UNAVAILABLE;
    default:
        return RESPONSE_SYSTEM_ERROR;
    }
}

static void write_refusal(struct reply_target caller, enum response_code code,
                          const struct op_refusal *refusal)
{
    const struct error *error = refusal->error;
    struct redirect redirect = refusal->redirect;
    struct error_line line = error_line(error);
    struct frame_writer reply =
        reply_begin_remark(caller, code ? code : usual_code(error), bytes_of_text(line.text));
    /* Even if it is empty: its absence tells a client that the broker is of an older release. */
    frame_add(&reply, BYTES("reason"), bytes_of_text(reason_name(error->reason)));
    if (redirect.broker_name.size)
        frame_add(&reply, BYTES("redirectBroker"), redirect.broker_name);
    if (ip_is_set(redirect.master.ip))
        frame_add(&reply, BYTES("redirectAddress"),
                  bytes_of_text(address_show(redirect.master).text));
    frame_end(&reply);
}

void reply_error(struct reply_target caller, enum response_code code, const struct error *error)
{
    write_refusal(caller, code, &(struct op_refusal){.error = error});
}

/* RESPONSE_OK if the usual one will do. */
static enum response_code special_code(struct request_tag tag, const struct error *error)
{
    const struct request_type *type = &request_types[tag.row];
    enum response_code code = tag.refusal_code;
    if (!code && type->code_for)
        code = type->code_for(error);
    if (code || reason_codes[error->reason])
        return code;
    if (error->status == STATUS_INVALID)
        return type->invalid;
    return error->status == STATUS_NOT_FOUND ? type->not_found : RESPONSE_OK;
}

void remoting_refuse(const struct op_caller *caller, const struct op_refusal *refusal,
                     uint64_t wait_position)
{
    struct reply_target to = reply_to(caller, wait_position);
    struct connection *connection = &to.session->connection;
    const struct error *error = refusal->error;
    enum request_code code = request_code_of(caller);
    /* A producer often ends a transaction twice. */
    bool usual = code == REQUEST_END_TRANSACTION && error->reason == REASON_NOT_PENDING;
    bool transient = error->status == STATUS_BUSY || error->reason == REASON_UNCONFIRMED;
    if (error->reason == REASON_NOT_MASTER)
        session_use_master(to.session);

    /* The Go client takes any answer to a send-back for success, and commits past the message.
     * Others take an error from a query for "no offset", and skip the backlog. */
    if ((code == REQUEST_SEND_BACK || code == REQUEST_QUERY_OFFSET) && transient &&
        ops_replicated(to.session->remoting->ops))
        connection_close(connection, NULL);
    else if (code == REQUEST_SEND_BACK || (to.one_way && !usual))
        server_complain(connection->server, "dropping a request", connection->peer,
                        error_line(error).text);
    else
        write_refusal(to, special_code(request_tag_of(caller), error), refusal);
}
