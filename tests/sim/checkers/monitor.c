#include "tests/sim/checkers/monitor.h"

#include <jansson.h>

enum {

    AWAIT_PAUSE_US = 250000,
    AWAIT_TRIES_MAX = 240,
};

static struct report read_report(const struct probe *probe, const struct frame *response)
{
    json_t *answer = json_loadb((const char *)response->body.data, response->body.size, 0, NULL);
    const char *role = "";
    int serving = 0;
    int in_sync = 0;
    json_int_t epoch = 0;
    json_int_t committed = 0;
    json_int_t synced = 0;
    json_int_t pending = 0;
    json_int_t overdue = 0;
    SIM_CHECK(probe->peer.sim,
              json_unpack(answer, "{sssbsbsIsIsIsIsI}", "role", &role, "serving", &serving,
                          "inSync", &in_sync, "epoch", &epoch, "committed", &committed, "synced",
                          &synced, "pending", &pending, "overdue", &overdue) == 0,
              "a node tells its place as %.*s%.*s", BYTES_ARG(response->remark),
              BYTES_ARG(response->body));
    struct report report = {
        .asked_us = probe->call.sent_us,
        .master = strcmp(role, "master") == 0,
        .serving = serving,
        .in_sync = in_sync,
        .takes_snapshot = json_object_get(answer, "snapshot") != NULL,
        .epoch = (uint64_t)epoch,
        .committed = (uint64_t)committed,
        .synced = (uint64_t)synced,
        .pending = (uint64_t)pending,
        .overdue = (uint64_t)overdue,
    };
    size_t index;
    json_t *member;
    json_array_foreach (json_object_get(answer, "nodes"), index, member)
        report.elected |=
            report.master && json_is_true(json_object_get(member, "master")) &&
            json_equal(json_object_get(member, "node"), json_object_get(answer, "node"));
    json_t *moves = json_object_get(answer, "moves");
    report.moving = json_is_true(json_object_get(moves, "active"));
    json_array_foreach (json_object_get(moves, "groups"), index, member)
        report.drained |=
            json_equal(json_object_get(member, "brokerName"),
                       json_object_get(answer, "brokerName")) &&
            strcmp(json_string_value(json_object_get(member, "state")), "drained") == 0;
    json_decref(answer);
    return report;
}

static void check_master(struct monitor *monitor, const struct probe *probe)
{
    const struct sim *sim = probe->peer.sim;
    const struct node *node = probe->peer.node;
    const struct report *report = &probe->report;
    while (monitor->masters.count <= report->epoch)
        ARRAY_PUSH(&monitor->masters, NULL);
    const struct node **known = &monitor->masters.items[report->epoch];
    SIM_CHECK(sim, !*known || *known == node, "nodes %zu and %zu both serve in epoch %lu",
              node_number(*known), node_number(node), report->epoch);
    *known = node;
}

/* Also of a master that does not serve yet, since its slaves are about to cut their logs to its. */
static void check_log_whole(const struct probe *probe)
{
    const struct report *report = &probe->report;
    SIM_CHECK(probe->peer.sim,
              report->epoch < probe->when_asked.epoch ||
                  report->synced >= probe->when_asked.committed,
              "node %zu is the master with a log that ends at %lu, though %lu was committed",
              node_number(probe->peer.node), report->synced, probe->when_asked.committed);
}

static void check_whole(const struct monitor *monitor, const struct probe *probe,
                        struct bytes answer)
{
    const struct fleet *fleet = monitor->fleet;
    size_t up = 0;
    size_t serving = 0;
    ARRAY_EACH (node, &fleet->nodes) {
        up += node_running(node);
        serving += node_serving(node);
    }
    uint64_t needed =
        fleet->mode == FLEET_ETCD ? probe->peer.node->settings.min_in_sync : fleet->nodes.count;
    SIM_CHECK(fleet->sim, up < needed || (serving == 1 && probe->report.in_sync),
              "with no fault on, %zu nodes serve, and node %zu says %.*s", serving,
              node_number(probe->peer.node), BYTES_ARG(answer));
}

