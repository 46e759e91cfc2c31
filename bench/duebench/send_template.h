/* send_template.h: a send request for one queue, encoded once, with blanks of fixed width for what
 * differs between messages. Filling it in costs a copy, which leaves the processor to the broker.
 *
 * The fields, and in JSON their order, are those of the stock Java client 5.5.0. */
#pragma once

#include "bench/duebench/checker.h"
#include "bench/duebench/target.h"

enum {
    SEND_TEMPLATE_SLOTS_MAX = 1000000
};

enum send_kind {
    SEND_TIMER,
    SEND_KEYED_TIMER, /* moves the timer that has the key, if there is one */
    SEND_REPEAT,      /* a keyed timer that repeats every 10 ms from its due time */
    SEND_CANCEL,
    SEND_PLAIN, /* has no delay; its body bears the due time all the same */
    SEND_KIND_COUNT
};

/* What one send is to do. */
struct send_spec {
    enum send_kind kind;
    uint64_t key; /* 17 travels as "order-0000000017" */
    uint64_t due_ms;
    bool unwanted; /* it will be cancelled or replaced, or is due after the run */
};

struct send_template {
    enum send_kind kind;
    struct buffer frame; /* up to the body; for an entry of a batch, only the properties */
    bool is_entry;
    bool binary;
    size_t opaque_at;
    size_t born_at;
    size_t due_at;
    size_t key_at;
    size_t sequence_at;
    size_t id_at;
};

void send_template_init(struct send_template *send_template, const struct target *target,
                        const char *topic, uint32_t queue, const struct checker *checker,
                        enum send_kind kind);
/* The same for an entry of a batch, which is a timer with or without a key. */
void send_template_init_entry(struct send_template *send_template, const struct options *options,
                              const struct checker *checker, enum send_kind kind);
void send_template_deinit(struct send_template *send_template);

/* Appends the request to `out`. A timer is the checker's next message; a cancel is none, and has no
 * stamp. `slot_index` is below SEND_TEMPLATE_SLOTS_MAX, and comes back with the response. */
struct stamp send_template_fill(const struct send_template *send_template, struct buffer *out,
                                struct checker *checker, uint32_t slot_index, uint64_t born_ms,
                                const struct send_spec *spec);

/* For a request that is written by other means, and is to be answered like a send. */
int32_t send_template_opaque(uint32_t slot_index);

/* SEND_TEMPLATE_SLOTS_MAX or more if `response` does not answer a send. */
uint32_t send_template_slot_index(const struct frame *response);
