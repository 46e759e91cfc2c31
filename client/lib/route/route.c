#include "client/lib/route/route.h"

#include <stdlib.h>

#include "client/lib/json_reader.h"
#include "proto/remoting/codes.h"

static struct bytes text_of(struct json_value object, const char *member)
{
    return json_value_text(json_value_member(object, member));
}

/* Leaves `master` NULL if the route names none. False if memory has run out. */
static bool find_master(struct json_value brokers, struct route_broker *broker,
                        struct connections *connections)
{
    JSON_VALUE_EACH (listed, brokers) {
        struct bytes address = text_of(json_value_member(listed, "brokerAddrs"), "0");
        if (bytes_equal(text_of(listed, "brokerName"), bytes_of_text(broker->name)) &&
            dial_can_reach(address)) {
            broker->master = connections_get(connections, address);
            return broker->master != NULL;
        }
    }
    return true;
}

static bool read_queues(struct json_value queues, struct route_broker *broker)
{
    struct bytes name = text_of(queues, "brokerName");
    int64_t permissions;
    int64_t reading;
    int64_t writing;
    if (!name.data || name.size > BROKER_NAME_BYTES_MAX || bytes_contain(name, '\0') ||
        !bytes_to_i64(text_of(queues, "perm"), &permissions) ||
        !bytes_to_i64(text_of(queues, "readQueueNums"), &reading) ||
        !bytes_to_i64(text_of(queues, "writeQueueNums"), &writing) ||
        (uint64_t)reading > ROUTE_QUEUES_MAX || (uint64_t)writing > ROUTE_QUEUES_MAX)
        return false;
    memcpy(broker->name, name.data, name.size);
    broker->read_queues = permissions & PERMISSION_READ ? (uint32_t)reading : 0;
    broker->write_queues = permissions & PERMISSION_WRITE ? (uint32_t)writing : 0;
    broker->takes_keys = !bytes_equal(text_of(queues, "takesKeys"), BYTES("false"));
    broker->takes_handles = bytes_equal(text_of(queues, "takesHandles"), BYTES("true"));
    return true;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct route_broker *)a)->name, ((const struct route_broker *)b)->name);
}

/* May leave a part of a route in `*parsed` when it fails. */
static enum due_status read_route(struct json_value root, struct connections *connections,
                                  struct route **parsed)
{
    struct json_value all_queues = json_value_member(root, "queueDatas");
    struct json_value brokers = json_value_member(root, "brokerDatas");
    size_t count = json_value_count(all_queues);
    if (!json_value_is_array(all_queues) || count > ROUTE_BROKERS_MAX)
        return DUE_DAMAGED;

    struct route *route = *parsed = calloc(1, sizeof(*route) + count * sizeof(route->brokers[0]));
    if (!route)
        return DUE_SYSTEM;
    size_t total = 0;
    JSON_VALUE_EACH (queues, all_queues) {
        struct route_broker *broker = &route->brokers[route->broker_count++];
        bool valid = read_queues(queues, broker);
        total += max_u64(broker->read_queues, broker->write_queues);
        if (!valid || total > ROUTE_QUEUES_MAX)
            return DUE_DAMAGED;
        if (!find_master(brokers, broker, connections))
            return DUE_SYSTEM;
    }
    qsort(route->brokers, count, sizeof(route->brokers[0]), compare_names);
    return DUE_OK;
}

enum due_status route_parse(struct bytes body, struct connections *connections,
                            struct route **route)
{
    struct json_document document;
    struct json_value root;
    *route = NULL;
    enum due_status status = json_document_init(&document, body, &root)
                                 ? read_route(root, connections, route)
                                 : DUE_SYSTEM;
    json_document_deinit(&document);
    if (status != DUE_OK) {
        free(*route);
        *route = NULL;
    }
    return status;
}

const struct route_broker *route_find(const struct route *route, const char *name)
{
    for (size_t i = 0; i < route->broker_count; i++)
        if (strcmp(route->brokers[i].name, name) == 0)
            return &route->brokers[i];
    return NULL;
}

static void write_lookup(struct call *call, struct frame_writer *writer)
{
    frame_add_text(writer, BYTES("topic"),
                   CONTAINER_OF(call, struct lookup, namesrv_request.call)->topic);
    frame_add_text(writer, BYTES("takesHandles"), "true"); /* it understands that member */
}

static void on_route(struct namesrv_request *namesrv_request, const struct frame *response,
                     const struct due_error *error)
{
    struct lookup *lookup = CONTAINER_OF(namesrv_request, struct lookup, namesrv_request);
    struct due_error own_error;
    error = call_error(&namesrv_request->call, response, error, &own_error);
    if (error) {
        own_error = error_of_read(error);
        lookup->done(lookup, NULL, &own_error);
        return;
    }
    struct route *route;
    enum due_status status =
        route_parse(response->body, namesrv_request->servers->connections, &route);
    name_servers_query_peers(namesrv_request->servers, namesrv_request->call.connection);
    for (size_t i = 0; route && i < route->broker_count; i++)
        if (route->brokers[i].master)
            name_servers_learn(namesrv_request->servers, route->brokers[i].master);
    if (status == DUE_SYSTEM)
        fail_memory(&own_error);
    else if (status != DUE_OK)
        fail(&own_error, DUE_DAMAGED,
             "the route from %s is malformed, or has over %d brokers or %d queues",
             connection_address(namesrv_request->call.connection), ROUTE_BROKERS_MAX,
             ROUTE_QUEUES_MAX);
    lookup->done(lookup, route, route ? NULL : &own_error);
}

void lookup_start(struct lookup *lookup, struct due_client *client, const char *topic)
{
    lookup->topic = topic;
    lookup->namesrv_request.call.code = REQUEST_ROUTE;
    lookup->namesrv_request.call.write = write_lookup;
    lookup->namesrv_request.done = on_route;
    namesrv_request_start(&lookup->namesrv_request, &client->name_servers,
                          loop_now_ms() + BACKGROUND_TIMEOUT_MS);
}
