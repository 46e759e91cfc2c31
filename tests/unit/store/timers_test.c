/* timers_test.c: the timers in memory and in segments, through flushes and compactions, beside a
 * list. */
#include "store/timers/compaction.h"

#include "tests/unit/store/rig.h"

enum {
    TOPICS = 3,
    TIMERS_MAX = 1500,
    NARROW_MS = 100
};

struct modelled {
    uint32_t topic;
    struct timer_key key;
    bool pending;
};

struct model {
    struct rig *rig;
    struct catalog catalog;
    struct timers timers;
    struct compaction compaction;
    uint64_t now_ms;
    uint64_t position;
    struct modelled list[TIMERS_MAX];
    size_t count;
};

static uint64_t below(struct model *model, uint64_t limit)
{
    return random_below(&model->rig->random, limit);
}

static void apply(struct model *model, struct record record)
{
    record.position = ++model->position;
    RIG_EXPECT(model->rig, catalog_apply(&model->catalog, &record));
    timers_apply(&model->timers, &record);
}

static struct model *model_create(uint64_t seed)
{
    struct model *model = NEW(struct model);
    model->rig = rig_create(seed);
    model->now_ms = SIM_CLOCK_START_MS;
    model->timers = (struct timers){
        .catalog = &model->catalog, .cache = &model->rig->cache, .narrow_ms = NARROW_MS};
    model->compaction.timers = &model->timers;
    for (uint32_t id = 1; id <= TOPICS; id++)
        apply(model, (struct record){.type = RECORD_TOPIC,
                                     .topic = id,
                                     .topic_name = bytes_of("abcd" + id, 1),
                                     .config = {1, 1, 6}});
    return model;
}

static void model_destroy(struct model *model)
{
    compaction_deinit(&model->compaction);
    timers_deinit(&model->timers);
    catalog_deinit(&model->catalog);
    rig_destroy(model->rig);
    free(model);
}

/* It lasts until the next call. */
static struct bytes value_of(const struct modelled *timer)
{
    static uint8_t space[128];
    struct buffer value = BUFFER_OVER(space);
    timer_encode(&value, (struct timer){.message.body = bytes_of(&timer->key, sizeof(timer->key))});
    return buffer_bytes(&value);
}

static void schedule(struct model *model, uint64_t delay_ms)
{
    struct modelled *timer = &model->list[model->count++];
    *timer = (struct modelled){
        1 + (uint32_t)below(model, TOPICS), {model->now_ms + delay_ms, model->position + 1}, true};
    apply(model, (struct record){.type = RECORD_SCHEDULE,
                                 .topic = timer->topic,
                                 .key = timer->key,
                                 .timer = value_of(timer)});
}

static void finish(struct model *model, struct modelled *timer, enum record_type type)
{
    uint64_t offset =
        catalog_queue(&model->catalog, (struct queue_id){timer->topic, 0})->end_offset;
    apply(model, (struct record){
                     .type = type, .topic = timer->topic, .key = timer->key, .offset = offset});
    timer->pending = false;
}

static struct modelled *first_pending(struct model *model, uint32_t topic, struct timer_key from)
{
    struct modelled *first = NULL;
    for (struct modelled *timer = model->list; timer < model->list + model->count; timer++)
        if (timer->pending && timer->topic == topic && !timer_key_before(timer->key, from) &&
            (!first || timer_key_before(timer->key, first->key)))
            first = timer;
    return first;
}

static void compact_some(struct model *model, size_t budget_bytes)
{
    uint64_t again_ms;
    if (!model->compaction.running)
        RIG_OK(model->rig,
               compaction_start(&model->compaction, model->now_ms, &again_ms, &model->rig->error));
    if (model->compaction.running)
        RIG_OK(model->rig, compaction_step(&model->compaction, budget_bytes, &model->rig->error));
}

struct check {
    struct timer_walk walk;
    struct model *model;
    struct timer_key next;
};

