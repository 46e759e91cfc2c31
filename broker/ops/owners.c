#include "broker/ops/owners.h"

#include "broker/core/moves/ownership.h"
#include "broker/core/topics.h"
#include "broker/ops/consume/pop.h"
#include "broker/ops/consume/receipt.h"
#include "broker/ops/handlers.h"
#include "broker/ops/send.h"
#include "broker/ops/timers.h"
#include "proto/model/handle.h"
#include "proto/model/placement.h"

static enum status refuse_for(const struct topology_group *owner, const char *what,
                              struct error *error)
{
    error_set(error, STATUS_BUSY, "wrong group: the %s belongs to %s", what, owner->name);
    (void)snprintf(error->subject, sizeof(error->subject), "%s", owner->name);
    return error_because(error, REASON_WRONG_GROUP);
}

/* A request from an issuer that is unknown is left to this broker group, which does not find it. */
static enum status check_issuer(const struct core *core, uint32_t issuer, const char *what,
                                struct error *error)
{
    if (!issuer || list_empty(&core->topology.groups) ||
        issuer == receipt_issuer(bytes_of_text(core->settings->broker_name)))
        return STATUS_OK;
    TOPOLOGY_EACH (group, &core->topology)
        if (issuer == receipt_issuer(bytes_of_text(group->name)))
            return refuse_for(group, what, error);
    return STATUS_OK;
}

static enum status check_key(const struct op_call *call, struct bytes key, struct error *error)
{
    if (!key.data)
        return STATUS_OK;
    if (key.size == 0 || key.size > BUSINESS_KEY_BYTES_MAX)
        return error_set(error, STATUS_INVALID, "a key has 1 to %d bytes", BUSINESS_KEY_BYTES_MAX);
    return topic_check_key(call->core, call->request->topic, key, error);
}

/* A handle's own broker group may have made the topic since this one last heard from it. */
static enum status check_handle(const struct op_call *call, struct error *error)
{
    const struct core *core = call->core;
    struct bytes topic = call->request->topic;
    struct handle handle;
    if (list_empty(&core->topology.groups) || catalog_topic_named(core_catalog(core), topic) ||
        !handle_decode(REQUEST_OF(call, struct timer_request)->handle, &handle,
                       &call->ops->handle_in))
        return STATUS_OK;
    const struct topology_group *home =
        topology_group(&core->topology, member_successor(core, handle.broker_name));
    return home ? refuse_for(home, "handle's timer", error) : STATUS_OK;
}

static uint64_t claim_to_id(const struct core *core, struct bytes group, struct bytes id)
{
    return member_named(core, group).state >= MEMBER_DRAINING
               ? 0
               : placement_claim(placement_hash(id), placement_hash(group));
}

/* Only the broker group that took a message without a key recognises its resend, and behind a load
 * balancer that may reach any node. libduemq chooses in the same way. A sender that names a queue
 * wants its messages in order, so they stay. */
static enum status check_id(const struct core *core, const struct send_request *send,
                            struct error *error)
{
    const struct send_options *options = send->options;
    if (!options || !options->id.size || options->key.data || send->queue >= 0 ||
        core_format_level(core) < FORMAT_LEVEL_2)
        return STATUS_OK;
    const struct topology_group *chosen = NULL;
    uint64_t highest =
        list_empty(&core->topology.groups) ? 0 : claim_to_id(core, core_name(core), options->id);
    TOPOLOGY_EACH (group, &core->topology) {
        uint64_t claim = claim_to_id(core, bytes_of_text(group->name), options->id);
        if (claim > highest) {
            highest = claim;
            chosen = group;
        }
    }
    return chosen ? refuse_for(chosen, "id", error) : STATUS_OK;
}

enum status op_check_owner(const struct op_call *call, struct error *error)
{
    const struct op *op = &op_table[call->request->op];
    switch (call->request->op) {
    case OP_SEND:
        return check_id(call->core, REQUEST_OF(call, struct send_request), error);
    case OP_ACK:
        return check_issuer(call->core, REQUEST_OF(call, struct ack_request)->receipt.issuer,
                            "receipt", error);
    case OP_EXTEND:
        return check_issuer(call->core, REQUEST_OF(call, struct extend_request)->receipt.issuer,
                            "receipt", error);
    case OP_END_TRANSACTION:
        return check_issuer(call->core, REQUEST_OF(call, struct end_transaction_request)->issuer,
                            "transaction", error);
    default:
        if (op->route_key == timer_request_key && !timer_request_key(call->request).data)
            return check_handle(call, error);
        return op->route_key ? check_key(call, op->route_key(call->request), error) : STATUS_OK;
    }
}

bool op_may_be_foreign(const struct ops *ops, enum op_id op)
{
    return !list_empty(&ops->core->topology.groups) &&
           (op_table[op].route_key || op == OP_SEND || op == OP_ACK || op == OP_EXTEND ||
            op == OP_END_TRANSACTION);
}

static struct bytes key_in_properties(struct bytes properties)
{
    struct bytes key = properties_find(properties, BYTES(PROPERTY_DUE_KEY));
    return key.size ? key : properties_find(properties, BYTES(PROPERTY_DUE_CANCEL));
}

static struct bytes key_of_send(const struct send_request *send)
{
    return send->options ? send->options->key : key_in_properties(send->message.properties);
}

enum status op_guess_owner(const struct op_call *call, struct error *error)
{
    enum status status =
        call->request->op == OP_SEND
            ? check_key(call, key_of_send(REQUEST_OF(call, struct send_request)), error)
            : op_check_owner(call, error);
    return status == STATUS_BUSY && error->reason == REASON_WRONG_GROUP ? status : STATUS_OK;
}

enum status ops_check_named_group(const struct ops *ops, struct bytes name, struct error *error)
{
    const struct topology_group *group = topology_group(&ops->core->topology, name);
    return group ? refuse_for(group, "queue", error) : STATUS_OK;
}

bool ops_shares_address(const struct ops *ops, struct bytes name)
{
    const struct topology_group *group = topology_group(&ops->core->topology, name);
    return group && ip_is_set(ops->core->settings->advertise.ip) &&
           address_equal(group->master, node_public_address(&ops->cluster->node_state.self));
}

struct bytes ops_owner_of(const struct ops *ops, struct bytes topic, struct bytes properties,
                          struct error *scratch)
{
    struct bytes key = key_in_properties(properties);
    bool is_foreign = key.size && topic_check_key(ops->core, topic, key, scratch) == STATUS_BUSY &&
                      scratch->reason == REASON_WRONG_GROUP;
    return bytes_of_text(is_foreign ? scratch->subject
                         : key.size ? ops->core->settings->broker_name
                                    : "");
}

bool ops_timers_are_moving(const struct ops *ops, struct bytes topic_name)
{
    const struct catalog *catalog = core_catalog(ops->core);
    struct error error;
    if (topic_name.data) {
        const struct topic *topic = catalog_topic_named(catalog, topic_name);
        return topic && ownership_check_settled(ops->core, topic, &error) != STATUS_OK;
    }
    HASH_EACH (topic, catalog->topics)
        if (!topic->internal && ownership_check_settled(ops->core, topic, &error) != STATUS_OK)
            return true;
    return false;
}
