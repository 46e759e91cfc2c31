#include "broker/net/mux.h"

#include <errno.h>

#include "base/hash.h"
#include "base/memory.h"
#include "base/pack.h"

enum record_type {
    MUX_OPEN, /* its payload is the greeting */
    MUX_DATA,
    MUX_CREDIT, /* a u32: the reader has taken that many more bytes */
    MUX_CLOSE,
    MUX_END, /* of the data in one direction */
};

struct mux_stream {
    struct net net;
    struct mux *mux; /* NULL once either end has closed it */
    uint32_t id;
    UT_hash_handle hh;

    struct net_op *send; /* its `result` is 0 until some of its bytes are written */
    size_t credit;
    struct link blocked;

    struct net_op *receive;
    struct buffer input;
    size_t taken; /* since it last gave credit */
    bool input_ended;

    struct link *ready_list;
    struct link ready;
};

static struct mux_stream *stream_of(struct net *net)
{
    return CONTAINER_OF(net, struct mux_stream, net);
}

static void write_record(const struct mux_stream *stream, enum record_type type,
                         struct bytes payload)
{
    struct buffer *out = &stream->mux->out;
    pack_u8(out, (uint8_t)type);
    pack_u32(out, stream->id);
    pack_counted(out, payload, 4);
}

static bool is_readable(const struct mux_stream *stream)
{
    return stream->input.size || stream->input_ended || !stream->mux;
}

static void make_ready(struct mux_stream *stream)
{
    if (!link_listed(&stream->ready))
        list_push(stream->ready_list, &stream->ready);
}

/* What is sent on an ended stream is discarded. If the send failed, its connection would close
 * without reading the rest of the input. */
static void push(struct mux_stream *stream)
{
    struct net_op *send = stream->send;
    struct mux *mux = stream->mux;
    if (!send || send->result || link_listed(&stream->blocked))
        return;
    size_t size = min_u64(send->bytes.size, mux ? min_u64(stream->credit, mux->room) : INT32_MAX);
    if (size == 0) {
        if (mux && stream->credit)
            list_push(&mux->blocked, &stream->blocked);
        return;
    }
    if (mux) {
        write_record(stream, MUX_DATA, bytes_head(send->bytes, size));
        stream->credit -= size;
        mux->room -= size;
    }
    send->result = (int)size;
    make_ready(stream);
}

static void end_stream(struct mux_stream *stream)
{
    HASH_DELETE(hh, stream->mux->streams, stream);
    stream->mux = NULL;
    link_remove(&stream->blocked);
    push(stream);
    make_ready(stream);
}

/* Completes the receive: with `data`, or with the end of the stream if that is empty. */
static void deliver(struct mux_stream *stream, struct bytes data)
{
    struct net_op *receive = stream->receive;
    stream->receive = NULL;
    stream->taken += data.size;
    if (stream->mux && stream->taken >= MUX_WINDOW_BYTES / 4) {
        uint8_t credit[4];
        pack_at(credit, stream->taken, sizeof(credit));
        write_record(stream, MUX_CREDIT, bytes_of(credit, sizeof(credit)));
        stream->taken = 0;
    }
    receive->received = data.data;
    receive->done(receive, data.size || stream->mux ? (int)data.size : -ECONNRESET);
}

/* ---- A stream as a socket ---- */

static void stream_receive(struct net *net, int socket, struct net_op *op)
{
    (void)socket;
    struct mux_stream *stream = stream_of(net);
    stream->receive = op;
    if (is_readable(stream))
        make_ready(stream);
}

static void stream_send(struct net *net, int socket, struct bytes bytes, struct net_op *op)
{
    (void)socket;
    op->bytes = bytes;
    op->result = 0;
    stream_of(net)->send = op;
    push(stream_of(net));
}

static void stream_shutdown(struct net *net, int socket)
{
    (void)socket;
    struct mux_stream *stream = stream_of(net);
    if (!stream->mux)
        return;
    write_record(stream, MUX_CLOSE, (struct bytes){0});
    end_stream(stream);
}

static void stream_close(struct net *net, int socket)
{
    struct mux_stream *stream = stream_of(net);
    stream->send = NULL;
    stream_shutdown(net, socket);
    link_remove(&stream->ready);
    buffer_deinit(&stream->input);
    free(stream);
}

