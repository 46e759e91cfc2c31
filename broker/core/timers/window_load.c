/* window_load.c: loads timers from the disk into the window.
 *
 * A load brings the timers that were scheduled before it began; those scheduled since are kept as
 * they are appended. While the window is under half its budget, topics load eagerly, to its far
 * end. Beyond that they load only what is about to be due, each up to its share. The gap between
 * half and the whole keeps loading and eviction from undoing each other. A topic that holds little
 * loads eagerly in any case, so that one which fills the window does not shorten the others' lead.
 *
 * Dispatch may be seconds behind when some topic overloads the broker. A load of timers that are
 * nearly due waits for it only as far as the log has changes to those very timers.
 *
 * Loading pauses at a damaged timer while the other nodes are asked for it. If none has it
 * `lead_ms` before it is due, its header alone is loaded, so that it is logged as lost. */
#include "broker/core/timers/topic_timers.h"

enum {
    LOAD_BYTES_MAX = 1 * MIB,
    EAGER_LOADS_MAX = 4,
    LOADS_MAX = 32,
    RETRY_LOAD_MS = 50,
    COMPLAINT_INTERVAL_MS = 60 * 1000,
};

struct load {
    struct job job;
    struct timer_walk walk;
    size_t bytes_max;
    uint64_t ids_end;     /* timers scheduled from this position on are in memory already */
    struct buffer timers; /* each a key and a counted value */
    uint64_t near_ms;
    struct timer_key
        damaged;    /* the first damaged timer, where the load stops; or TIMER_KEY_NEVER */
    bool repairing; /* other nodes are still being asked for that one */

    /* The event loop's. */
    struct window *window;
    struct timer_map excluded;
};

static bool is_half_empty(const struct window *window)
{
    return window->bytes + window->load_bytes < window->budget_bytes / 2;
}

/* Topics of this size take no more than an eighth of the budget together. */
static size_t small_topic_bytes(const struct window *window)
{
    return window->budget_bytes / (8 * max_u64(HASH_COUNT(window->topics), 1));
}

static bool loads_eagerly(const struct window *window, const struct topic_timers *near)
{
    return !near->evicted &&
           (is_half_empty(window) || near->timers.bytes < small_topic_bytes(window));
}

/* How much more the topic may load when memory is short. Those that are firing get larger shares.
 */
static size_t allowance(const struct window *window, const struct topic_timers *near)
{
    size_t sharers =
        link_listed(&near->due_link) ? window->due_topic_count : HASH_COUNT(window->topics);
    ASSERT(sharers > 0);
    size_t share = min_u64(window->budget_bytes / (2 * sharers), 4 * (size_t)LOAD_BYTES_MAX);
    return minus_u64(share + 1, near->timers.bytes);
}

/* Whether its pause or its rate keeps the topic from needing more timers within `lead_ms`. It is
 * looked at again whenever it loses one, or its controls change. */
static bool has_enough(const struct window *window, const struct topic_timers *near)
{
    const struct topic_controls *controls = &near->topic->controls;
    return controls->paused ||
           (controls->rate && near->timers.count > controls->rate * window->lead_ms / SECOND_MS);
}

uint64_t topic_timers_plan_load(struct window *window, struct topic_timers *near)
{
    uint64_t loaded_ms = near->loaded_until.due_ms;
    uint64_t urgent_ms = minus_u64(loaded_ms, window->lead_ms);
    uint64_t eager_ms = minus_u64(loaded_ms, window->window_ms * 3 / 4);
    bool urgent = window->now_ms >= urgent_ms;

    link_remove(&near->load_link);
    if (near->load || loaded_ms == NEVER || has_enough(window, near))
        return NEVER;
    /* A long pause ends if `loaded_until`, or the clock, has gone back since. */
    if (window->now_ms < near->retry_load_ms &&
        near->retry_load_ms <= max_u64(loaded_ms, window->now_ms + RETRY_LOAD_MS))
        return near->retry_load_ms;
    if (!loads_eagerly(window, near) && !urgent)
        return urgent_ms;
    if (window->now_ms < eager_ms)
        return eager_ms;

    /* A topic that has its share is looked at again when it fires. */
    if (loads_eagerly(window, near) || allowance(window, near))
        list_push(urgent ? &window->urgent_topics : &window->eager_topics, &near->load_link);
    return urgent ? NEVER : urgent_ms;
}

static bool collect(struct timer_walk *walk, struct timer_key key, struct bytes value)
{
    struct load *load = CONTAINER_OF(walk, struct load, walk);
    bool waits = walk->repair == REPAIR_PENDING ||
                 (walk->repair == REPAIR_FAILED && key.due_ms > load->near_ms);
    if (waits && load->damaged.due_ms == NEVER) {
        load->damaged = key;
        load->repairing = walk->repair == REPAIR_PENDING;
    }
    /* By going on, the walk has the rest of the damaged block repaired at the same time. */
    if (load->damaged.due_ms != NEVER)
        return walk->repair == REPAIR_PENDING;

    if (key.id < load->ids_end) {
        struct codec codec = codec_writer(&load->timers);
        timer_key_codec(&codec, &key);
        codec_counted(&codec, &value, 4);
    }
    return load->timers.size < load->bytes_max;
}

static enum status run(struct job *job, const struct job_tools *tools, struct error *error)
{
    return timers_walk(tools->timers, &CONTAINER_OF(job, struct load, job)->walk, error);
}

void load_exclude(struct load *load, struct timer_key key)
{
    timer_map_insert(&load->excluded, key, (struct bytes){0});
}

