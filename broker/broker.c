/* broker.c: puts the core, its cluster, the operation layer and the front ends together, and orders
 * a turn of the event loop. */
#include "broker/broker.h"

#include "broker/callbacks/callbacks.h"
#include "broker/clock/clock_watch.h"
#include "broker/clock/false_future.h"
#include "broker/forward/forwarding.h"
#include "broker/grpc/grpc.h"
#include "broker/remoting/remoting.h"

enum {
    BUFFER_BYTES_MIN = 24 * MIB, /* more than the largest frame */
    LAST_REPLIES_MS = 1000,      /* how long a stop waits for peers to take them */
};

struct broker {
    struct core core;
    struct clock_watch clock_watch;
    struct false_future false_future;
    struct access access;
    struct cluster cluster;
    struct ops ops;
    struct forwarding forwarding;
    struct remoting remoting;
    struct grpc grpc;
    struct http_server *http;
    struct callbacks *callbacks;
    uint64_t stop_by_ms; /* NEVER until the store has stopped */
};

/* The store's advice is to put back a copy of the folder. In a broker group, such a copy would be
 * mistaken for one that is in sync. */
static void advise_replica(const struct replica_meta *replica_meta, struct error *error)
{
    if (replica_meta->replica_set.count > 1 &&
        (error->status == STATUS_DAMAGED || error->status == STATUS_NOT_FOUND))
        error_hint(error, "once another node is the master, start this one on an empty folder, and "
                          "never on an older copy of its own");
}

enum status broker_open(const struct broker_host *host, struct broker **broker, struct error *error)
{
    const struct settings *settings = host->settings;
    struct replica_meta replica_meta;
    *broker = NULL;
    TRY(replica_meta_read(host->disk, &replica_meta, error));

    struct store_options store_options = {
        .disk = host->disk,
        .key_index = host->key_index,
        .logger = host->logger,
        .loop_waker = host->wakers[BROKER_LOOP],
        .dispatch_waker = host->wakers[BROKER_DISPATCH],
        .saver_waker = host->wakers[BROKER_SAVER],
        .reader_wakers = &host->wakers[BROKER_READER],
        .seed = host->seed,
        .replica = replica_meta.replica_set.group != 0,
    };
    struct server_options server_options = {
        .net = host->net,
        .clock = &host->clock->clock,
        .logger = host->logger,
        .tls = host->tls,
        .listeners = {host->listener},
        .listener_count = 1 + host->further_listener_count,
        .connections_max = settings->connections_max,
        .spare_connections = SERVER_SPARE_CONNECTIONS,
        .limit_name = "connections-max",
        .pool = host->socket_pool,
        .idle_timeout_ms = settings->idle_timeout_ms,
        .buffer_bytes = max_u64(settings->memory_bytes / 16, BUFFER_BYTES_MIN),
    };
    memcpy(&server_options.listeners[1], host->further_listeners, sizeof(host->further_listeners));

    struct broker *new = NEW(struct broker);
    struct cluster_options cluster_options = {&new->core, &replica_meta, host->registry,
                                              server_options};
    clock_watch_init(&new->clock_watch, host->clock, host->disk);
    if (core_open(&new->core, settings, host->clock, store_options, host->zones, error) !=
        STATUS_OK) {
        advise_replica(&replica_meta, error);
        goto free_broker;
    }
    if (cluster_init(&new->cluster, cluster_options, error) != STATUS_OK)
        goto close_core;
    new->core.group_clocks.self = new->cluster.node_state.self.id;
    new->access = (struct access){&settings->secret, host->users};
    ops_init(&new->ops, &new->cluster, &new->access, host->io_name);
    struct callbacks_options callbacks_options = {host->callbacks,
                                                  host->poster,
                                                  &new->ops,
                                                  &host->clock->clock,
                                                  host->wakers[BROKER_LOOP],
                                                  host->logger,
                                                  settings->memory_bytes};
    if (callbacks_create(callbacks_options, &new->callbacks, error) != STATUS_OK)
        goto close_layers;
    grpc_init(&new->grpc, &new->ops, settings, &new->remoting.server);
    struct server_options main_options = server_options;
    main_options.http2_handler = &new->grpc.handler;
    remoting_init(&new->remoting, &new->ops, main_options);
    new->ops.connection_count = &new->remoting.server.connection_count;
    new->http = http_create((struct http_options){host->http, settings, &new->ops, new->callbacks,
                                                  host->zones, server_options});
    forwarding_init(&new->forwarding, &new->ops, server_options, &new->remoting.server,
                    http_net(new->http));
    new->stop_by_ms = NEVER;
    *broker = new;
    return STATUS_OK;

close_layers:
    core_close(&new->core);
    cluster_deinit(&new->cluster);
    ops_deinit(&new->ops);
    goto free_broker;
close_core:
    core_close(&new->core);
free_broker:
    free(new);
    return error->status;
}

