/* nodes.h: reads a list of nodes. That is a JSON array with an object for each node:
 *
 *   reachable:    its response to REQUEST_DUE_CLUSTER, with "reachable":true
 *   unreachable:  what other nodes report of it, "reachable":false, and the error in "trouble" */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <string.h>

/* Keeps `nodes` sorted by broker group and address, and adds a reference to `node`. */
void nodes_insert(json_t *nodes, json_t *node);

/* The broker group's master: NULL if none answered, or if another node knows of a later epoch. */
json_t *nodes_master(json_t *nodes, const char *group);

/* The entry in `node`'s list of its broker group for the address or node id `name`; NULL if
 * there is none. If two entries have that address, the one that is in sync. */
json_t *node_member(json_t *node, const char *name);

/* The string member `name`; "" if there is none. */
const char *node_text(json_t *node, const char *name);

static inline bool node_is(json_t *node, const char *name, const char *value)
{
    return strcmp(node_text(node, name), value) == 0;
}

static inline bool node_says(json_t *node, const char *name)
{
    return json_is_true(json_object_get(node, name));
}

/* 0 if there is no such integer. */
static inline json_int_t node_number(json_t *node, const char *name)
{
    return json_integer_value(json_object_get(node, name));
}
