/* channel.h: one HTTP/2 connection to the gRPC port, without TLS, and the calls on it. Each call
 * has the headers that the Java SDK sends, a fresh request id among them. */
#pragma once

#include "bench/duebench/target.h"

struct grpc_call {
    /* Set by the owner. It is called once for each start, also if the connection breaks. An error
     * ends the turn. */
    enum status (*on_end)(struct grpc_call *call, struct error *error);
    bool stays_open; /* the stream of requests does not end after the first */

    struct buffer request;
    struct buffer response; /* all that has arrived */
    size_t sent_bytes;
    int64_t grpc_status; /* negative until the trailers arrive */
    struct link link;    /* in its channel, while it is under way */
};

struct grpc_channel {
    struct connection connection;
    struct nghttp2_session *http2; /* NULL until the first call on each connection */
    struct link calls;
    struct address_text authority;
    char client_id[64];
    uint64_t started_count;
    struct error *failure; /* while input is handled: where a call's error goes */
};

/* `channel` must not move until it is closed. Closing ends no call. */
void grpc_channel_open(struct grpc_channel *channel, const struct target *target);
void grpc_channel_close(struct grpc_channel *channel);

/* Before each turn of the loop. */
void grpc_channel_flush(struct grpc_channel *channel);

/* Returns the buffer to which to append the fields of the call's next request. */
struct buffer *grpc_call_prepare(struct grpc_call *call);

/* While the connection is up. `path` is GRPC_PATH("SendMessage") or the like. */
#define GRPC_PATH(method) "/apache.rocketmq.v2.MessagingService/" method
void grpc_call_start(struct grpc_call *call, struct grpc_channel *channel, const char *path);

/* Of a call that has ended. STATUS_BUSY is a refusal after which a retry may succeed, and STATUS_IO
 * means that there was no answer. Finding no message is a success. */
enum status grpc_call_outcome(const struct grpc_call *call, const char *what, struct error *error);

/* Takes the next message from the rest of a response. False if it has no more. */
bool grpc_next_message(struct bytes *rest, struct bytes *message);

void grpc_call_deinit(struct grpc_call *call);
