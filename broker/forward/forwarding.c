/* forwarding.c: the hops and their streams, and forwarding's part in a turn of the event loop. */
#include "broker/forward/outlet.h"

enum {
    /* A slave, its master and the owner take two. An old handle follows each move of its timer. */
    HOPS_MAX = 8,
    GREETING_BYTES_MAX = 2 * sizeof(struct address_text) + 4,
};

struct hop_stream {
    struct connection connection;
    struct hop *hop; /* NULL once the hop has let go of it */
};

static struct hop_stream *stream_of(struct connection *connection)
{
    return CONTAINER_OF(connection, struct hop_stream, connection);
}

static void detach(struct hop *hop)
{
    stream_of(hop->stream)->hop = NULL;
    hop->stream = NULL;
    hop->awaits_change = false;
    link_remove(&hop->open);
}

static enum handled consume(struct connection *connection, struct bytes input, size_t *size,
                            struct error *error)
{
    struct hop *hop = stream_of(connection)->hop;
    return hop && input.size ? hop->handler->consume(hop, input, size, error) : HANDLED_INCOMPLETE;
}

static void closed(struct connection *connection)
{
    struct hop *hop = stream_of(connection)->hop;
    if (!hop)
        return;
    detach(hop);
    hop->forwarding->wants_turn = true;
    hop->handler->lost(hop);
}

/* A stream lasts as long as its client needs it, or as the far node allows. */
static void expired(struct connection *connection)
{
    (void)connection;
}

void hop_init(struct hop *hop, struct ops *ops, const struct hop_handler *handler,
              struct bytes group, struct origin origin)
{
    *hop = (struct hop){.origin = origin, .handler = handler, .forwarding = ops->forwarding};
    hop->group = group_name_of(group);
}

static struct outlet *outlet_of(const struct hop *hop)
{
    return outlet_for(hop->forwarding, bytes_of_text(hop->group.text));
}

void hop_retry(struct hop *hop)
{
    if (!link_listed(&hop->waiting))
        list_push(&outlet_of(hop)->waiting, &hop->waiting);
    hop->forwarding->wants_turn = true;
}

bool hop_is_stalled(const struct hop *hop)
{
    return node_state_since_ms(hop->forwarding->peers.node_state, outlet_of(hop)->usable_ms) >=
           STALL_MS;
}

bool hop_prepare(struct hop *hop)
{
    struct forwarding *forwarding = hop->forwarding;
    if (link_listed(&hop->waiting))
        return false;
    struct outlet *outlet = outlet_of(hop);
    if (!outlet_usable(outlet)) {
        hop_retry(hop);
        return false;
    }
    /* Its stream is of an earlier link, and it has yet to read the last answers from there. */
    if (hop->stream && !link_listed(&hop->open)) {
        list_push(&outlet->waiting, &hop->waiting);
        return false;
    }
    if (hop->stream)
        return true;

    uint8_t space[GREETING_BYTES_MAX];
    struct buffer greeting = BUFFER_OVER(space);
    greeting_encode(&greeting, &hop->origin);
    hop->stream =
        server_open_stream(&forwarding->streams, mux_open(&outlet->mux, buffer_bytes(&greeting)));
    stream_of(hop->stream)->hop = hop;
    list_push(&outlet->open, &hop->open);
    return true;
}

bool hop_end_output(struct hop *hop)
{
    if (hop->stream->ready.size)
        return false;
    mux_end_output(hop->stream->net);
    hop->forwarding->wants_turn = true;
    return true;
}

void hop_deinit(struct hop *hop)
{
    link_remove(&hop->waiting);
    if (!hop->stream)
        return;
    connection_finish(hop->stream);
    detach(hop);
}

void hop_abort(struct hop *hop)
{
    struct connection *stream = hop->stream;
    hop_deinit(hop);
    if (stream)
        connection_close(stream, NULL);
}

enum status hop_unconfirmed(const struct hop *hop, struct error *error)
{
    error_set(error, STATUS_IO,
              "unconfirmed: the master of %s was sent the request, and has not "
              "answered",
              hop->group.text);
    error_hint(error, "the request may or may not have taken effect");
    return error_because(error, REASON_UNCONFIRMED);
}

struct bytes forwarding_own_group(const struct ops *ops)
{
    return bytes_of_text(ops->core->settings->broker_name);
}

/* A node that is about to stop sends its own clients away while it can still tell them. */
struct bytes forwarding_target(const struct ops *ops, const struct origin *origin,
                               const struct error *error)
{
    if (origin->hops >= HOPS_MAX || core_stopping(ops->core) ||
        (ops->cluster->leaving && origin->hops == 0))
        return (struct bytes){0};
    if (error->reason == REASON_WRONG_GROUP)
        return bytes_of_text(error->subject);
    return error->reason == REASON_NOT_MASTER ? forwarding_own_group(ops) : (struct bytes){0};
}