void broker_close(struct broker *broker)
{
    server_close_all(&broker->remoting.server);
    server_close_all(http_net(broker->http));
    forwarding_deinit(&broker->forwarding);
    callbacks_close_sessions(broker->callbacks);
    core_close(&broker->core);
    false_future_deinit(&broker->false_future);
    cluster_deinit(&broker->cluster);
    callbacks_destroy(broker->callbacks);
    http_destroy(broker->http);
    grpc_deinit(&broker->grpc);
    remoting_deinit(&broker->remoting);
    ops_deinit(&broker->ops);
    free(broker);
}

static uint64_t wait_us(uint64_t until_ms, uint64_t now_us)
{
    return until_ms == NEVER ? NEVER : minus_u64(until_ms * 1000, now_us);
}

/* Callbacks first settle the messages that they hold. Returns whether it began to leave now. */
static bool leave_when_free(struct broker *broker)
{
    if (broker->cluster.leaving || !callbacks_stopped(broker->callbacks))
        return false;
    cluster_leave(&broker->cluster);
    return true;
}

/* A master that has handed over first lets its clients hear where to go. Returns whether the
 * stop began now. */
static bool stop_when_free(struct broker *broker)
{
    if (!broker->cluster.leaving || broker->core.store.stopping ||
        cluster_handing_over(&broker->cluster) || remoting_dismissing(&broker->remoting) ||
        grpc_dismissing(&broker->grpc))
        return false;
    server_stop_listening(&broker->remoting.server);
    server_stop_listening(http_net(broker->http));
    core_stop(&broker->core);
    return true;
}

