/* receivers.h: with --grpc-port, what reads a stream for its consumer. Each receiver works like a
 * thread of a simple consumer: it receives a batch, acknowledges all of it at once, and receives
 * again when that is answered. There are enough of them to hold --in-flight messages. */
#pragma once

#include "bench/duebench/consumer.h"
#include "bench/duebench/grpc/channel.h"

struct grpc_receivers {
    uint64_t acks_under_way;
    uint64_t acks_failed;
    uint64_t acked_us; /* the latest answer to an acknowledgement */

    struct consumer *consumer;
    struct grpc_client *clients; /* for each connection */
    struct grpc_receiver *all;
    size_t count;
    uint64_t received;
};

/* Borrows `consumer` until closed. */
void grpc_receivers_open(struct grpc_receivers *receivers, struct consumer *consumer);
void grpc_receivers_close(struct grpc_receivers *receivers);

/* Abandons the calls that are under way. No step may follow. */
void grpc_receivers_hang_up(struct grpc_receivers *receivers);

/* Before each turn of the loop. */
void grpc_receivers_step(struct grpc_receivers *receivers);