/* The messages of a lost pop come again, as after any answer that is lost. */
bool forwarding_may_repeat(enum op_id op)
{
    return op != OP_CONSUME_DIRECTLY &&
           (op_table[op].class == OP_READS || op == OP_PULL || op == OP_POP || op == OP_HEARTBEAT);
}

bool forwarding_knows_master(const struct ops *ops)
{
    return !ops_not_master(ops) || slave_role_linked(&ops->cluster->slave_role);
}

bool forwarding_has_other_groups(const struct ops *ops)
{
    return !list_empty(&ops->core->topology.groups);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct group_name *)a)->text, ((const struct group_name *)b)->text);
}

void forwarding_list_groups(const struct ops *ops, const struct origin *origin,
                            group_name_list *groups)
{
    ARRAY_PUSH(groups, group_name_of(bytes_of_text(ops->core->settings->broker_name)));
    TOPOLOGY_EACH (group, &ops->core->topology)
        if (!origin->one_group)
            ARRAY_PUSH(groups, group_name_of(bytes_of_text(group->name)));
    qsort(groups->items, groups->count, sizeof(groups->items[0]), compare_names);
}

void forwarding_init(struct forwarding *forwarding, struct ops *ops, struct server_options options,
                     struct server *main, struct server *http)
{
    static const struct connection_handler handler = {.connection_bytes = sizeof(struct hop_stream),
                                                      .consume = consume,
                                                      .closed = closed,
                                                      .expired = expired,
                                                      .reads_when_congested = true};
    *forwarding = (struct forwarding){.ops = ops, .main = main, .http = http};
    ops->forwarding = forwarding;
    list_init(&forwarding->outlets);
    list_init(&forwarding->inlets);
    list_init(&forwarding->ready);
    settings_sync_init(&forwarding->settings_sync, ops);

    /* Each link bounds its own buffers. If both ends stopped reading for want of memory, neither
     * could ever send. */
    struct server_options links = options;
    links.buffer_bytes = SIZE_MAX;
    peers_init(&forwarding->peers, links, &ops->cluster->node_state);
    forwarding->survey.peers = &forwarding->peers;
    ops->survey = &forwarding->survey;
    options.handler = &handler;
    options.listener_count = 0;
    server_init(&forwarding->streams, options);
}

void forwarding_deinit(struct forwarding *forwarding)
{
    settings_sync_deinit(&forwarding->settings_sync);
    server_close_all(&forwarding->streams);
    LIST_EACH (outlet, &forwarding->outlets, struct outlet, link) {
        struct error error;
        error_set(&error, STATUS_BUSY, "the broker is stopping");
        for (struct hop *hop; (hop = LIST_POP(&outlet->waiting, struct hop, waiting));)
            hop->handler->unreachable(hop, &(struct op_refusal){.error = &error});
        outlet_destroy(outlet);
    }
    survey_deinit(&forwarding->survey);
    server_deinit(&forwarding->streams);
    peers_deinit(&forwarding->peers);
}

void forwarding_step(struct forwarding *forwarding)
{
    forwarding->wants_turn = false;
    mux_complete(&forwarding->ready);
    server_resume(&forwarding->peers.server);
    server_resume(&forwarding->streams);
    survey_step(&forwarding->survey);
    forwarding->settings_sync_ms = settings_sync_step(&forwarding->settings_sync);
    LIST_EACH (outlet, &forwarding->outlets, struct outlet, link)
        outlet_step(outlet);
}

uint64_t forwarding_flush(struct forwarding *forwarding)
{
    uint64_t again_ms =
        min_u64(server_flush(&forwarding->streams, 0), forwarding->settings_sync_ms);
    LIST_EACH (outlet, &forwarding->outlets, struct outlet, link)
        again_ms = min_u64(again_ms, outlet_flush(outlet));
    again_ms = min_u64(again_ms, server_flush(&forwarding->peers.server, 0));
    if (inlets_flush(forwarding))
        again_ms = min_u64(again_ms, server_flush(forwarding->main, forwarding->main->committed));
    return forwarding->wants_turn || !list_empty(&forwarding->ready) ? 0 : again_ms;
}

bool forwarding_awaits_changes(const struct forwarding *forwarding)
{
    LIST_EACH (outlet, &forwarding->outlets, struct outlet, link)
        if (outlet_awaits_changes(outlet))
            return true;
    return false;
}
