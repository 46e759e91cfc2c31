/* status.c: duectl status. */
#include "client/duectl/commands.h"
#include "client/duectl/rpc/admin.h"
#include "client/duectl/rpc/merge.h"
#include "client/duectl/timers/backlog.h"
#include "proto/remoting/codes.h"

static const struct column lines[] = {
    {"Broker", "brokerName", CELL_TEXT},
    {"Cluster", "cluster", CELL_TEXT},
    {"Version", "version", CELL_TEXT},
    {"I/O", "io", CELL_TEXT},
    {"Uptime", "uptimeMs", CELL_DURATION},
    {"Connections", "connections", CELL_COUNT},
    {"Topics", "topics", CELL_COUNT},
    {"Groups", "groups", CELL_COUNT},
    {"Timers pending", "timers.pending", CELL_COUNT},
    {"  in memory", "window.timers", CELL_COUNT},
    {"Timers accepted", "timers.accepted", CELL_COUNT},
    {"  finished", "timers.finished", CELL_COUNT},
    {"  cancelled", "timers.cancelled", CELL_COUNT},
    {"  replaced", "timers.replaced", CELL_COUNT},
    {"  expired", "timers.expired", CELL_COUNT},
    {"  dropped", "timers.dropped", CELL_COUNT},
    {"Disk", "disk.state", CELL_TEXT},
    {"  free", "disk.freeBytes", CELL_SIZE},
    {"  damaged segments", "disk.damagedSegments", CELL_COUNT},
    {0},
};

static const struct column broker_columns[] = {
    {"BROKER", "brokerName", CELL_TEXT},
    {"VERSION", "version", CELL_TEXT},
    {"UPTIME", "uptimeMs", CELL_DURATION},
    {"CONNECTIONS", "connections", CELL_COUNT},
    {"TOPICS", "topics", CELL_COUNT},
    {"PENDING", "timers.pending", CELL_COUNT},
    {"DISK", "disk.state", CELL_TEXT},
    {"FREE", "disk.freeBytes", CELL_SIZE},
    {0},
};

static const struct column total_lines[] = {
    {"Timers pending", "pending", CELL_COUNT}, {"Timers accepted", "accepted", CELL_COUNT},
    {"  finished", "finished", CELL_COUNT},    {"  cancelled", "cancelled", CELL_COUNT},
    {"  replaced", "replaced", CELL_COUNT},    {"  expired", "expired", CELL_COUNT},
    {"  dropped", "dropped", CELL_COUNT},      {0},
};

static void print_one(json_t *broker, bool json)
{
    if (json)
        json_print(json_incref(broker));
    else
        table_print_one(lines, broker);
}

static void print_several(const struct invocation *invocation, json_t *brokers)
{
    json_t *timers = json_object();
    for (size_t i = 0; i < json_array_size(brokers); i++)
        merge_object(timers, json_at(json_array_get(brokers, i), "timers"));
    if (invocation->json) {
        backlog_end_output(invocation,
                           json_pack("{s:O, s:O}", "brokers", brokers, "timers", timers));
    } else {
        table_print(broker_columns, brokers);
        putchar('\n');
        table_print_one(total_lines, timers);
        backlog_end_output(invocation, NULL);
    }
    json_decref(timers);
}

static enum due_status fetch_all(struct masters *masters, json_t *brokers, struct due_error *error)
{
    ARRAY_EACH (group, masters) {
        json_t *broker;
        DUE_TRY(admin_fetch(masters, group, REQUEST_DUE_STATUS, NULL, 0, &broker, error));
        json_array_append_new(brokers, broker);
    }
    return DUE_OK;
}

enum due_status run_status(struct invocation *invocation, struct due_error *error)
{
    DUE_TRY(invocation_find_masters(invocation, error));
    json_t *brokers = json_array();
    enum due_status status = fetch_all(&invocation->masters, brokers, error);
    if (status == DUE_OK && json_array_size(brokers) == 1)
        print_one(json_array_get(brokers, 0), invocation->json);
    else if (status == DUE_OK)
        print_several(invocation, brokers);
    json_decref(brokers);
    return status;
}
