#include "broker/core/consume/pulls.h"

#include "broker/core/topics.h"
#include "proto/model/reason.h"

enum {
    READING_MAX = 16 * 1024
};

struct pull_job {
    struct job job;
    struct pulls *pulls;
    struct pull *pull;
};

void pulls_init(struct pulls *pulls, struct store *store, struct stats *stats)
{
    *pulls = (struct pulls){.store = store, .stats = stats};
    waiters_init(&pulls->waiters, clock_monotonic_ms(store->options.clock));
    leases_init(&pulls->leases);
    list_init(&pulls->output_blocked);
}

void pulls_deinit(struct pulls *pulls)
{
    waiters_deinit(&pulls->waiters);
    leases_deinit(&pulls->leases);
}

static void stop_waiting(struct pulls *pulls, struct pull *pull)
{
    link_remove(&pull->blocked_link);
    waiter_leave(&pulls->waiters, &pull->waiter);
}

static void fail(struct pulls *pulls, struct pull *pull, const struct error *error)
{
    stop_waiting(pulls, pull);
    pull->answer(pull, (struct pull_result){.outcome = PULL_FAILED, .error = error});
}

static bool awaits_reset(const struct group_offset *progress)
{
    return progress && progress->reset && progress->pulled == NEVER;
}

/* NULL if the group has no offset there, or the pull is not one that follows it. */
static struct group_offset *find_progress(const struct pulls *pulls, const struct pull *pull)
{
    return pull->keeps_place
               ? catalog_offset(&pulls->store->catalog, pull->group, pull->fetch.queue)
               : NULL;
}

static void answer(struct pulls *pulls, struct pull *pull, enum pull_outcome outcome)
{
    const struct topic *topic = catalog_topic(&pulls->store->catalog, pull->fetch.queue.topic);
    if (!topic) {
        struct error error;
        error_set(&error, STATUS_NOT_FOUND, "the topic has been deleted");
        error_because(&error, REASON_NO_TOPIC);
        fail(pulls, pull, &error);
        return;
    }
    const struct queue *queue = &topic->queues.items[pull->fetch.queue.queue];
    uint64_t max_offset = queue_end_at(queue, store_committed(pulls->store));
    stats_note_pull(pulls->stats, topic->id, pull->group,
                    (struct tally){pull->fetch.chosen.count, pull->fetch.chosen_bytes});
    struct pull_result result = {outcome, topic, queue->min_offset, max_offset, NULL, 0};
    struct group_offset *progress = find_progress(pulls, pull);
    if (awaits_reset(progress))
        result.seen = progress->changed_at;
    else if (progress)
        progress->pulled = pull->fetch.next_offset;
    stop_waiting(pulls, pull);
    pull->answer(pull, result);
}

/* False if the caller has no room for what was chosen. The pull is then rewound, and either waits
 * for room or is answered. */
static bool claim_room(struct pulls *pulls, struct pull *pull)
{
    pull->wanted_bytes = pull->fetch.chosen_bytes;
    enum pull_room room = pull->room_for(pull, pull->wanted_bytes);
    if (room == PULL_ROOM)
        return true;
    fetch_rewind(&pull->fetch, pull->asked_offset);
    stop_waiting(pulls, pull);
    if (room == PULL_ROOM_LATER)
        list_push(&pulls->output_blocked, &pull->blocked_link);
    else
        answer(pulls, pull, PULL_AGAIN);
    return false;
}

static bool is_paused(const struct pulls *pulls, const struct pull *pull)
{
    const struct group *group = catalog_group(&pulls->store->catalog, pull->group);
    return group && group->control.paused;
}

static void answer_read(struct pulls *pulls, struct pull *pull, enum status status,
                        const struct error *error)
{
    if (status == STATUS_OK) {
        if (is_paused(pulls, pull))
            fetch_rewind(&pull->fetch, pull->asked_offset);
        answer(pulls, pull, pull->fetch.chosen.count ? PULL_FOUND : PULL_AGAIN);
    } else if (status == STATUS_NOT_FOUND) {
        /* Retention overtook the read. The next one will be told where the queue starts now. */
        fetch_rewind(&pull->fetch, pull->asked_offset);
        answer(pulls, pull, PULL_AGAIN);
    } else {
        if (strcmp(error->message, pulls->last_failure.message) != 0)
            log_event(pulls->store->options.logger, LOG_ERROR, "cannot serve a pull: %s",
                      error_line(error).text);
        pulls->last_failure = *error;
        fail(pulls, pull, error);
    }
}

static enum status run_read(struct job *job, const struct job_tools *tools, struct error *error)
{
    struct fetch *fetch = &CONTAINER_OF(job, struct pull_job, job)->pull->fetch;
    struct files *files = tools->cache->files;
    if (fetch->chosen.count)
        return fetch_read(fetch, files, tools->log_files, true, error);

