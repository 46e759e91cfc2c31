#include "tests/sim/engine/peer.h"

#include "proto/model/reason.h"

/* Longer than any long poll. */
#define PATIENCE_US      (60 * SECOND_US)
#define IGNORED_AFTER_US (5 * SECOND_US)

enum {
    STRAY_ONE_IN = 5,
    LEAVE_ONE_IN = 4,
};

static void hang_up(struct peer *peer)
{
    if (peer->end)
        stream_close(peer->end);
    peer->end = NULL;
    peer->hang_ups++;
    peer->input.size = peer->output.size = peer->output_sent = 0;

    struct link lost;
    list_init(&lost);
    list_splice(&lost, &peer->calls);
    for (struct call *call; (call = LIST_POP(&lost, struct call, link));)
        call->done(call, NULL);
}

static bool in_group(const struct peer *peer)
{
    return peer->fleet->mode != FLEET_ALONE && !peer->pinned;
}

static bool has_served(const struct node *node)
{
    return node_running(node) && node->epochs;
}

static struct node *choose_node(const struct peer *peer)
{
    struct random *random = &peer->sim->random;
    if (!in_group(peer))
        return node_running(peer->node) ? peer->node : NULL;
    if (peer->next_node && node_running(peer->next_node) && !sim_calm(peer->sim))
        return peer->next_node;
    if (sim_calm(peer->sim) || !one_in(random, STRAY_ONE_IN))
        return fleet_pick(peer->fleet, node_serving);
    return fleet_pick(peer->fleet, one_in(random, 4) ? node_running : has_served);
}

static bool dial(struct peer *peer)
{
    struct sim *sim = peer->sim;
    struct node *node = choose_node(peer);
    if (!node)
        return false;
    peer->node = node;
    peer->next_node = NULL;
    peer->astray = in_group(peer) && !node_serving(node);
    peer->end = stream_open(&sim->agenda, sim->lan.quality, random_next(&sim->random));
    peer->end->address =
        (struct address){IP_LOOPBACK, (uint16_t)between(&sim->random, 1024, 65535)};
    peer->end->waker = &peer->thread.waker;
    SIM_CHECK(sim, sim_net_admit(&node->net, peer->end->peer),
              "the broker takes no connection, and has %zu open", node->net.open_sockets);
    return true;
}

static bool another_node_serves(const struct peer *peer)
{
    ARRAY_EACH (node, &peer->fleet->nodes)
        if (node != peer->node && node_serving(node))
            return true;
    return false;
}

/* Whether to hang up, and so to dial anew. */
static bool wants_to_leave(const struct peer *peer)
{
    struct random *random = &peer->sim->random;
    if (!in_group(peer))
        return false;
    if (peer_idle(peer))
        return peer->astray || (another_node_serves(peer) && one_in(random, 2));
    return !peer->patient && another_node_serves(peer) && one_in(random, LEAVE_ONE_IN);
}

static void take_frame(struct peer *peer, struct bytes encoded)
{
    struct frame frame;
    struct error error;
    SIM_CHECK(peer->sim, frame_decode(encoded, &frame, &peer->scratch, &error) == STATUS_OK,
              "a bad frame: %s", error_line(&error).text);
    if (!(frame.flag & FRAME_FLAG_RESPONSE)) {
        if (peer->take_request)
            peer->take_request(peer, &frame);
        return;
    }

    sim_trace(peer->sim, (uint64_t)frame.code << 32 ^ encoded.size);
    LIST_EACH (call, &peer->calls, struct call, link) {
        if (call->opaque == frame.opaque) {
            /* To a client, it is the same as a connection that has ended. */
            bool is_lost = reason_named(frame_field(&frame, BYTES("reason"))) == REASON_UNCONFIRMED;
            SIM_CHECK(peer->sim, !is_lost || peer_met_fault(peer, call),
                      "a request is unconfirmed with no fault to explain it");
            link_remove(&call->link);
            call->done(call, is_lost ? NULL : &frame);
            return;
        }
    }
    sim_fail(peer->sim, "an answer, code %d, to no request under way", frame.code);
}

static void take_frames(struct peer *peer)
{
    struct bytes rest = buffer_bytes(&peer->input);
    for (;;) {
        size_t size;
        struct error error;
        SIM_CHECK(peer->sim, frame_measure(rest, &size, &error) == STATUS_OK, "a bad frame: %s",
                  error_line(&error).text);
        if (!size || size > rest.size)
            break;
        take_frame(peer, bytes_head(rest, size));
        rest = bytes_after(rest, size);
    }
    if (rest.size < peer->input.size)
        buffer_drop(&peer->input, peer->input.size - rest.size);
}

/* These two return false if the connection has ended. */

static bool receive(struct peer *peer)
{
    while (stream_readable(peer->end)) {
        uint8_t *room = buffer_reserve(&peer->input, NET_RECEIVE_BYTES_MAX);
        int size = stream_read(peer->end, room, NET_RECEIVE_BYTES_MAX);
        if (size <= 0)
            return false;
        peer->input.size += (size_t)size;
        take_frames(peer);
    }
    return true;
}

