/* dead_letters.h: listing a consumer group's dead letters, and resending or discarding them. Every
 * request names the group, and fails with REASON_NO_GROUP if there is none. A session
 * that has a read from the disk under way gets OP_RETRY. */
#pragma once

#include "broker/core/consume/letter_choice.h"
#include "broker/ops/consume/message_batch.h"
#include "broker/ops/ops.h"

enum {
    DEAD_LETTERS_PAGE_DEFAULT = 100,
    DEAD_LETTERS_PAGE_MAX = 1000,
    DEAD_LETTERS_PAGE_BYTES = 1 * MIB,
};

/* For `from_offset`: the oldest dead letter that has been neither resent nor discarded. */
#define DEAD_LETTERS_FROM_FIRST UINT64_MAX

/* OP_LIST_DEAD_LETTERS looks at one page of them, and gives those that it may. So there can be
 * more to come after an answer with none. */
struct list_dead_letters_request {
    struct op_request head;
    uint64_t queue; /* of the dead-letter topic, which has only queue 0 unless it was given more */
    uint64_t from_offset;
    uint64_t limit; /* from 1 to DEAD_LETTERS_PAGE_MAX */
    struct letter_choice choice;
};

/* OP_DISCARD_DEAD_LETTERS and OP_RESEND_DEAD_LETTERS go through one page at most, except that a
 * discard without a choice takes them all. Go on from `next_offset`. A choice needs format level 2.
 */
struct settle_dead_letters_request {
    struct op_request head;
    uint64_t queue;
    uint64_t until_offset; /* exclusive; UINT64_MAX for all */
    uint64_t from_offset;  /* counts only with a choice */
    struct letter_choice choice;
};

/* The result of all three. */
struct dead_letters_response {
    uint64_t first_offset; /* the dead letters that still wait are from here to `end_offset` */
    uint64_t end_offset;
    uint64_t next_offset; /* where the next page starts */
    uint64_t queue;
    uint64_t queue_count;
    struct message_batch messages; /* of a list */
    bool is_full;                  /* of a list: its messages take about a page's bytes */
    uint64_t count;                /* how many were resent or discarded */
};