static bool check_visit(struct timer_walk *walk, struct timer_key key, struct bytes value)
{
    struct check *check = CONTAINER_OF(walk, struct check, walk);
    const struct modelled *expected = first_pending(check->model, walk->topic, check->next);
    RIG_EXPECT(check->model->rig, expected && timer_key_equal(key, expected->key) &&
                                      bytes_equal(value, value_of(expected)));
    check->next = timer_key_next(key);
    return below(check->model, 20) > 0;
}

static void check_walk(struct model *model, uint32_t topic)
{
    struct check check = {.walk = {.topic = topic, .until_ms = NEVER, .visit = check_visit},
                          .model = model};
    while (check.walk.from.due_ms != NEVER)
        RIG_OK(model->rig, timers_walk(&model->timers, &check.walk, &model->rig->error));
    RIG_EXPECT(model->rig, !first_pending(model, topic, check.next));
}

static void check_counts(struct model *model, uint32_t topic)
{
    struct timer_tally tally = {.edge_count = 4};
    for (size_t i = 0, edge_ms = model->now_ms - 100; i < tally.edge_count; i++)
        tally.edges_ms[i] = edge_ms += 1 + below(model, (uint64_t)200 << (4 * i));
    RIG_OK(model->rig, timers_count(&model->timers, topic, &tally, &model->rig->error));

    for (const struct modelled *timer = model->list; timer < model->list + model->count; timer++) {
        size_t i;
        BISECT(i, 0, tally.edge_count, timer->key.due_ms < tally.edges_ms[i]);
        tally.counts[i] -= timer->pending && timer->topic == topic;
    }
    for (size_t i = 0; i <= tally.edge_count; i++)
        RIG_EXPECT(model->rig, tally.counts[i] == 0);
}

static void check_find(struct model *model, const struct modelled *timer)
{
    struct buffer value = {0};
    RIG_EXPECT(model->rig, timers_find(&model->timers, timer->topic, timer->key, &value,
                                       &model->rig->error) == STATUS_OK);
    RIG_EXPECT(model->rig, timer->pending ? bytes_equal(buffer_bytes(&value), value_of(timer))
                                          : value.size == 0);
    buffer_deinit(&value);
}

static void flush_in_slices(struct model *model, const struct modelled *to_find)
{
    do {
        RIG_OK(model->rig, timers_flush(&model->timers, model->now_ms, 200, &model->rig->error));
        check_find(model, to_find);
    } while (model->timers.flush.running);
}

/* So that even a small wide bucket is split. */
static void leave_little_room(struct model *model)
{
    struct disk *disk = &model->rig->disk.interface;
    model->compaction.spare_bytes = (uint64_t)disk->free_bytes(disk) - 100 * KIB;
}

static void take_step(struct model *model)
{
    uint32_t topic = 1 + (uint32_t)below(model, TOPICS);
    schedule(model, below(model, (uint64_t)1 << below(model, 22)));
    model->now_ms += below(model, 40);
    if (below(model, 200) == 0)
        model->now_ms = model->now_ms - 3000 + below(model, 60000);

    struct modelled *timer = &model->list[below(model, model->count)];
    check_find(model, timer);
    if (timer->pending && below(model, 2))
        finish(model, timer, RECORD_CANCEL);
    timer = first_pending(model, topic, TIMER_KEY_FIRST);
    if (timer && timer->key.due_ms <= model->now_ms)
        finish(model, timer, RECORD_FIRE);

    if (below(model, 8) == 0)
        flush_in_slices(model, timer ? timer : model->list);
    compact_some(model, 2 * KIB);
    if (below(model, 25) == 0) {
        check_walk(model, topic);
        check_counts(model, topic);
    }
}

Test(timers, walks_finds_and_counts_agree_with_a_list)
{
    for (uint64_t seed = 1; seed <= 6; seed++) {
        struct model *model = model_create(seed);
        while (model->count < TIMERS_MAX) {
            if (seed % 2)
                leave_little_room(model);
            take_step(model);
        }
        model_destroy(model);
    }
}

static uint64_t stored_items(const struct model *model, size_t *run_count)
{
    uint64_t items = 0;
    *run_count = 0;
    ARRAY_EACH (each, &model->timers.segments.list) {
        *run_count += (*each)->runs.count;
        ARRAY_EACH (run, &(*each)->runs)
            items += run->items;
    }
    return items;
}