static void take_answer(struct call *call, const struct frame *response)
{
    struct probe *probe = CONTAINER_OF(call, struct probe, call);
    struct monitor *monitor = probe->monitor;
    struct sim *sim = probe->peer.sim;
    uint64_t timeout_us = probe->peer.node->settings.failover_timeout_ms * MS_US;
    sim_thread_wake_in(&probe->thread, between(&sim->random, 0, 2 * timeout_us));
    if (!response)
        return;

    probe->report = read_report(probe, response);
    if (probe->report.serving)
        check_master(monitor, probe);
    /* Without etcd, a node that was promoted beside another is a master for a while, and commits
     * nothing.
     */
    if (probe->report.serving || (probe->report.elected && monitor->fleet->mode == FLEET_ETCD))
        check_log_whole(probe);
    if (monitor->expects_whole && !peer_met_fault(&probe->peer, call))
        check_whole(monitor, probe, response->body);
    monitor->high_water.epoch = max_u64(monitor->high_water.epoch, probe->report.epoch);
    monitor->high_water.committed = max_u64(monitor->high_water.committed, probe->report.committed);
}

static uint64_t step(struct sim_thread *thread)
{
    struct probe *probe = CONTAINER_OF(thread, struct probe, thread);
    if (!call_under_way(&probe->call)) {
        probe->when_asked = probe->monitor->high_water;
        struct frame_writer writer = peer_request(&probe->peer, &probe->call, REQUEST_DUE_CLUSTER);
        frame_end(&writer);
    }
    return NEVER;
}

static size_t probe_count(const struct monitor *monitor)
{
    return monitor->fleet->mode == FLEET_ALONE ? 0 : monitor->fleet->nodes.count;
}

void monitor_init(struct monitor *monitor, struct fleet *fleet)
{
    struct sim *sim = fleet->sim;
    *monitor = (struct monitor){.fleet = fleet, .expects_whole = true};
    for (size_t i = 0; i < probe_count(monitor); i++) {
        struct probe *probe = &monitor->probes[i];
        *probe = (struct probe){.monitor = monitor, .call.done = take_answer};
        peer_init_pinned(&probe->peer, fleet, &fleet->nodes.items[i]);
        sim_thread_init(&probe->thread, &sim->agenda, random_next(&sim->random), step);
        sim_thread_wake(&probe->thread);
    }
}

void monitor_deinit(struct monitor *monitor)
{
    for (size_t i = 0; i < probe_count(monitor); i++) {
        peer_deinit(&monitor->probes[i].peer);
        sim_thread_halt(&monitor->probes[i].thread);
    }
    free(monitor->masters.items);
}

struct report monitor_ask(struct monitor *monitor, const struct node *node)
{
    struct probe *probe = &monitor->probes[node - monitor->fleet->nodes.items];
    uint64_t now_us = sim_now_us(node->sim);
    sim_thread_wake(&probe->thread);
    SIM_AWAIT(node->sim, probe->report.asked_us >= now_us);
    return probe->report;
}

/* Asks all nodes until each is `like` the master. */
static struct node *await_all(struct monitor *monitor, const char *what,
                              bool (*like)(const struct report *, const struct report *))
{
    struct fleet *fleet = monitor->fleet;
    for (size_t tries = 0; tries < AWAIT_TRIES_MAX; tries++) {
        struct node *master = fleet_await_master(fleet);
        struct report model = monitor_ask(monitor, master);
        bool all_alike = model.serving;
        ARRAY_EACH (node, &fleet->nodes) {
            struct report report = monitor_ask(monitor, node);
            all_alike &= like(&report, &model);
        }
        if (all_alike)
            return master;
        sim_run(fleet->sim, AWAIT_PAUSE_US);
    }
    sim_fail(fleet->sim, "the nodes never come to %s", what);
}

static bool in_sync_with(const struct report *report, const struct report *master)
{
    return report->in_sync && report->epoch == master->epoch;
}

static bool agrees_with(const struct report *report, const struct report *master)
{
    return in_sync_with(report, master) && report->committed == master->committed &&
           report->synced == master->synced && report->pending == master->pending;
}

struct node *monitor_await_whole(struct monitor *monitor)
{
    return await_all(monitor, "be in sync", in_sync_with);
}

void monitor_compare(struct monitor *monitor)
{
    await_all(monitor, "agree on their logs and pending timers", agrees_with);
}
