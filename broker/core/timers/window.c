#include "broker/core/timers/topic_timers.h"

enum {
    LEAD_MS_MAX = 2000,
    TURN_BYTES = 32 * KIB
};

struct topic_timers *topic_timers_find(const struct window *window, uint32_t topic_id)
{
    struct topic_timers *near;
    HASH_FIND(hh, window->topics, &topic_id, sizeof(topic_id), near);
    return near;
}

static struct topic_timers *topic_timers_create(struct window *window, const struct topic *topic,
                                                struct timer_key loaded_until)
{
    struct topic_timers *near = NEW(struct topic_timers);
    near->topic = topic;
    near->topic_id = topic->id;
    near->loaded_until = near->admit_until = loaded_until;
    near->changed_at = store_end(window->store);
    HASH_ADD(hh, window->topics, topic_id, sizeof(near->topic_id), near);
    return near;
}

static void set_due(struct window *window, struct topic_timers *near, bool due)
{
    if (due == link_listed(&near->due_link))
        return;
    if (due) {
        list_push(&window->due_topics, &near->due_link);
        window->due_topic_count++;
    } else {
        link_remove(&near->due_link);
        window->due_topic_count--;
    }
}

/* A load under way will find that its topic has gone. */
static void topic_timers_destroy(struct window *window, struct topic_timers *near)
{
    window->timer_count -= near->timers.count;
    window->bytes -= near->timers.bytes;
    timer_map_clear(&near->timers);
    set_due(window, near, false);
    link_remove(&near->load_link);
    wheel_cancel(window->wheel, &near->wheel_timer);
    HASH_DELETE(hh, window->topics, near);
    free(near);
}

void topic_timers_insert(struct window *window, struct topic_timers *near, struct timer_key key,
                         struct bytes value)
{
    window->bytes -= near->timers.bytes;
    timer_map_insert(&near->timers, key, value);
    window->bytes += near->timers.bytes;
    window->timer_count++;
}

static void topic_timers_remove(struct window *window, struct topic_timers *near,
                                struct timer_key key)
{
    window->bytes -= near->timers.bytes;
    window->timer_count -= timer_map_remove(&near->timers, key);
    window->bytes += near->timers.bytes;
}

/* From `key` on, the dispatch thread may not know all that has happened to the topic's timers. */
static void note_change(const struct window *window, struct topic_timers *near,
                        struct timer_key key)
{
    struct topic_timers_changes *newer = &near->newer_changes;
    if (near->older_changes.end <= store_dispatched(window->store)) {
        near->older_changes = *newer;
        newer->end = 0;
    }
    newer->first = newer->end ? timer_key_min(newer->first, key) : key;
    newer->end = near->changed_at;
}

void topic_timers_cut(struct window *window, struct topic_timers *near, struct timer_key key)
{
    bool dropped = timer_key_before(key, near->loaded_until);
    near->loaded_until = timer_key_min(near->loaded_until, key);
    near->admit_until = timer_key_min(near->admit_until, key);
    for (const struct timer_map_item *last;
         (last = timer_map_last(&near->timers)) && !timer_key_before(last->key, key);) {
        topic_timers_remove(window, near, last->key);
        dropped = true;
    }
    if (dropped)
        note_change(window, near, key);
}

/* The due time of the topic's next timer, if that is in memory. */
static uint64_t first_due_ms(const struct topic_timers *near)
{
    const struct timer_map_item *first = timer_map_first(&near->timers);
    return first && timer_key_before(first->key, near->loaded_until) ? first->key.due_ms : NEVER;
}

/* When the topic may next fire. */
static uint64_t ready_ms(const struct topic_timers *near)
{
    uint64_t due_ms = first_due_ms(near);
    return near->topic->controls.rate ? max_u64(due_ms, pacer_next_ms(&near->pacer)) : due_ms;
}

bool topic_timers_claims_rate(const struct window *window, const struct topic_timers *near)
{
    /* It claims early, and keeps the claim for a while, so that few timers wait for the notice. */
    uint64_t first_ms = min_u64(first_due_ms(near), near->loaded_until.due_ms);
    return near->topic->controls.rate &&
           (first_ms <= window->now_ms + window->notice_ms ||
            window->now_ms <= pacer_next_ms(&near->pacer) + window->notice_ms);
}

