/* worker.h: a consumer of the group "workers" that pops the topic "tasks". Each call lets the
 * simulation run until it has its answer, so no fault may be under way. */
#pragma once

#include "broker/core/consume/inflight.h"
#include "tests/sim/workloads/admin.h"

struct worker {
    struct peer peer;
    struct call call;

    /* Of the last answer. */
    int32_t code;
    struct buffer body;
    struct receipt_handle receipt; /* without an offset */
    uint64_t invisible_ms;
    bool dead;
};

void worker_init(struct worker *worker, struct fleet *fleet);
void worker_deinit(struct worker *worker);

/* Adds the topic and the group to `fields`, an object of strings and integers, and takes it. */
json_t *worker_fields(json_t *fields);

/* `number` becomes the message's user flag. */
void worker_send(struct worker *worker, uint32_t number, const char *properties, size_t body_bytes);

/* Returns the records of the messages, which last until the next call. */
struct bytes worker_pop(struct worker *worker, uint64_t count, uint64_t invisible_ms);

/* Each returns whether the receipt was good. `how` is "retry" or "dead". */
bool worker_ack(struct worker *worker, struct receipt_handle receipt);
bool worker_fail(struct worker *worker, struct receipt_handle receipt, const char *how,
                 const char *reason);

/* One of the group's figures. */
uint64_t worker_figure(struct admin *admin, const char *name);