static void flush_and_compaction(struct model *model)
{
    RIG_OK(model->rig, timers_flush(&model->timers, model->now_ms, SIZE_MAX, &model->rig->error));
    for (size_t i = 0; i < 5; i++)
        compact_some(model, MIB);
}

Test(timers, runs_stay_few_and_cancelled_timers_are_swept_out)
{
    struct model *model = model_create(1);
    size_t run_count;
    while (model->count < 1000) {
        schedule(model, 1000 * DAY_MS);
        if (model->count % 5 == 0)
            flush_and_compaction(model);
    }
    cr_assert_eq(stored_items(model, &run_count), 1000);
    cr_assert_lt(run_count, 32);

    for (size_t i = 0; i < 950; i++)
        finish(model, &model->list[i], RECORD_CANCEL);
    flush_and_compaction(model);
    cr_assert_eq(stored_items(model, &run_count), 50);
    model_destroy(model);
}

/* Fires 1,000 timers over 100 days, and returns how many times each was written, in per cent. */
static uint64_t copies_until_fired(bool little_room)
{
    struct model *model = model_create(1);
    while (model->count < 1000)
        schedule(model, 1000 * DAY_MS + model->count * DAY_MS / 10);
    flush_and_compaction(model);
    uint64_t first_bytes = model->rig->disk.written_bytes;

    for (struct modelled *timer = model->list; timer < model->list + model->count; timer++) {
        model->now_ms = timer->key.due_ms;
        finish(model, timer, RECORD_FIRE);
        if (little_room)
            leave_little_room(model);
        flush_and_compaction(model);
    }
    model->now_ms += MINUTE_MS;
    for (size_t i = 0; i < 100; i++)
        flush_and_compaction(model);
    uint64_t percent = 100 * model->rig->disk.written_bytes / first_bytes;
    cr_assert_eq(model->timers.segments.list.count, 0);
    model_destroy(model);
    return percent;
}

Test(timers, far_timers_are_copied_before_they_fire_only_if_room_is_short)
{
    cr_assert_lt(copies_until_fired(false), 200);
    cr_assert_gt(copies_until_fired(true), 400);
}

/* Pauses every topic, stores 1,000 timers that are due from `due_ms` on, and cancels all but ten at
 * `cancel_ms`. Returns how many items are stored a minute later. */
static uint64_t held_items_after_cancels(uint64_t due_ms, uint64_t cancel_ms)
{
    struct model *model = model_create(1);
    for (uint32_t id = 1; id <= TOPICS; id++)
        catalog_topic(&model->catalog, id)->controls.paused = true;
    while (model->count < 1000)
        schedule(model, due_ms - model->now_ms + model->count / 20);
    flush_and_compaction(model);

    model->now_ms = cancel_ms;
    for (size_t i = 10; i < model->count; i++)
        finish(model, &model->list[i], RECORD_CANCEL);
    for (; model->now_ms < cancel_ms + MINUTE_MS; model->now_ms += SECOND_MS)
        flush_and_compaction(model);

    size_t run_count;
    uint64_t items = stored_items(model, &run_count);
    for (uint32_t id = 1; id <= TOPICS; id++)
        check_walk(model, id);
    model_destroy(model);
    return items;
}

Test(timers, held_timers_are_swept_out_when_their_tombstones_are_in_narrower_buckets)
{
    struct bucket wide =
        bucket_of(NARROW_MS, SIM_CLOCK_START_MS + 1000 * DAY_MS, SIM_CLOCK_START_MS);
    cr_assert_eq(held_items_after_cancels(wide.start_ms + wide.width_ms / 2, wide.start_ms), 10);
}

Test(timers, held_timers_are_swept_out_when_their_tombstones_are_in_a_wider_bucket)
{
    cr_assert_eq(held_items_after_cancels(SIM_CLOCK_START_MS, SIM_CLOCK_START_MS + 100 * DAY_MS),
                 10);
}
