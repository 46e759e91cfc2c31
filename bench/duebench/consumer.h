/* consumer.h: reads a stream from its start into the checker, with one long poll for each queue.
 * It joins no consumer group, so there is no rebalance to wait for. It commits only
 * with --commit. */
#pragma once

#include "bench/duebench/checker.h"
#include "bench/duebench/target.h"

struct consumer {
    bool paused;          /* makes no new pulls while set */
    uint64_t progress_us; /* the latest delivery, or the end of the latest pause */
    uint64_t complete_us; /* when it last came to hold all that was acknowledged */
    uint64_t offset_base; /* added for the checker, where two consumers share one */
    struct connection connection;

    const struct target *target;
    const char *topic;
    struct checker *checker;
    struct cursor *cursors; /* for each queue */
    struct link idle_cursors;
    uint64_t resume_us;
    struct error refusal; /* the latest, unless a success followed */
};

/* Borrows `target`, `topic` and `checker` until closed. */
void consumer_open(struct consumer *consumer, const struct target *target, const char *topic,
                   struct checker *checker);
void consumer_close(struct consumer *consumer);

/* Before each turn of the loop. */
void consumer_step(struct consumer *consumer);

/* With --baseline or --grpc-port it makes no pulls, and is given each message by this. */
static inline bool consumer_pulls(const struct consumer *consumer)
{
    return !consumer->target->options->baseline && !consumer->target->options->grpc_port;
}
void consumer_take(struct consumer *consumer, uint32_t queue, uint64_t offset, struct bytes body);

/* Fails if the consumer cannot read just now, in which case its silence proves nothing. */
enum status consumer_check(const struct consumer *consumer, struct error *error);
