/* mux.h: many byte streams over one connection. It does no I/O: its owner carries `out` to the
 * other end, and gives it what comes from there.
 *
 * Each stream is a `struct net` with a single socket, so a `struct connection` runs on it just as
 * on TCP. The bytes between the two ends are records:
 *
 *   | u8 type | u32 stream | u32 size | payload |
 *
 * Invariant: a stream's sender is at most MUX_WINDOW_BYTES ahead of its reader. So a stream that is
 * not read holds up no other, and takes a bounded amount of memory. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/io/net.h"

enum {
    MUX_WINDOW_BYTES = 128 * KIB
};

struct mux {
    /* The other end has opened a stream. Whoever takes it must shut it down and close it. NULL at
     * the end that opens the streams. */
    void (*accept)(struct mux *mux, struct net *stream, struct bytes greeting);
    struct buffer out; /* whole records, for the owner to send and clear */

    /* The rest is private. */
    size_t room; /* for data in `out` */
    struct link *ready;
    struct link blocked; /* the streams that wait for room, oldest first */
    struct mux_stream *streams;
    uint32_t last_id;
};

/* `ready` is a list for mux_complete. It may be shared, and must outlast all streams. */
void mux_init(struct mux *mux, struct link *ready,
              void (*accept)(struct mux *mux, struct net *stream, struct bytes greeting));

/* Ends every stream, as a broken connection does. */
void mux_deinit(struct mux *mux);

/* The other end's `accept` gets the greeting. */
struct net *mux_open(struct mux *mux, struct bytes greeting);

/* The other end reads the end of the stream, and may still write. */
void mux_end_output(struct net *stream);

/* Takes whole records from the other end, and may complete receives. After a failure, the owner
 * must end the mux. */
enum status mux_take(struct mux *mux, struct bytes records, struct error *error);

/* Lets the streams add that many bytes of data to `out`, until the next call. */
void mux_allow(struct mux *mux, size_t bytes);

/* Completes the operations of the streams in the list. */
void mux_complete(struct link *ready);
