#include "broker/core/moves/give.h"

#include "broker/core/moves/drain.h"
#include "broker/core/moves/gather.h"
#include "broker/core/moves/plan.h"
#include "broker/core/moves/portable.h"
#include "broker/core/moves/read_ahead.h"
#include "broker/core/topics.h"

enum {
    RETRY_MS = 100,
    PAUSE_MS_MAX = 250,
};

/* ---- Choosing what to give ---- */

/* A taker that has not heard of the change would leave the batch, and its timers, waiting. */
static bool plan_keys(const struct core *core, const struct topic *topic, struct gather_plan *plan)
{
    struct key_move move = key_move_decode(topic->key_move);
    for (struct codec codec = codec_reader(move.handovers); codec.in.rest.size;) {
        struct handover handover = {0};
        handover_codec(&codec, &handover);
        const struct topology_group *taker = topology_group(&core->topology, handover.peer);
        const struct topology_topic *theirs =
            taker ? topology_group_topic(taker, topic->name) : NULL;
        *plan =
            (struct gather_plan){GATHER_KEYS, topic->id, handover.peer, .from.name = handover.next};
        if (handover.gives && !handover.all_given && theirs &&
            theirs->generation >= move.generation)
            return true;
    }
    return false;
}

static bool plan_timers(const struct core *core, const struct topic *topic,
                        struct gather_plan *plan)
{
    *plan = (struct gather_plan){GATHER_TIMERS, topic->id,
                                 .taker = member_successor(core, core->topology.heir)};
    return drain_moves_timers(core, topic) && timer_counts_pending(&topic->counts);
}

/* The search goes on after the topic that was last chosen, so one that is stuck holds up no other.
 */
static bool choose(struct core *core, struct gather_plan *plan)
{
    const struct catalog *catalog = &core->store.catalog;
    const struct topic *topic = catalog_topic(catalog, core->moves.topic);
    for (size_t left = HASH_COUNT(catalog->topics); left > 0; left--) {
        topic = topic && topic->hh.next ? topic->hh.next : catalog->topics;
        if (plan_keys(core, topic, plan) || plan_timers(core, topic, plan)) {
            core->moves.topic = topic->id;
            core->moves.entries_topic = 0;
            return true;
        }
    }
    return false;
}

void give_prepare(struct core *core)
{
    struct moves *moves = &core->moves;
    uint64_t now_ms = clock_monotonic_ms(core->clock);
    if (moves->gather || now_ms < moves->gather_ms)
        return;
    struct gather_plan plan;
    bool has_work = core->topology.heir.size || plan_topics_left(core);
    if (has_work && (choose(core, &plan) || drain_step(core, &plan))) {
        moves->gather = gather_start(core, plan);
        return;
    }
    read_ahead_discard(core, &moves->read_ahead);
    moves->gather_ms = now_ms + RETRY_MS;
}

struct bytes give_taker(const struct core *core)
{
    struct bytes outbox = core->store.catalog.outbox;
    if (outbox.size)
        return batch_decode(outbox).taker;
    return core->moves.gather ? gather_plan(core->moves.gather)->taker : (struct bytes){0};
}

/* ---- Giving ---- */

struct giving {
    struct key_sink sink;
    struct core *core;
    const struct topic *topic;
    struct batch batch;
};

static void append_entry(struct key_sink *sink, struct bytes name, struct bytes value,
                         uint64_t expires_ms)
{
    struct giving *giving = CONTAINER_OF(sink, struct giving, sink);
    core_append(giving->core, &(struct record){.type = RECORD_KEY_ENTRY,
                                               .more = true,
                                               .topic = giving->topic->id,
                                               .entry_name = bytes_after(name, sizeof(uint32_t)),
                                               .value = value,
                                               .expires_ms = expires_ms});
}

/* Cancels the timer here, and leaves word of where it has gone, for its handle. The other entries
 * of its key are left to expire. */
static void release_timer(struct giving *giving, struct timer_key key, struct bytes portable)
{
    struct timer timer = timer_decode(portable);
    core_append(giving->core, &(struct record){.type = RECORD_CANCEL,
                                               .more = true,
                                               .topic = giving->topic->id,
                                               .key = key,
                                               .reason = CANCEL_GIVEN,
                                               .time_ms = giving->core->window.now_ms,
                                               .business_key = timer.business_key});
    handle_entry_set(
        &giving->sink, giving->topic->id, key.due_ms, &timer,
        (struct handle_entry){.taker = giving->batch.taker, .sequence = giving->batch.sequence});
}

