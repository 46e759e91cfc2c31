/* inlet.c: the far end of a link, which makes each stream a connection of the port that its client
 * had reached. A stream's greeting is
 *
 *   | u8 flags | u8 hops | u8 size, the client's address | u8 size, the address that it reached |
 */
#include "base/pack.h"
#include "broker/forward/forwarding.h"

enum {
    GREETS_HTTP = 1,
    GREETS_WITH_SECRET = 2,
    GREETS_ONE_GROUP = 4,
};

struct inlet {
    struct mux mux;
    struct forwarding *forwarding;
    struct connection *connection;
    struct link link;
};

void greeting_encode(struct buffer *out, const struct origin *origin)
{
    pack_u8(out, (origin->is_http ? GREETS_HTTP : 0) |
                     (origin->knows_secret ? GREETS_WITH_SECRET : 0) |
                     (origin->one_group ? GREETS_ONE_GROUP : 0));
    pack_u8(out, origin->hops + 1);
    pack_counted(out, bytes_of_text(address_show(origin->peer).text), 1);
    pack_counted(out, bytes_of_text(address_show(origin->local).text), 1);
}

static bool greeting_decode(struct bytes greeting, struct origin *origin)
{
    struct unpacker in = {.rest = greeting};
    unsigned flags = unpack_u8(&in);
    *origin = (struct origin){.hops = unpack_u8(&in),
                              .is_http = flags & GREETS_HTTP,
                              .knows_secret = flags & GREETS_WITH_SECRET,
                              .one_group = flags & GREETS_ONE_GROUP};
    /* An address that the near node could not learn stays zero, and so has no rights. */
    address_read(unpack_counted(&in, 1), &origin->peer);
    address_read(unpack_counted(&in, 1), &origin->local);
    return !in.failed && origin->hops > 0;
}

static void accept_stream(struct mux *mux, struct net *stream, struct bytes greeting)
{
    const struct inlet *inlet = CONTAINER_OF(mux, struct inlet, mux);
    struct origin origin;
    if (!greeting_decode(greeting, &origin)) {
        stream->close(stream, 0);
        return;
    }
    /* Message ids name the node that has the message. */
    if (inlet->connection)
        origin.local = inlet->connection->local;
    server_accept_stream(origin.is_http ? inlet->forwarding->http : inlet->forwarding->main, stream,
                         origin);
}

struct inlet *inlet_create(struct forwarding *forwarding, struct connection *connection)
{
    struct inlet *inlet = NEW(struct inlet);
    inlet->forwarding = forwarding;
    inlet->connection = connection;
    mux_init(&inlet->mux, &forwarding->ready, accept_stream);
    if (connection)
        list_push(&forwarding->inlets, &inlet->link);
    return inlet;
}

void inlet_destroy(struct inlet *inlet)
{
    if (!inlet)
        return;
    mux_deinit(&inlet->mux);
    link_remove(&inlet->link);
    free(inlet);
}

struct mux *inlet_mux(struct inlet *inlet)
{
    return &inlet->mux;
}

bool link_flush(struct mux *mux, struct connection *connection)
{
    mux_allow(mux,
              minus_u64(LINK_BACKLOG_BYTES_MAX, connection_backlog(connection) + mux->out.size));
    if (mux->out.size == 0)
        return false;
    struct frame_writer frame = frame_begin(
        connection_output(connection, 0),
        (struct frame_head){FRAME_BINARY, REQUEST_DUE_STREAMS, .flag = FRAME_FLAG_ONE_WAY});
    frame_begin_body(&frame);
    buffer_append(frame.out, buffer_bytes(&mux->out));
    frame_end(&frame);
    mux->out.size = 0;
    return true;
}

bool inlets_flush(struct forwarding *forwarding)
{
    bool wrote = false;
    LIST_EACH (inlet, &forwarding->inlets, struct inlet, link)
        wrote |= link_flush(&inlet->mux, inlet->connection);
    return wrote;
}
