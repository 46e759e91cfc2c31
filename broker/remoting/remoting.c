/* remoting.c: takes each frame from its connection through the operation layer's steps. */
#include "broker/remoting/consume_handlers.h"
#include "broker/remoting/forward.h"
#include "broker/remoting/handlers.h"
#include "broker/remoting/refusal.h"
#include "broker/remoting/request_table.h"
#include "broker/remoting/shared_address.h"
#include "broker/remoting/split_batch.h"

enum {
    DISMISS_MS = 250, /* time for a refusal to reach the client, and for its requests to cease */
    SMALL_REPLY_BYTES = 32 * KIB,
};

static struct request begin_request(struct session *session, const struct request_type *type,
                                    const struct frame *frame)
{
    struct request request = {
        .ops = session->remoting->ops,
        .head.op = type->op,
        .frame = frame,
        .caller = {session, frame->opaque, frame->flag & FRAME_FLAG_ONE_WAY, 0},
    };
    if (type->topic)
        request.head.topic = request_field(&request, type->topic);
    if (type->group)
        request.head.group = request_field(&request, type->group);
    return request;
}

struct signed_credentials {
    struct credentials credentials;
    const struct request *request;
};

static bool match_signature(const struct credentials *credentials, struct bytes password)
{
    const struct request *request =
        CONTAINER_OF(credentials, struct signed_credentials, credentials)->request;
    return signer_verify(&request->caller.session->remoting->signer, request->frame, password);
}

static enum status admit(struct request *request, const struct op_caller *caller,
                         struct error *error)
{
    struct signed_credentials shown = {
        {frame_field(request->frame, BYTES(FIELD_ACCESS_KEY)), match_signature}, request};
    enum status status = ops_admit(request->ops, request->call, caller, &request->head,
                                   shown.credentials.user.size ? &shown.credentials : NULL, error);
    if (status == STATUS_DENIED && op_table[request->head.op].rank == RANK_NODE)
        (void)snprintf(error->message, sizeof(error->message),
                       "request %d needs a proof of the shared secret first", request->frame->code);
    return status;
}

static enum status decode_and_run(const struct request_type *type, struct request *request,
                                  struct error *error)
{
    if (type->topic && !request->head.topic.data)
        return request_text(request, type->topic, &request->head.topic, error);
    if (type->group && !request->head.group.data)
        return request_text(request, type->group, &request->head.group, error);
    return type->handle(request, error);
}

/* Tries another node with a request that this one has refused. */
static enum status forward(struct session *session, const struct request_type *type,
                           const struct frame *frame, struct bytes raw, struct error *error)
{
    bool needs_master = error->reason == REASON_NOT_MASTER;
    enum status status = session_forward(session, type, frame, raw, error);
    if (status == STATUS_OK && needs_master && !session->remoting->ops->cluster->leaving)
        link_remove(&session->master_client);
    return status;
}

/* `entries` is empty unless the frame was wrapped as a share of a batch. */
static enum op_progress run(struct session *session, const struct request_type *type,
                            struct frame *frame, struct bytes raw, struct bytes entries,
                            bool *admitted)
{
    struct op_call call;
    struct error error;
    struct request request = begin_request(session, type, frame);
    struct request_tag tag = {frame->opaque, .row = (uint16_t)(type - request_types)};
    struct op_caller caller = {&session->op,
                               {.ip = session->op.peer.ip, .knows_secret = session->trusted},
                               .one_way = request.caller.one_way};
    memcpy(&caller.tag, &tag, sizeof(tag));
    request.call = &call;

    enum status status = admit(&request, &caller, &error);
    if ((status == STATUS_OK || status == STATUS_BUSY) &&
        shared_address_check(session, type, frame, &error) != STATUS_OK)
        status = error.status;
    *admitted = status == STATUS_OK;
    if (*admitted && entries.size)
        frame->body = share_select(session->remoting, frame->body, entries);
    if (*admitted)
        status = decode_and_run(type, &request, &error);
    if (op_table[type->op].class != OP_ANY_NODE && !ops_not_master(request.ops))
        session_use_master(session);
    if (status == STATUS_BUSY)
        status = forward(session, type, frame, raw, &error);
    if (status == STATUS_OK && type->op == OP_HEARTBEAT)
        session_keep_heartbeat(session, frame, raw);
    if (status == STATUS_OK && type->op == OP_UNREGISTER)
        session_tell_master(session, frame, raw);
    if (status == STATUS_OK && (type->op == OP_HEARTBEAT || type->op == OP_UNREGISTER))
        shared_address_copy(session, type, frame, raw);
    if (status == STATUS_NOT_FOUND && type->op == OP_END_TRANSACTION)
        session_tell_other_groups(session, frame, raw);
    if (request.refusal_code) {
        tag.refusal_code = (uint16_t)request.refusal_code;
        memcpy(&call.caller.tag, &tag, sizeof(tag));
    }
    return ops_end(&call, status, &error);
}