static bool transmit(struct peer *peer)
{
    while (peer->output_sent < peer->output.size) {
        if (!stream_writable(peer->end))
            return true;
        struct bytes rest = bytes_after(buffer_bytes(&peer->output), peer->output_sent);
        int size = stream_write(peer->end, rest);
        if (size < 0)
            return false;
        peer->output_sent += (size_t)size;
    }
    peer->output.size = peer->output_sent = 0;
    return true;
}

static uint64_t step(struct sim_thread *thread)
{
    struct peer *peer = CONTAINER_OF(thread, struct peer, thread);
    if (!peer->end && (peer_idle(peer) || !dial(peer))) {
        if (peer->pinned)
            hang_up(peer);
        return NEVER;
    }
    if (!receive(peer) || !transmit(peer) || wants_to_leave(peer)) {
        stream_reset(peer->end);
        hang_up(peer);
        return NEVER;
    }

    struct call *oldest = LIST_PEEK(&peer->calls, struct call, link);
    if (!oldest)
        return NEVER;
    uint64_t waited_us = sim_calm_us(peer->sim, oldest->sent_us);
    uint64_t patience_us = oldest->silence == SILENCE_NEVER ? PATIENCE_US : IGNORED_AFTER_US;
    if (waited_us < patience_us)
        return patience_us - waited_us;

    SIM_CHECK(peer->sim,
              oldest->silence == SILENCE_ANY_TIME ||
                  (oldest->silence == SILENCE_IF_DISK_FAILS && peer_met_bad_disk(peer, oldest)),
              "request %d, of code %d, is never answered", oldest->opaque, oldest->code);
    link_remove(&oldest->link);
    oldest->done(oldest, NULL);
    return 0;
}

void peer_init(struct peer *peer, struct fleet *fleet)
{
    struct sim *sim = fleet->sim;
    *peer = (struct peer){.sim = sim,
                          .fleet = fleet,
                          .node = fleet->nodes.items,
                          .watcher.waker = &peer->thread.waker};
    peer->is_stock = fleet->mode != FLEET_ALONE && one_in(&sim->random, 2);
    list_init(&peer->calls);
    sim_thread_init(&peer->thread, &sim->agenda, random_next(&sim->random), step);
    list_push(&fleet->watchers, &peer->watcher.link);
}

void peer_init_pinned(struct peer *peer, struct fleet *fleet, struct node *node)
{
    peer_init(peer, fleet);
    peer->node = node;
    peer->pinned = true;
}

void peer_deinit(struct peer *peer)
{
    hang_up(peer);
    sim_thread_halt(&peer->thread);
    link_remove(&peer->watcher.link);
    buffer_deinit(&peer->output);
    buffer_deinit(&peer->input);
    buffer_deinit(&peer->scratch);
}

void peer_turn_to(struct peer *peer, struct node *node)
{
    if (!peer_idle(peer))
        return;
    hang_up(peer);
    peer->next_node = node;
}

/* Changes the version in the header that has just been begun from 513 to 512. */
static void pose_as_stock_client(const struct frame_writer *writer)
{
    enum {
        BINARY_VERSION_END = 13
    };
    size_t end = writer->encoding == FRAME_BINARY
                     ? writer->start + BINARY_VERSION_END
                     : writer->fields_start - strlen(",\"extFields\":{");
    writer->out->data[end - 1]--;
}

struct frame_writer peer_request(struct peer *peer, struct call *call, enum request_code code)
{
    call->code = (int32_t)code;
    call->opaque = ++peer->last_opaque;
    call->sent_us = sim_now_us(peer->sim);
    list_push(&peer->calls, &call->link);
    sim_thread_wake(&peer->thread);

    struct frame_head head = {
        .encoding = one_in(&peer->sim->random, 2) || code > INT16_MAX ? FRAME_JSON : FRAME_BINARY,
        .code = (int32_t)code,
        .opaque = call->opaque,
    };
    struct frame_writer writer = frame_begin(&peer->output, head);
    if (peer->is_stock)
        pose_as_stock_client(&writer);
    return writer;
}

bool peer_answered(const struct peer *peer, const struct call *call, const struct frame *response,
                   enum response_code usual)
{
    if (!response || response->code == RESPONSE_OK || response->code == (int32_t)usual)
        return response != NULL;
    SIM_CHECK(peer->sim, peer_excuses(peer, call, response), "a request is answered with %d: %.*s",
              response->code, BYTES_ARG(response->remark));
    return false;
}

uint64_t peer_field(const struct peer *peer, const struct frame *response, const char *name)
{
    int64_t value = -1;
    frame_field_i64(response, bytes_of_text(name), &value);
    SIM_CHECK(peer->sim, value >= 0, "an answer, code %d, has no %s", response->code, name);
    return (uint64_t)value;
}