static void place(struct window *window, struct topic_timers *near)
{
    if (!near->load && near->timers.count == timer_counts_pending(&near->topic->counts))
        near->loaded_until = near->admit_until = TIMER_KEY_NEVER;
    if (near->topic->controls.paused)
        topic_timers_cut(window, near, TIMER_KEY_FIRST);

    uint64_t due_ms = ready_ms(near);
    set_due(window, near, due_ms <= window->now_ms);
    uint64_t wake_ms =
        min_u64(due_ms <= window->now_ms ? NEVER : due_ms, topic_timers_plan_load(window, near));
    if (wake_ms == NEVER)
        wheel_cancel(window->wheel, &near->wheel_timer);
    else if (!wheel_timer_armed(&near->wheel_timer) || near->wheel_timer.due_ms != wake_ms)
        wheel_arm(window->wheel, &near->wheel_timer, wake_ms);
}

/* A topic keeps its first timer once that is nearly due, so it can always make progress. */
static bool can_evict(const struct window *window, const struct topic_timers *near)
{
    return near->timers.count > (first_due_ms(near) <= window->now_ms + window->lead_ms);
}

/* Evicts the furthest timers of the largest topics, a little more than it must. Each round brings
 * topics down towards three quarters of the largest. */
static void evict(struct window *window)
{
    size_t target = window->budget_bytes - min_u64(window->budget_bytes / 64, MIB / 2);
    for (size_t level = 1; level && window->bytes > target;) {
        level = 0;
        HASH_EACH (near, window->topics)
            if (can_evict(window, near))
                level = max_u64(level, near->timers.bytes / 4 * 3);

        HASH_EACH (near, window->topics) {
            size_t count = near->timers.count;
            while (window->bytes > target && near->timers.bytes > level && can_evict(window, near))
                topic_timers_cut(window, near, timer_map_last(&near->timers)->key);
            if (near->timers.count < count) {
                near->evicted = true;
                place(window, near);
            }
        }
    }
}

void topic_timers_settle(struct window *window, struct topic_timers *near)
{
    place(window, near);
    if (window->bytes > window->budget_bytes)
        evict(window);
}

void window_init(struct window *window, struct store *store, uint64_t window_ms,
                 size_t budget_bytes)
{
    *window = (struct window){
        .store = store,
        .window_ms = window_ms,
        .lead_ms = min_u64(window_ms / 2, LEAD_MS_MAX),
        .budget_bytes = budget_bytes,
        .now_ms = clock_wall_ms(store->options.clock),
    };
    window->wheel = wheel_create(window->now_ms);
    list_init(&window->due_topics);
    list_init(&window->urgent_topics);
    list_init(&window->eager_topics);

    HASH_EACH (topic, store->catalog.topics)
        if (timer_counts_pending(&topic->counts))
            place(window, topic_timers_create(window, topic, TIMER_KEY_FIRST));
}

void window_deinit(struct window *window)
{
    while (window->topics)
        topic_timers_destroy(window, window->topics);
    wheel_destroy(window->wheel);
}

static void await_rate_notice(struct window *window, struct topic_timers *near, uint64_t due_ms)
{
    uint64_t noticed_ms = clock_wall_ms(window->store->options.clock) + window->notice_ms;
    if (due_ms < noticed_ms && !topic_timers_claims_rate(window, near))
        pacer_wait_until(&near->pacer, noticed_ms);
}

static void apply_schedule(struct window *window, struct topic_timers *near,
                           const struct record *record)
{
    if (near->topic->controls.rate)
        await_rate_notice(window, near, record->key.due_ms);

    near->changed_at = record->position + record->size;
    if (timer_key_before(record->key, near->admit_until) &&
        record->key.due_ms <= clock_wall_ms(window->store->options.clock) + window->window_ms) {
        topic_timers_insert(window, near, record->key, record->timer);
    } else {
        topic_timers_cut(window, near, record->key);
        note_change(window, near, record->key);
    }
}

/* Also for an expiry, which takes its turn like a firing, but no part of the rate. */
static void apply_fire(struct window *window, struct topic_timers *near,
                       const struct record *record)
{
    topic_timers_remove(window, near, record->key);
    near->evicted = false;
    uint64_t rate = near->topic->controls.rate;
    if (rate && record->type == RECORD_FIRE)
        pacer_count(&near->pacer, window->now_ms, rate);
    window->turn_bytes += record->size;
    if (window->turn_bytes >= TURN_BYTES) {
        window->turn_bytes = 0;
        set_due(window, near, false); /* to rejoin at the back */
    }
}

