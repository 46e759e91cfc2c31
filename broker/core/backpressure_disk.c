/* backpressure_disk.c: compares the free space on the disk with disk-reserve.
 *
 * The next checkpoint may copy all the log that came since the last, so that much counts as taken.
 * It seldom needs it all, and only a checkpoint can tell. One is therefore asked for whenever this
 * estimate is about to stop sends or firing, or is all that keeps them stopped. */
#include "broker/core/backpressure.h"

#include "base/units.h"

enum {
    MEASURE_INTERVAL_MS = 100
};

const char *disk_state_name(enum disk_state state)
{
    static const char *const names[] = {"ok", "refusing sends", "firing paused"};
    return names[state];
}

/* With fewer bytes left than this, the state gets worse. */
static uint64_t floor_bytes(const struct backpressure *backpressure, enum disk_state state)
{
    if (state == DISK_FULL)
        return 0;
    return state == DISK_OK ? backpressure->reserve_bytes : backpressure->reserve_bytes / 2;
}

/* It takes this margin to get better, so that the state does not flap. */
static uint64_t margin_bytes(const struct backpressure *backpressure)
{
    return backpressure->reserve_bytes / 16;
}

static enum disk_state next_state(const struct backpressure *backpressure, uint64_t left_bytes)
{
    enum disk_state state = DISK_OK;
    while (left_bytes < floor_bytes(backpressure, state) +
                            (state < backpressure->disk ? margin_bytes(backpressure) : 0))
        state++;
    return state;
}

/* `left_bytes` is what would be left if the checkpoint copied nothing. */
static bool checkpoint_would_help(const struct backpressure *backpressure, uint64_t left_bytes,
                                  uint64_t unsaved_bytes)
{
    if (next_state(backpressure, left_bytes) < backpressure->disk)
        return true;
    /* Halfway to the next worse state, so that it is done before anything has to stop. */
    uint64_t slack_bytes = minus_u64(left_bytes, floor_bytes(backpressure, backpressure->disk));
    return backpressure->disk != DISK_FULL &&
           unsaved_bytes > max_u64(slack_bytes / 2, margin_bytes(backpressure));
}

void backpressure_measure_disk(struct backpressure *backpressure)
{
    struct store *store = backpressure->store;
    struct disk *disk = store->options.disk;
    uint64_t end = commitlog_end(&store->log);
    backpressure->measured_ms = clock_coarse_ms(store->options.clock);
    backpressure->measured_at = end;
    backpressure->measured_checkpoint = store->checkpointed;
    int64_t free_bytes = disk->free_bytes(disk);
    if (free_bytes < 0)
        return;
    backpressure->free_bytes = (uint64_t)free_bytes;

    uint64_t left_bytes = minus_u64(backpressure->free_bytes, end - store->log.synced);
    uint64_t unsaved_bytes = end - store->checkpointed;
    enum disk_state state = next_state(backpressure, minus_u64(left_bytes, unsaved_bytes));
    if (state != backpressure->disk)
        log_event(store->options.logger, state == DISK_OK ? LOG_INFO : LOG_WARNING,
                  "disk: %s, with %s free in %s and a disk-reserve of %s", disk_state_name(state),
                  units_show_size(backpressure->free_bytes).text, disk->path,
                  units_show_size(backpressure->reserve_bytes).text);
    backpressure->disk = state;

    if (checkpoint_would_help(backpressure, left_bytes, unsaved_bytes))
        store_hurry_checkpoint(store);
    store_set_short_of_space(store, state != DISK_OK);
}

enum disk_state backpressure_disk_state(struct backpressure *backpressure)
{
    const struct store *store = backpressure->store;
    if (clock_coarse_ms(store->options.clock) - backpressure->measured_ms >= MEASURE_INTERVAL_MS ||
        store->checkpointed != backpressure->measured_checkpoint ||
        commitlog_end(&store->log) - backpressure->measured_at >
            minus_u64(backpressure->free_bytes, backpressure->reserve_bytes / 2) / 16)
        backpressure_measure_disk(backpressure);
    return backpressure->disk;
}

enum status backpressure_check_disk(struct backpressure *backpressure, struct error *error)
{
    if (backpressure->store->log.error.status != STATUS_OK) {
        *error = backpressure->store->log.error;
        return error->status = STATUS_NO_SPACE;
    }
    if (backpressure_disk_state(backpressure) == DISK_OK)
        return STATUS_OK;
    error_set(error, STATUS_NO_SPACE,
              "the broker's disk is nearly full: %s is free, and its disk-reserve is %s",
              units_show_size(backpressure->free_bytes).text,
              units_show_size(backpressure->reserve_bytes).text);

    const struct error *held = health_issue_reason(backpressure->health, HEALTH_MESSAGES_HELD);
    if (!held)
        return error_hint(error, "free some space, or lower the retention");
    (void)snprintf(error->cause, sizeof(error->cause), "%s", held->message);
    return error_hint(error, "free some space, or let that group catch up, or delete it");
}
