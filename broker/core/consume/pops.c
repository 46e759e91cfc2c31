#include "broker/core/consume/pops.h"

#include "broker/core/consume/deliver.h"
#include "broker/core/consume/group_rules.h"
#include "broker/core/consume/groups.h"
#include "broker/core/consume/ordered_batch.h"
#include "broker/core/format_check.h"
#include "broker/core/topics.h"
#include "proto/model/reason.h"

enum {
    OVERTIME_MS = 1000 /* for a pop whose filter is still passing over messages */
};

static struct waiters *waiters_of(const struct pop *pop)
{
    return &pop->core->pulls.waiters;
}

static void wake_list(const struct pop *pop, enum wake_time when)
{
    waiters_wake(waiters_of(pop), pop->waiter.list, when);
}

static void set_limits(struct fetch *fetch, struct fetch_limits limits)
{
    fetch->selector = limits.selector;
    fetch->count_max = limits.count_max;
    fetch->bytes_max = limits.bytes_max;
}

static void finish(struct pop *pop, struct pop_result result)
{
    set_limits(&pop->pull.fetch, pop->asked); /* the caller releases its selector from there */
    waiter_leave(waiters_of(pop), &pop->waiter);
    pop->answer(pop, result);
}

static void fail(struct pop *pop, const struct error *error)
{
    finish(pop, (struct pop_result){.outcome = POP_FAILED, .error = error});
}

/* Finds the pop's topic and consumer group. Either may have changed or gone while it waited. */
static enum status check_pop(const struct pop *pop, struct pop_delivery *pop_delivery,
                             struct error *error)
{
    const struct catalog *catalog = &pop->core->store.catalog;
    *pop_delivery = (struct pop_delivery){.group = catalog_group(catalog, pop->pull.group),
                                          .topic = catalog_topic(catalog, pop->topic),
                                          .invisible_ms = pop->invisible_ms,
                                          .spares_last_attempt = pop->spares_last_attempt,
                                          .ordered_queue = pop->ordered_queue};
    if (!pop_delivery->topic || !pop_delivery->group || pop_delivery->group->id != pop->group) {
        error_set(error, STATUS_NOT_FOUND, "the %s has been deleted",
                  pop_delivery->topic ? "group" : "topic");
        /* Clients get the code of a missing topic in both cases. */
        return error_because(error, pop_delivery->topic ? REASON_NONE : REASON_NO_TOPIC);
    }
    if (pop->orderly)
        TRY(format_check(pop->core, "an orderly pop", error));
    TRY(topic_check_readable(pop_delivery->topic, error));
    if (backpressure_disk_state(&pop->core->backpressure) == DISK_FULL &&
        backpressure_check_disk(&pop->core->backpressure, error) != STATUS_OK)
        return error->status;
    return group_check_consuming(pop->core, pop->pull.group, false, error);
}

static uint64_t next_offset(const struct group *group, struct queue_id id,
                            const struct queue *queue)
{
    const struct group_offset *known = group_offset(group, id);
    return known ? known->offset : queue->min_offset;
}

static struct consumer_key consumer_key_of(const struct pop *pop)
{
    return (struct consumer_key){pop->topic, pop->group};
}

/* Whether an earlier message keeps an orderly pop from reading one of the topic's own queues. */
static bool must_keep_order(const struct pop *pop, const struct group *group, struct queue_id id)
{
    if (!pop->orderly || id.topic != pop->topic)
        return false;
    const struct topic *ordered =
        inflight_ordered_topic(&pop->core->store.catalog, consumer_key_of(pop), id.queue);
    return ordered && inflight_held_count(group, ordered) > 0;
}

static bool is_ordered_topic(const struct pop *pop, struct queue_id id, int64_t ordered_queue)
{
    return ordered_queue >= 0 && id.topic != pop->topic;
}

