/* history.h: the requests and firings of one topic whose timers are cancelled, moved and repeated.
 *
 * A slot is the history of one business key, or of one timer without a key. A slot's requests take
 * effect in the order of sending, and its firings in the order of the queue. How the two
 * interleave, and what became of requests with no answer, only the broker knows. model.h looks for
 * a way that fits. */
#pragma once

#include "base/array.h"
#include "proto/model/message.h"
#include "tests/sim/checkers/ledger.h"

enum {
    SLOT_CANCELS_MAX = 64
};

enum verb {
    VERB_SCHEDULE,
    VERB_CANCEL,
    VERB_MOVE,
    VERB_FIRE,
    VERB_SHOW
};

enum outcome {
    OUTCOME_UNKNOWN,
    OUTCOME_DONE,
    OUTCOME_NOT_PENDING,
    OUTCOME_REFUSED
};

struct plan {
    uint64_t period_ms; /* 0 if the timer does not repeat */
    const char *cron;   /* if set, it matches the multiples of the period */
    uint64_t times;     /* 0: until cancelled */
};

/* What a client asks of one slot. */
struct control_request {
    enum verb verb;
    struct slot *slot;
    struct timing_request timing_request; /* a move's is TIMING_DELAY_MS or TIMING_DELIVER_MS */
    struct plan plan;
    bool keep;
    const struct history_op *by_handle_of; /* else by key */
    const struct history_op *resend_of;    /* a cancel by key, whose unique key this one has too */
};

/* What an answer or a delivery says about a timer. 0 means that it did not say. */
struct observation {
    const struct history_op *message; /* the request that brought it */
    uint64_t handle;                  /* the position that the handle holds */
    uint64_t due_ms;
    uint64_t turn_ms;
    uint64_t times_left;
};

/* A request that has been sent, and its outcome. */
struct history_op {
    uint64_t id;
    struct control_request control_request;
    uint64_t sent_us;
    uint64_t decided_us; /* it took effect by then, if at all */
    enum outcome outcome;
    struct observation observation;
    char *handle; /* if the answer had one */
};

struct firing {
    struct observation observation;
    bool has_senders_unique_key;
    const void *queue; /* with several broker groups: the same for firings in the same group */
    uint64_t store_ms;
    uint64_t seen_us;
    uint64_t excused_ms; /* faults excuse any lateness up to this time */
};

struct slot {
    char key[24]; /* may be empty */
    uint64_t firing_count;
    const struct history_op *last_handle;
    ARRAY(const struct history_op *) cancels;

    /* All that the slot may have been when last judged, and what has happened since. */
    ARRAY(struct state) states;
    ARRAY(const struct history_op *) ops;
    ARRAY(struct firing) firings;
};

struct history {
    struct sim *sim;
    const struct ledger *ledger; /* for its bodies */
    ARRAY(struct slot *) slots;
    ARRAY(struct history_op *) ops; /* by id, which is a message's unique key and flag */
    uint64_t cancel_tokens_lost_us; /* when the key index was last wiped */
};

void history_deinit(struct history *history);

struct slot *history_add_slot(struct history *history, bool keyed);

/* Records a request as sent now. */
struct history_op *history_add_op(struct history *history, struct control_request control_request);

struct bytes history_body(const struct history *history, const struct history_op *op);

/* Fails the simulation unless a delivered or listed message is one that was sent, and has its
 * slot's key in the property `key_name`. */
struct observation history_identify(const struct history *history, const struct message *message,
                                    bool with_body, struct bytes key_name);

/* The same for a delivery that has just been read. It also fails if that has fired early. */
struct firing history_read_firing(const struct history *history, const struct delivery *delivery);
