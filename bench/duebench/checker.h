/* checker.h: writes the bodies of one topic's messages, is told which were
 * acknowledged and what was delivered, and counts each broken promise. Does no I/O.
 *
 *   | u64 sequence | u64 due time | random bytes, a function of those two and the salt |
 *
 * Message n goes to queue n % queues. Every attempt to send is a message of its own, so a retry
 * can never be mistaken for the broker's duplicate. One that was not acknowledged may arrive once
 * or not at all. Costs four bytes a message, unless blind. */
#pragma once

#include "bench/duebench/peaks.h"
#include "bench/duebench/samples.h"

enum {
    CHECKER_BODY_BYTES_MIN = 24,
    CHECKER_BARE_BODY_BYTES = 8, /* only the sequence number, for a blind checker */
};

struct faults {
    uint64_t lost;         /* acknowledged, and not delivered intact so far */
    uint64_t twice;        /* delivered at more than one queue offset */
    uint64_t early;        /* received before the due time */
    uint64_t damaged;      /* not a body that was sent to that queue */
    uint64_t out_of_order; /* should have preceded the message in front of it */
    uint64_t unwanted;     /* delivered, though cancelled, replaced or far off */
    uint64_t miscounted;   /* by how many timers the broker was wrong about what is pending */
};

/* A message's place in the promised order: by due time, then as sent. */
struct stamp {
    uint64_t sequence;
    uint64_t due_ms;
};

struct checker {
    struct faults faults;
    uint64_t delivered; /* different messages, intact */

    /* In microseconds, of the messages due from and until these times: at first, all. */
    struct samples lateness;
    struct peaks worst_lateness; /* by due time */
    uint64_t timed_from_ms;
    uint64_t timed_until_ms;

    /* Set before the first issue if nothing will be delivered: it then remembers nothing. */
    bool blind;
    /* The broker chooses queues, and consumers share them: neither queue nor order is checked. */
    bool unordered;

    uint64_t salt;
    uint64_t issued;
    size_t body_bytes;
    uint32_t queues;
    struct buffer entries;
    struct stamp *latest; /* for each queue */
    uint8_t *expected_body;
};

void checker_init(struct checker *checker, uint64_t salt, size_t body_bytes, uint32_t queues);
void checker_deinit(struct checker *checker);

/* The queue of the message that will be issued next. */
uint32_t checker_next_queue(const struct checker *checker);

/* Enters a new message, and writes its `body_bytes` to `body`. */
struct stamp checker_issue(struct checker *checker, uint64_t due_ms, uint8_t *body);

/* Straight after its issue: the message is never to be delivered, so it cannot be lost. */
void checker_disown(struct checker *checker, struct stamp stamp);

/* At most once for a message, before or after its delivery. If it was due by `now_us`, the
 * broker may have ordered it by acceptance instead, so its order is not checked. */
void checker_acknowledge(struct checker *checker, struct stamp stamp, uint64_t now_us);

/* In the order of each queue's offsets. Reading an offset again is harmless. */
void checker_deliver(struct checker *checker, uint32_t queue, uint64_t offset, struct bytes body,
                     uint64_t now_us);
