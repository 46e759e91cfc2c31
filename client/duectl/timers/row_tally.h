/* row_tally.h: counts how often each row of an import has come so far, so that equal rows can be
 * told apart. It takes 12 bytes for a row. Beyond 64 MiB these are in a temporary file. */
#pragma once

#include "client/lib/error.h"

struct row_tally {
    struct tally_slot *slots;
    size_t slot_count;
};

/* It has room for `row_count` rows. */
enum due_status row_tally_open(struct row_tally *tally, uint64_t row_count,
                               struct due_error *error);
void row_tally_close(struct row_tally *tally);

/* Counts a row with this hash, and gives how many have had it, from 1. */
uint32_t row_tally_add(struct row_tally *tally, uint64_t hash);
