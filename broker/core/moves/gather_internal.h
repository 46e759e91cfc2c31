/* gather_internal.h: what a gather's two sides share. gather.c is the event loop's, and
 * gather_read.c the dispatch thread's. */
#pragma once

#include "base/arena.h"
#include "base/id_set.h"
#include "broker/core/moves/read_ahead.h"
#include "broker/core/topics.h"
#include "proto/model/properties.h"

/* A batch is one record, which has room for the largest timer and seven times this size: for each
 * of five kinds of entries, for the other timers, and for the changes. */
enum {
    BATCH_BYTES_MAX = 448 * KIB,

    ITEM_OVERHEAD_BYTES = 200, /* at most, in a batch: its lengths, and two homes */
};

struct gather {
    struct job job;
    struct core *core;
    struct arena fixed;
    struct gather_plan plan;
    struct bytes self;
    struct bytes owners;
    struct bytes previous_owners;
    size_t bytes_max;
    _Atomic bool abandoned;

    /* The dispatch thread's, until it has finished. */
    struct read_ahead *read_ahead; /* only for GATHER_KEYS */
    bool must_run_again;           /* it has filled `read_ahead` instead of gathering */
    struct arena found;
    gathered_list items;
    size_t bytes;
    struct gather_cursor until;
    struct error obstacle;

    /* The event loop's. */
    bool finished;
    struct key_sink sink;
    const struct record *applying;
    struct arena noted;
    struct change *changes;
    size_t change_bytes;
    struct bytes limit; /* unless it is empty, no key from this one on may be given */
    struct id_set cancelled;
};

static inline bool is_moving(const struct gather *gather, struct bytes key)
{
    return bytes_equal(names_choose(gather->owners, key), gather->plan.taker) &&
           bytes_equal(names_choose(gather->previous_owners, key), gather->self);
}

static inline bool is_still_to_move(const struct gather *gather, struct bytes key)
{
    return key.size && !key_before(key, gather->plan.from.name) && is_moving(gather, key);
}

static inline struct bytes keep(struct arena *arena, struct bytes bytes)
{
    return bytes.size ? arena_copy(arena, bytes) : (struct bytes){0};
}

static inline struct gathered copy_entry(struct arena *arena, struct key_entry entry)
{
    return (struct gathered){
        .entry = {keep(arena, entry.key), keep(arena, entry.value), entry.expires_ms}};
}

/* Sets `*key` to the business key of the half message that a record stores, if that is moving. Such
 * a key stays until the transaction has ended, because only this group can commit it. */
static inline bool half_needs_key(const struct gather *gather, const struct catalog *catalog,
                                  struct record record, struct bytes *key)
{
    if (!transaction_show_half(catalog, &record) || record.topic != gather->plan.topic)
        return false;
    *key = properties_find(record.message.properties, BYTES(PROPERTY_DUE_KEY));
    return is_still_to_move(gather, *key);
}

/* The `run` of a gather's job. */
enum status gather_read(struct job *job, const struct job_tools *tools, struct error *error);
