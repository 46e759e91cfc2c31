/* group.c: duectl group list, show and delete. */
#include "base/units.h"
#include "client/duectl/commands.h"
#include "client/duectl/rpc/collection.h"
#include "proto/remoting/codes.h"

static const struct column list_columns[] = {
    {"GROUP", "name", CELL_TEXT},
    {"ONLINE", "online", CELL_COUNT},
    {"LAG", "lag", CELL_COUNT},
    {"DEAD", "deadLetters", CELL_COUNT},
    {0},
};

static const struct column lines[] = {
    {"Group", "name", CELL_TEXT},
    {"Online", "online", CELL_COUNT},
    {"Lag", "lag", CELL_COUNT},
    {"Oldest waiting", "oldestWaitingMs", CELL_DURATION},
    {"Unacknowledged", "unacknowledged", CELL_COUNT},
    {"Retrying", "retrying", CELL_COUNT},
    {"Dead letters", "deadLetters", CELL_COUNT},
    {"Expired", "expired", CELL_COUNT},
    {"Held past retention", "held", CELL_COUNT},
    {"Dropped", "dropped", CELL_COUNT},
    {"Retry limit", "retries", CELL_COUNT},
    {"Back-off", "backoff", CELL_TEXT},
    {"State", "state", CELL_TEXT},
    {0},
};

static const struct column member_columns[] = {
    {"MEMBER", "clientId", CELL_TEXT},
    {"ADDRESS", "address", CELL_TEXT},
    {0},
};

static const struct column subscription_columns[] = {
    {"SUBSCRIPTION", "topic", CELL_TEXT},
    {"TAGS", "expression", CELL_TEXT},
    {0},
};

static const struct column queue_columns[] = {
    {"BROKER", "brokerName", CELL_TEXT}, /* left out if there is only one */
    {"TOPIC", "topic", CELL_TEXT},       {"QUEUE", "queue", CELL_COUNT},
    {"COMMITTED", "offset", CELL_COUNT}, {"NEXT OFFSET", "maxOffset", CELL_COUNT},
    {"LAG", "lag", CELL_COUNT},          {0},
};

enum due_status run_group_list(struct invocation *invocation, struct due_error *error)
{
    return collection_print(invocation, &group_collection, list_columns, error);
}

static void print_section(const struct column *columns, json_t *rows)
{
    if (json_array_size(rows) == 0)
        return;
    putchar('\n');
    table_print(columns, rows);
}

/* Dead letters have their own line, and are no lag. */
static void remove_dead_queues(json_t *queues)
{
    for (size_t i = json_array_size(queues); i-- > 0;)
        if (json_is_true(json_at(json_array_get(queues, i), "dead")))
            json_array_remove(queues, i);
}

enum due_status run_group_show(struct invocation *invocation, struct due_error *error)
{
    json_t *group;
    DUE_TRY(collection_fetch_one(invocation, &group_collection, invocation->arguments[0], &group,
                                 error));
    if (invocation->json) {
        json_print(group);
        return DUE_OK;
    }
    json_object_set_new(group, "state",
                        json_string(json_is_true(json_at(group, "paused")) ? "paused" : "active"));
    json_object_set_new(
        group, "backoff",
        json_sprintf("%s to %s", units_show_duration(json_count_at(group, "backoffMs")).text,
                     units_show_duration(json_count_at(group, "backoffMaxMs")).text));
    table_print_one(lines, group);
    print_section(member_columns, json_at(group, "members"));
    print_section(subscription_columns, json_at(group, "subscriptions"));
    remove_dead_queues(json_at(group, "queues"));
    print_section(&queue_columns[invocation->masters.count == 1], json_at(group, "queues"));
    json_decref(group);
    return DUE_OK;
}

enum due_status run_group_delete(struct invocation *invocation, struct due_error *error)
{
    const char *name = invocation->arguments[0];
    json_t *group;
    DUE_TRY(collection_fetch_one(invocation, &group_collection, name, &group, error));
    bool is_online = json_integer_value(json_at(group, "online")) > 0;
    json_decref(group);
    if (is_online) {
        fail(error, DUE_DENIED, "\"%s\" has members online, which would create it again", name);
        fail_hint(error, "stop them first; \"duectl group show\" lists them");
        return DUE_DENIED;
    }
    const struct field fields[] = {
        {BYTES("groupName"), bytes_of_text(name)},
        {BYTES("cleanOffset"), BYTES("true")},
    };
    DUE_TRY(admin_change(invocation, REQUEST_DELETE_GROUP, fields, COUNT_OF(fields), error));

    if (invocation->json)
        json_print(json_pack("{s:s, s:b}", "name", name, "deleted", true));
    else
        printf("Deleted group %s\n", name);
    return DUE_OK;
}
