#define HASH_NONFATAL_OOM 1 /* an item that cannot be added is left with no `hh.tbl` */
#include "client/lib/net/connection.h"

#include <errno.h>
#include <sys/epoll.h>

#include "base/fallible.h"
#include "base/pack.h"
#include "client/lib/net/breaker.h"
#include "client/lib/net/stream.h"
#include "proto/remoting/codes.h"

enum {
    IDENTIFY_AGAIN_MS = 60 * 1000,
    WRITE_BYTES = 256 * 1024, /* calls stay queued once this much waits for the socket */
    READS_PER_TURN_MAX = 16,
    PROBE_TIMEOUT_MS = 1000,
};

struct connection {
    char address[ADDRESS_BYTES_MAX + 1];
    struct connections *owner;
    struct dial dial;
    struct stream stream;
    struct watch watch;
    struct task flush;
    struct loop_timer read_on;

    struct link queued;
    struct call *written; /* by opaque, oldest first */
    uint32_t next_opaque;
    struct buffer scratch;
    enum server_kind server_kind;
    struct call identify; /* asks for `server_kind` */
    uint64_t identified_ms;

    size_t commits_awaited;
    uint64_t awaited_since_ms; /* since the first of them started, or the last was answered */
    uint64_t answers;
    struct breaker breaker;
    struct call probe;
    UT_hash_handle hh;
};

/* ---- Health ---- */

static void write_probe(struct call *call, struct frame_writer *writer)
{
    (void)call;
    frame_add(writer, BYTES("topic"), BYTES(DEFAULT_TOPIC));
}

/* Nothing to do: the response or the failure has already updated the breaker. */
static void end_probe(struct call *call, const struct frame *response,
                      const struct due_error *error)
{
    (void)call, (void)response, (void)error;
}

bool connection_allows_send(struct connection *connection)
{
    const struct breaker *breaker = &connection->breaker;
    if (breaker->backoff_ms && breaker_is_open(breaker, loop_now_ms()))
        return false;
    if (breaker->needs_probe && !connection->probe.under_way)
        call_start(&connection->probe, connection, loop_now_ms() + PROBE_TIMEOUT_MS);
    return !breaker->needs_probe;
}

void connection_back_off(struct connection *connection)
{
    breaker_back_off(&connection->breaker, loop_now_ms());
}

void connection_reset_breaker(struct connection *connection)
{
    connection->breaker = (struct breaker){0};
}

bool connection_is_stalled(const struct connection *connection)
{
    return connection->commits_awaited && loop_now_ms() - connection->awaited_since_ms >= STALL_MS;
}

static void notify_listeners(struct connection *connection, const struct frame *request)
{
    LIST_EACH (listener, &connection->owner->listeners, struct listener, link)
        listener->on_event(listener, request);
}

/* ---- Failing ---- */

static void fail_call(struct call *call, const struct due_error *cause)
{
    struct due_error error = *cause;
    if (call->written && error.status != DUE_DENIED) {
        error.status = DUE_UNCERTAIN;
        error.retriable = false;
    }
    call_cancel(call);
    call->done(call, NULL, &error);
}

static void close_socket(struct connection *connection)
{
    if (connection->stream.socket >= 0)
        loop_close_socket(connection->owner->loop, connection->stream.socket);
    stream_deinit(&connection->stream);
    connection->server_kind = SERVER_UNKNOWN; /* another server may take over the address */
    loop_disarm(connection->owner->loop, &connection->read_on);
}

/* Fails every call, oldest first. Those that their callbacks start will get a new socket. */
static void fail_connection(struct connection *connection, const struct due_error *cause)
{
    bool was_open = connection->stream.socket >= 0;
    connection->owner->suspects_tls = connection->stream.suspects_tls;
    close_socket(connection);
    if (connection->written || !list_empty(&connection->queued))
        breaker_trip(&connection->breaker, loop_now_ms());

    struct link lost;
    list_init(&lost);
    HASH_EACH (call, connection->written)
        list_push(&lost, &call->link);
    HASH_CLEAR(hh, connection->written);
    list_splice(&lost, &connection->queued);
    for (struct call *call; (call = LIST_PEEK(&lost, struct call, link));)
        fail_call(call, cause);

    if (was_open)
        notify_listeners(connection, NULL);
}