static struct mux_stream *stream_create(struct mux *mux, uint32_t id)
{
    struct mux_stream *stream = NEW(struct mux_stream);
    *stream = (struct mux_stream){.net = {.receive = stream_receive,
                                          .send = stream_send,
                                          .shutdown = stream_shutdown,
                                          .close = stream_close},
                                  .mux = mux,
                                  .id = id,
                                  .credit = MUX_WINDOW_BYTES,
                                  .ready_list = mux->ready};
    HASH_ADD(hh, mux->streams, id, sizeof(id), stream);
    return stream;
}

/* ---- The mux ---- */

static struct mux_stream *find_stream(const struct mux *mux, uint32_t id)
{
    struct mux_stream *stream;
    HASH_FIND(hh, mux->streams, &id, sizeof(id), stream);
    return stream;
}

void mux_init(struct mux *mux, struct link *ready,
              void (*accept)(struct mux *mux, struct net *stream, struct bytes greeting))
{
    *mux = (struct mux){.accept = accept, .ready = ready};
    list_init(&mux->blocked);
}

void mux_deinit(struct mux *mux)
{
    HASH_EACH (stream, mux->streams)
        end_stream(stream);
    buffer_deinit(&mux->out);
}

struct net *mux_open(struct mux *mux, struct bytes greeting)
{
    while (find_stream(mux, ++mux->last_id))
        continue;
    struct mux_stream *stream = stream_create(mux, mux->last_id);
    write_record(stream, MUX_OPEN, greeting);
    return &stream->net;
}

void mux_end_output(struct net *stream)
{
    if (stream_of(stream)->mux)
        write_record(stream_of(stream), MUX_END, (struct bytes){0});
}

static bool take_data(struct mux_stream *stream, struct bytes data)
{
    if (data.size == 0 || stream->input.size + data.size > MUX_WINDOW_BYTES)
        return false;
    if (stream->receive && stream->input.size == 0 && data.size <= NET_RECEIVE_BYTES_MAX) {
        deliver(stream, data);
    } else {
        buffer_append(&stream->input, data);
        make_ready(stream);
    }
    return true;
}

static bool take_record(struct mux *mux, uint8_t type, uint32_t id, struct bytes payload)
{
    struct mux_stream *stream = find_stream(mux, id);
    if (type == MUX_OPEN && mux->accept && !stream) {
        mux->accept(mux, &stream_create(mux, id)->net, payload);
        return true;
    }
    if (!stream) /* this end has closed it meanwhile */
        return type != MUX_OPEN;
    if (type == MUX_DATA)
        return take_data(stream, payload);
    if (type == MUX_CREDIT && payload.size == 4) {
        stream->credit += unpack_at(payload.data, 4);
        push(stream);
        return true;
    }
    if (type == MUX_END) {
        stream->input_ended = true;
        make_ready(stream);
        return true;
    }
    end_stream(stream);
    return type == MUX_CLOSE;
}

enum status mux_take(struct mux *mux, struct bytes records, struct error *error)
{
    for (struct unpacker in = {.rest = records}; in.rest.size;) {
        uint8_t type = unpack_u8(&in);
        uint32_t id = unpack_u32(&in);
        struct bytes payload = unpack_counted(&in, 4);
        if (in.failed || !take_record(mux, type, id, payload))
            return error_set(error, STATUS_INVALID, "a record of a forwarded stream is malformed");
    }
    return STATUS_OK;
}

void mux_allow(struct mux *mux, size_t bytes)
{
    mux->room = bytes;
    for (struct mux_stream *stream;
         mux->room && (stream = LIST_POP(&mux->blocked, struct mux_stream, blocked));)
        push(stream);
}

void mux_complete(struct link *ready)
{
    for (struct mux_stream *stream; (stream = LIST_POP(ready, struct mux_stream, ready));) {
        struct net_op *send = stream->send;
        if (send && send->result) {
            stream->send = NULL;
            send->done(send, send->result);
        }
        if (!stream->receive || !is_readable(stream))
            continue;
        size_t size = min_u64(stream->input.size, NET_RECEIVE_BYTES_MAX);
        deliver(stream, bytes_head(buffer_bytes(&stream->input), size));
        if (size == stream->input.size)
            buffer_deinit(&stream->input);
        else
            buffer_drop(&stream->input, size);
    }
}