/* Requests that arrived have been handled already, by the completions of their receives. */
static uint64_t step_loop(struct broker *broker)
{
    struct core *core = &broker->core;
    struct server *server = &broker->remoting.server;
    struct server *http = http_net(broker->http);
    struct server *peers = &broker->cluster.peers.server;

    uint64_t committed = store_committed(&core->store);
    uint64_t review_ms = clock_watch_step(&broker->clock_watch, &broker->cluster.node_state);
    core_begin_turn(core);
    cluster_begin_turn(&broker->cluster);
    if (broker_stopped(broker))
        return NEVER;
    false_future_step(&broker->false_future, core);
    /* Before the requests that wait, which may fill the batch. Callbacks append little. */
    callbacks_step(broker->callbacks);
    forwarding_step(&broker->forwarding);
    server_resume(server);
    grpc_step(&broker->grpc);
    server_resume(http);

    uint64_t batch = core->store.log.staged.start;
    struct wake wake = core_end_turn(core);
    wake.monotonic_ms = min_u64(wake.monotonic_ms, review_ms);
    wake.monotonic_ms = min_u64(wake.monotonic_ms, cluster_end_turn(&broker->cluster));
    wake.monotonic_ms = min_u64(wake.monotonic_ms, ops_end_turn(&broker->ops));
    wake.monotonic_ms = min_u64(wake.monotonic_ms, grpc_flush(&broker->grpc));
    wake.monotonic_ms = min_u64(wake.monotonic_ms, remoting_flush(&broker->remoting));
    wake.monotonic_ms = min_u64(wake.monotonic_ms, server_flush(http, core_committed(core)));
    wake.monotonic_ms = min_u64(wake.monotonic_ms, forwarding_flush(&broker->forwarding));
    wake.monotonic_ms = min_u64(wake.monotonic_ms, callbacks_next_ms(broker->callbacks));
    wake.monotonic_ms = min_u64(wake.monotonic_ms, ops_next_ms(&broker->ops));
    store_feed_readers(&core->store);
    if (leave_when_free(broker) || stop_when_free(broker))
        return 0;

    /* Handing a batch to the disk has made room for the requests that wait. */
    if (batch != core->store.log.staged.start &&
        !(list_empty(&server->waiting) && list_empty(&http->waiting) &&
          list_empty(&peers->waiting) && list_empty(&broker->grpc.runnable)))
        return 0;
    /* A commit that came of this very turn, as when a slave is dropped, has woken no pull yet. */
    if (committed != store_committed(&core->store) && core->serve_state != SERVE_NOT_MASTER)
        return 0;
    if (broker->stop_by_ms == NEVER && store_stopped(&core->store))
        broker->stop_by_ms = clock_monotonic_ms(core->clock) + LAST_REPLIES_MS;
    return min_u64(wait_us(wake.wall_ms, core->clock->wall_us(core->clock)),
                   wait_us(min_u64(wake.monotonic_ms, broker->stop_by_ms),
                           core->clock->monotonic_us(core->clock)));
}

uint64_t broker_step(struct broker *broker, enum broker_thread thread)
{
    struct store *store = &broker->core.store;
    if (thread == BROKER_LOOP)
        return step_loop(broker);
    if (thread == BROKER_DISPATCH)
        return wait_us(dispatch_step(&store->dispatch), 0);
    if (thread == BROKER_SAVER)
        saver_step(&store->dispatch.saver, &store->options);
    else
        reader_step(&store->readers[thread - BROKER_READER]);
    return NEVER;
}

void broker_set_users(struct broker *broker, const struct users *users)
{
    struct access before = broker->access;
    broker->access.users = users;
    ops_review_sessions(&broker->ops, &before);
}

void broker_settings_changed(struct broker *broker)
{
    core_settings_changed(&broker->core);
    broker->remoting.server.options.idle_timeout_ms = broker->core.settings->idle_timeout_ms;
    callbacks_settings_changed(broker->callbacks);
}

bool broker_replication_fails(const struct broker *broker)
{
    return health_issue_reason(&broker->core.health, HEALTH_REPLICATION);
}

void broker_stop(struct broker *broker)
{
    callbacks_stop(broker->callbacks);
    leave_when_free(broker);
    stop_when_free(broker);
}

bool broker_must_reopen(const struct broker *broker)
{
    return broker->cluster.node_state.must_reopen && !broker->cluster.leaving &&
           !broker_failure(broker);
}

bool broker_serving(const struct broker *broker)
{
    return core_serving(&broker->core);
}

struct ops *broker_ops(struct broker *broker)
{
    return &broker->ops;
}

const struct error *broker_failure(const struct broker *broker)
{
    const struct core *core = &broker->core;
    if (broker->cluster.node_state.failure.status != STATUS_OK)
        return &broker->cluster.node_state.failure;
    return core->window.error.status != STATUS_OK ? &core->window.error
                                                  : store_failure(&core->store);
}

bool broker_stopped(const struct broker *broker)
{
    if (broker_failure(broker) || broker->cluster.node_state.must_reopen)
        return true;
    return broker->stop_by_ms != NEVER &&
           ((broker->remoting.server.output_bytes + http_net(broker->http)->output_bytes == 0 &&
             !forwarding_awaits_changes(&broker->forwarding)) ||
            clock_monotonic_ms(broker->core.clock) >= broker->stop_by_ms);
}