/* Leaves all that follows the last compressed message that the pop may take for the next pop. */
static void limit_compressed(struct fetch *fetch, size_t compressed_max)
{
    size_t count = 0;
    for (size_t i = 0; compressed_max && i < fetch->chosen.count; i++) {
        struct record record;
        fetch_record(fetch, &fetch->chosen.items[i], &record);
        if (record.message.system_flag & MESSAGE_COMPRESSED && ++count == compressed_max) {
            fetch->chosen.count = i + 1;
            fetch->next_offset = fetch->chosen.items[i].offset + 1;
        }
    }
}

static void on_read(struct pull *pull, struct pull_result result)
{
    struct pop *pop = CONTAINER_OF(pull, struct pop, pull);
    struct core *core = pop->core;
    struct fetch *fetch = &pull->fetch;
    /* A deadline that has passed is put off to the next step, which bounds the work of this one. */
    pop->reading = false;
    waiter_end_read(waiters_of(pop), &pop->waiter,
                    max_u64(pop->deadline_ms, clock_monotonic_ms(core->clock) + 1));
    wake_list(pop, WAKE_NEXT_TURN); /* the others have left this queue alone meanwhile */

    struct pop_delivery pop_delivery;
    struct error error;
    if (result.outcome == PULL_ABANDONED) {
        finish(pop, (struct pop_result){.outcome = POP_ABANDONED});
        return;
    }
    if (result.outcome == PULL_FAILED || check_pop(pop, &pop_delivery, &error) != STATUS_OK) {
        fail(pop, result.error ? result.error : &error);
        return;
    }
    /* The caller has no room for them. */
    if (fetch->next_offset == pull->asked_offset) {
        finish(pop, (struct pop_result){.outcome = POP_EMPTY});
        return;
    }

    const struct queue *queue = catalog_queue(&core->store.catalog, fetch->queue);
    pop_delivery.from_offset = next_offset(pop_delivery.group, fetch->queue, queue);
    bool still_next = deliver_may_log(core) && !pop_delivery.group->control.paused &&
                      pop_delivery.from_offset == pull->asked_offset &&
                      !must_keep_order(pop, pop_delivery.group, fetch->queue);
    if (still_next && is_ordered_topic(pop, fetch->queue, pop->ordered_queue))
        still_next = !ordered_batch_rewrite(core, pop_delivery.group, pop_delivery.topic, fetch);
    if (fetch->chosen.count > pop->asked.count_max)
        fetch_stop_before(fetch, pop->asked.count_max);
    limit_compressed(fetch, pop->compressed_max);
    if (still_next && deliver_popped(core, &pop_delivery, fetch, &error) != STATUS_OK) {
        fail(pop, &error);
    } else if (still_next && fetch->chosen.count) {
        leases_add(&core->pulls.leases, pop->owner, &pop_delivery, fetch);
        finish(pop, (struct pop_result){POP_FOUND, &pop_delivery,
                                        minus_u64(result.max_offset, fetch->next_offset), NULL});
    } else {
        wake_list(pop, WAKE_AT_ONCE);
    }
}

/* Two reads from one offset would be a waste, since only the first to end can deliver. */
static bool is_being_read(const struct pop *pop, struct queue_id id)
{
    LIST_EACH (other, &pop->waiter.list->reading, struct pop, waiter.link) {
        struct queue_id read = other->pull.fetch.queue;
        if (read.topic == id.topic && read.queue == id.queue)
            return true;
    }
    return false;
}

/* Points the fetch at the queue if the pop can read something from it now. */
static bool try_queue(struct pop *pop, const struct group *group, struct queue_id id,
                      int64_t ordered_queue)
{
    const struct store *store = &pop->core->store;
    const struct queue *queue = catalog_queue(&store->catalog, id);
    uint64_t offset = next_offset(group, id, queue);
    if (offset >= queue->end_offset || is_being_read(pop, id) || must_keep_order(pop, group, id))
        return false;
    bool reads_all = is_ordered_topic(pop, id, ordered_queue);
    if ((reads_all ? queue->end_offset - 1 : offset) >=
        queue_end_at(queue, store_committed(store))) {
        wake_list(pop, WAKE_AT_COMMIT);
        return false;
    }
    static const struct selector all;
    struct fetch *fetch = &pop->pull.fetch;
    set_limits(fetch, reads_all ? (struct fetch_limits){&all, POP_RECORD_MESSAGES_MAX, SIZE_MAX}
                                : pop->asked);
    fetch->queue = id;
    pop->ordered_queue = ordered_queue;
    fetch_rewind(fetch, offset);
    return true;
}

