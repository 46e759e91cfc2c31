#include "broker/cluster/node_state.h"

/* The log's own format level counts too, since the older release drops `format` when it relays a
 * replica set. */
static enum format_level level_with(const struct node_state *state,
                                    const struct replica_set *replica_set)
{
    enum format_level of_log = catalog_format_level(&state->core->store.catalog);
    return replica_set->format > of_log ? replica_set->format : of_log;
}

static enum status save(const struct node_state *state, const struct replica_set *replica_set,
                        struct error *error)
{
    const struct store *store = &state->core->store;
    struct replica_meta meta = {state->self.id, store->log.salt, *replica_set,
                                level_with(state, replica_set)};
    return replica_meta_write(store->options.disk, &meta, error);
}

static enum status check_mode(const struct node_state *state, struct error *error)
{
    const char *path = state->core->store.options.disk->path;
    if (state->replica_set.elected && !state->elects) {
        error_set(error, STATUS_INVALID, "%s belongs to a group that elects its master", path);
        return error_hint(error,
                          "start it with --etcd; or remove %s/" REPLICA_META_FILE
                          " to leave the group for good",
                          path);
    }
    if (ip_is_set(state->settings->slave_of.ip) && !state->replica_set.group &&
        !node_state_is_empty(state)) {
        error_set(error, STATUS_INVALID, "%s holds a lone broker's data, which a slave would lose",
                  path);
        return error_hint(error, "give a new slave an empty folder");
    }
    return STATUS_OK;
}

/* If `advertise` maps the main port to another number, the HTTP port is probably mapped too, to a
 * number that no setting gives. Naming no address is better than naming a wrong one. */
static uint16_t public_http_port(const struct settings *settings)
{
    bool mapped = settings->advertise.port && settings->advertise.port != settings->port;
    return mapped ? 0 : (uint16_t)settings->http_port;
}

enum status node_state_init(struct node_state *state, struct core *core,
                            const struct replica_meta *meta, bool elects, struct error *error)
{
    const struct settings *settings = core->settings;
    bool same_store = meta->salt == core->store.log.salt;
    *state = (struct node_state){
        .core = core,
        .settings = settings,
        .elects = elects,
        .now_ms = clock_monotonic_ms(core->clock),
        .self.id = same_store ? meta->node : random_next(&core->random) | 1,
        .self.address = address_or(settings->node_address,
                                   (struct address){settings->bind, (uint16_t)settings->port}),
        .self.advertise = settings->advertise,
        .self.http_port = public_http_port(settings),
        .self.readable_format = FORMAT_LEVEL_MAX,
        .replica_set = meta->replica_set,
        .spent_epoch = meta->replica_set.epoch,
    };
    TRY(check_mode(state, error));
    return node_state_has_group(state) && !same_store ? save(state, &state->replica_set, error)
                                                      : STATUS_OK;
}

void node_state_tick(struct node_state *state)
{
    uint64_t now_ms = clock_monotonic_ms(state->core->clock);
    if (now_ms - state->now_ms >= state->settings->failover_timeout_ms / 2)
        state->awoke_ms = now_ms;
    state->now_ms = now_ms;
}

struct node node_state_node(const struct node_state *state)
{
    const struct node *known = replica_set_find(&state->replica_set, state->self.id);
    struct node node = state->self;
    if (known) {
        node.address = address_or(node.address, known->address);
        node.in_sync = known->in_sync;
    }
    return node;
}

struct replica_set node_state_claim(struct node_state *state)
{
    struct replica_set last = state->replica_set;
    if (!last.group) {
        last.group = random_next(&state->core->random) | 1;
        last.epoch = catalog_epoch(&state->core->store.catalog);
    }
    struct replica_set next = replica_set_led_by(&last, node_state_node(state));
    next.elected = state->elects;
    next.format = level_with(state, &last);
    next.opened |= replica_set_in_sync_count(&next) >= node_state_min_in_sync(state);
    if (last.master != next.master &&
        replica_set_in_sync_count(&next) > node_state_min_in_sync(state))
        replica_set_set_in_sync(&next, last.master, false);
    return next;
}

static void log_replica_set(const struct node_state *state)
{
    const struct replica_set *replica_set = &state->replica_set;
    struct buffer slaves = {0};
    for (const struct node *node = replica_set->nodes;
         node < replica_set->nodes + replica_set->count; node++)
        if (node->in_sync && node->id != replica_set->master)
            buffer_printf(&slaves, "%s%s", slaves.size ? ", " : "",
                          address_show(node->address).text);
    log_event(state->core->logger, LOG_INFO, "epoch %u: the master is %s; slaves in sync: %s",
              replica_set->epoch,
              node_state_is_master(state)
                  ? "this node"
                  : address_show(replica_set_find(replica_set, replica_set->master)->address).text,
              slaves.size ? (const char *)slaves.data : "none");
    buffer_deinit(&slaves);
}

