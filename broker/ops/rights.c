#include "broker/ops/rights.h"

#include "broker/auth/revoked.h"

enum status ops_identify(struct ops *ops, const struct credentials *credentials,
                         struct principal *principal, struct error *error)
{
    if (access_identify(ops->access, credentials, principal, error) == STATUS_OK)
        return STATUS_OK;
    return error_because(error, REASON_UNAUTHENTICATED);
}

enum status op_check_topic(const struct op_call *call, enum right right, struct bytes topic,
                           struct error *error)
{
    return access_check_topic(call->ops->access, &call->caller.principal, right, topic, error);
}

enum status op_check_group(const struct op_call *call, struct bytes group, struct error *error)
{
    return access_check_group(call->ops->access, &call->caller.principal, group, error);
}

enum status op_check_dead_letters(const struct op_call *call, struct bytes group,
                                  struct error *error)
{
    if (access_check_dead_letters(call->ops->access, &call->caller.principal, group, error) ==
        STATUS_OK)
        return STATUS_OK;
    op_complain(call, "refusing a request", error->message);
    return error->status;
}

enum status op_check_found(const struct op_call *call, uint32_t topic_id, struct error *error)
{
    const struct topic *topic = catalog_topic(core_catalog(call->core), topic_id);
    if (!topic)
        return error_set(error, STATUS_NOT_FOUND, "the message's topic has been deleted");
    if (op_check_topic(call, RIGHT_READ, topic->name, error) == STATUS_OK)
        return STATUS_OK;
    return error_set(error, STATUS_DENIED, "the user \"%s\" may not read that message's topic",
                     call->caller.principal.user);
}

/* A name that is missing is refused later, as a fault of the request. */
static enum status check_client(const struct op_call *call, unsigned rights, struct error *error)
{
    const struct op_request *request = call->request;
    const struct principal *principal = &call->caller.principal;
    struct op_session *session = call->caller.session;
    if (access_check_client(call->ops->access, principal, error) != STATUS_OK)
        return error_because(error, REASON_UNAUTHENTICATED);
    session->several_clients |=
        ip_is_set(session->client.ip) && strcmp(session->client.user, principal->user) != 0;
    session->client = *principal;

    if (rights & SENDS_TO_TOPIC && request->topic.data)
        TRY(op_check_topic(call, RIGHT_SEND, request->topic, error));
    if (rights & READS_TOPIC && request->topic.data)
        TRY(op_check_topic(call, RIGHT_READ, request->topic, error));
    if (rights & USES_GROUP && request->group.data)
        TRY(op_check_group(call, request->group, error));
    return STATUS_OK;
}

static enum status check_rank(struct op_call *call, const struct op *op,
                              const struct credentials *credentials, struct error *error)
{
    const struct access *access = call->ops->access;
    struct principal *principal = &call->caller.principal;
    if (op->rank == RANK_ANYONE || (op->rank == RANK_CLIENT && !access->users))
        return STATUS_OK;
    if (op->rank == RANK_NODE) {
        if (principal->knows_secret)
            return STATUS_OK;
        error_set(error, STATUS_DENIED, "the request needs a proof of the shared secret first");
        return error_because(error, REASON_UNAUTHENTICATED);
    }

    if (credentials)
        TRY(ops_identify(call->ops, credentials, principal, error));
    if (op->rank == RANK_CLIENT)
        return check_client(call, op->rights, error);
    if ((op->rank == RANK_ADMIN ? access_check_admin : access_check_observer)(access, principal,
                                                                              error) == STATUS_OK)
        return STATUS_OK;
    /* Whoever has shown good credentials may observe. */
    struct error ignored;
    bool authenticated = access_check_observer(access, principal, &ignored) == STATUS_OK;
    return error_because(error, authenticated ? REASON_NONE : REASON_UNAUTHENTICATED);
}

enum status rights_check(struct op_call *call, const struct op *op,
                         const struct credentials *credentials, struct error *error)
{
    enum status status = check_rank(call, op, credentials, error);
    if (status != STATUS_OK)
        op_complain(call, "refusing a request", error->message);
    return status;
}

void ops_review_sessions(struct ops *ops, const struct access *before)
{
    struct revoked revoked;
    revoked_init(&revoked, before, ops->access);
    LIST_EACH (session, &ops->sessions, struct op_session, link) {
        if (ip_is_set(session->client.ip) && session->front_end->evict &&
            (session->several_clients ? revoked_exist(&revoked)
                                      : revoked_include(&revoked, &session->client)))
            session->front_end->evict(session, "its user has lost a right");
    }
    revoked_deinit(&revoked);
}
