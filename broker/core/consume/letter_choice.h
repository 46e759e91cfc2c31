/* letter_choice.h: which of a group's dead letters a request is about. */
#pragma once

#include "store/format/record.h"

enum {
    LETTER_CHOICE_MAX = 200
};

/* At most one of the three is set. Zeroed, it takes every dead letter. */
struct letter_choice {
    struct bytes key; /* the business key that it fired with, or one of its KEYS */
    struct bytes ids; /* UNIQ_KEYs, each after a u8 of its length */
    size_t offset_count;
    uint64_t offsets[LETTER_CHOICE_MAX];
};

static inline bool letter_choice_takes_all(const struct letter_choice *choice)
{
    return !choice->key.size && !choice->ids.size && !choice->offset_count;
}

bool letter_choice_takes(const struct letter_choice *choice, const struct record *letter);

/* The first offset from `offset` on that it may take; NEVER if there is none. */
uint64_t letter_choice_next(const struct letter_choice *choice, uint64_t offset);
