/* cluster_report.c: this node's role, the other nodes and broker groups, and its health issues. */
#include "broker/cluster/remote_group.h"
#include "broker/core/topics.h"
#include "broker/ops/handlers.h"
#include "broker/ops/json_report.h"
#include "broker/ops/moves.h"

enum {
    OVERDUE_MS = 1000,
    OVERDUE_JOBS_MAX = 4
};

static json_t *describe_node(const struct replica_set *replica_set, struct node node)
{
    return json_pack("{sssssbsb}", "node", id_show(node.id).text, "address",
                     address_show(node.address).text, "master",
                     !replica_set || node.id == replica_set->master, "inSync",
                     !replica_set || node.in_sync);
}

static json_t *describe_nodes(const struct cluster *cluster, struct node self)
{
    const struct replica_set *replica_set = &cluster->node_state.replica_set;
    json_t *nodes = json_array();
    for (size_t i = 0; i < replica_set->count; i++)
        json_array_append_new(nodes, describe_node(replica_set, replica_set->nodes[i]));
    if (!replica_set_find(replica_set, self.id))
        json_array_append_new(
            nodes, describe_node(cluster->role == ROLE_ALONE ? NULL : replica_set, self));
    return nodes;
}

static json_t *describe_others(const struct topology *topology)
{
    json_t *others = json_array();
    TOPOLOGY_EACH (group, topology) {
        const struct replica_set *replica_set = remote_group_replica_set(group);
        json_t *addresses = json_array();
        for (size_t i = 0; i < replica_set->count; i++)
            json_array_append_new(addresses,
                                  json_string(address_show(replica_set->nodes[i].address).text));
        json_array_append_new(
            others, json_pack("{ssso}", "brokerName", group->name, "addresses", addresses));
    }
    return others;
}

/* "trouble" repeats the text of the first. */
static void add_health_issues(json_t *body, const struct health_issues *health)
{
    json_t *issues = json_array();
    for (enum health_issue issue = 0; issue < HEALTH_ISSUE_COUNT; issue++) {
        const struct health_issue_type *type = &health_issue_types[issue];
        const struct error *reason = health_issue_reason(health, issue);
        if (!reason)
            continue;
        json_t *text = json_of_bytes(bytes_of_text(error_line(reason).text));
        if (json_array_size(issues) == 0)
            json_object_set(body, "trouble", text);
        json_array_append_new(issues, json_pack("{sssbso}", "name", type->name, "critical",
                                                type->critical, "text", text));
    }
    json_object_set_new(body, "issues", issues);
}

static enum status answer_report(const struct op_call *call, uint64_t overdue, uint64_t held)
{
    const struct cluster *cluster = call->ops->cluster;
    const struct node_state *node_state = &cluster->node_state;
    const struct catalog *catalog = core_catalog(call->core);
    struct store_figures store = core_store_figures(call->core);
    struct node self = node_state_node(node_state);
    self.address = address_or(self.address, call->caller.session->local);
    const char *mode = cluster->role == ROLE_ALONE ? "alone" : "manual";

    json_t *body =
        json_pack("{sssssssssssssbsb}", "cluster", node_state->settings->cluster, "brokerName",
                  node_state->settings->broker_name, "mode", node_state->elects ? "etcd" : mode,
                  "node", id_show(self.id).text, "address", address_show(self.address).text, "role",
                  cluster->role == ROLE_SLAVE ? "slave" : "master", "serving",
                  core_serving(call->core), "inSync", self.in_sync || cluster->role == ROLE_ALONE);
    report_set_count(body, "epoch", node_state->replica_set.epoch);
    report_set_count(body, "formatLevel", catalog_format_level(catalog));
    json_object_set_new(body, "resendIds",
                        json_boolean(core_format_level(call->core) >= FORMAT_LEVEL_2));
    report_set_count(body, "committed", store.committed);
    report_set_count(body, "synced", store.synced);
    report_set_count(body, "pending", timer_counts_pending(&catalog->client_totals));
    report_set_count(body, "overdue", overdue);
    report_set_count(body, "held", held);
    json_object_set_new(
        body, "disk",
        json_string(disk_state_name(backpressure_disk_state(&call->core->backpressure))));
    report_set_count(body, "damagedSegments", store.damaged_segments);
    json_object_set_new(body, "nodes", describe_nodes(cluster, self));
    json_object_set_new(body, "others", describe_others(&call->core->topology));
    json_object_set_new(body, "moves", moves_report(call->core));