static void append_batch(struct giving *giving, const gathered_list *items)
{
    struct core *core = giving->core;
    const struct batch *batch = &giving->batch;
    struct portable portable = {.self = core_name(core), batch->taker, giving->topic->id};
    struct buffer encoded = {0};
    struct codec codec = codec_writer(&encoded);
    plan_mark_moved(core, giving->topic);
    batch_codec(&codec, &giving->batch);
    ARRAY_EACH (gathered, items) {
        struct batch_item item = gathered->timer.size
                                     ? portable_timer(&portable, gathered->key, gathered->timer)
                                     : portable_entry(&portable, gathered->entry);
        batch_item_codec(&codec, &item);
        if (item.timer.size)
            release_timer(giving, gathered->key, item.timer);
    }
    if (batch->of_keys)
        plan_set_handover(core, giving->topic,
                          (struct handover){batch->taker, true, !batch->until.size, batch->until},
                          false, true);
    core_append(core, &(struct record){
                          .type = RECORD_OUTBOX, .more = true, .value = buffer_bytes(&encoded)});
    members_set_sequence(core, batch->giver, batch->sequence);
    portable_deinit(&portable);
    buffer_deinit(&encoded);
}

static bool is_last(const struct gather_plan *plan, struct gather_cursor until)
{
    return plan->kind == GATHER_TIMERS ? until.timer.due_ms == NEVER : until.name.size == 0;
}

static void give(struct core *core, const struct topic *topic, struct gather_plan plan,
                 const struct gather_result *result, uint64_t taken)
{
    struct moves *moves = &core->moves;
    bool of_keys = plan.kind == GATHER_KEYS;
    struct giving giving = {
        .sink.set = append_entry,
        .core = core,
        .topic = topic,
        /* After a restore, the taker may know of later batches than this group's log does. */
        .batch = {.sequence = max_u64(member_named(core, core_name(core)).sequence, taken) + 1,
                  .giver = core_name(core),
                  .taker = plan.taker,
                  .topic_name = topic->name,
                  .generation = key_move_decode(topic->key_move).generation,
                  .of_keys = of_keys,
                  .from = of_keys ? plan.from.name : (struct bytes){0},
                  .until = of_keys ? result->until.name : (struct bytes){0}},
    };
    /* The next batch is read while this one is committed and sent. */
    plan.from = result->until;
    if (!is_last(&plan, result->until))
        moves->gather = gather_start(core, plan);
    else if (plan.kind == GATHER_ENTRIES)
        moves->entries_topic = topic->id;
    if (of_keys || result->items.count)
        append_batch(&giving, &result->items);
    else if (plan.kind == GATHER_TIMERS)
        moves->gather_ms = clock_monotonic_ms(core->clock) + RETRY_MS;
}

void give_batch(struct core *core, uint64_t taken)
{
    struct moves *moves = &core->moves;
    struct gather *gather = moves->gather;
    if (core->store.catalog.outbox.size || !gather || !gather_finished(gather) ||
        core_metadata_must_wait(core) || clock_monotonic_ms(core->clock) < moves->give_ms)
        return;
    moves->gather = NULL;
    const struct topic *topic = catalog_topic(&core->store.catalog, gather_plan(gather)->topic);
    struct gather_result result = {.stuck = true};
    if (topic)
        gather_result(gather, &result);
    moves->read_obstacle = result.obstacle;
    if (result.stuck)
        moves->gather_ms = clock_monotonic_ms(core->clock) + RETRY_MS;
    else
        give(core, topic, *gather_plan(gather), &result, taken);
    free(result.items.items);
    gather_destroy(gather);
}

/* A request that waits holds up those behind it on its connection. They get as long as the batch
 * took to catch up, or one of them would meet the next batch, and so on until the move ends. */
static void let_requests_catch_up(struct moves *moves, uint64_t now_ms)
{
    if (moves->outbox_awaited)
        moves->give_ms = now_ms + min_u64(minus_u64(now_ms, moves->outbox_ms), PAUSE_MS_MAX);
    moves->outbox_awaited = false;
}

void give_forget(struct core *core)
{
    let_requests_catch_up(&core->moves, clock_monotonic_ms(core->clock));
    struct batch batch = batch_decode(core->store.catalog.outbox);
    const struct topic *topic = catalog_topic_named(&core->store.catalog, batch.topic_name);
    if (topic && batch.of_keys && !batch.until.size)
        plan_set_handover(core, topic, (struct handover){batch.taker, .gives = true}, true, true);
    core_append(core, &(struct record){.type = RECORD_OUTBOX});
}