/* Any pop takes a batch that has come back to an ordered topic, so that none is left behind when
 * a group stops being orderly. */
static bool try_ordered_topic(struct pop *pop, const struct group *group, uint32_t number)
{
    const struct topic *ordered =
        inflight_ordered_topic(&pop->core->store.catalog, consumer_key_of(pop), number);
    return ordered && inflight_invisible_count(group, ordered) == 0 &&
           try_queue(pop, group, (struct queue_id){ordered->id, 0}, number);
}

static bool try_own_queue(struct pop *pop, const struct pop_delivery *pop_delivery, uint32_t number)
{
    return (pop->queue >= 0 || number < pop_delivery->topic->config.read_queues) &&
           try_queue(pop, pop_delivery->group, (struct queue_id){pop->topic, number},
                     pop->orderly ? (int64_t)number : -1);
}

/* Points the fetch at a queue with something to read. It starts at random, so none is starved. */
static bool choose_queue(struct pop *pop, const struct pop_delivery *pop_delivery)
{
    const struct catalog *catalog = &pop->core->store.catalog;
    const struct topic *topic = pop_delivery->topic;
    const struct group *group = pop_delivery->group;
    const struct topic *inflight = inflight_topic(catalog, consumer_key_of(pop));
    bool has_ordered = inflight && inflight_ordered_topic(catalog, consumer_key_of(pop), 0);
    /* A queue that is no longer read may still have a message in its ordered topic. */
    uint32_t queue_count = has_ordered ? (uint32_t)topic->queues.count : topic->config.read_queues;
    uint32_t own_count = pop->queue < 0 ? queue_count : 1;
    uint32_t count = own_count + (inflight != NULL);
    uint32_t start = (uint32_t)random_below(&pop->core->random, count);

    for (uint32_t i = 0; i < count; i++) {
        uint32_t turn = (start + i) % count;
        uint32_t number = pop->queue < 0 ? turn : (uint32_t)pop->queue;
        bool chosen = inflight && turn == own_count
                          ? try_queue(pop, group, (struct queue_id){inflight->id, 0}, -1)
                          : (has_ordered && try_ordered_topic(pop, group, number)) ||
                                try_own_queue(pop, pop_delivery, number);
        if (chosen)
            return true;
    }
    return false;
}

/* False if it found nothing to read now, as the rest of its wait list would not either. */
static bool serve(struct waiter *waiter)
{
    struct pop *pop = CONTAINER_OF(waiter, struct pop, waiter);
    struct core *core = pop->core;
    uint64_t now_ms = clock_monotonic_ms(core->clock);
    struct pop_delivery pop_delivery;
    struct error error;
    if (check_pop(pop, &pop_delivery, &error) != STATUS_OK) {
        fail(pop, &error);
        return true;
    }
    if (now_ms < pop->deadline_ms + OVERTIME_MS && !pop_delivery.group->control.paused &&
        choose_queue(pop, &pop_delivery)) {
        if (deliver_may_log(core)) {
            pop->reading = true;
            waiter_begin_read(waiters_of(pop), waiter);
            pull_start(&core->pulls, &pop->pull);
            return true;
        }
        wake_list(pop, WAKE_NEXT_TURN);
    }

    if (now_ms < pop->deadline_ms)
        return false;
    if (pop->over_limit) {
        error_set(&error, STATUS_BUSY, "a topic may have %d pops waiting, and the broker %d",
                  TOPIC_POPS_MAX, WAITERS_MAX);
        fail(pop, &error);
    } else {
        finish(pop, (struct pop_result){.outcome = POP_EMPTY});
    }
    return true;
}

static void expire(struct waiter *waiter)
{
    serve(waiter);
}