void connection_abandon(struct connection *connection)
{
    struct due_error cause;
    fail(&cause, DUE_UNAVAILABLE, "%s fell silent, and another node is now the master",
         connection->address);
    dial_cancel(&connection->dial);
    fail_connection(connection, &cause);
}

static void on_deadline(struct loop_timer *timer)
{
    struct call *call = CONTAINER_OF(timer, struct call, timer);
    struct due_error cause;
    fail(&cause, DUE_UNAVAILABLE, "%s did not %s in time", call->connection->address,
         call->written ? "answer" : "take the request");
    if (call->connection->answers == call->answers_before)
        breaker_trip(&call->connection->breaker, loop_now_ms());
    else
        connection_back_off(call->connection);
    fail_call(call, &cause);
}

/* ---- Writing ---- */

/* Takes the call from the queue. If memory runs out, it stays there and nothing is written. */
static enum due_status write_call(struct connection *connection, struct call *call,
                                  struct due_error *error)
{
    struct buffer *output = &connection->stream.output;
    struct identity *identity = &connection->owner->identity;
    size_t start = output->size;
    size_t room = CALL_BASE_BYTES + call->payload_bytes;
    if (!buffer_try_reserve(output, room))
        return fail_memory(error);

    call->opaque = (int32_t)(connection->next_opaque++ & INT32_MAX);
    struct frame_head head = {.encoding = FRAME_BINARY, .code = call->code, .opaque = call->opaque};
    struct frame_writer writer = frame_begin(output, head);
    login_add_fields(&identity->login, &writer);
    if (call->write)
        call->write(call, &writer);
    frame_end(&writer);
    ASSERT(output->size - start <= room);

    if (signer_try_sign(&identity->signer, &identity->login, output, start)) {
        HASH_ADD_INT(connection->written, opaque, call);
        call->written = call->hh.tbl != NULL;
    }
    if (!call->written) {
        output->size = start;
        return fail_memory(error);
    }
    link_remove(&call->link);
    return DUE_OK;
}

/* take_frame has already set `server_kind`. If there was no response, the call that waited for
 * it fails. */
static void on_identified(struct call *call, const struct frame *response,
                          const struct due_error *error)
{
    struct connection *connection = call->connection;
    if (connection->stream.socket < 0)
        return;
    loop_defer(connection->owner->loop, &connection->flush);
    struct call *first = LIST_PEEK(&connection->queued, struct call, link);
    if (!response && first && first->requirement.kind > connection->server_kind) {
        struct due_error cause = error_of_read(error);
        fail_call(first, &cause);
    }
}

/* NULL if none is queued, or if the first must wait to learn what the server is. */
static struct call *next_to_write(struct connection *connection)
{
    struct call *first = LIST_PEEK(&connection->queued, struct call, link);
    if (!first || !first->requirement.kind || connection->server_kind)
        return first;
    if (!connection->identify.under_way)
        call_start(&connection->identify, connection, first->timer.wheel_timer.due_ms);
    return connection->identify.written ? NULL : &connection->identify;
}

/* A DueMQ starts to keep resend ids when the last node of its group has been upgraded, which need
 * not end this connection. */
static void identify_again(struct connection *connection)
{
    if (connection->server_kind != SERVER_DUEMQ || connection->identify.under_way ||
        loop_now_ms() < connection->identified_ms + IDENTIFY_AGAIN_MS)
        return;
    connection->identified_ms = loop_now_ms();
    call_start(&connection->identify, connection, loop_now_ms() + IDENTIFY_AGAIN_MS);
}

static void fill_output(struct connection *connection)
{
    identify_again(connection);
    for (struct call *call;
         connection->stream.output.size < WRITE_BYTES && (call = next_to_write(connection));) {
        struct due_error cause;
        if (requirement_check(call->requirement, connection->server_kind, connection->address,
                              &cause) != DUE_OK ||
            write_call(connection, call, &cause) != DUE_OK)
            fail_call(call, &cause);
    }
}

static void receive(struct connection *connection);

