#include "store/retention/retention.h"

#include "store/catalog/open_pops.h"

enum {
    STEP_BYTES = 512 * KIB,
    URGENT_STEP_BYTES = 4 * MIB, /* more than dispatch applies in a step, so senders slow down */
    SMALL_FILE_BYTES = 64 * KIB,
    RETRY_MS_MAX = 10000,
    OPEN_POP_WAIT_MS = 250,
    RECOUNT_MS = 1000,
    RECOUNT_MS_PER_FILE = 10,
};

void retention_deinit(struct retention *retention)
{
    expiry_destroy(retention->pass, false);
    recount_deinit(&retention->recount);
}

bool retention_is_writing(const struct retention *retention, struct file_id file)
{
    return retention->pass && file.kind == FILE_OWED &&
           file.number == retention->tools.queue_index->owed.next_number;
}

/* ---- Choosing a pass ---- */

/* How long until the span is older than `retention`. One whose date lay well in the future when
 * this process first knew of it was made under a wrong clock, so its age counts from then. */
static uint64_t span_wait_ms(const struct retention *retention, const struct span *span)
{
    const struct store_options *options = retention->options;
    uint64_t wall_ms = clock_wall_ms(options->clock);
    uint64_t known_for_ms =
        minus_u64(clock_monotonic_ms(options->clock), max_u64(span->made_ms, retention->opened_ms));
    if (span->end_ms + known_for_ms <= wall_ms + DAY_MS)
        return minus_u64(span->end_ms + options->retention_ms, wall_ms);
    return minus_u64(options->retention_ms, known_for_ms);
}

/* By how much the log and the owed files exceed retention-size. */
static uint64_t excess_bytes(const struct retention *retention)
{
    const struct queue_index *queue_index = retention->tools.queue_index;
    uint64_t limit = retention->options->retention_bytes;
    return limit ? minus_u64(queue_index->end - queue_index_start(queue_index) +
                                 owed_files_bytes(&queue_index->owed),
                             limit)
                 : 0;
}

/* A pass takes about a checkpoint's worth of log. The limit on size spares the newest span, which
 * consumers have had no time to read. */
static size_t count_expired_spans(const struct retention *retention, bool by_age)
{
    const struct queue_index *queue_index = retention->tools.queue_index;
    uint64_t excess = excess_bytes(retention);
    size_t count = 0;
    ARRAY_EACH (span, &queue_index->list) {
        uint64_t taken_bytes = span->start - queue_index_start(queue_index);
        bool is_over = taken_bytes < excess && span != ARRAY_LAST(&queue_index->list);
        bool fits = count == 0 ||
                    queue_index_start_of(queue_index, count + 1) - queue_index_start(queue_index) <=
                        retention->options->checkpoint_bytes;
        if (!fits || !(is_over || (by_age && span_wait_ms(retention, span) == 0)))
            break;
        count++;
    }
    return count;
}

static bool is_mostly_unwanted(const struct owed_file *file)
{
    return 2 * file->unwanted_bytes >= file->message_bytes;
}

/* The older one must not be much the larger, so that a message is copied only a few times. */
static bool should_merge(const struct retention *retention, const struct owed_file *older,
                         const struct owed_file *newer)
{
    return older->message_bytes <= 2 * newer->message_bytes + SMALL_FILE_BYTES &&
           older->message_bytes + newer->message_bytes <= retention->options->checkpoint_bytes;
}

/* False if there is nothing to do. Lowers `*wait_ms` to when something that must wait is due. */
static bool choose_order(const struct retention *retention, struct expiry_order *order,
                         uint64_t *wait_ms)
{
    const struct queue_index *queue_index = retention->tools.queue_index;
    const struct owed_file *files = queue_index->owed.list.items;
    size_t file_count = queue_index->owed.list.count;
    uint64_t now_ms = clock_monotonic_ms(retention->options->clock);

    for (size_t i = 0; i < file_count && !retention->lags; i++) {
        *order = (struct expiry_order){.first_file = i, .file_count = 1};
        if (is_mostly_unwanted(&files[i]) && files[i].retry_ms <= now_ms)
            return true;
        if (is_mostly_unwanted(&files[i]))
            *wait_ms = min_u64(*wait_ms, files[i].retry_ms - now_ms);
    }

    *order = (struct expiry_order){.file_count = 1, .keeps_nothing = true};
    if (file_count && excess_bytes(retention) && files[0].retry_ms <= now_ms &&
        owed_files_bytes(&queue_index->owed) > retention->options->retention_bytes / 2)
        return true;

    /* While the owed messages cannot be copied, only retention-size takes their spans. */
    bool is_blocked = retention->retry_ms > now_ms;
    *order = (struct expiry_order){
        .span_count = count_expired_spans(retention, !is_blocked && !retention->lags),
        .keeps_nothing = is_blocked};
    if (order->span_count && !(is_blocked && retention->order.keeps_nothing))
        return true;
    if (queue_index->list.count && (is_blocked || !retention->lags))
        *wait_ms = min_u64(*wait_ms, is_blocked ? retention->retry_ms - now_ms
                                                : span_wait_ms(retention, queue_index->list.items));

    for (size_t i = 1; i < file_count && !retention->lags; i++) {
        *order = (struct expiry_order){.first_file = i - 1, .file_count = 2};
        if (max_u64(files[i - 1].retry_ms, files[i].retry_ms) <= now_ms &&
            should_merge(retention, &files[i - 1], &files[i]))
            return true;
    }
    return false;
}

