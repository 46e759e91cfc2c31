/* sender.h: with --grpc-port, carries a producer's timers and plain messages, one in each call. */
#pragma once

#include "bench/duebench/grpc/channel.h"
#include "bench/duebench/producer.h"

struct grpc_sender {
    struct transport transport;

    struct producer *producer;
    const char *topic;
    struct grpc_channel *channels;
    struct grpc_send *sends; /* for each slot of the producer */
};

/* Borrows `producer` and `topic` until closed. */
void grpc_sender_open(struct grpc_sender *sender, struct producer *producer, const char *topic);
void grpc_sender_close(struct grpc_sender *sender);

/* Before each turn of the loop, and after the producer's step. */
void grpc_sender_step(struct grpc_sender *sender);
