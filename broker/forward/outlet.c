#include "broker/forward/outlet.h"

#include "broker/cluster/remote_group.h"

enum {
    /* How long a broker group may be out of reach before requests for it are refused. It leaves an
     * HTTP request 2 s for its answer. */
    PATIENCE_MS = 8000,
    RETRY_MS = 50, /* between attempts to reach a master, while requests wait */
    DRAIN_MS = 500,
    UNUSED_MS = 60 * 1000,
};

/* Zeroed, no master is known. */
struct master {
    bool is_here;
    struct address address;
};

static struct node_state *node_state_of(const struct outlet *outlet)
{
    return outlet->forwarding->peers.node_state;
}

static bool is_own(const struct outlet *outlet)
{
    return strcmp(outlet->group.text, node_state_of(outlet)->settings->broker_name) == 0;
}

static struct master find_master(const struct outlet *outlet)
{
    const struct node_state *node_state = node_state_of(outlet);
    const struct replica_set *replica_set = &node_state->replica_set;
    if (!is_own(outlet)) {
        const struct topology_group *group =
            topology_group(&node_state->core->topology, bytes_of_text(outlet->group.text));
        replica_set = group ? remote_group_replica_set(group) : NULL;
    } else if (node_state->core->serve_state != SERVE_NOT_MASTER) {
        return (struct master){.is_here = true};
    }
    const struct node *node =
        replica_set ? replica_set_find(replica_set, replica_set->master) : NULL;
    return node && node->id != node_state->self.id ? (struct master){.address = node->address}
                                                   : (struct master){0};
}

static bool leads_to(const struct outlet *outlet, struct master master)
{
    return outlet->loopback ? master.is_here : address_equal(outlet->peer.address, master.address);
}

/* A node that hangs is sent nothing more, since all that it is sent ends as unconfirmed. */
static bool is_silent(const struct outlet *outlet)
{
    const struct node_state *node_state = node_state_of(outlet);
    return !outlet->loopback &&
           (!outlet->peer.trusted || node_state_since_ms(node_state, outlet->peer.heard_ms) >=
                                         node_state->settings->failover_timeout_ms / 2);
}

bool outlet_usable(const struct outlet *outlet)
{
    return outlet->state == LINK_UP && !outlet->deposed && !is_silent(outlet);
}

/* ---- The link ---- */

static enum status receive(struct peer *peer, const struct frame *frame, struct error *error)
{
    struct outlet *outlet = CONTAINER_OF(peer, struct outlet, peer);
    if (frame->code == REQUEST_DUE_STREAMS)
        return mux_take(&outlet->mux, frame->body, error);
    outlet->asking = outlet->too_old = false;
    outlet->deposed =
        !bytes_equal(frame_field(frame, BYTES("masterOf")), bytes_of_text(outlet->group.text));
    if (outlet->state == LINK_DIALLED && !outlet->deposed)
        outlet->state = LINK_UP;
    return STATUS_OK;
}

static void open_link(struct outlet *outlet, struct master master)
{
    struct forwarding *forwarding = outlet->forwarding;
    mux_init(&outlet->mux, &forwarding->ready, NULL);
    outlet->deposed = outlet->asking = false;
    outlet->ask_ms = 0;
    outlet->state = master.is_here ? LINK_UP : LINK_DIALLED;
    if (master.is_here)
        outlet->loopback = inlet_create(forwarding, NULL);
    else
        peer_dial(&outlet->peer, master.address);
}

/* Each stream then closes by itself, once its hop has read what had arrived. */
static void close_link(struct outlet *outlet)
{
    if (outlet->state == LINK_NONE)
        return;
    peer_hang_up(&outlet->peer);
    inlet_destroy(outlet->loopback);
    outlet->loopback = NULL;
    mux_deinit(&outlet->mux);
    while (LIST_POP(&outlet->open, struct hop, open))
        continue;
    outlet->state = LINK_NONE;
}

bool outlet_awaits_changes(const struct outlet *outlet)
{
    LIST_EACH (hop, &outlet->open, struct hop, open)
        if (hop->awaits_change)
            return true;
    return false;
}

static void review_link(struct outlet *outlet, struct master master, uint64_t now_ms)
{
    struct peer *peer = &outlet->peer;
    peer_check(peer);
    bool stale = !leads_to(outlet, master);
    if (outlet->state == LINK_UP && (stale || outlet->deposed)) {
        outlet->state = LINK_DRAINING;
        outlet->drained_ms = now_ms + DRAIN_MS;
    }
    if (!outlet->loopback && !peer->connection) {
        outlet->too_old = outlet->asking && peer->error.status == STATUS_DENIED;
        close_link(outlet);
    } else if (outlet->state == LINK_DRAINING) {
        if (now_ms >= outlet->drained_ms || is_silent(outlet) || !outlet_awaits_changes(outlet))
            close_link(outlet);
    } else if (stale) {
        close_link(outlet);
    }
}

static uint64_t interval_ms(const struct outlet *outlet)
{
    uint64_t heartbeat_ms = node_state_heartbeat_ms(node_state_of(outlet));
    return list_empty(&outlet->waiting) ? heartbeat_ms : min_u64(heartbeat_ms, RETRY_MS);
}

/* The question whether it is the master is also the link's heartbeat. */
static void keep_linked(struct outlet *outlet, struct master master, uint64_t now_ms)
{
    struct peer *peer = &outlet->peer;
    bool is_due = !address_equal(peer->address, master.address) ||
                  now_ms >= peer->dialled_ms + interval_ms(outlet);
    if (outlet->state == LINK_NONE && (master.is_here || (master.address.port && is_due)))
        open_link(outlet, master);
    if (!peer->trusted || outlet->asking ||
        (outlet->ask_ms && now_ms < outlet->ask_ms + interval_ms(outlet)))
        return;
    outlet->asking = true;
    outlet->ask_ms = now_ms;
    struct frame_writer question = peer_ask(peer, REQUEST_DUE_LINK);
    frame_end(&question);
}

