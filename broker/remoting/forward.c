/* forward.c: a session has one relay for each broker group that it has needed. Frames pass through
 * unchanged in both directions, so their signatures and their opaques stay valid.
 *
 * Invariant: a request that changes something is written at most once. */
#include "broker/remoting/forward.h"

#include "broker/ops/moves.h"
#include "broker/ops/owners.h"
#include "broker/remoting/refusal.h"
#include "broker/remoting/split_batch.h"

enum {
    /* Of one relay. With more, its client is not read from. */
    RELAY_BYTES_MAX = 1 * MIB,
    RELAY_REQUESTS_MAX = 16 * 1024,
    HEARTBEAT_BYTES_MAX = 64 * KIB, /* a larger one is not kept */
    BINARY_FLAGS_END = 21,          /* in a frame with a binary header */
    KEPT_BYTES_MAX = 4 * MIB, /* of a session. Further requests are not repeated if they are lost */
    REPEATS_MAX = 3,
    REJOIN_MS = 1000, /* a stream that ends sooner is not opened again for a heartbeat alone */
    FORGET_MS = 2 * 60 * 1000, /* a refused send-back is never answered */
};

/* A request that is not answered yet. */
struct relayed {
    struct link link;
    struct relayed_request request;
    bool is_repeatable;
    uint8_t repeat_count;
    uint64_t taken_ms;
    size_t size; /* of the frame, which is kept only while it may have to be written */
    uint8_t frame[];
};

struct relay {
    struct hop hop;
    struct remoting *remoting;
    struct session *session; /* NULL once it is closed */
    struct link link;        /* in the session's list */

    /* Each oldest first. */
    struct link unwritten;
    struct link changes; /* written, and not repeatable */
    struct link reads;   /* written, and repeatable */
    size_t count;
    size_t unwritten_bytes;
    uint64_t opened_ms; /* NEVER until something has been written to its present stream */
};

static struct relay *relay_of(struct hop *hop)
{
    return CONTAINER_OF(hop, struct relay, hop);
}

static uint64_t now_ms(const struct relay *relay)
{
    return clock_monotonic_ms(relay->remoting->server.options.clock);
}

static bool is_own(const struct relay *relay)
{
    return strcmp(relay->hop.group.text, relay->remoting->settings->broker_name) == 0;
}

/* Whether the client's heartbeats reach that broker group through this node. */
static bool carries_heartbeats(const struct relay *relay)
{
    return is_own(relay) ||
           (relay->hop.origin.hops == 0 &&
            ops_shares_address(relay->remoting->ops, bytes_of_text(relay->hop.group.text)));
}

static void count_bytes(struct relay *relay, const struct relayed *relayed, int sign)
{
    if (!relay->session)
        return;
    struct connection *client = &relay->session->connection;
    client->handler_input_bytes += (size_t)sign * (sizeof(*relayed) + relayed->size);
    connection_recount(client);
}

static void forget(struct relay *relay, struct relayed *relayed)
{
    link_remove(&relayed->link);
    count_bytes(relay, relayed, -1);
    free(relayed);
    relay->count--;
    relay->hop.awaits_change = !list_empty(&relay->changes);
}

/* Forgets all of the list, and refuses them unless `refusal` is NULL. */
static void refuse_all(struct relay *relay, struct link *list, const struct op_refusal *refusal)
{
    for (struct relayed *relayed; (relayed = LIST_POP(list, struct relayed, link));) {
        struct op_caller caller = {.session = relay->session ? &relay->session->op : NULL,
                                   .one_way = relayed->request.one_way};
        memcpy(&caller.tag, &relayed->request.tag, sizeof(caller.tag));
        struct split *split = relayed->request.split;
        forget(relay, relayed);
        if (split)
            split_take_refusal(split, refusal && caller.session ? refusal->error : NULL);
        else if (refusal && caller.session)
            remoting_refuse(&caller, refusal, 0);
    }
}

static void relay_destroy(struct relay *relay)
{
    hop_deinit(&relay->hop);
    refuse_all(relay, &relay->unwritten, NULL);
    refuse_all(relay, &relay->changes, NULL);
    refuse_all(relay, &relay->reads, NULL);
    free(relay);
}

/* ---- Writing ---- */

/* The hop is writable. A new master first hears the client's last heartbeat, since the client takes
 * itself for a member of its groups, and sends the next one only in half a minute. */
static void write_frame(struct relay *relay, struct bytes frame)
{
    struct buffer *out = connection_output(relay->hop.stream, 0);
    if (relay->opened_ms == NEVER) {
        relay->opened_ms = now_ms(relay);
        if (relay->session && carries_heartbeats(relay))
            buffer_append(out, buffer_bytes(&relay->session->heartbeat));
    }
    buffer_append(out, frame);
}

