/* moves.h: what the core keeps in memory about moving keys between broker groups. All that safety
 * rests on is in the catalog instead. README.md in this folder gives a reading order. */
#pragma once

#include "store/format/record.h"

struct core;
struct gather;
struct read_ahead;

/* Zeroed, it is ready. */
struct moves {
    struct gather *gather;         /* the next batch; NULL if none is being read */
    struct read_ahead *read_ahead; /* what the last gather has left for the next; may be NULL */
    uint64_t gather_ms;            /* monotonic: none is started before then */
    uint64_t give_ms;              /* monotonic: none is given before then */
    uint32_t topic;                /* where the search for something to give goes on */

    uint64_t outbox_end;    /* the log position after the outbox was last filled */
    uint64_t outbox_ms;     /* monotonic: when that was */
    bool outbox_awaited;    /* a request has had to wait for this batch */
    uint64_t taken_ends[2]; /* the log positions after the last two batches that were taken */
    uint64_t taken_ms;      /* monotonic: when the last of them was; 0 if none has been */

    /* The plans were last brought up to date at these values of `topics_changed` and of the
     * topology's `version`. */
    uint64_t planned_at;
    uint64_t planned_version;

    uint64_t counted_at; /* one more than `topics_changed` was when `topics_left` was counted */
    uint32_t topics_left;
    uint32_t entries_topic; /* a drain has given its heir the entries of the topics up to this */

    /* What holds up each part of the work; STATUS_OK if nothing does. */
    struct error plan_obstacle;
    struct error read_obstacle;
    struct error send_obstacle;
};

/* Takes in a record that was just appended or replayed. */
void moves_apply(struct core *core, const struct record *record);

/* Forgets the work in hand, which a master can take up again from the catalog. */
void moves_stop(struct core *core);

/* How far a broker group has got, as it tells the others. */
struct move_report {
    struct bytes members;
    uint32_t topics_left; /* that are moving there, or are due to */
    uint64_t pending;
    uint64_t given; /* timers, ever */
    uint64_t taken;
    struct bytes waits_for; /* in words; may be empty */
};

/* Appends this group's report. */
void move_report_encode(struct buffer *out, struct core *core);

/* Points into `bytes`. False, leaving zeros, if they are no report. */
bool move_report_decode(struct bytes bytes, struct move_report *report);