/* ---- The hops that wait ---- */

/* With `redirects`, the refusal sends the client to the broker group itself. */
static void explain(const struct outlet *outlet, bool redirects, struct error *error)
{
    const char *name = outlet->group.text;
    if (is_own(outlet)) {
        *error = node_state_of(outlet)->core->refusal;
    } else if (redirects) {
        error_set(error, STATUS_BUSY, REMARK_WRONG_GROUP ": the request is for %s", name);
        (void)snprintf(error->subject, sizeof(error->subject), "%s", name);
        error_because(error, REASON_WRONG_GROUP);
    } else {
        error_set(error, STATUS_BUSY,
                  "the request needs the broker group %s, which has no master that this node can "
                  "reach",
                  name);
        error_hint(error, "nothing was changed there; see duectl cluster status");
    }
    if (outlet->too_old)
        error_hint(error, "ask its master, whose release takes no forwarded requests");
}

static bool is_hopeless(const struct outlet *outlet, const struct hop *hop)
{
    uint64_t down_ms = node_state_since_ms(node_state_of(outlet), outlet->usable_ms);
    /* A node that has just become the master has no refusal to give, and is about to be linked. */
    return !find_master(outlet).is_here &&
           (outlet->too_old || down_ms >= (hop->is_impatient ? STALL_MS : PATIENCE_MS));
}

static void refuse(const struct outlet *outlet, struct hop *hop)
{
    struct error error;
    struct address nodes[REPLICA_SET_NODES_MAX];
    explain(outlet, outlet->too_old || hop->is_impatient, &error);
    struct op_refusal refusal = {&error, op_redirect(outlet->forwarding->ops, &error, nodes)};
    hop->handler->unreachable(hop, &refusal);
}

static void tell_waiting(struct outlet *outlet, uint64_t now_ms)
{
    bool usable = outlet_usable(outlet);
    if (usable)
        outlet->usable_ms = now_ms;
    else if (now_ms < outlet->review_ms && !outlet->too_old)
        return;
    outlet->review_ms = now_ms + RETRY_MS;

    struct link waiting;
    list_init(&waiting);
    list_splice(&waiting, &outlet->waiting);
    for (struct hop *hop; (hop = LIST_POP(&waiting, struct hop, waiting));) {
        if (!usable && is_hopeless(outlet, hop))
            refuse(outlet, hop);
        else if (!usable)
            list_push(&outlet->waiting, &hop->waiting);
        else if (hop_prepare(hop))
            hop->handler->writable(hop);
    }
}

void outlet_step(struct outlet *outlet)
{
    uint64_t now_ms = node_state_of(outlet)->now_ms;
    if (!list_empty(&outlet->waiting) || !list_empty(&outlet->open)) {
        outlet->wanted_ms = now_ms;
    } else if (now_ms >= outlet->wanted_ms + UNUSED_MS) {
        outlet_destroy(outlet);
        return;
    }
    struct master master = find_master(outlet);
    if (outlet->state != LINK_NONE)
        review_link(outlet, master, now_ms);
    outlet->too_old &= address_equal(outlet->peer.address, master.address);
    keep_linked(outlet, master, now_ms);
    tell_waiting(outlet, now_ms);
}

/* Returns whether there was anything to carry. */
static bool carry(struct mux *from, struct mux *to)
{
    mux_allow(from, LINK_BACKLOG_BYTES_MAX);
    struct buffer records = from->out;
    struct error error;
    from->out = (struct buffer){0};
    enum status status = mux_take(to, buffer_bytes(&records), &error);
    ASSERT(status == STATUS_OK);
    bool carried = records.size > 0;
    buffer_deinit(&records);
    return carried;
}

uint64_t outlet_flush(struct outlet *outlet)
{
    uint64_t now_ms = node_state_of(outlet)->now_ms;
    if (outlet->loopback) {
        struct mux *far = inlet_mux(outlet->loopback);
        bool carried = carry(&outlet->mux, far);
        if (carry(far, &outlet->mux) || carried)
            return 0;
    } else if (outlet->peer.trusted) {
        link_flush(&outlet->mux, outlet->peer.connection);
    }
    return now_ms + (outlet->state == LINK_DRAINING ? RETRY_MS : interval_ms(outlet));
}

struct outlet *outlet_for(struct forwarding *forwarding, struct bytes group)
{
    uint64_t now_ms = clock_monotonic_ms(forwarding->ops->core->clock);
    LIST_EACH (known, &forwarding->outlets, struct outlet, link) {
        if (bytes_equal(bytes_of_text(known->group.text), group)) {
            known->wanted_ms = now_ms;
            return known;
        }
    }
    struct outlet *outlet = NEW(struct outlet);
    *outlet = (struct outlet){.forwarding = forwarding,
                              .peer = {.peers = &forwarding->peers, .receive = receive},
                              .usable_ms = now_ms,
                              .wanted_ms = now_ms};
    outlet->group = group_name_of(group);
    list_init(&outlet->waiting);
    list_init(&outlet->open);
    list_push(&forwarding->outlets, &outlet->link);
    return outlet;
}

void outlet_destroy(struct outlet *outlet)
{
    close_link(outlet);
    link_remove(&outlet->link);
    free(outlet);
}