static enum status install(struct node_state *state, const struct replica_set *replica_set,
                           struct error *error)
{
    if (save(state, replica_set, error) != STATUS_OK) {
        state->failure = *error;
        return error->status;
    }
    bool news =
        replica_set->epoch != state->replica_set.epoch ||
        replica_set_in_sync_count(replica_set) != replica_set_in_sync_count(&state->replica_set);
    state->replica_set = *replica_set;
    /* A rolled-back data folder may already have been the master in this epoch, and lost what it
     * wrote then. */
    if (!state->verified)
        state->spent_epoch = replica_set->epoch;
    state->wants_turn = true;
    if (news)
        log_replica_set(state);
    return STATUS_OK;
}

/* Without etcd, an operator can promote two nodes to the same epoch. If one has the other in its
 * in-sync set, it has committed nothing in that epoch. The other then wins by starting a new epoch,
 * and the remaining nodes wait for that. */
static enum status resolve_rival_master(struct node_state *state, const struct replica_set *rival,
                                        struct error *error)
{
    if (node_state_is_master(state) && replica_set_in_sync(rival, state->self.id)) {
        struct replica_set next = node_state_claim(state);
        return install(state, &next, error);
    }
    if (replica_set_in_sync(&state->replica_set, rival->master) ||
        !replica_set_newer(rival, &state->replica_set))
        return STATUS_OK;
    return install(state, rival, error);
}

static enum status check_group(const struct node_state *state,
                               const struct replica_set *replica_set, struct error *error)
{
    if (replica_set->elected != state->elects) {
        error_set(error, STATUS_DENIED, "one node uses etcd and the other does not");
        return error_hint(error, "give all nodes of a group the same --etcd");
    }
    if (replica_set->format > FORMAT_LEVEL_MAX) {
        error_set(error, STATUS_UNSUPPORTED,
                  "the group uses format level %d, and this DueMQ reads up to level %d",
                  replica_set->format, FORMAT_LEVEL_MAX);
        return error_hint(error, "upgrade this node to the release that the master runs");
    }
    bool founded_here = !state->replica_set.group && replica_set->master == state->self.id;
    if (replica_set->group == state->replica_set.group || founded_here ||
        (node_state_has_group(state) && node_state_is_empty(state)))
        return STATUS_OK;
    error_set(error, STATUS_DENIED, "the nodes hold the data of different groups");
    if (state->elects && !state->replica_set.group)
        return error_hint(error, "to join the group, start on an empty folder; to rebuild a lost "
                                 "group from this folder, run duectl cluster promote --force");
    return error_hint(error, "to join a group, start a node on an empty folder");
}

enum status node_state_adopt(struct node_state *state, const struct replica_set *replica_set,
                             struct error *error)
{
    const struct replica_set *known = &state->replica_set;
    if (!replica_set->group)
        return STATUS_OK;
    TRY(check_group(state, replica_set, error));
    if (replica_set->group != known->group)
        return install(state, replica_set, error);
    if (!state->elects && replica_set->epoch == known->epoch &&
        replica_set->master != known->master)
        return resolve_rival_master(state, replica_set, error);
    return replica_set_newer(replica_set, known) ? install(state, replica_set, error) : STATUS_OK;
}

enum status node_state_hear(struct node_state *state, const struct repl_msg *msg,
                            struct error *error)
{
    const struct settings *settings = state->settings;
    if (!bytes_equal(msg->cluster_name, bytes_of_text(settings->cluster)) ||
        !bytes_equal(msg->broker_name, bytes_of_text(settings->broker_name))) {
        error_set(error, STATUS_DENIED, "one node is %s of %s, and the other %s of %s",
                  settings->broker_name, settings->cluster, bytes_show(msg->broker_name).text,
                  bytes_show(msg->cluster_name).text);
        return error_hint(error, "give all nodes of a group the same --broker-name and --cluster");
    }
    struct replica_set replica_set;
    TRY(replica_set_decode(msg->replica_set, &replica_set, error));
    TRY(node_state_adopt(state, &replica_set, error));
    group_clocks_take(&state->core->group_clocks, msg->sender.clocks);
    return STATUS_OK;
}

struct frame_writer node_state_begin_repl_msg(const struct node_state *state, struct buffer *out,
                                              struct repl_msg msg)
{
    struct buffer clocks = {0};
    group_clocks_encode(&state->core->group_clocks, &clocks);
    msg.sender = (struct sender){.id = state->self.id,
                                 .readable_format = state->self.readable_format,
                                 .clocks = buffer_bytes(&clocks)};
    struct frame_writer writer = repl_msg_begin(out, msg);
    buffer_deinit(&clocks);
    return writer;
}

void node_state_greet(const struct node_state *state, struct connection *connection,
                      struct repl_msg msg)
{
    struct buffer replica_set = {0};
    replica_set_encode(&replica_set, &state->replica_set);
    msg.cluster_name = bytes_of_text(state->settings->cluster);
    msg.broker_name = bytes_of_text(state->settings->broker_name);
    msg.replica_set = buffer_bytes(&replica_set);
    msg.salt = state->core->store.log.salt;
    struct frame_writer writer =
        node_state_begin_repl_msg(state, connection_output(connection, 0), msg);
    frame_end(&writer);
    buffer_deinit(&replica_set);
}
