#include "proto/health/verdict.h"

#include <stdio.h>

const char *health_name(enum health health)
{
    static const char *const names[] = {"OK", "WARNING", "CRITICAL"};
    return names[health];
}

void verdict_add(struct verdict *verdict, enum health health, const char *where, const char *what)
{
    size_t place = health > verdict->health ? 0 : json_array_size(verdict->problems);
    json_array_insert_new(verdict->problems, place, json_pack("s++", where, ": ", what));
    verdict->health = health > verdict->health ? health : verdict->health;
}

static void add_count(struct verdict *verdict, json_t *node, const char *name, const char *noun)
{
    json_int_t count = node_number(node, name);
    char what[64];
    (void)snprintf(what, sizeof(what), "%" JSON_INTEGER_FORMAT " %s%s", count, noun,
                   count == 1 ? "" : "s");
    if (count)
        verdict_add(verdict, HEALTH_WARNING, node_text(node, "address"), what);
}

static void examine_node(struct verdict *verdict, json_t *node, json_t *master)
{
    const char *address = node_text(node, "address");
    json_t *member = node_member(master, node_text(node, "node"));
    size_t index;
    json_t *issue;
    json_array_foreach (json_object_get(node, "issues"), index, issue)
        verdict_add(verdict, node_says(issue, "critical") ? HEALTH_CRITICAL : HEALTH_WARNING,
                    address, node_text(issue, "text"));
    /* An unreachable node has the member "trouble" and no "issues". */
    if (index == 0 && node_text(node, "trouble")[0])
        verdict_add(verdict, HEALTH_WARNING, address, node_text(node, "trouble"));
    else if (member && !node_says(member, "inSync"))
        verdict_add(verdict, HEALTH_WARNING, address, "not in sync");
    if (node_says(node, "reachable") && !node_is(node, "disk", "ok"))
        verdict_add(verdict, node == master ? HEALTH_CRITICAL : HEALTH_WARNING, address,
                    "the disk is nearly full");
    add_count(verdict, node, "damagedSegments", "damaged segment");
    if (node == master)
        add_count(verdict, node, "overdue", "overdue timer");
}

struct verdict verdict_of(json_t *nodes)
{
    struct verdict verdict = {.problems = json_array()};
    const char *group = "";
    size_t index;
    json_t *node;
    json_array_foreach (nodes, index, node) {
        json_t *master = nodes_master(nodes, node_text(node, "brokerName"));
        if (!node_is(node, "brokerName", group)) {
            group = node_text(node, "brokerName");
            verdict.pending += node_number(master, "pending");
            if (group[0] && !node_says(master, "serving"))
                verdict_add(&verdict, HEALTH_CRITICAL, group, "no master takes sends");
        }
        examine_node(&verdict, node, master);
    }
    return verdict;
}