static void refuse_unknown(struct session *session, const struct frame *frame)
{
    struct error error;
    error_set(&error, STATUS_UNSUPPORTED, "request code %d is not supported", frame->code);
    if (frame->flag & FRAME_FLAG_ONE_WAY)
        server_complain(&session->remoting->server, "dropping a request", session->connection.peer,
                        error.message);
    else
        reply_error((struct reply_target){session, .opaque = frame->opaque},
                    RESPONSE_UNKNOWN_REQUEST, &error);
}

/* A connection's requests take effect in order, so one that waits for a look-up holds up the rest.
 * Asking for theirs now lets them all share the wait. */
static void prefetch(struct session *session, struct bytes input)
{
    struct frame frame;
    struct error error;
    for (size_t size;; session->prefetched_bytes += size) {
        struct bytes rest = bytes_after(input, session->prefetched_bytes);
        if (frame_measure(rest, &size, &error) != STATUS_OK || size == 0 || size > rest.size ||
            frame_decode(bytes_head(rest, size), &frame, &session->remoting->header, &error) !=
                STATUS_OK)
            return;
        const struct request_type *type = request_type_find(frame.code);
        if (type && type->prefetch) {
            struct request request = begin_request(session, type, &frame);
            type->prefetch(&request);
        }
    }
}

static enum handled consume(struct connection *connection, struct bytes input, size_t *size,
                            struct error *error)
{
    struct session *session = CONTAINER_OF(connection, struct session, connection);
    struct remoting *remoting = session->remoting;
    struct frame frame;
    if (frame_measure(input, size, error) != STATUS_OK)
        return HANDLED_BADLY;
    if (*size == 0 || *size > input.size)
        return HANDLED_INCOMPLETE;
    struct bytes raw = bytes_head(input, *size);
    if (frame_decode(raw, &frame, &remoting->header, error) != STATUS_OK)
        return HANDLED_BADLY;
    if (session->inlet && frame.code == REQUEST_DUE_STREAMS)
        return session_take_streams(session, frame.body, error) == STATUS_OK ? HANDLED
                                                                             : HANDLED_BADLY;
    struct bytes entries = {0};
    if (connection->origin.hops && frame.code == REQUEST_DUE_BATCH_PART &&
        !(frame.flag & FRAME_FLAG_RESPONSE) &&
        share_unwrap(remoting, &frame, &entries, error) != STATUS_OK)
        return HANDLED_BADLY;

    const struct request_type *type = request_type_find(frame.code);
    bool admitted;
    uint64_t lookups = ops_lookup_count(remoting->ops);
    if (frame.flag & FRAME_FLAG_RESPONSE) {
        handle_consumer_answer(session, &frame);
        session_tell_master(session, &frame, raw);
    } else if (!type) {
        refuse_unknown(session, &frame);
    } else if (type->op != OP_PROVE_SECRET && connection_admit(connection, error) != STATUS_OK) {
        /* Proving the secret takes no client's slot, so that clients cannot keep a node out. */
        return HANDLED_BADLY;
    } else if (session_must_let_pass(session, type)) {
        return HANDLED_LATER;
    } else if (run(session, type, &frame, raw, entries, &admitted) == OP_RETRY) {
        /* If it has started a look-up, what was prefetched for it has been evicted since. */
        if (ops_lookup_count(remoting->ops) != lookups ||
            (admitted && session->prefetched_bytes < *size))
            session->prefetched_bytes = *size;
        if (admitted)
            prefetch(session, input);
        return HANDLED_LATER;
    }
    session->prefetched_bytes = minus_u64(session->prefetched_bytes, *size);
    return HANDLED;
}