/* Whether the pass could remove a message of which an open pop has no copy. The master soon makes
 * one. A pass over owed files has no spans, and those files hold what is before the first. */
static bool meets_open_pop(const struct retention *retention, struct expiry_order order)
{
    return open_pops_first_position(retention->catalog) <
           queue_index_start_of(retention->tools.queue_index, order.span_count);
}

/* ---- Running it ---- */

/* NULL if messages may be copied now. */
static const struct error *check_copying(const struct retention *retention, struct error *reason)
{
    struct disk *disk = retention->options->disk;
    if (catalog_format_level(retention->catalog) < FORMAT_LEVEL_2) {
        error_set(reason, STATUS_UNSUPPORTED,
                  "its messages cannot be kept apart from the log until every node is upgraded");
        return reason;
    }
    int64_t free_bytes = disk->free_bytes(disk);
    if (free_bytes < 0 || (uint64_t)free_bytes >= store_spare_bytes(retention->options))
        return NULL;
    error_set(reason, STATUS_NO_SPACE, "the disk has no room for a copy of its messages");
    error_hint(reason, "free some space, consume the messages, or delete the group");
    return reason;
}

static void note_failure(struct retention *retention, const struct error *error)
{
    const struct store_options *options = retention->options;
    uint64_t retry_ms =
        clock_monotonic_ms(options->clock) + min_u64(options->checkpoint_interval_ms, RETRY_MS_MAX);
    struct expiry_order order = retention->order;
    if (order.span_count) {
        retention->obstacle = *error;
        retention->retry_ms = retry_ms;
        return;
    }
    struct owed_file *files = &retention->tools.queue_index->owed.list.items[order.first_file];
    if (files->retry_ms == 0)
        log_event(options->logger, LOG_WARNING, "cannot rewrite %s; retrying: %s",
                  file_name(owed_file_id(files->number)).text, error_line(error).text);
    for (size_t i = 0; i < order.file_count; i++)
        files[i].retry_ms = retry_ms;
}

static void step_pass(struct retention *retention, struct retention_outcome *outcome)
{
    const struct owed_files *owed = &retention->tools.queue_index->owed;
    uint64_t next_number = owed->next_number;
    struct error reason;
    struct error error;
    bool done;
    enum status status =
        expiry_step(retention->pass, excess_bytes(retention) ? URGENT_STEP_BYTES : STEP_BYTES,
                    check_copying(retention, &reason), &done, &error);
    if (status == STATUS_OK && !done)
        return;

    expiry_destroy(retention->pass, !done);
    retention->pass = NULL;
    outcome->has_news = true;
    if (!done) {
        note_failure(retention, &error);
        return;
    }
    if (retention->order.span_count) {
        retention->obstacle.status = STATUS_OK;
        retention->retry_ms = 0;
    }
    ARRAY_EACH (file, &owed->list)
        outcome->copied_bytes += file->number == next_number ? file->size : 0;
    outcome->expired = true;
    retention->counted = false;
}

/* ---- Recounting ---- */

/* How long until a recount should begin. */
static uint64_t recount_wait_ms(const struct retention *retention)
{
    /* After the last file has gone, one more recount clears the groups' counts. */
    if (retention->counted ||
        (!retention->tools.queue_index->owed.list.count && !retention->recount_ms))
        return NEVER;
    return minus_u64(retention->recount_ms, clock_monotonic_ms(retention->options->clock));
}

static void step_recount(struct retention *retention, struct retention_outcome *outcome)
{
    const struct store_options *options = retention->options;
    struct owed_files *owed = &retention->tools.queue_index->owed;
    if (!retention->recounting) {
        recount_init(&retention->recount, retention->catalog);
        retention->recounting = retention->counted = true;
    }
    if (!recount_step(&retention->recount, owed, retention->tools.cache, retention->catalog))
        return;
    recount_deinit(&retention->recount);
    retention->recounting = false;
    uint64_t pause_ms = min_u64(options->checkpoint_interval_ms, RECOUNT_MS) +
                        RECOUNT_MS_PER_FILE * owed->list.count;
    retention->recount_ms = owed->list.count ? clock_monotonic_ms(options->clock) + pause_ms : 0;
    outcome->has_news = true;
}

struct retention_outcome retention_step(struct retention *retention)
{
    struct retention_outcome outcome = {0};
    if (!retention->pass && (retention->recounting || recount_wait_ms(retention) == 0)) {
        step_recount(retention, &outcome);
        return outcome;
    }
    if (!retention->pass) {
        struct expiry_order order;
        uint64_t wait_ms = recount_wait_ms(retention);
        if (!choose_order(retention, &order, &wait_ms))
            return (struct retention_outcome){.wait_ms = wait_ms};
        if (meets_open_pop(retention, order))
            return (struct retention_outcome){.wait_ms = OPEN_POP_WAIT_MS};
        retention->order = order;
        retention->pass =
            expiry_create(order, retention->tools, retention->catalog, retention->options->logger);
    }
    step_pass(retention, &outcome);
    return outcome;
}
