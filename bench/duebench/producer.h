/* producer.h: sends a stream's timers and cancels until enough are acknowledged.
 *
 * A send that is refused for now, or never answered, is retried as a new message. */
#pragma once

#include "base/random.h"
#include "bench/duebench/send_template.h"

/* Amends send number `index`, which starts as a plain timer that is due as the plan says. It is
 * asked again for a send that has to be retried. */
typedef void send_script(void *context, uint64_t index, struct send_spec *spec);

send_script send_without_delay;
/* With the run's options as its context: gives keys as --keyed says, counted from 0. */
send_script send_some_keyed;

struct plan {
    uint64_t count;
    uint64_t rate;     /* a second; 0: as fast as they are acknowledged */
    uint64_t due_ms;   /* of every message; 0: after a random delay in the options' range */
    size_t body_bytes; /* 0: as in the options. Only a stream's first plan sets it */
    const char *topic; /* NULL for a fresh one. Likewise */
    bool timed;        /* with a rate: each answer is timed */
    bool batched;      /* its timers travel as --batch says */

    send_script *script; /* may be NULL */
    void *context;
};

/* How sends travel. It tells the producer the fate of each, by its slot index. */
struct transport {
    /* Issues a timer in the checker, and sets `stamp`. False if the queue cannot be reached now. */
    bool (*send)(struct transport *transport, uint32_t queue, uint32_t slot_index,
                 const struct send_spec *spec, struct stamp *stamp);
    /* May be NULL. Sets `error` if it knows why nothing is answered. */
    void (*explain)(const struct transport *transport, struct error *error);
};

struct producer {
    uint64_t acknowledged; /* under the present plan */
    uint64_t refused;
    uint64_t unconfirmed;  /* unanswered when a connection broke, or stored but not synced */
    uint64_t started_us;   /* the plan's first send */
    uint64_t progress_us;  /* the latest acknowledgement */
    uint64_t pause_max_us; /* the longest from one to the next */
    uint64_t due_max_ms;   /* of the messages that are wanted */
    /* In microseconds from when each was to be sent, so a wait for room in flight counts too. */
    struct samples answer_times;
    struct peaks worst_answer_times;

    const struct target *target;
    struct checker *checker;
    struct plan plan;
    struct random random;
    struct transport *transport;
    struct send_slot *slots;
    struct link idle_slots;
    struct link failed_slots; /* their sends go first */
    uint64_t next_index;
    uint64_t in_flight;
    uint64_t resume_us;
    struct error refusal; /* the latest, unless an acknowledgement followed */
};

/* Borrows `target`, `transport` and `checker` until deinit. */
void producer_init(struct producer *producer, const struct target *target,
                   struct transport *transport, struct checker *checker, struct plan plan);
void producer_deinit(struct producer *producer);

/* Goes on with another plan, once done with the last. */
void producer_follow(struct producer *producer, struct plan plan);

/* Before each turn of the loop. Fails if the broker has taken nothing for the whole timeout. */
enum status producer_step(struct producer *producer, struct error *error);

/* Cuts the plan down to what has been sent, or is waiting for a retry. */
void producer_stop(struct producer *producer);

bool producer_done(const struct producer *producer);

/* From the plan's first send to its latest acknowledgement. */
uint64_t producer_elapsed_us(const struct producer *producer);

/* For the transport: one of the first two for each send, and the third as well after a refusal. */
void producer_acknowledge(struct producer *producer, uint32_t slot_index);
void producer_retry(struct producer *producer, uint32_t slot_index, bool may_be_stored);
void producer_back_off(struct producer *producer, const struct error *refusal);