    /* The selector may reject messages after they are read, which leaves room for more. */
    uint64_t from;
    do {
        from = fetch->next_offset;
        TRY(fetch_choose_stored(fetch, tools, error));
        TRY(fetch_read(fetch, files, tools->log_files, true, error));
    } while (fetch->selector->sql && fetch_has_room(fetch) && fetch->next_offset > from);
    return STATUS_OK;
}

static void finish_read(struct job *job, bool ran)
{
    struct pull_job *read = CONTAINER_OF(job, struct pull_job, job);
    read->pull->reading = false;
    read->pulls->reading_count--;
    if (!ran || read->pull->abandoned)
        read->pull->answer(read->pull, (struct pull_result){.outcome = PULL_ABANDONED});
    else if (claim_room(read->pulls, read->pull))
        answer_read(read->pulls, read->pull, job->status, &job->error);
    free(read);
}

static void read_later(struct pulls *pulls, struct pull *pull)
{
    if (pulls->reading_count == READING_MAX) {
        struct error error;
        error_set(&error, STATUS_BUSY, "%d pulls are waiting for the disk already", READING_MAX);
        fail(pulls, pull, &error);
        return;
    }
    stop_waiting(pulls, pull);
    pull->reading = true;
    pulls->reading_count++;
    struct pull_job *read = NEW(struct pull_job);
    *read = (struct pull_job){{.run = run_read, .finish = finish_read}, pulls, pull};
    store_ask_reader(pulls->store, &read->job);
}

/* Reads what was chosen without blocking. False if the pull went to the reader or was answered. */
static bool read_now(struct pulls *pulls, struct pull *pull)
{
    struct store *store = pulls->store;
    struct error error;
    enum status status =
        fetch_read(&pull->fetch, &store->files, &store->dispatch.log_files, false, &error);
    if (status == STATUS_WOULD_BLOCK)
        read_later(pulls, pull);
    else if (status != STATUS_OK)
        answer_read(pulls, pull, status, &error);
    return status == STATUS_OK;
}

/* Does nothing if the pull waits already, or may not. */
static void begin_waiting(struct pulls *pulls, struct pull *pull)
{
    struct queue_id queue = pull->fetch.queue;
    if (!pull->waiter.list && pull->wait_ms && pulls->waiters.count < WAITERS_MAX)
        waiter_join(&pulls->waiters, &pull->waiter,
                    (struct wait_key){queue.topic, WAIT_PULLS, queue.queue},
                    clock_monotonic_ms(pulls->store->options.clock) + pull->wait_ms);
}

/* Nothing committed is for this pull. */
static void wait_or_answer(struct pulls *pulls, struct pull *pull, const struct queue *queue)
{
    struct fetch *fetch = &pull->fetch;
    bool at_end = fetch->next_offset == pull->asked_offset;
    struct waiters *waiters = &pulls->waiters;
    if (at_end)
        begin_waiting(pulls, pull);

    if (!pull->waiter.list || fetch->next_offset < fetch->end_offset)
        answer(pulls, pull, at_end ? PULL_AT_END : PULL_AGAIN);
    else if (fetch->end_offset < queue->end_offset)
        waiters_wake(waiters, pull->waiter.list, WAKE_AT_COMMIT);
}

static void serve_recent(struct pulls *pulls, struct pull *pull, const struct queue *queue)
{
    struct fetch *fetch = &pull->fetch;
    /* The selector may reject messages after they are read, which leaves room for more. */
    while (fetch_has_room(fetch)) {
        fetch_choose(fetch, &queue->recent.items[fetch->next_offset - queue_recent_offset(queue)],
                     fetch->end_offset - fetch->next_offset);
        if (fetch->chosen.count == fetch->read_count)
            break;
        if (!claim_room(pulls, pull) || !read_now(pulls, pull))
            return;
    }
    if (fetch->chosen.count) {
        answer(pulls, pull, PULL_FOUND);
    } else {
        fetch_rewind(fetch, fetch->next_offset); /* a waiting pull holds no buffer */
        wait_or_answer(pulls, pull, queue);
    }
}

/* Whether the pull must be sent to where an operator has put its group. If so, sets its offset. */
static bool misses_reset(struct pulls *pulls, struct pull *pull)
{
    struct group_offset *progress = find_progress(pulls, pull);
    if (!awaits_reset(progress))
        return false;
    if (pull->asked_offset == progress->offset && !pull->has_unfinished)
        progress->pulled = progress->offset;
    pull->fetch.next_offset = progress->offset;
    return progress->pulled == NEVER;
}

