/* routes.c: where a topic's queues are. A route names each broker group's master, and any node
 * gives it, so a client that knows several nodes finds the new master when it next asks. */
#include "broker/forward/hop.h"
#include "broker/grpc/service/handlers.h"
#include "proto/remoting/codes.h"

enum {
    NEW_TOPIC_QUEUES = 4, /* what a send or a pop asks for */
    ANY_QUEUE = -1,
};

enum status find_route(struct rpc *rpc, struct bytes topic, struct topic_route *route,
                       struct error *error)
{
    enum status status =
        rpc_ask(rpc, &(struct op_request){OP_ROUTE, .topic = topic}, route, sizeof(*route), error);
    if (status != STATUS_NOT_FOUND)
        return status;

    /* The default topic has a route exactly if topics may appear on first use. */
    struct op_request fallback = {OP_ROUTE, .topic = BYTES(DEFAULT_TOPIC)};
    if (rpc_ask(rpc, &fallback, route, sizeof(*route), &(struct error){0}) != STATUS_OK)
        return status;
    for (size_t i = 0; i < route->count; i++) {
        struct topic_config *config = &route->entries[i].config;
        config->read_queues = config->write_queues =
            (uint32_t)min_u64(config->write_queues, NEW_TOPIC_QUEUES);
    }
    return STATUS_OK;
}

/* For its own broker group, a node repeats the addresses by which the client knows the cluster, and
 * forwards if it is a slave. So NAT, a second port and a load balancer need no setting, and the
 * client needs no new route after a failover. With several groups, it cannot tell which of several
 * addresses are its own. */
static bool repeats_dialled(const struct rpc *rpc, const struct route_entry *entry,
                            const Pb__Endpoints *dialled)
{
    const struct settings *settings = rpc->grpc->settings;
    size_t count = dialled ? dialled->n_addresses : 0;
    for (size_t i = 0; i < count; i++)
        if (dialled->addresses[i]->host.len > SETTINGS_HOST_BYTES_MAX)
            return false;
    return bytes_equal(entry->broker_name, bytes_of_text(settings->broker_name)) &&
           !ip_is_set(settings->advertise.ip) && count > 0 &&
           count <= (forwarding_has_other_groups(rpc->grpc->ops) ? 1 : SETTINGS_GROUP_NODES_MAX);
}

static Pb__Endpoints *endpoints_of(struct rpc *rpc, const struct route_entry *entry,
                                   const Pb__Endpoints *dialled)
{
    struct pb_arena *arena = &rpc->arena;
    bool repeats = repeats_dialled(rpc, entry, dialled);
    size_t count = repeats ? dialled->n_addresses : 1;
    Pb__Address **addresses = PB_LIST(arena, Pb__Address, count);
    for (size_t i = 0; i < count; i++)
        addresses[i] = PB_NEW(
            arena, Pb__Address, PB(address),
            PB_OPTIONAL(host, repeats ? pb_text(arena, bytes_of_pb(dialled->addresses[i]->host))
                                      : pb_host(arena, entry->master.ip)),
            PB_OPTIONAL(port, repeats ? dialled->addresses[i]->port : entry->master.port));
    Pb__Endpoints__Scheme scheme =
        entry->master.ip.is_ipv6 ? PB__ENDPOINTS__SCHEME__IPV6 : PB__ENDPOINTS__SCHEME__IPV4;
    return PB_NEW(arena, Pb__Endpoints, PB(endpoints),
                  PB_OPTIONAL(scheme, repeats ? dialled->scheme : scheme), .n_addresses = count,
                  .addresses = addresses);
}

static Pb__Queue__Permission permission_of(struct topic_config config, int64_t queue)
{
    bool reads = config.permissions & PERMISSION_READ && queue < config.read_queues;
    bool writes = config.permissions & PERMISSION_WRITE && queue < config.write_queues;
    if (reads)
        return writes ? PB__QUEUE__PERMISSION__READ_WRITE : PB__QUEUE__PERMISSION__READ;
    return writes ? PB__QUEUE__PERMISSION__WRITE : PB__QUEUE__PERMISSION__NONE;
}

