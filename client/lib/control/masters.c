#include "client/lib/control/masters.h"

#include <unistd.h>

#include "client/lib/json_reader.h"
#include "proto/remoting/codes.h"

enum {
    PAUSE_MS = 50
};

/* A name server's list of broker groups. */
struct cluster_info {
    struct response_copy answer;
    struct json_document document;
    struct json_value groups; /* an object, by name */
};

/* `table` starts zeroed, and needs cluster_info_deinit also after a failure. */
static enum due_status fetch_cluster_info(struct due_client *client, struct cluster_info *table,
                                          struct due_error *error)
{
    if (client_request(client, REQUEST_CLUSTER_INFO, NULL, 0, &table->answer, error) != DUE_OK) {
        *error = error_of_read(error);
        return fail_because(error, error, "cannot find the broker groups");
    }
    struct json_value root;
    if (!json_document_init(&table->document, buffer_bytes(&table->answer.body), &root))
        return fail_memory(error);
    table->groups = json_value_member(root, "brokerAddrTable");
    return DUE_OK;
}

static void cluster_info_deinit(struct cluster_info *table)
{
    json_document_deinit(&table->document);
    response_copy_deinit(&table->answer);
}

static void read_master(struct masters_group *group, struct json_value table)
{
    struct json_value nodes =
        json_value_member(json_value_member(table, group->name), "brokerAddrs");
    struct bytes address = json_value_text(json_value_member(nodes, "0"));
    if (!dial_can_reach(address))
        address = BYTES("");
    (void)snprintf(group->master, sizeof(group->master), "%.*s", BYTES_ARG(address));
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct masters_group *)a)->name, ((const struct masters_group *)b)->name);
}

static enum due_status read_groups(struct masters *masters, struct json_value table,
                                   struct due_error *error)
{
    if (json_value_count(table) == 0)
        return fail(error, DUE_UNAVAILABLE, "the name server lists no broker group");
    size_t count = 0;
    JSON_VALUE_EACH (key, table) {
        struct bytes name = json_value_text(key);
        if (count == ROUTE_BROKERS_MAX || name.size > BROKER_NAME_BYTES_MAX)
            return fail(error, DUE_DAMAGED,
                        "the name server lists over %d broker groups, or a name of over %d bytes",
                        ROUTE_BROKERS_MAX, BROKER_NAME_BYTES_MAX);
        struct masters_group *group = &masters->items[count++];
        (void)snprintf(group->name, sizeof(group->name), "%.*s", BYTES_ARG(name));
        read_master(group, table);
    }
    masters->count = count;
    qsort(masters->items, masters->count, sizeof(masters->items[0]), compare_names);
    return DUE_OK;
}

enum due_status masters_find(struct masters *masters, struct due_client *client,
                             struct due_error *error)
{
    struct cluster_info table = {0};
    masters->client = client;
    masters->met_move = false;
    enum due_status status = fetch_cluster_info(client, &table, error);
    if (status == DUE_OK)
        status = read_groups(masters, table.groups, error);
    cluster_info_deinit(&table);
    return status;
}

struct masters_group *masters_group_named(struct masters *masters, struct bytes name)
{
    ARRAY_EACH (group, masters)
        if (bytes_equal(bytes_of_text(group->name), name))
            return group;
    return NULL;
}

/* Follows the redirect in `refused`, or else asks a name server. False if none answers. */
static bool find_master_again(struct masters *masters, struct masters_group *group,
                              const struct response_copy *refused)
{
    if (refused->refusal.reason == REASON_NOT_MASTER && refused->redirect_address[0]) {
        memcpy(group->master, refused->redirect_address, sizeof(group->master));
        return true;
    }
    struct cluster_info table = {0};
    struct due_error ignored;
    client_rotate_name_server(masters->client);
    bool has_answer = fetch_cluster_info(masters->client, &table, &ignored) == DUE_OK;
    if (has_answer)
        read_master(group, table.groups);
    cluster_info_deinit(&table);
    return has_answer;
}

static enum due_status call_once(struct masters *masters, const struct masters_group *group,
                                 struct masters_request request, struct response_copy *answer,
                                 struct due_error *error)
{
    if (!group->master[0]) {
        answer->refusal = (struct refusal){0};
        return fail(error, DUE_UNAVAILABLE, "it has no master");
    }
    /* Several broker groups may have one address, which is a load balancer's. */
    struct field fields[FRAME_FIELDS_MAX] = {{BYTES("bname"), bytes_of_text(group->name)}};
    ASSERT(request.field_count < FRAME_FIELDS_MAX);
    for (size_t i = 0; i < request.field_count; i++)
        fields[i + 1] = request.fields[i];
    if (client_request_at(masters->client, group->master, request.code, fields,
                          request.field_count + 1, answer, error) == DUE_OK)
        return DUE_OK;
    if (!request.is_change)
        *error = error_of_read(error);
    return error->status;
}

/* A node that sends no reason may have refused because it is not the master. It did nothing, so
 * asking again is safe whatever the cause was. */
static bool missed_the_master(const struct due_error *error, struct refusal refusal)
{
    if (error->response_code == RESPONSE_UNAVAILABLE)
        return !refusal.has_reason || refusal.reason == REASON_NOT_MASTER;
    return error->retriable && !error->response_code;
}

/* A frozen master uses up the whole timeout, so a new master still gets one attempt after the
 * deadline. */
static enum due_status call_master(struct masters *masters, struct masters_group *group,
                                   struct masters_request request, struct response_copy *answer,
                                   struct due_error *error)
{
    uint64_t deadline_ms = loop_now_ms() + masters->client->timeout_ms;
    while (call_once(masters, group, request, answer, error) != DUE_OK) {
        struct masters_group before = *group;
        if (!missed_the_master(error, answer->refusal) ||
            !find_master_again(masters, group, answer))
            return error->status;
        if (loop_now_ms() >= deadline_ms)
            return strcmp(group->master, before.master) == 0
                       ? error->status
                       : call_once(masters, group, request, answer, error);
        usleep(PAUSE_MS * 1000);
    }
    return DUE_OK;
}

enum due_status masters_call(struct masters *masters, struct masters_group *group,
                             struct masters_request request, struct response_copy *answer,
                             struct due_error *error)
{
    struct response_copy unwanted = {0};
    answer = answer ? answer : &unwanted;
    enum due_status status = call_master(masters, group, request, answer, error);
    masters->met_move |= status == DUE_OK && answer->moving;
    response_copy_deinit(&unwanted);
    if (status == DUE_UNSUPPORTED)
        fail_hint(error, "this needs DueMQ; for RocketMQ, use its mqadmin");
    if (status != DUE_UNAVAILABLE && status != DUE_UNCERTAIN)
        return status;
    if (answer->refusal.reason == REASON_WRONG_GROUP)
        return status;
    fail_hint(error, "\"duectl cluster status\" shows its nodes");
    return fail_because(error, error, "the broker group \"%s\" did not %s the request",
                        bytes_show(bytes_of_text(group->name)).text,
                        status == DUE_UNCERTAIN ? "confirm" : "serve");
}

enum due_status masters_check_settled(const struct masters *masters, struct due_error *error)
{
    if (!masters->met_move)
        return DUE_OK;
    fail(error, DUE_UNCERTAIN, "timers are moving between broker groups, so some may be left out");
    fail_hint(error, "do it again when the rebalance or the drain has finished");
    return DUE_UNCERTAIN;
}
