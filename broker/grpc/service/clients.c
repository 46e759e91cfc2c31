/* clients.c: which clients are in which groups. A client joins with the settings on its Telemetry
 * stream, and is a member until that stream closes. */
#include "broker/grpc/forward.h"
#include "broker/grpc/holders.h"
#include "broker/grpc/service/handlers.h"
#include "broker/ops/consume/heartbeat.h"
#include "proto/remoting/frame.h"

/* Any refusal but "not now" is left for the sends and receives that it concerns. They report it to
 * the application, whereas some SDKs wait forever for a Telemetry stream that is refused. */
static enum status join(struct rpc *telemetry, struct heartbeat_request *heartbeat,
                        struct error *error)
{
    heartbeat->head.op = OP_HEARTBEAT;
    heartbeat->client = (struct client_info){
        rpc_header(telemetry, HEADER_CLIENT_ID),
        .language = frame_language_name(rpc_header(telemetry, HEADER_LANGUAGE))};
    enum status status = rpc_ask(telemetry, &heartbeat->head, NULL, 0, error);
    return status == STATUS_WOULD_BLOCK || status == STATUS_BUSY ? status : STATUS_OK;
}

static enum status register_producer(struct rpc *telemetry, const Pb__ClientPublishing *publishing,
                                     struct error *error)
{
    struct heartbeat_request heartbeat = {0};
    for (size_t i = 0; i < publishing->n_topics; i++)
        ARRAY_PUSH(&heartbeat.producer_groups, pb_name(publishing->topics[i]));
    enum status status = join(telemetry, &heartbeat, error);
    free(heartbeat.producer_groups.items);
    return status;
}

static enum status register_consumer(struct rpc *telemetry, const Pb__ClientSettings *settings,
                                     struct error *error)
{
    const Pb__ClientSubscription *subscription = settings->subscription;
    bool pushed = settings->client_type == PB__CLIENT_TYPE__PUSH_CONSUMER;
    struct consumer_info consumer = {
        .consume_type = pushed ? "CONSUME_PASSIVELY" : "CONSUME_ACTIVELY",
        .consume_from = "CONSUME_FROM_LAST_OFFSET",
    };
    TRY(read_group(telemetry, subscription->group, &consumer.group, error));
    for (size_t i = 0; i < subscription->n_entries; i++)
        ARRAY_PUSH(&consumer.subscriptions,
                   {pb_name(subscription->entries[i]->topic),
                    .filter = read_filter(subscription->entries[i]->filter)});
    struct heartbeat_request heartbeat = {.consumers = {&consumer, .count = 1}};
    enum status status = join(telemetry, &heartbeat, error);
    free(consumer.subscriptions.items);
    return status;
}

enum status clients_register(struct rpc *telemetry, const Pb__ClientSettings *settings,
                             struct error *error)
{
    if (settings->subscription)
        return register_consumer(telemetry, settings, error);
    return settings->publishing ? register_producer(telemetry, settings->publishing, error)
                                : STATUS_OK;
}

enum status clients_register_producer(struct rpc *rpc, struct bytes topic, struct error *error)
{
    struct rpc *telemetry = telemetry_of(rpc);
    struct heartbeat_request heartbeat = {.producer_groups = {&topic, .count = 1}};
    return telemetry ? join(telemetry, &heartbeat, error) : STATUS_OK;
}

/* A producer sends to a node again once its heartbeats succeed, so they need the master. But after
 * a broken stream, Go tests the connection with one that has no headers at all. */
enum status grpc_heartbeat(struct rpc *rpc, struct error *error)
{
    struct heartbeat_request heartbeat = {.head.op = OP_HEARTBEAT};
    if (rpc_header(rpc, HEADER_CLIENT_ID).size)
        TRY(rpc_ask(rpc, &heartbeat.head, NULL, 0, error));
    return rpc_reply_ok(rpc);
}

enum status grpc_terminate(struct rpc *rpc, struct error *error)
{
    struct unregister_request leave = {
        .head = {OP_UNREGISTER, .group = pb_name(RPC_REQUEST(rpc, Pb__GroupRequest)->group)},
        .client_id = rpc_header(rpc, HEADER_CLIENT_ID),
        .producer_group = BYTES(""),
    };
    TRY(rpc_ask(rpc, &leave.head, NULL, 0, error));
    holders_give_back(rpc);
    return rpc_forward_too(rpc) ? STATUS_WOULD_BLOCK : rpc_reply_ok(rpc);
}