static void serve(struct pulls *pulls, struct pull *pull)
{
    struct fetch *fetch = &pull->fetch;
    const struct topic *topic = catalog_topic(&pulls->store->catalog, fetch->queue.topic);
    if (!topic) {
        answer(pulls, pull, PULL_FAILED);
        return;
    }
    const struct queue *queue = &topic->queues.items[fetch->queue.queue];
    fetch->end_offset = queue_end_at(queue, store_committed(pulls->store));
    fetch->work = 0;

    struct error error;
    if (topic_check_readable(topic, &error) != STATUS_OK) {
        fail(pulls, pull, &error);
    } else if (misses_reset(pulls, pull)) {
        answer(pulls, pull, PULL_OUT_OF_RANGE);
    } else if (fetch->next_offset < queue->min_offset || fetch->next_offset > fetch->end_offset) {
        bool to_end = fetch->next_offset > fetch->end_offset && !pull->outlived_topic;
        fetch->next_offset = to_end ? fetch->end_offset : queue->min_offset;
        answer(pulls, pull, PULL_OUT_OF_RANGE);
    } else if (is_paused(pulls, pull)) {
        begin_waiting(pulls, pull);
        if (!pull->waiter.list)
            answer(pulls, pull, PULL_AT_END);
    } else if (fetch->next_offset < queue_recent_offset(queue)) {
        fetch->end_offset = queue_recent_offset(queue);
        if (claim_room(pulls, pull))
            read_later(pulls, pull);
    } else {
        serve_recent(pulls, pull, queue);
    }
}

static bool serve_waiter(struct waiter *waiter)
{
    struct pull *pull = CONTAINER_OF(waiter, struct pull, waiter);
    serve(pull->pulls, pull);
    return true;
}

static void expire_waiter(struct waiter *waiter)
{
    struct pull *pull = CONTAINER_OF(waiter, struct pull, waiter);
    answer(pull->pulls, pull,
           pull->fetch.next_offset == pull->asked_offset ? PULL_AT_END : PULL_AGAIN);
}

static void fail_waiter(struct waiter *waiter, const struct error *error)
{
    struct pull *pull = CONTAINER_OF(waiter, struct pull, waiter);
    fail(pull->pulls, pull, error);
}

void pull_start(struct pulls *pulls, struct pull *pull)
{
    static const struct waiter_type type = {serve_waiter, expire_waiter, fail_waiter};
    pull->pulls = pulls;
    pull->waiter.type = &type;
    pull->asked_offset = pull->fetch.next_offset;
    serve(pulls, pull);
}

void pull_abandon(struct pulls *pulls, struct pull *pull)
{
    pull->abandoned = true;
    if (!pull->reading) {
        stop_waiting(pulls, pull);
        pull->answer(pull, (struct pull_result){.outcome = PULL_ABANDONED});
    }
}

void pulls_apply(struct pulls *pulls, const struct record *record)
{
    /* A group may have been resumed. That is rare, so every list is woken. */
    if (record->type == RECORD_GROUP_CONTROL || record->type == RECORD_GROUP_DELETE)
        HASH_EACH (list, pulls->waiters.lists)
            waiters_wake(&pulls->waiters, list, WAKE_AT_COMMIT);

    bool deleted = record->type == RECORD_TOPIC_DELETE;
    if (record->type != RECORD_MESSAGE && record->type != RECORD_FIRE && !record->reset && !deleted)
        return;
    struct wait_key key = {record->topic, WAIT_PULLS, deleted ? WAIT_ANY_QUEUE : record->queue};
    waiters_wake(&pulls->waiters, waiters_find(&pulls->waiters, key), WAKE_AT_COMMIT);
}

/* Each front end has its own memory, so a pull that must go on waiting holds up no other. */
static void serve_output_blocked(struct pulls *pulls)
{
    struct link blocked;
    list_init(&blocked);
    list_splice(&blocked, &pulls->output_blocked);
    for (struct pull *pull; (pull = LIST_POP(&blocked, struct pull, blocked_link));) {
        if (pull->room_for(pull, pull->wanted_bytes) == PULL_ROOM_LATER)
            list_push(&pulls->output_blocked, &pull->blocked_link);
        else
            serve(pulls, pull);
    }
}

void pulls_step(struct pulls *pulls)
{
    leases_step(&pulls->leases); /* before the pops, which may use up the room in the log */
    serve_output_blocked(pulls);
    waiters_step(&pulls->waiters, store_committed(pulls->store),
                 clock_monotonic_ms(pulls->store->options.clock));
}

uint64_t pulls_next_ms(const struct pulls *pulls)
{
    return min_u64(waiters_next_ms(&pulls->waiters), leases_next_ms(&pulls->leases));
}

/* With an error rather than "at the end", after which a stock client would pull again at once, and
 * then wait half a minute for an answer from the closed connection. */
void pulls_fail_all(struct pulls *pulls, const struct error *error)
{
    while (!list_empty(&pulls->output_blocked))
        fail(pulls, LIST_PEEK(&pulls->output_blocked, struct pull, blocked_link), error);
    waiters_fail_all(&pulls->waiters, error);
    leases_clear(&pulls->leases);
}