/* The queue that stands for all of a broker group's. Any topic takes any type of message. */
static Pb__Queue any_queue(struct rpc *rpc, const struct route_entry *entry,
                           const Pb__Resource *topic, const Pb__Endpoints *dialled)
{
    static const Pb__MessageType types[] = {PB__MESSAGE_TYPE__NORMAL, PB__MESSAGE_TYPE__FIFO,
                                            PB__MESSAGE_TYPE__DELAY, PB__MESSAGE_TYPE__TRANSACTION};
    struct pb_arena *arena = &rpc->arena;
    return (Pb__Queue){
        PB(queue),
        .topic = pb_resource(arena, topic),
        .id = ANY_QUEUE,
        .permission = permission_of(entry->config, ANY_QUEUE),
        .broker = PB_NEW(arena, Pb__Broker, PB(broker), .name = pb_text(arena, entry->broker_name),
                         .endpoints = endpoints_of(rpc, entry, dialled)),
        .n_accept_message_types = COUNT_OF(types),
        .accept_message_types = (Pb__MessageType *)types,
    };
}

static int compare_broker_names(const void *a, const void *b)
{
    struct bytes first = ((const struct route_entry *)a)->broker_name;
    struct bytes second = ((const struct route_entry *)b)->broker_name;
    int order = memcmp(first.data, second.data, min_u64(first.size, second.size));
    return order ? order : (int)first.size - (int)second.size;
}

/* The broker groups that have a master. Every node lists them in the same order, because a producer
 * chooses the queue of a message group by its place in the list. */
static enum status find_masters(struct rpc *rpc, const Pb__Resource *topic,
                                struct topic_route *route, struct error *error)
{
    struct bytes name;
    /* Some SDKs would wait forever if only their Telemetry stream were refused. */
    TRY(rpc_authenticate(rpc, error));
    TRY(read_topic(rpc, topic, &name, error));
    TRY(find_route(rpc, name, route, error));
    size_t count = 0;
    for (size_t i = 0; i < route->count; i++)
        if (ip_is_set(route->entries[i].master.ip))
            route->entries[count++] = route->entries[i];
    route->count = count;
    qsort(route->entries, count, sizeof(route->entries[0]), compare_broker_names);
    if (count)
        return STATUS_OK;
    error_set(error, STATUS_BUSY, "no master is known at the moment");
    return error_because(error, REASON_NOT_MASTER);
}

static uint32_t queue_count(const struct route_entry *entry)
{
    return (uint32_t)max_u64(entry->config.read_queues, entry->config.write_queues);
}

enum status grpc_query_route(struct rpc *rpc, struct error *error)
{
    const Pb__RouteRequest *request = RPC_REQUEST(rpc, Pb__RouteRequest);
    struct pb_arena *arena = &rpc->arena;
    struct topic_route route = {0};
    TRY(find_masters(rpc, request->topic, &route, error));

    size_t count = 0;
    for (size_t i = 0; i < route.count; i++)
        count += queue_count(&route.entries[i]);
    Pb__RouteResponse response = {PB(route_response), .status = pb_ok(arena),
                                  .queues = PB_LIST(arena, Pb__Queue, count)};
    for (const struct route_entry *entry = route.entries; entry < route.entries + route.count;
         entry++) {
        Pb__Queue queue = any_queue(rpc, entry, request->topic, request->endpoints);
        for (queue.id = 0; queue.id < (int32_t)queue_count(entry); queue.id++) {
            queue.permission = permission_of(entry->config, queue.id);
            response.queues[response.n_queues++] = pb_copy(arena, &queue, sizeof(queue));
        }
    }
    return rpc_reply(rpc, &response.base);
}

/* Every consumer pops from all queues, so there is nothing to divide. */
enum status grpc_query_assignment(struct rpc *rpc, struct error *error)
{
    const Pb__AssignmentRequest *request = RPC_REQUEST(rpc, Pb__AssignmentRequest);
    struct pb_arena *arena = &rpc->arena;
    struct topic_route route = {0};
    struct bytes group;
    TRY(read_group(rpc, request->group, &group, error));
    TRY(find_masters(rpc, request->topic, &route, error));

    Pb__AssignmentResponse response = {PB(assignment_response), .status = pb_ok(arena),
                                       .assignments = PB_LIST(arena, Pb__Assignment, route.count)};
    for (size_t i = 0; i < route.count; i++) {
        Pb__Queue queue = any_queue(rpc, &route.entries[i], request->topic, request->endpoints);
        if (route.entries[i].config.permissions & PERMISSION_READ)
            response.assignments[response.n_assignments++] =
                PB_NEW(arena, Pb__Assignment, PB(assignment),
                       .queue = pb_copy(arena, &queue, sizeof(queue)));
    }
    return rpc_reply(rpc, &response.base);
}