    add_health_issues(body, &call->core->health);
    const struct snapshot_receiver *receiver = &cluster->slave_role.snapshot_receiver;
    if (receiver->unpack) {
        json_t *snapshot = json_object();
        report_set_count(snapshot, "doneBytes", receiver->progress.done_bytes);
        report_set_count(snapshot, "totalBytes", receiver->progress.total_bytes);
        json_object_set_new(body, "snapshot", snapshot);
    }
    return op_answer_json(call, body);
}

struct overdue {
    struct op_job job;
    uint64_t before_ms;
    bool only_held; /* no other topic has any */
    uint64_t count;
    uint64_t held; /* those that wait for a pause or a rate, which are not in `count` */
};

/* The report is needed most when the disk fails, so a failure only ends the count early. */
static enum status count_overdue(struct job *job, const struct job_tools *tools,
                                 struct error *error)
{
    struct overdue *overdue = CONTAINER_OF(job, struct overdue, job.job);
    HASH_EACH (topic, tools->timers->catalog->topics) {
        struct timer_tally tally = {.edge_count = 1, .edges_ms = {overdue->before_ms}};
        bool holds = topic_holds_timers(topic);
        if (topic->internal || timer_counts_pending(&topic->counts) == 0 ||
            (overdue->only_held && !holds))
            continue;
        if (timers_count(tools->timers, topic->id, &tally, error) != STATUS_OK)
            break;
        /* Timers that have just been released get as long as any others. */
        bool excused = holds || topic_held_until_ms(topic, overdue->before_ms + OVERDUE_MS) >=
                                    overdue->before_ms;
        *(excused ? &overdue->held : &overdue->count) += (uint64_t)tally.counts[0];
    }
    return STATUS_OK;
}

static enum status finish_overdue(struct op_job *job, struct error *error)
{
    (void)error;
    struct ops *ops = job->call.ops;
    ops->overdue_count = CONTAINER_OF(job, struct overdue, job)->count;
    ops->held_count = CONTAINER_OF(job, struct overdue, job)->held;
    ops->overdue_jobs--;
    return answer_report(&job->call, ops->overdue_count, ops->held_count);
}

/* Counting overdue timers reads the disk, so it is done only if there may be some, and for only a
 * few requests at a time. */
enum status op_cluster(struct op_call *call, struct error *error)
{
    (void)error;
    struct core *core = call->core;
    struct ops *ops = call->ops;
    uint64_t before_ms = clock_wall_ms(core->clock) - OVERDUE_MS;
    bool only_held = core->serve_state != SERVE_NO_QUORUM &&
                     !window_reaches_back(&core->window, before_ms, false);
    if (only_held && !window_reaches_back(&core->window, before_ms, true))
        return answer_report(call, 0, 0);
    if (ops->overdue_jobs == OVERDUE_JOBS_MAX || core_stopping(core))
        return answer_report(call, ops->overdue_count, ops->held_count);

    struct overdue *overdue = NEW(struct overdue);
    overdue->job = (struct op_job){.job = {.run = count_overdue, .position = core_committed(core)},
                                   .finish = finish_overdue};
    overdue->before_ms = before_ms;
    overdue->only_held = only_held;
    ops->overdue_jobs++;
    core_ask_dispatch(core, op_defer(call, &overdue->job));
    return STATUS_OK;
}
