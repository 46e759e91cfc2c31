#include "bench/duebench/checker.h"

#include "base/io/clock.h"
#include "base/memory.h"
#include "base/pack.h"
#include "base/random.h"

enum {
    STAMP_BYTES = 16,
    OFFSET_BITS = 27,
    OFFSET_MASK = (1 << OFFSET_BITS) - 1
};

struct entry {
    uint32_t offset : OFFSET_BITS; /* the low bits of where it was first delivered */
    bool acknowledged : 1;
    bool ordered : 1; /* acknowledged before it was due */
    bool delivered : 1;
    bool twice : 1;
    bool disowned : 1;
};
_Static_assert(sizeof(struct entry) == 4, "a hundred million must fit in memory");

void checker_init(struct checker *checker, uint64_t salt, size_t body_bytes, uint32_t queues)
{
    ASSERT(body_bytes >= CHECKER_BODY_BYTES_MIN || body_bytes == CHECKER_BARE_BODY_BYTES);
    *checker = (struct checker){
        .timed_until_ms = NEVER,
        .salt = salt,
        .body_bytes = body_bytes,
        .queues = queues,
        .latest = memory_zeroed(queues, sizeof(struct stamp)),
        .expected_body = memory_allocate(body_bytes),
    };
}

void checker_deinit(struct checker *checker)
{
    samples_deinit(&checker->lateness);
    buffer_deinit(&checker->entries);
    free(checker->latest);
    free(checker->expected_body);
}

static struct entry *entry_of(struct checker *checker, struct stamp stamp)
{
    ASSERT(!checker->blind);
    ASSERT(stamp.sequence < checker->issued);
    struct entry *entries = (void *)checker->entries.data;
    return &entries[stamp.sequence];
}

static void write_body(const struct checker *checker, struct stamp stamp, uint8_t *body)
{
    pack_at(body, stamp.sequence, 8);
    if (checker->body_bytes == CHECKER_BARE_BODY_BYTES)
        return;
    pack_at(body + 8, stamp.due_ms, 8);

    struct random random = {checker->salt ^ stamp.sequence};
    random.state = random_next(&random) ^ stamp.due_ms;
    size_t size = checker->body_bytes;
    size_t at = STAMP_BYTES;
    for (; at + 8 <= size; at += 8)
        pack_at(body + at, random_next(&random), 8);
    if (at < size)
        pack_at(body + at, random_next(&random), size - at);
}

uint32_t checker_next_queue(const struct checker *checker)
{
    return (uint32_t)(checker->issued % checker->queues);
}

struct stamp checker_issue(struct checker *checker, uint64_t due_ms, uint8_t *body)
{
    struct stamp stamp = {checker->issued++, due_ms};
    if (!checker->blind)
        memset(buffer_extend(&checker->entries, sizeof(struct entry)), 0, sizeof(struct entry));
    write_body(checker, stamp, body);
    return stamp;
}

void checker_disown(struct checker *checker, struct stamp stamp)
{
    if (!checker->blind)
        entry_of(checker, stamp)->disowned = true;
}

void checker_acknowledge(struct checker *checker, struct stamp stamp, uint64_t now_us)
{
    if (checker->blind)
        return;
    struct entry *entry = entry_of(checker, stamp);
    ASSERT(!entry->acknowledged);
    entry->acknowledged = true;
    entry->ordered = !checker->unordered && now_us / 1000 < stamp.due_ms;
    checker->faults.lost += !entry->delivered && !entry->disowned;
}

/* Whether `body` is, to the last bit, one that was issued for `queue`. */
static bool recognise(struct checker *checker, uint32_t queue, struct bytes body,
                      struct stamp *stamp)
{
    if (body.size != checker->body_bytes)
        return false;
    *stamp = (struct stamp){unpack_at(body.data, 8), unpack_at(body.data + 8, 8)};
    if (stamp->sequence >= checker->issued ||
        (!checker->unordered && stamp->sequence % checker->queues != queue))
        return false;
    write_body(checker, *stamp, checker->expected_body);
    return bytes_equal(body, bytes_of(checker->expected_body, body.size));
}

static bool precedes(struct stamp a, struct stamp b)
{
    return a.due_ms != b.due_ms ? a.due_ms < b.due_ms : a.sequence < b.sequence;
}

void checker_deliver(struct checker *checker, uint32_t queue, uint64_t offset, struct bytes body,
                     uint64_t now_us)
{
    struct faults *faults = &checker->faults;
    struct stamp stamp;
    if (!recognise(checker, queue, body, &stamp)) {
        faults->damaged++;
        return;
    }

    struct entry *entry = entry_of(checker, stamp);
    if (entry->delivered) {
        if (entry->offset != (offset & OFFSET_MASK) && !entry->twice) {
            entry->twice = true;
            faults->twice++;
        }
        return;
    }
    entry->delivered = true;
    entry->offset = offset & OFFSET_MASK;
    if (entry->disowned) {
        faults->unwanted++;
        return;
    }
    checker->delivered++;
    faults->lost -= entry->acknowledged;

    if (entry->ordered) {
        faults->out_of_order += precedes(stamp, checker->latest[queue]);
        checker->latest[queue] = stamp;
    }

    int64_t lateness_us = (int64_t)now_us - (int64_t)stamp.due_ms * 1000;
    faults->early += lateness_us < 0;
    if (stamp.due_ms >= checker->timed_from_ms && stamp.due_ms <= checker->timed_until_ms) {
        samples_add(&checker->lateness, lateness_us);
        peaks_add(&checker->worst_lateness, stamp.due_ms * 1000,
                  minus_u64(now_us, stamp.due_ms * 1000));
    }
}