static void fail_waiter(struct waiter *waiter, const struct error *error)
{
    fail(CONTAINER_OF(waiter, struct pop, waiter), error);
}

static struct wait_list *topic_pops(const struct waiters *waiters, uint32_t topic)
{
    return waiters_find(waiters, (struct wait_key){topic, WAIT_POPS, WAIT_ANY_QUEUE});
}

static void join(struct pop *pop)
{
    static const struct waiter_type type = {serve, expire, fail_waiter};
    struct waiters *waiters = waiters_of(pop);
    const struct wait_list *others = topic_pops(waiters, pop->topic);
    pop->over_limit = pop->wait_ms && ((others && others->count >= TOPIC_POPS_MAX) ||
                                       waiters->count >= WAITERS_MAX);
    pop->deadline_ms = clock_monotonic_ms(pop->core->clock) + (pop->over_limit ? 0 : pop->wait_ms);
    pop->waiter.type = &type;
    uint32_t queue = pop->queue < 0 ? WAIT_ANY_QUEUE : (uint32_t)pop->queue;
    waiter_join(waiters, &pop->waiter, (struct wait_key){pop->topic, pop->group, queue},
                pop->deadline_ms);
}

/* As for pulls, a new consumer group starts at offset 0 if the queue still has it, whatever
 * `from_end` says. */
static enum status ensure_group(struct core *core, struct pop *pop, struct error *error)
{
    struct group *group;
    TRY(group_ensure(core, pop->pull.group, &group, error));
    pop->group = group->id;

    const struct topic *topic = catalog_topic(&core->store.catalog, pop->topic);
    for (struct queue_id id = {topic->id, 0}; pop->from_end && id.queue < topic->queues.count;
         id.queue++) {
        const struct queue *queue = &topic->queues.items[id.queue];
        if (queue->min_offset > 0 && !group_offset(group, id))
            TRY(group_commit(core, group->name, id, queue->end_offset, error));
    }
    return STATUS_OK;
}

void pop_start(struct core *core, struct pop *pop)
{
    pop->core = core;
    pop->pull.answer = on_read;
    const struct fetch *fetch = &pop->pull.fetch;
    pop->asked = (struct fetch_limits){fetch->selector, fetch->count_max, fetch->bytes_max};

    struct error error;
    if (ensure_group(core, pop, &error) != STATUS_OK) {
        fail(pop, &error);
        return;
    }
    join(pop);
    serve(&pop->waiter);
}

void pop_abandon(struct pop *pop)
{
    if (pop->reading)
        pull_abandon(&pop->core->pulls, &pop->pull);
    else
        finish(pop, (struct pop_result){.outcome = POP_ABANDONED});
}

void pops_apply(struct core *core, const struct record *record)
{
    const struct catalog *catalog = &core->store.catalog;
    struct waiters *waiters = &core->pulls.waiters;
    /* An offset may have been set back. A message that leaves an ordered topic frees its queue. */
    bool leaves = record->type == RECORD_CANCEL || record->type == RECORD_RELEASE;
    if (!waiters->pop_count ||
        (record->type != RECORD_MESSAGE && record->type != RECORD_FIRE &&
         record->type != RECORD_OFFSET && record->type != RECORD_TOPIC_DELETE && !leaves))
        return;

    uint32_t id = record->type == RECORD_RELEASE ? record->pop.key.inflight_topic : record->topic;
    const struct topic *topic = catalog->internal_topic_count ? catalog_topic(catalog, id) : NULL;
    if (leaves && !(topic && inflight_is_ordered(topic)))
        return;
    struct wait_key key = {record->topic, WAIT_POPS, WAIT_ANY_QUEUE};
    if (topic && topic->internal) {
        struct consumer_key consumer = inflight_consumer(topic);
        key.topic = consumer.topic;
        key.group = consumer.group;
    } else if (record->type == RECORD_OFFSET) {
        const struct group *group = catalog_group(catalog, record->group);
        if (!group)
            return;
        key.group = group->id;
    }
    waiters_wake(waiters, waiters_find(waiters, key), WAKE_AT_COMMIT);
}
