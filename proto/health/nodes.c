#include "proto/health/nodes.h"

#include <strings.h>

#include "base/array.h"

const char *node_text(json_t *node, const char *name)
{
    const char *text = json_string_value(json_object_get(node, name));
    return text ? text : "";
}

json_t *node_member(json_t *node, const char *name)
{
    size_t index;
    json_t *member;
    json_t *found = NULL;
    json_array_foreach (json_object_get(node, "nodes"), index, member)
        if ((node_is(member, "address", name) ||
             strcasecmp(node_text(member, "node"), name) == 0) &&
            !node_says(found, "inSync"))
            found = member;
    return found;
}

static int compare_nodes(json_t *one, json_t *other)
{
    int order = strcmp(node_text(one, "brokerName"), node_text(other, "brokerName"));
    return order ? order : strverscmp(node_text(one, "address"), node_text(other, "address"));
}

void nodes_insert(json_t *nodes, json_t *node)
{
    size_t place;
    BISECT(place, 0, json_array_size(nodes), compare_nodes(json_array_get(nodes, place), node) > 0);
    json_array_insert(nodes, place, node);
}

static json_int_t epoch_of(json_t *node)
{
    return node_number(node, "epoch");
}

json_t *nodes_master(json_t *nodes, const char *group)
{
    json_t *latest = NULL;
    size_t index;
    json_t *node;
    json_array_foreach (nodes, index, node)
        if (node_is(node, "brokerName", group) &&
            (!latest || epoch_of(node) > epoch_of(latest) ||
             (epoch_of(node) == epoch_of(latest) && node_is(node, "role", "master"))))
            latest = node;
    return node_is(latest, "role", "master") ? latest : NULL;
}