static void await_answer(struct relay *relay, struct relayed *relayed)
{
    if (relayed->request.one_way) {
        forget(relay, relayed);
        return;
    }
    list_push(relayed->is_repeatable ? &relay->reads : &relay->changes, &relayed->link);
    relay->hop.awaits_change |= !relayed->is_repeatable;
}

static void writable(struct hop *hop)
{
    struct relay *relay = relay_of(hop);
    write_frame(relay, (struct bytes){0});
    for (struct relayed *relayed; (relayed = LIST_POP(&relay->unwritten, struct relayed, link));) {
        write_frame(relay, bytes_of(relayed->frame, relayed->size));
        await_answer(relay, relayed);
    }
    relay->unwritten_bytes = 0;
    if (!relay->session)
        relay_destroy(relay);
}

/* A refusal may close the session, which must then not take the relay with it. */
static bool refuse_while_open(struct relay *relay, struct link *list,
                              const struct op_refusal *refusal)
{
    link_remove(&relay->link);
    refuse_all(relay, list, refusal);
    if (!relay->session || relay->session->connection.closed) {
        relay_destroy(relay);
        return false;
    }
    list_push(&relay->session->relays, &relay->link);
    return true;
}

static void unreachable(struct hop *hop, const struct op_refusal *refusal)
{
    struct relay *relay = relay_of(hop);
    relay->unwritten_bytes = 0;
    refuse_while_open(relay, &relay->unwritten, refusal);
}

static void lost(struct hop *hop)
{
    struct relay *relay = relay_of(hop);
    struct error error;
    hop_unconfirmed(hop, &error);
    bool has_lasted = minus_u64(now_ms(relay), relay->opened_ms) >= REJOIN_MS;
    relay->opened_ms = NEVER;
    LIST_EACH (relayed, &relay->reads, struct relayed, link) {
        if (relayed->repeat_count++ < REPEATS_MAX) {
            relay->unwritten_bytes += relayed->size;
        } else {
            link_remove(&relayed->link);
            list_push(&relay->changes, &relayed->link);
        }
    }
    if (!relay->session ||
        !refuse_while_open(relay, &relay->changes, &(struct op_refusal){.error = &error}))
        return;

    list_splice(&relay->reads, &relay->unwritten);
    list_splice(&relay->unwritten, &relay->reads);
    if (!list_empty(&relay->unwritten) ||
        (has_lasted && carries_heartbeats(relay) && relay->session->heartbeat.size))
        hop_retry(hop);
}

/* ---- Reading ---- */

static struct relayed *find_in(struct link *list, int32_t opaque, size_t looks_max)
{
    LIST_EACH (relayed, list, struct relayed, link) {
        if (relayed->request.tag.opaque == opaque)
            return relayed;
        if (--looks_max == 0)
            break;
    }
    return NULL;
}

/* Changes are nearly always answered in order. */
static struct relayed *find_relayed(struct relay *relay, int32_t opaque)
{
    struct relayed *relayed = find_in(&relay->changes, opaque, 1);
    if (!relayed)
        relayed = find_in(&relay->reads, opaque, SIZE_MAX);
    return relayed ? relayed : find_in(&relay->changes, opaque, SIZE_MAX);
}

static enum handled consume(struct hop *hop, struct bytes input, size_t *size, struct error *error)
{
    struct relay *relay = relay_of(hop);
    struct frame frame;
    if (frame_measure(input, size, error) != STATUS_OK)
        return HANDLED_BADLY;
    if (*size == 0 || *size > input.size)
        return HANDLED_INCOMPLETE;
    if (!relay->session)
        return HANDLED;
    struct connection *client = &relay->session->connection;
    if (connection_congested(client))
        return HANDLED_LATER;
    if (frame_decode(bytes_head(input, *size), &frame, &relay->remoting->relayed_header, error) !=
        STATUS_OK)
        return HANDLED_BADLY;

    if (frame.flag & FRAME_FLAG_RESPONSE) {
        struct relayed *relayed = find_relayed(relay, frame.opaque);
        if (!relayed)
            return HANDLED;
        /* The master has been deposed while the request was parked there. */
        if (relayed->is_repeatable && relayed->repeat_count == 0 &&
            reason_named(frame_field(&frame, BYTES("reason"))) == REASON_NOT_MASTER) {
            relayed->repeat_count++;
            link_remove(&relayed->link);
            list_push(&relay->unwritten, &relayed->link);
            relay->unwritten_bytes += relayed->size;
            hop_retry(hop);
            return HANDLED;
        }
        struct split *split = relayed->request.split;
        forget(relay, relayed);
        if (split) {
            split_take_answer(split, hop->group.text, &frame, bytes_head(input, *size));
            return HANDLED;
        }
    }
    buffer_append(connection_output(client, 0), bytes_head(input, *size));
    connection_recount(client);
    return HANDLED;
}

