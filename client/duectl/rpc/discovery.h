/* discovery.h: finds all nodes. It asks the nodes in -n for their state, then every node that a
 * response names. A node that does not answer within 2 s counts as unreachable. */
#pragma once

#include "client/duectl/output/json.h"
#include "client/duectl/rpc/node_rpc.h"
#include "proto/health/nodes.h"

/* Fills the array `nodes`, as nodes.h describes it. "address" is the address at which a node was
 * asked. Fails if no node answers. */
enum due_status discovery_run(struct node_client *client, const char *name_servers, json_t *nodes,
                              struct due_error *error);

/* Asks one node. Gives a new reference, or NULL. */
json_t *discovery_query(struct node_client *client, const char *address);

/* The master of `group` or, if that is NULL, of the only broker group. */
enum due_status discovery_choose_master(json_t *nodes, const char *group, json_t **master,
                                        struct due_error *error);
