#include "broker/cluster/mover.h"

#include "broker/cluster/remote_group.h"
#include "broker/core/moves/give.h"
#include "broker/core/moves/plan.h"
#include "broker/core/moves/read_ahead.h"
#include "broker/core/moves/take.h"

static struct core *core_of(const struct mover *mover)
{
    return mover->node_state->core;
}

enum status mover_take(struct mover *mover, struct connection *connection, struct bytes batch,
                       struct error *error)
{
    struct core *core = core_of(mover);
    struct repl_msg answer = {.code = REQUEST_DUE_BATCH, .flag = FRAME_FLAG_RESPONSE};
    if (!core_serving(core))
        return error_set(error, STATUS_BUSY, "it cannot commit");
    TRY(take_batch(core, batch, &answer.position, error));
    uint64_t taken_at = store_end(&core->store);
    struct frame_writer writer = repl_msg_begin(connection_output(connection, taken_at), answer);
    frame_end(&writer);
    return STATUS_OK;
}

static enum status receive(struct peer *taker, const struct frame *frame, struct error *error)
{
    struct mover *mover = CONTAINER_OF(taker, struct mover, taker);
    struct repl_msg answer;
    struct bytes rest;
    TRY(repl_msg_decode(frame, &answer, &rest, error));
    if (answer.code != REQUEST_DUE_BATCH || answer.position >= STORED_NUMBER_MAX - 1)
        return error_set(error, STATUS_INVALID, "its answer makes no sense");
    mover->asking = false;
    mover->ready = true;
    mover->taken = answer.position;
    return STATUS_OK;
}

void mover_init(struct mover *mover, struct node_state *node_state, struct peers *peers)
{
    *mover =
        (struct mover){.node_state = node_state, .taker = {.peers = peers, .receive = receive}};
}

static bool is_ready_for(const struct mover *mover, struct bytes name)
{
    return mover->taker.trusted && mover->ready &&
           bytes_equal(name, bytes_of_text(mover->taker_name));
}

static void report(struct mover *mover)
{
    struct core *core = core_of(mover);
    const struct node_state *node_state = mover->node_state;
    struct error *obstacle = &core->moves.send_obstacle;
    struct bytes taker = give_taker(core);
    bool overdue =
        core->store.catalog.outbox.size &&
        node_state_timed_out(node_state, max_u64(core->moves.outbox_ms, core->leading_since_ms));
    obstacle->status = STATUS_OK;
    if (overdue || (taker.size && !mover->taker.trusted && mover->taker.error.status)) {
        *obstacle = mover->taker.error;
        if (obstacle->status == STATUS_OK)
            error_set(obstacle, STATUS_BUSY, "it does not answer");
        error_wrap(obstacle, "the group %.*s does not take the timers that are moving to it%s",
                   BYTES_ARG(taker), overdue ? ", so some cannot fire" : "");
    }
    health_issue_set(&core->health, HEALTH_KEY_MOVE, overdue ? obstacle : NULL);
}

void mover_step(struct mover *mover, bool leads)
{
    struct core *core = core_of(mover);
    const struct node_state *node_state = mover->node_state;
    if (!core_members(core).size)
        return;
    if (!leads) {
        read_ahead_discard(core, &core->moves.read_ahead);
        moves_stop(core);
        health_issue_set(&core->health, HEALTH_KEY_MOVE, NULL);
    }
    if (!leads || !core_serving(core))
        return;

    if (node_state->now_ms >= mover->plan_ms) {
        mover->plan_ms = node_state->now_ms + node_state_heartbeat_ms(node_state) / 2;
        plan_step(core);
        report(mover);
    }
    struct batch outbox = batch_decode(core->store.catalog.outbox);
    if (is_ready_for(mover, outbox.taker) && mover->taken >= outbox.sequence)
        give_forget(core);
    if (is_ready_for(mover, give_taker(core)))
        give_batch(core, mover->taken);
    give_prepare(core);
}

/* Hangs up on anything but the taker's master, and dials that. */
static void connect_to(struct mover *mover, struct bytes name)
{
    const struct node_state *node_state = mover->node_state;
    struct peer *taker = &mover->taker;
    const struct topology_group *group = topology_group(&core_of(mover)->topology, name);
    const struct replica_set *replica_set = group ? remote_group_replica_set(group) : NULL;
    const struct node *master = group ? replica_set_find(replica_set, replica_set->master) : NULL;
    bool same = master && address_equal(master->address, taker->address) &&
                bytes_equal(name, bytes_of_text(mover->taker_name));
    if (!same)
        peer_hang_up(taker);
    if (!master || taker->connection ||
        (same && node_state->now_ms < taker->dialled_ms + node_state_heartbeat_ms(node_state)))
        return;
    (void)snprintf(mover->taker_name, sizeof(mover->taker_name), "%.*s", BYTES_ARG(name));
    mover->asking = mover->ready = false;
    peer_dial(taker, master->address);
}

static void send_batch(struct mover *mover, struct bytes batch)
{
    struct buffer *out = peer_output(&mover->taker);
    struct frame_writer writer = repl_msg_begin(out, (struct repl_msg){.code = REQUEST_DUE_BATCH});
    buffer_append(out, batch);
    frame_end(&writer);
    mover->asking = true;
    mover->taker.heard_ms = mover->node_state->now_ms;
}

void mover_push(struct mover *mover)
{
    struct core *core = core_of(mover);
    struct bytes name = give_taker(core);
    if (mover->asking || !mover->ready || !name.size)
        peer_check(&mover->taker);
    if (!name.size || !core_serving(core))
        return;
    connect_to(mover, name);
    if (!mover->taker.trusted || mover->asking)
        return;

    struct bytes outbox = core->store.catalog.outbox;
    if (!mover->ready) {
        uint8_t bytes[2 * MEMBER_NAME_BYTES_MAX + 32];
        struct buffer empty = BUFFER_OVER(bytes);
        struct codec codec = codec_writer(&empty);
        batch_codec(&codec, &(struct batch){.giver = core_name(core), .taker = name});
        send_batch(mover, buffer_bytes(&empty));
    } else if (batch_decode(outbox).sequence > mover->taken &&
               store_committed(&core->store) >= core->moves.outbox_end) {
        send_batch(mover, outbox);
    }
}
