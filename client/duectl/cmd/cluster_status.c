/* cluster_status.c: duectl cluster status. */
#include <inttypes.h>

#include "base/units.h"
#include "client/duectl/commands.h"
#include "client/duectl/output/table.h"
#include "client/duectl/output/text.h"
#include "client/duectl/rpc/node_command.h"

static const struct column columns[] = {
    {"BROKER", "brokerName", CELL_TEXT}, {"ADDRESS", "address", CELL_TEXT},
    {"NODE", "node", CELL_TEXT},         {"ROLE", "role", CELL_TEXT},
    {"EPOCH", "epoch", CELL_COUNT},      {"IN-SYNC", "inSync", CELL_TEXT},
    {"LAG", "lagBytes", CELL_SIZE},      {"PENDING", "pending", CELL_COUNT},
    {"OVERDUE", "overdue", CELL_COUNT},  {0},
};

/* The master's view decides which nodes are in sync, and lag is measured from the end of its
 * log. */
static void compare_with_master(json_t *node, json_t *master)
{
    json_t *member = node_member(master, node_text(node, "node"));
    if (member && node != master)
        json_object_set(node, "inSync", json_object_get(member, "inSync"));
    if (master && node_says(node, "reachable")) {
        uint64_t lag = minus_u64(json_count_at(master, "synced"), json_count_at(node, "synced"));
        json_object_set_new(node, "lagBytes", json_integer((json_int_t)lag));
    }
}

static json_t *row_of(json_t *node)
{
    json_t *row = json_copy(node);
    json_t *in_sync = json_object_get(node, "inSync");
    if (in_sync)
        json_object_set_new(row, "inSync", json_string(json_is_true(in_sync) ? "yes" : "no"));
    if (!node_says(node, "reachable"))
        json_object_set_new(row, "role", json_string("unreachable"));
    return row;
}

static void add_note(struct buffer *notes, json_t *node, const char *text)
{
    buffer_printf(notes, "%s: ", node_text(node, "address"));
    text_append(notes, bytes_of_text(text));
    buffer_printf(notes, "\n");
}

/* Each master tells of its own group. */
static void add_move_note(struct buffer *notes, json_t *node)
{
    json_t *moves = json_object_get(node, "moves");
    size_t index;
    json_t *group;
    json_array_foreach (json_object_get(moves, "groups"), index, group) {
        if (!node_says(moves, "active") ||
            !node_is(group, "brokerName", node_text(node, "brokerName")))
            continue;
        const char *obstacle = node_text(group, "waitsFor");
        struct buffer text = {0};
        buffer_printf(&text,
                      "%s, with %" PRIu64 " topics left; has given %" PRIu64
                      " timers and taken %" PRIu64 "%s%s",
                      node_is(group, "state", "draining") ? "draining" : "rebalancing",
                      json_count_at(group, "topicsLeft"), json_count_at(group, "given"),
                      json_count_at(group, "taken"), obstacle[0] ? "; waiting: " : "", obstacle);
        add_note(notes, node, (const char *)text.data);
        buffer_deinit(&text);
    }
}

static void add_notes(struct buffer *notes, json_t *node)
{
    if (node_is(node, "role", "master") && !node_says(node, "serving"))
        add_note(notes, node, "not taking sends");
    if (node_text(node, "trouble")[0])
        add_note(notes, node, node_text(node, "trouble"));
    if (node_is(node, "role", "master"))
        add_move_note(notes, node);
    if (json_object_get(node, "snapshot"))
        buffer_printf(notes, "%s: receiving a snapshot, %s of about %s\n",
                      node_text(node, "address"),
                      units_show_size(json_count_at(node, "snapshot.doneBytes")).text,
                      units_show_size(json_count_at(node, "snapshot.totalBytes")).text);
}

static void print_table(json_t *nodes)
{
    json_t *rows = json_array();
    struct buffer notes = {0};
    size_t index;
    json_t *node;
    json_array_foreach (nodes, index, node) {
        json_array_append_new(rows, row_of(node));
        add_notes(&notes, node);
    }
    table_print(columns, rows);
    if (notes.size)
        printf("\n%.*s", BYTES_ARG(buffer_bytes(&notes)));
    buffer_deinit(&notes);
    json_decref(rows);
}

static enum due_status show(struct node_command *command, struct due_error *error)
{
    (void)error;
    json_t *nodes = command->nodes;
    size_t index;
    json_t *node;
    json_array_foreach (nodes, index, node)
        compare_with_master(node, nodes_master(nodes, node_text(node, "brokerName")));
    json_array_foreach (nodes, index, node) {
        json_object_del(node, "nodes");
        json_object_del(node, "others");
    }
    if (command->invocation->json)
        json_print(json_incref(nodes));
    else
        print_table(nodes);
    return DUE_OK;
}

enum due_status run_cluster_status(struct invocation *invocation, struct due_error *error)
{
    return node_command_run(invocation, show, error);
}
