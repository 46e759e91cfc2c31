#include "client/duectl/rpc/discovery.h"

#include "base/array.h"
#include "proto/remoting/codes.h"

enum {
    QUERY_TIMEOUT_MS = 2000,
    NODES_MAX = 1024,
};

struct node_query {
    struct node_rpc rpc;
    json_t *reported; /* owns the address */
};

struct discovery {
    struct node_client *client;
    ARRAY(struct node_query *) queries;
    json_t *answered; /* by node id */
    struct due_error first_error;
};

static struct node_rpc node_rpc_for(const char *address)
{
    return (struct node_rpc){
        .address = address, .code = REQUEST_DUE_CLUSTER, .timeout_ms = QUERY_TIMEOUT_MS};
}

/* NULL on failure. */
static json_t *await_answer(struct node_rpc *rpc, struct due_error *error)
{
    json_t *answer = NULL;
    if (node_rpc_await(rpc, error) == DUE_OK) {
        answer = json_loadb((const char *)rpc->answer.data, rpc->answer.size, 0, NULL);
        fail(error, DUE_DAMAGED, "the answer of %s names no role", rpc->address);
    }
    buffer_deinit(&rpc->answer);
    if (node_text(answer, "role")[0])
        return answer;
    json_decref(answer);
    return NULL;
}

json_t *discovery_query(struct node_client *client, const char *address)
{
    struct node_rpc rpc = node_rpc_for(address);
    struct due_error error;
    node_rpc_start(&rpc, client);
    return await_answer(&rpc, &error);
}

/* Takes `reported`, another node's description of a node, and queries that node unless that has
 * been done. */
static void add_node(struct discovery *discovery, json_t *reported)
{
    const char *address = node_text(reported, "address");
    bool known = json_object_get(discovery->answered, node_text(reported, "node")) != NULL;
    ARRAY_EACH (each, &discovery->queries) {
        if (strcmp((*each)->rpc.address, address) == 0) {
            json_object_update_missing((*each)->reported, reported);
            known = true;
        }
    }
    if (known || discovery->queries.count == NODES_MAX || !dial_can_reach(bytes_of_text(address))) {
        json_decref(reported);
        return;
    }
    struct node_query *query = NEW(struct node_query);
    *query = (struct node_query){node_rpc_for(address), reported};
    ARRAY_PUSH(&discovery->queries, query);
    node_rpc_start(&query->rpc, discovery->client);
}

static void learn_from(struct discovery *discovery, json_t *answer)
{
    size_t i;
    size_t j;
    json_t *item;
    json_t *address;
    json_array_foreach (json_object_get(answer, "nodes"), i, item)
        add_node(discovery,
                 json_pack("{s:s, s:s, s:s}", "brokerName", node_text(answer, "brokerName"), "node",
                           node_text(item, "node"), "address", node_text(item, "address")));
    json_array_foreach (json_object_get(answer, "others"), i, item)
        json_array_foreach (json_object_get(item, "addresses"), j, address)
            add_node(discovery, json_pack("{s:s, s:O}", "brokerName", node_text(item, "brokerName"),
                                          "address", address));
}

static void collect(struct discovery *discovery, struct node_query *query, json_t *nodes)
{
    struct due_error error;
    json_t *answer = await_answer(&query->rpc, &error);
    if (!answer) {
        if (discovery->first_error.status == DUE_OK)
            discovery->first_error = error_of_read(&error);
        fail_because(&error, &error, "unreachable");
        json_object_set_new(query->reported, "reachable", json_false());
        json_object_set_new(query->reported, "trouble", json_of_text(error.cause));
        nodes_insert(nodes, query->reported);
        return;
    }
    /* A node may be reached under several names. */
    if (!json_object_get(discovery->answered, node_text(answer, "node"))) {
        json_object_set(discovery->answered, node_text(answer, "node"), answer);
        json_object_set_new(answer, "address", json_of_text(query->rpc.address));
        json_object_set_new(answer, "reachable", json_true());
        nodes_insert(nodes, answer);
        learn_from(discovery, answer);
    }
    json_decref(answer);
}

static enum due_status add_node_list(struct discovery *discovery, const char *list,
                                     struct due_error *error)
{
    while (*list) {
        struct bytes address;
        DUE_TRY(dial_next_address(&list, &address, error));
        add_node(discovery, json_pack("{s:o}", "address", json_of_bytes(address)));
    }
    return discovery->queries.count ? DUE_OK
                                    : fail(error, DUE_INVALID, "the list of name servers is empty");
}

enum due_status discovery_run(struct node_client *client, const char *name_servers, json_t *nodes,
                              struct due_error *error)
{
    struct discovery discovery = {.client = client, .answered = json_object()};
    enum due_status status = add_node_list(&discovery, name_servers, error);
    for (size_t i = 0; i < discovery.queries.count; i++)
        collect(&discovery, discovery.queries.items[i], nodes);

    if (status == DUE_OK && json_object_size(discovery.answered) == 0) {
        status = fail_because(error, &discovery.first_error,
                              discovery.first_error.status == DUE_DENIED ? "no node lets us in"
                                                                         : "no node answers");
        if (status != DUE_DENIED)
            fail_hint(error, status == DUE_UNSUPPORTED
                                 ? "this command needs DueMQ; for RocketMQ, use its mqadmin"
                                 : "check the address in -n, and that the broker is running");
    }
    ARRAY_EACH (each, &discovery.queries) {
        json_decref((*each)->reported);
        free(*each);
    }
    free(discovery.queries.items);
    json_decref(discovery.answered);
    return status;
}

/* Lists the groups in `names`, and returns how many are `wanted`: all, if that is NULL. */
static size_t match_groups(json_t *nodes, const char *wanted, const char **match,
                           struct buffer *names)
{
    size_t count = 0;
    const char *last = "";
    size_t index;
    json_t *node;
    json_array_foreach (nodes, index, node) {
        if (node_is(node, "brokerName", last))
            continue;
        last = node_text(node, "brokerName");
        buffer_printf(names, "%s%s", names->size ? ", " : "", last);
        if (!wanted || strcmp(wanted, last) == 0) {
            *match = last;
            count++;
        }
    }
    return count;
}

enum due_status discovery_choose_master(json_t *nodes, const char *group, json_t **master,
                                        struct due_error *error)
{
    struct buffer names = {0};
    const char *match = "";
    size_t count = match_groups(nodes, group, &match, &names);
    *master = count == 1 ? nodes_master(nodes, match) : NULL;

    enum due_status status = DUE_OK;
    if (count == 0) {
        status = fail(error, DUE_NOT_FOUND, "there is no broker \"%s\", only %.*s",
                      group ? group : "", BYTES_ARG(buffer_bytes(&names)));
    } else if (count > 1) {
        status = fail(error, DUE_INVALID, "there are several brokers: %.*s",
                      BYTES_ARG(buffer_bytes(&names)));
        fail_hint(error, "choose one with --broker");
    } else if (!*master) {
        status = fail(error, DUE_UNAVAILABLE, "%s has no master that answers", match);
        fail_hint(error, "see \"duectl cluster status\"");
    }
    buffer_deinit(&names);
    return status;
}
