/* gather.h: reads the contents of the next batch, on the dispatch thread.
 *
 * No request waits for it, and timers go on firing. The event loop notes every change to what is
 * being read, and those changes override what the dispatch thread has found. So a finished gather
 * is true as of the end of the log, for as long as it is kept. */
#pragma once

#include "broker/core/moves/members.h"
#include "store/keys/keys.h"

enum gather_kind {
    GATHER_KEYS,    /* the keys that the taker is to own, with all that belongs to them */
    GATHER_TIMERS,  /* for a drain: any timers, in firing order */
    GATHER_ENTRIES, /* for a drain: the entries of the key index that belong to no key */
};

/* Where a gather begins, or ends. */
struct gather_cursor {
    struct bytes name;      /* a business key, or an index key; empty for the start or the end */
    struct timer_key timer; /* instead, for GATHER_TIMERS; TIMER_KEY_NEVER is the end */
};

struct gather_plan {
    enum gather_kind kind;
    uint32_t topic;
    struct bytes taker;
    struct gather_cursor from;
};

/* A pending timer, or else an entry of the key index. */
struct gathered {
    struct bytes timer;
    struct timer_key key;
    struct key_entry entry;
};

typedef ARRAY(struct gathered) gathered_list;

/* Copies the plan, whose topic exists. */
struct gather *gather_start(struct core *core, struct gather_plan plan);

/* It may be unfinished, or NULL. */
void gather_destroy(struct gather *gather);

/* Takes in a record that was just appended. */
void gather_apply(struct gather *gather, const struct record *record);

const struct gather_plan *gather_plan(const struct gather *gather);
bool gather_finished(const struct gather *gather);

struct gather_result {
    struct gather_cursor until;
    gathered_list items;   /* timers first, in firing order. Free `items.items` when done */
    bool stuck;            /* it has got nowhere */
    struct error obstacle; /* what it has had to stop at or leave out; or STATUS_OK */
};

/* Of a finished gather. The result points into it, and is true until the next append. */
void gather_result(const struct gather *gather, struct gather_result *result);
