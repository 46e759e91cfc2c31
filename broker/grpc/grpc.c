#include <openssl/evp.h>

#include "broker/grpc/channel.h"
#include "broker/grpc/input.h"
#include "broker/grpc/service/handlers.h"

enum {
    DISMISS_MS = 250, /* time for a refusal to reach the client */
    REVIEW_MS = 250,  /* between looks for stalled requests, while other calls wait */
};

void grpc_init(struct grpc *grpc, struct ops *ops, const struct settings *settings,
               struct server *server)
{
    *grpc = (struct grpc){.handler = channel_handler,
                          .ops = ops,
                          .settings = settings,
                          .server = server,
                          .repeats = wheel_create(0),
                          .md5 = EVP_MD_CTX_new(),
                          .dismiss_ms = NEVER};
    ASSERT(grpc->md5);
    EVP_DigestInit_ex2(grpc->md5, EVP_md5(), NULL);
    list_init(&grpc->runnable);
    list_init(&grpc->arriving);
    list_init(&grpc->holding);
    list_init(&grpc->sending);
    list_init(&grpc->touched);
    list_init(&grpc->master_clients);
}

void grpc_deinit(struct grpc *grpc)
{
    EVP_MD_CTX_free(grpc->md5);
    wheel_destroy(grpc->repeats);
}

void grpc_step(struct grpc *grpc)
{
    for (struct wheel_timer *due; (due = wheel_pop_due(grpc->repeats, grpc_now_ms(grpc)));)
        telemetry_repeat_settings(CONTAINER_OF(due, struct rpc, repeat));

    struct link runnable;
    list_init(&runnable);
    list_splice(&runnable, &grpc->runnable);
    for (struct rpc *rpc; (rpc = LIST_POP(&runnable, struct rpc, runnable));) {
        if (rpc_advance(rpc) == OP_RETRY)
            list_push(&grpc->runnable, &rpc->runnable);
        rpc_recount(rpc);
    }
}

/* A client that reconnects opens its Telemetry stream again, which then reaches the new master. */
static void dismiss_master_clients(struct grpc *grpc, uint64_t now_ms)
{
    if (grpc_dismissing(grpc) && now_ms >= grpc->dismiss_ms)
        LIST_EACH (channel, &grpc->master_clients, struct channel, master_client)
            connection_close(channel->connection, NULL);
    grpc->dismiss_ms =
        grpc_dismissing(grpc) ? min_u64(grpc->dismiss_ms, now_ms + DISMISS_MS) : NEVER;
}

/* The server notices a peer that does not read its socket, but not one that opens no window. */
static void close_slow_readers(struct grpc *grpc, uint64_t now_ms)
{
    for (struct rpc *oldest; server_output_full(grpc->server) &&
                             (oldest = LIST_PEEK(&grpc->sending, struct rpc, sending)) &&
                             now_ms - oldest->sending_ms >= SERVER_STALL_MS;)
        connection_close(oldest->channel->connection,
                         "it does not read its replies, and buffers are short");
}

uint64_t grpc_flush(struct grpc *grpc)
{
    uint64_t now_ms = grpc_now_ms(grpc);
    uint64_t committed = ops_committed(grpc->ops);
    size_t reserved_bytes = grpc->reserved_bytes;
    dismiss_master_clients(grpc, now_ms);
    LIST_EACH (rpc, &grpc->holding, struct rpc, holding)
        if (rpc->wait_position <= committed)
            rpc_release_output(rpc, now_ms);
    for (struct channel *channel; (channel = LIST_POP(&grpc->touched, struct channel, touched));)
        channel_flush(channel);
    close_slow_readers(grpc, now_ms);

    uint64_t again_ms = min_u64(grpc->dismiss_ms, wheel_next_ms(grpc->repeats));
    if (list_empty(&grpc->runnable))
        return again_ms;
    return grpc->reserved_bytes < reserved_bytes ? 0 : min_u64(again_ms, now_ms + REVIEW_MS);
}