static void flush(struct task *task)
{
    struct connection *connection = CONTAINER_OF(task, struct connection, flush);
    struct stream *stream = &connection->stream;
    if (stream->socket < 0) {
        if (!connection->dial.loop && !list_empty(&connection->queued))
            dial_start(&connection->dial, connection->owner->loop, connection->address);
        return;
    }
    do {
        if (stream_has_room(stream))
            fill_output(connection);
        struct due_error cause;
        if (stream_send(stream, &cause) != DUE_OK) {
            receive(connection); /* the server may have said why */
            if (stream->socket >= 0)
                fail_connection(connection, &cause);
            return;
        }
    } while (stream_has_room(stream) && next_to_write(connection));
}

/* ---- Reading ---- */

static void take_frame(struct connection *connection, const struct frame *frame)
{
    if (!(frame->flag & FRAME_FLAG_RESPONSE)) {
        notify_listeners(connection, frame);
        return;
    }
    connection->answers++;
    connection->breaker.needs_probe = false;
    struct call *call;
    HASH_FIND_INT(connection->written, &frame->opaque, call);
    if (!call)
        return; /* cancelled, or past its deadline */
    if (call->code == REQUEST_DUE_CLUSTER) {
        connection->server_kind = server_kind_of(frame);
        connection->identified_ms = loop_now_ms();
    }
    if (call->needs_commit)
        connection->awaited_since_ms = loop_now_ms();
    call_cancel(call);
    call->done(call, frame, NULL);
}

/* Makes the room that frame_decode needs for the header of this whole frame. */
static bool reserve_scratch(struct connection *connection, struct bytes frame)
{
    connection->scratch.size = 0;
    return frame.data[4] != FRAME_JSON ||
           buffer_try_reserve(&connection->scratch,
                              min_u64(unpack_at(frame.data + 5, 3), FRAME_HEADER_BYTES_MAX));
}

static enum due_status fail_malformed(const struct connection *connection,
                                      const struct error *cause, struct due_error *error)
{
    return fail(error, DUE_UNAVAILABLE, "%s does not speak RocketMQ's protocol: %s",
                connection->address, cause->message);
}

static enum due_status take_frames(struct connection *connection, struct due_error *error)
{
    struct buffer *input = &connection->stream.input;
    struct bytes rest = buffer_bytes(input);
    for (;;) {
        size_t size;
        struct error cause;
        if (frame_measure(rest, &size, &cause) != STATUS_OK)
            return fail_malformed(connection, &cause, error);
        if (size == 0 || size > rest.size)
            break;
        if (!reserve_scratch(connection, rest))
            return fail_memory(error);
        struct frame frame;
        if (frame_decode(bytes_head(rest, size), &frame, &connection->scratch, &cause) != STATUS_OK)
            return fail_malformed(connection, &cause, error);
        take_frame(connection, &frame);
        rest = bytes_after(rest, size);
    }
    buffer_drop(input, input->size - rest.size);
    return DUE_OK;
}

static void receive(struct connection *connection)
{
    for (int reads = 0; reads < READS_PER_TURN_MAX; reads++) {
        struct due_error cause;
        enum due_status status = stream_receive(&connection->stream, &cause);
        if (status == DUE_TIMEOUT)
            return;
        /* Under TLS, the last answers may come together with the close_notify alert. */
        if (take_frames(connection, &cause) != DUE_OK || status != DUE_OK) {
            fail_connection(connection, &cause);
            return;
        }
    }
    /* epoll is edge-triggered and will not report the unread bytes again, so a timer resumes
     * reading after other sockets have been served. */
    loop_arm(connection->owner->loop, &connection->read_on, loop_now_ms() + 1);
}

static void read_on(struct loop_timer *timer)
{
    receive(CONTAINER_OF(timer, struct connection, read_on));
}

static void on_ready(struct watch *watch, uint32_t epoll_events)
{
    struct connection *connection = CONTAINER_OF(watch, struct connection, watch);
    if (epoll_events & ~(uint32_t)EPOLLOUT)
        receive(connection);
    loop_defer(connection->owner->loop, &connection->flush);
}