static void retain(struct op_session *session)
{
    connection_retain(&session_of(session)->connection);
}

static void release(struct op_session *session)
{
    connection_release(&session_of(session)->connection);
}

/* A small reply always has room, so that a few peers that do not read cannot hold up all others. */
static enum output_room room_for(struct op_session *session, size_t bytes)
{
    const struct connection *connection = &session_of(session)->connection;
    if (connection_congested(connection))
        return OUTPUT_ROOM_NONE;
    return bytes > SMALL_REPLY_BYTES && server_output_full(connection->server) ? OUTPUT_ROOM_LATER
                                                                               : OUTPUT_ROOM;
}

static void evict(struct op_session *session, const char *reason)
{
    connection_close(&session_of(session)->connection, reason);
}

static void opened(struct connection *connection)
{
    static const struct op_pushes pushes = {push_members_changed, push_consumer_question,
                                            push_check_transaction, push_reply};
    static const struct op_front_end front_end = {remoting_refuse, retain,  release,
                                                  room_for,        &pushes, evict};
    struct session *session = CONTAINER_OF(connection, struct session, connection);
    session->remoting = CONTAINER_OF(connection->server, struct remoting, server);
    session->op = (struct op_session){&front_end, connection->local, .peer = connection->peer};
    session->trusted = connection->origin.knows_secret;
    list_init(&session->relays);
    op_session_open(session->remoting->ops, &session->op);
}

static void closed(struct connection *connection)
{
    struct session *session = CONTAINER_OF(connection, struct session, connection);
    op_session_close(session->remoting->ops, &session->op);
    session_end_snapshot(session);
    link_remove(&session->master_client);
    session_end_replication(session);
    session_end_forwarding(session);
    session_end_link(session);
}

void remoting_init(struct remoting *remoting, struct ops *ops, struct server_options options)
{
    static const struct connection_handler handler = {.connection_bytes = sizeof(struct session),
                                                      .consume = consume,
                                                      .opened = opened,
                                                      .closed = closed};
    *remoting = (struct remoting){.ops = ops,
                                  .settings = ops->core->settings,

                                  .dismiss_ms = NEVER};
    list_init(&remoting->master_clients);
    options.handler = &handler;
    server_init(&remoting->server, options);
}

void remoting_deinit(struct remoting *remoting)
{
    server_deinit(&remoting->server);
    signer_deinit(&remoting->signer);
    buffer_deinit(&remoting->header);
    buffer_deinit(&remoting->relayed_header);
    buffer_deinit(&remoting->share);
    buffer_deinit(&remoting->text);
    buffer_deinit(&remoting->discarded);
}

/* A client that reconnects sends a heartbeat, and behind a load balancer may reach a node that can
 * do more for it. One whose requests are being forwarded is left alone. */
static void dismiss_master_clients(struct remoting *remoting, uint64_t now_ms)
{
    if (remoting_dismissing(remoting) && now_ms >= remoting->dismiss_ms)
        LIST_EACH (session, &remoting->master_clients, struct session, master_client)
            connection_close(&session->connection, NULL);
    remoting->dismiss_ms =
        remoting_dismissing(remoting) ? min_u64(remoting->dismiss_ms, now_ms + DISMISS_MS) : NEVER;
}

uint64_t remoting_flush(struct remoting *remoting)
{
    uint64_t now_ms = clock_monotonic_ms(remoting->server.options.clock);
    dismiss_master_clients(remoting, now_ms);
    uint64_t again_ms = server_flush(&remoting->server, ops_committed(remoting->ops));
    again_ms = min_u64(again_ms, snapshots_end_turn(&remoting->snapshots));
    return min_u64(again_ms, remoting->dismiss_ms);
}