static void take_in(struct window *window, struct topic_timers *near, const struct load *load)
{
    struct codec codec = codec_reader(buffer_bytes(&load->timers));
    while (codec.in.rest.size) {
        struct timer_map_item item = {0};
        timer_key_codec(&codec, &item.key);
        codec_counted(&codec, &item.value, 4);
        /* After the clock went back, a timer beyond `loaded_until` may have fired already. */
        if (timer_key_before(item.key, near->admit_until) &&
            !timer_map_find(&load->excluded, item.key) &&
            !fired_watermark_covers(&near->topic->fired, item.key))
            topic_timers_insert(window, near, item.key, item.value);
    }
    near->load = NULL;
    near->loaded_until =
        timer_key_min(near->admit_until, timer_key_min(load->walk.from, load->damaged));
    topic_timers_cut(window, near, near->loaded_until);
    if (load->damaged.due_ms != NEVER)
        near->retry_load_ms =
            window->now_ms +
            max_u64(RETRY_LOAD_MS,
                    load->repairing ? 0 : minus_u64(load->damaged.due_ms, window->now_ms) / 2);
    topic_timers_settle(window, near);
}

/* A node of a group stops, so that another serves. A lone broker holds up only that topic. */
static void handle_load_failure(struct window *window, struct topic_timers *near,
                                struct error *error)
{
    const struct store_options *options = &window->store->options;
    error_wrap(error, "cannot load the timers of topic %.*s", BYTES_ARG(near->topic->name));
    if (options->replica) {
        window->error = *error;
        return;
    }
    uint64_t monotonic_ms = clock_monotonic_ms(options->clock);
    if (monotonic_ms >= window->next_complaint_ms) {
        window->next_complaint_ms = monotonic_ms + COMPLAINT_INTERVAL_MS;
        log_event(options->logger, LOG_ERROR, "%s", error_line(error).text);
    }
    near->load = NULL;
    topic_timers_cut(window, near, near->loaded_until);
    near->retry_load_ms = window->now_ms + RETRY_LOAD_MS;
    topic_timers_settle(window, near);
}

static void finish(struct job *job, bool ran)
{
    struct load *load = CONTAINER_OF(job, struct load, job);
    struct window *window = load->window;
    struct topic_timers *near = topic_timers_find(window, load->walk.topic);
    window->load_count--;
    window->load_bytes -= load->bytes_max;

    if (ran && near && near->load == load) {
        if (job->status == STATUS_OK)
            take_in(window, near, load);
        else
            handle_load_failure(window, near, &job->error);
    }
    timer_map_clear(&load->excluded);
    buffer_deinit(&load->timers);
    free(load);
}

static size_t bytes_to_load(const struct window *window, const struct topic_timers *near)
{
    if (!loads_eagerly(window, near))
        return allowance(window, near);
    return is_half_empty(window) ? window->budget_bytes / 16 : small_topic_bytes(window);
}

/* The log position that dispatch must reach before the topic's timers can be loaded. Sets `*end` to
 * the first timer that later changes may concern, where the load has to stop. */
static uint64_t position_to_await(const struct window *window, const struct topic_timers *near,
                                  struct timer_key *end)
{
    *end = TIMER_KEY_NEVER;
    if (near->loaded_until.due_ms > window->now_ms + window->lead_ms)
        return near->changed_at;

    const struct topic_timers_changes *newest_first[] = {&near->newer_changes,
                                                         &near->older_changes};
    for (size_t i = 0; i < COUNT_OF(newest_first); i++) {
        const struct topic_timers_changes *changes = newest_first[i];
        if (changes->end <= store_dispatched(window->store))
            continue;
        if (changes->first.due_ms <= window->now_ms + 2 * window->lead_ms)
            return changes->end;
        *end = timer_key_min(*end, changes->first);
    }
    return 0;
}

static void start(struct window *window, struct topic_timers *near)
{
    struct timer_key end;
    uint64_t position = position_to_await(window, near, &end);
    uint64_t ahead_ms = loads_eagerly(window, near) ? window->window_ms : 2 * window->lead_ms;

    struct load *load = NEW(struct load);
    load->window = window;
    load->near_ms = window->now_ms + window->lead_ms;
    load->damaged = TIMER_KEY_NEVER;
    load->job = (struct job){.run = run, .finish = finish, .position = position};
    load->ids_end = near->changed_at;
    load->bytes_max = min_u64(bytes_to_load(window, near), LOAD_BYTES_MAX);
    load->walk = (struct timer_walk){
        .topic = near->topic_id,
        .from = near->loaded_until,
        .until_ms = min_u64(window->now_ms + ahead_ms, end.due_ms) + 1,
        .visit = collect,
    };

    near->load = load;
    near->admit_until = end;
    window->load_count++;
    window->load_bytes += load->bytes_max;
    store_ask_dispatch(window->store, &load->job);
}

void window_load(struct window *window)
{
    /* Large messages can take the window over its budget. Those that are due then go first. */
    while (window->load_count < LOADS_MAX &&
           (window->bytes <= window->budget_bytes || !window->due_topic_count)) {
        struct topic_timers *near =
            LIST_POP(&window->urgent_topics, struct topic_timers, load_link);
        bool urgent = near != NULL;
        if (!urgent && window->load_count < EAGER_LOADS_MAX)
            near = LIST_POP(&window->eager_topics, struct topic_timers, load_link);
        if (!near)
            return;
        if (loads_eagerly(window, near) || (urgent && allowance(window, near)))
            start(window, near);
        topic_timers_settle(window, near);
    }
}