static void on_dialled(struct dial *dial, int socket, const struct due_error *error)
{
    struct connection *connection = CONTAINER_OF(dial, struct connection, dial);
    if (error) {
        fail_connection(connection, error);
        return;
    }
    struct due_error cause;
    if (!stream_init(&connection->stream, socket, connection->address,
                     connection->owner->identity.tls)) {
        fail_memory(&cause);
        fail_connection(connection, &cause);
    } else if (!loop_watch(connection->owner->loop, socket, &connection->watch)) {
        fail_system(&cause, DUE_UNAVAILABLE, errno, "cannot watch a socket");
        fail_connection(connection, &cause);
    }
}

/* ---- Calls ---- */

void call_start(struct call *call, struct connection *connection, uint64_t deadline_ms)
{
    ASSERT(!call->under_way);
    call->connection = connection;
    call->under_way = true;
    call->written = false;
    call->answers_before = connection->answers;
    call->timer.fire = on_deadline;
    if (call->needs_commit && connection->commits_awaited++ == 0)
        connection->awaited_since_ms = loop_now_ms();
    list_push(&connection->queued, &call->link);
    loop_arm(connection->owner->loop, &call->timer, deadline_ms);
    loop_defer(connection->owner->loop, &connection->flush);
}

void call_cancel(struct call *call)
{
    if (!call->under_way)
        return;
    call->under_way = false;
    call->connection->commits_awaited -= call->needs_commit;
    loop_disarm(call->connection->owner->loop, &call->timer);
    if (link_listed(&call->link))
        link_remove(&call->link);
    else
        HASH_DEL(call->connection->written, call);
}

/* Without a reason, a missing topic cannot be told from a missing timer. "Not pending" is true in
 * both cases. RocketMQ uses the same code for a handle that it rejects, which proves nothing about
 * the timer. */
static enum reason reason_of(const struct call *call, const struct frame *response)
{
    struct refusal refusal = refusal_of(response);
    bool is_not_pending = !refusal.has_reason && response->code == call->not_pending_code &&
                          call->connection->server_kind >= SERVER_DUEMQ;
    return is_not_pending ? REASON_NOT_PENDING : refusal.reason;
}

const struct due_error *call_error(const struct call *call, const struct frame *response,
                                   const struct due_error *error, struct due_error *refusal)
{
    if (error || response->code == RESPONSE_OK)
        return error;
    fail_response(refusal, response, reason_of(call, response), call->connection->address);
    return refusal;
}

/* ---- The set ---- */

void connections_init(struct connections *connections, struct loop *loop)
{
    *connections = (struct connections){.loop = loop};
    list_init(&connections->listeners);
}

void connections_deinit(struct connections *connections)
{
    struct connection *all = connections->by_address;
    HASH_CLEAR(hh, connections->by_address);
    HASH_EACH (connection, all) {
        call_cancel(&connection->probe);
        call_cancel(&connection->identify);
        ASSERT(!connection->written);
        ASSERT(list_empty(&connection->queued));
        dial_cancel(&connection->dial);
        close_socket(connection);
        link_remove(&connection->flush.link);
        buffer_deinit(&connection->scratch);
        free(connection);
    }
    identity_close(&connections->identity);
}

struct connection *connections_get(struct connections *connections, struct bytes address)
{
    struct connection *connection;
    HASH_FIND(hh, connections->by_address, address.data, address.size, connection);
    if (connection)
        return connection;

    connection = TRY_NEW(struct connection);
    if (!connection)
        return NULL;
    ASSERT(address.size <= ADDRESS_BYTES_MAX);
    memcpy(connection->address, address.data, address.size);
    connection->owner = connections;
    connection->stream.socket = -1;
    connection->probe =
        (struct call){.code = REQUEST_ROUTE, .write = write_probe, .done = end_probe};
    connection->identify = (struct call){.code = REQUEST_DUE_CLUSTER, .done = on_identified};
    connection->dial.done = on_dialled;
    connection->watch.ready = on_ready;
    connection->flush.run = flush;
    connection->read_on.fire = read_on;
    list_init(&connection->queued);
    HASH_ADD_KEYPTR(hh, connections->by_address, connection->address, address.size, connection);
    if (connection->hh.tbl)
        return connection;
    free(connection);
    return NULL;
}

enum server_kind connection_server_kind(const struct connection *connection)
{
    return connection->server_kind;
}

const char *connection_address(const struct connection *connection)
{
    return connection->address;
}