/* ---- A session's relays ---- */

static struct relay *find_relay(const struct session *session, struct bytes group)
{
    LIST_EACH (relay, &session->relays, struct relay, link)
        if (bytes_equal(bytes_of_text(relay->hop.group.text), group))
            return relay;
    return NULL;
}

static struct relay *find_own_relay(const struct session *session)
{
    return list_empty(&session->relays)
               ? NULL
               : find_relay(session, forwarding_own_group(session->remoting->ops));
}

static struct relay *relay_for(struct session *session, struct bytes group)
{
    static const struct hop_handler handler = {writable, unreachable, consume, lost};
    struct relay *relay = find_relay(session, group);
    if (!relay) {
        relay = NEW(struct relay);
        *relay =
            (struct relay){.remoting = session->remoting, .session = session, .opened_ms = NEVER};
        hop_init(&relay->hop, session->remoting->ops, &handler, group,
                 connection_origin(&session->connection));
        list_init(&relay->unwritten);
        list_init(&relay->changes);
        list_init(&relay->reads);
        list_push(&session->relays, &relay->link);
    }
    relay->hop.origin.knows_secret = session->trusted;
    return relay;
}

/* A parked pull may be large, and its copy would be held for as long as it waits. */
static bool may_keep(const struct session *session, struct bytes frame)
{
    const struct server *server = &session->remoting->server;
    return session->connection.handler_input_bytes + frame.size <= KEPT_BYTES_MAX &&
           server->input_bytes <= server->options.buffer_bytes / 2;
}

void session_relay(struct session *session, struct bytes group, struct relayed_request request,
                   struct bytes frame)
{
    struct relay *relay = relay_for(session, group);
    relay->hop.is_impatient = request.is_impatient;
    struct relayed head = {.request = request,
                           .is_repeatable =
                               forwarding_may_repeat(request_types[request.tag.row].op) &&
                               may_keep(session, frame)};
    bool writes = list_empty(&relay->unwritten) && hop_prepare(&relay->hop);
    head.size = writes && !head.is_repeatable ? 0 : frame.size;
    head.taken_ms = now_ms(relay);
    struct relayed *relayed = memory_allocate(sizeof(head) + head.size);
    *relayed = head;
    memcpy(relayed->frame, frame.data, head.size);
    relay->count++;
    count_bytes(relay, relayed, +1);
    if (writes) {
        write_frame(relay, frame);
        await_answer(relay, relayed);
    } else {
        list_push(&relay->unwritten, &relayed->link);
        relay->unwritten_bytes += frame.size;
    }
}

static bool is_full(struct relay *relay)
{
    LIST_EACH (relayed, &relay->changes, struct relayed, link) {
        if (relayed->request.split || now_ms(relay) < relayed->taken_ms + FORGET_MS)
            break;
        forget(relay, relayed);
    }
    const struct connection *stream = relay->hop.stream;
    const struct server *server = &relay->remoting->server;
    size_t bytes = relay->unwritten_bytes + (stream ? connection_backlog(stream) : 0);
    bool memory_short = server->input_bytes > server->options.buffer_bytes ||
                        (stream && server_output_full(stream->server));
    return bytes > (memory_short ? 0 : RELAY_BYTES_MAX) || relay->count >= RELAY_REQUESTS_MAX;
}

/* Waiting stops all of the client's requests, which another broker group that is dead must not. */
enum status session_check_room(struct session *session, struct bytes group, struct error *error)
{
    struct relay *relay = relay_for(session, group);
    if (!is_full(relay))
        return STATUS_OK;
    if (is_own(relay) || !hop_is_stalled(&relay->hop))
        return STATUS_WOULD_BLOCK;
    return error_set(error, STATUS_BUSY, "too many requests wait for the broker group %s",
                     relay->hop.group.text);
}

/* libduemq looks for the next master by itself, and would take a wait for a node that hangs. */
static bool finds_master_itself(const struct frame *frame)
{
    return frame->version == FRAME_VERSION && bytes_equal(frame->language, BYTES("OTHER"));
}

enum status session_forward(struct session *session, const struct request_type *type,
                            const struct frame *frame, struct bytes raw, struct error *error)
{
    struct ops *ops = session->remoting->ops;
    struct origin origin = connection_origin(&session->connection);
    struct bytes group = forwarding_target(ops, &origin, error);
    if (!group.size || op_table[type->op].rank == RANK_NODE ||
        (error->reason == REASON_NOT_MASTER && origin.hops == 0 && finds_master_itself(frame) &&
         !forwarding_knows_master(ops)))
        return error->status;

    struct relayed_request request = {{frame->opaque, .row = (uint16_t)(type - request_types)},
                                      .one_way = frame->flag & FRAME_FLAG_ONE_WAY,
                                      .is_impatient = finds_master_itself(frame)};
    struct group_name target = group_name_of(group);
    if (type->op == OP_SEND && error->reason == REASON_WRONG_GROUP && frame_is_batch(frame)) {
        enum status status = split_batch(session, request.tag, raw, error);
        if (status != STATUS_NOT_FOUND)
            return status;
    }
    TRY(session_check_room(session, bytes_of_text(target.text), error));
    session_relay(session, bytes_of_text(target.text), request, raw);
    return STATUS_OK;
}