static void apply_cancel(struct window *window, struct topic_timers *near,
                         const struct record *record)
{
    near->changed_at = record->position + record->size;
    topic_timers_remove(window, near, record->key);
    if (!timer_key_before(record->key, near->loaded_until))
        note_change(window, near, record->key);
    if (near->load)
        load_exclude(near->load, record->key);
}

/* A topic with a rate stays without timers too, or each new one would find a fresh pacer. */
static bool is_needless(const struct topic_timers *near)
{
    return timer_counts_pending(&near->topic->counts) == 0 && !near->topic->controls.rate;
}

void window_apply(struct window *window, const struct record *record)
{
    if (record->type != RECORD_SCHEDULE && record->type != RECORD_FIRE &&
        record->type != RECORD_CANCEL && record->type != RECORD_TOPIC_DELETE &&
        record->type != RECORD_TOPIC_CONTROLS)
        return;

    struct topic_timers *near = topic_timers_find(window, record->topic);
    if (record->type == RECORD_SCHEDULE) {
        if (!near)
            near = topic_timers_create(
                window, catalog_topic(&window->store->catalog, record->topic), TIMER_KEY_NEVER);
        apply_schedule(window, near, record);
    } else if (!near) {
        return;
    } else if (record->type == RECORD_TOPIC_DELETE || is_needless(near)) {
        topic_timers_destroy(window, near);
        return;
    } else if (record->type == RECORD_FIRE || record->reason == CANCEL_EXPIRED) {
        apply_fire(window, near, record);
    } else if (record->type == RECORD_CANCEL) {
        apply_cancel(window, near, record);
    }
    topic_timers_settle(window, near);
}

static void rewind_pacers(struct window *window, uint64_t step_ms)
{
    HASH_EACH (near, window->topics) {
        pacer_rewind(&near->pacer, step_ms);
        if (near->topic->controls.rate)
            place(window, near);
    }
}

void window_advance(struct window *window, uint64_t now_ms)
{
    uint64_t back_ms = minus_u64(window->now_ms, now_ms);
    window->now_ms = now_ms;
    if (back_ms)
        rewind_pacers(window, back_ms);
    for (struct wheel_timer *wheel_timer; (wheel_timer = wheel_pop_due(window->wheel, now_ms));)
        place(window, CONTAINER_OF(wheel_timer, struct topic_timers, wheel_timer));
}

bool window_peek(struct window *window, struct due_timer *due)
{
    for (struct topic_timers *near;
         (near = LIST_PEEK(&window->due_topics, struct topic_timers, due_link));) {
        if (ready_ms(near) <= window->now_ms) {
            const struct timer_map_item *first = timer_map_first(&near->timers);
            *due = (struct due_timer){near->topic_id, first->key, first->value};
            timer_map_prefetch(&(struct timer_map_cursor){.timer_map = &near->timers, .slot = 1});
            return true;
        }
        place(window, near); /* the clock has gone back */
    }
    return false;
}

bool window_take_slot(struct window *window, uint32_t topic, struct pacer_share share)
{
    struct topic_timers *near = topic_timers_find(window, topic);
    pacer_take_slot(&near->pacer, window->now_ms, near->topic->controls.rate, share);
    if (ready_ms(near) <= window->now_ms)
        return true;
    place(window, near);
    return false;
}

void window_end_turn(struct window *window)
{
    struct topic_timers *near = LIST_POP(&window->due_topics, struct topic_timers, due_link);
    list_push(&window->due_topics, &near->due_link);
    window->turn_bytes = 0;
}

bool window_find(const struct window *window, uint32_t topic, struct timer_key key,
                 struct bytes *value)
{
    const struct topic_timers *near = topic_timers_find(window, topic);
    const struct timer_map_item *item = near ? timer_map_find(&near->timers, key) : NULL;
    if (item)
        *value = item->value;
    return !near || item || timer_key_before(key, near->loaded_until);
}

bool window_reaches_back(const struct window *window, uint64_t time_ms, bool held)
{
    HASH_EACH (near, window->topics)
        if (topic_holds_timers(near->topic) == held &&
            min_u64(first_due_ms(near), near->loaded_until.due_ms) < time_ms)
            return true;
    return false;
}

uint64_t window_next_ms(const struct window *window)
{
    return wheel_next_ms(window->wheel);
}
