/* routes.c: the name server's requests. These bodies are written by hand, because old clients need
 * what is not quite JSON: a bare 0 as the master's id. The Go client also splits on punctuation, so
 * there are no spaces. Names have been checked, and need no escapes. */
#include "broker/ops/routes.h"

#include "broker/remoting/handlers.h"
#include "broker/remoting/report.h"

enum {
    /* Clients from 5.0.0 on get standard JSON. The Java clients just before it read both forms. */
    STANDARD_JSON_VERSION = 413,
    LIBDUEMQ_0_1_VERSION = 513,
};

/* `quote` goes around the id of a node: 0 for the master, 1 for a slave. */
static void write_broker(struct buffer *out, const char *cluster, const struct route_entry *entry,
                         const char *quote)
{
    struct address address = ip_is_set(entry->master.ip) ? entry->master : entry->slave;
    buffer_printf(out, "{\"brokerAddrs\":{");
    if (ip_is_set(address.ip))
        buffer_printf(out, "%s%d%s:\"%s\"", quote, ip_is_set(entry->master.ip) ? 0 : 1, quote,
                      address_show(address).text);
    buffer_printf(out, "},\"brokerName\":\"%.*s\",\"cluster\":\"%s\",\"enableActingMaster\":false}",
                  BYTES_ARG(entry->broker_name), cluster);
}

static void write_queues(struct buffer *out, const struct route_entry *entry, bool any_drained)
{
    buffer_printf(out,
                  "{\"brokerName\":\"%.*s\",\"perm\":%u,\"readQueueNums\":%u,%s%s"
                  "\"topicSysFlag\":0,\"writeQueueNums\":%u}",
                  BYTES_ARG(entry->broker_name), entry->config.permissions,
                  entry->config.read_queues, entry->takes_keys ? "" : "\"takesKeys\":false,",
                  any_drained && !entry->draining ? "\"takesHandles\":true," : "",
                  entry->config.write_queues);
}

/* Some clients fail on a broker without an address, so such a group is only in `queueDatas`, where
 * libduemq still needs it to place keys. */
static void reply_route(struct reply_target to, const struct topic_route *route, const char *quote)
{
    struct buffer *out = report_begin(to);
    buffer_printf(out, "{\"brokerDatas\":[");
    for (size_t i = 0; i < route->count; i++) {
        if (!ip_is_set(route->entries[i].master.ip) && !ip_is_set(route->entries[i].slave.ip))
            continue;
        report_separate(out);
        write_broker(out, route->cluster, &route->entries[i], quote);
    }
    buffer_printf(out, "],\"filterServerTable\":{},\"queueDatas\":[");
    for (size_t i = 0; i < route->count; i++) {
        report_separate(out);
        write_queues(out, &route->entries[i], route->any_drained);
    }
    buffer_printf(out, "]}");
    report_send(to);
}

static void encode_route(const struct op_caller *caller, const void *result, uint64_t wait_position)
{
    reply_route(reply_to(caller, wait_position), result, "");
}

static void encode_standard_route(const struct op_caller *caller, const void *result,
                                  uint64_t wait_position)
{
    reply_route(reply_to(caller, wait_position), result, "\"");
}

/* libduemq 0.1.0 sends a request by handle only to a writable group of the name in the handle. */
static void encode_route_for_handles(const struct op_caller *caller, const void *result,
                                     uint64_t wait_position)
{
    struct topic_route route = *(const struct topic_route *)result;
    route.count += route.drained_count;
    for (size_t i = 0; i < route.count; i++)
        route.entries[i].config.permissions |= route.entries[i].draining ? PERMISSION_WRITE : 0;
    encode_standard_route(caller, &route, wait_position);
}

enum status handle_route(struct request *request, struct error *error)
{
    if (request->frame->version == LIBDUEMQ_0_1_VERSION &&
        bytes_equal(request->frame->language, BYTES("OTHER")) &&
        !request_flag(request, "takesHandles"))
        return request_run(request, &request->head, encode_route_for_handles, error);
    bool standard = request->frame->version >= STANDARD_JSON_VERSION ||
                    request_flag(request, "acceptStandardJsonOnly");
    return request_run(request, &request->head, standard ? encode_standard_route : encode_route,
                       error);
}

static void encode_cluster_info(const struct op_caller *caller, const void *result,
                                uint64_t wait_position)
{
    const struct topic_route *route = result;
    struct reply_target to = reply_to(caller, wait_position);
    struct buffer *out = report_begin(to);
    buffer_printf(out, "{\"brokerAddrTable\":{");
    for (size_t i = 0; i < route->count; i++) {
        buffer_printf(out, "%s\"%.*s\":", i ? "," : "", BYTES_ARG(route->entries[i].broker_name));
        write_broker(out, route->cluster, &route->entries[i], "");
    }
    buffer_printf(out, "},\"clusterAddrTable\":{\"%s\":[", route->cluster);
    for (size_t i = 0; i < route->count; i++)
        buffer_printf(out, "%s\"%.*s\"", i ? "," : "", BYTES_ARG(route->entries[i].broker_name));
    buffer_printf(out, "]}}");
    report_send(to);
}

enum status handle_cluster_info(struct request *request, struct error *error)
{
    return request_run(request, &request->head, encode_cluster_info, error);
}

static void encode_topic_list(const struct op_caller *caller, const void *result,
                              uint64_t wait_position)
{
    const struct topic_configs *list = result;
    struct reply_target to = reply_to(caller, wait_position);
    struct buffer *out = report_begin(to);
    buffer_printf(out, "{\"topicList\":[\"" DEFAULT_TOPIC "\"");
    ARRAY_EACH (topic, &list->topics)
        buffer_printf(out, ",\"%.*s\"", BYTES_ARG(topic->name));
    buffer_printf(out, "]}");
    report_send(to);
}

enum status handle_topic_list(struct request *request, struct error *error)
{
    return request_run(request, &request->head, encode_topic_list, error);
}