/* A change that went to another group before its key moved here is on its way back. */
static bool may_be_overtaken(const struct session *session)
{
    LIST_EACH (relay, &session->relays, struct relay, link) {
        const struct relayed *oldest = LIST_PEEK(&relay->changes, struct relayed, link);
        oldest = oldest ? oldest : LIST_PEEK(&relay->unwritten, struct relayed, link);
        if (oldest && oldest->taken_ms <= moves_taken_ms(session->remoting->ops) &&
            now_ms(relay) < oldest->taken_ms + REJOIN_MS)
            return true;
    }
    return false;
}

bool session_must_let_pass(const struct session *session, const struct request_type *type)
{
    if (op_table[type->op].class == OP_SENDS && may_be_overtaken(session))
        return true;
    const struct relay *relay = find_own_relay(session);
    return relay && (relay->hop.awaits_change || !list_empty(&relay->unwritten)) &&
           op_table[type->op].class != OP_ANY_NODE && !ops_not_master(session->remoting->ops);
}

/* Appends the frame with its flag FRAME_FLAG_ONE_WAY set, which no signature covers. Appends
 * nothing if the flags are written in a way that no known client writes them. */
static void append_one_way(struct buffer *out, const struct frame *frame, struct bytes raw)
{
    const struct bytes json_flags = BYTES("\"flag\":");
    size_t at = BINARY_FLAGS_END - 1;
    if (frame->encoding == FRAME_JSON) {
        size_t end = raw.size - frame->body.size;
        const uint8_t *found = memmem(raw.data, end, json_flags.data, json_flags.size);
        at = found ? (size_t)(found - raw.data) + json_flags.size : end;
        while (at < end && raw.data[at] == ' ')
            at++;
        if (at == end || raw.data[at] != '0')
            return;
    }
    buffer_append(out, raw);
    out->data[out->size - raw.size + at] |= FRAME_FLAG_ONE_WAY; /* '0' becomes '2' */
}

void session_tell_master(struct session *session, const struct frame *frame, struct bytes raw)
{
    struct relay *relay = find_own_relay(session);
    bool is_answer = frame->flag & FRAME_FLAG_RESPONSE;
    if (!is_answer)
        buffer_deinit(&session->heartbeat);
    if (!relay || !relay->hop.stream || is_full(relay))
        return;
    if (is_answer)
        write_frame(relay, raw);
    else
        append_one_way(connection_output(relay->hop.stream, 0), frame, raw);
}

void session_tell_other_groups(struct session *session, const struct frame *frame, struct bytes raw)
{
    LIST_EACH (relay, &session->relays, struct relay, link) {
        if (is_own(relay) || !relay->hop.stream || is_full(relay))
            continue;
        if (frame->flag & FRAME_FLAG_ONE_WAY)
            write_frame(relay, raw);
        else
            append_one_way(connection_output(relay->hop.stream, 0), frame, raw);
    }
}

void session_tell_group(struct session *session, struct bytes group,
                        const struct request_type *type, const struct frame *frame,
                        struct bytes raw)
{
    struct relayed_request request = {{frame->opaque, .row = (uint16_t)(type - request_types)},
                                      .one_way = true};
    struct buffer copy = {0};
    append_one_way(&copy, frame, raw);
    if (copy.size && !is_full(relay_for(session, group)))
        session_relay(session, group, request, buffer_bytes(&copy));
    buffer_deinit(&copy);
}

void session_keep_heartbeat(struct session *session, const struct frame *frame, struct bytes raw)
{
    session->heartbeat.size = 0;
    if (ops_replicated(session->remoting->ops) && raw.size <= HEARTBEAT_BYTES_MAX)
        append_one_way(&session->heartbeat, frame, raw);
}

/* A client may send a request that needs no answer, and leave at once. */
void session_end_forwarding(struct session *session)
{
    for (struct relay *relay; (relay = LIST_POP(&session->relays, struct relay, link));) {
        relay->session = NULL;
        LIST_EACH (relayed, &relay->unwritten, struct relayed, link) {
            if (!relayed->request.one_way) {
                link_remove(&relayed->link);
                list_push(&relay->changes, &relayed->link);
            }
        }
        refuse_all(relay, &relay->changes, NULL);
        if (list_empty(&relay->unwritten))
            relay_destroy(relay);
    }
    buffer_deinit(&session->heartbeat);
}
