#include "broker/core/stats/stats.h"

#include "proto/remoting/codes.h"

enum {
    READINGS_MAX = 200000
};

_Static_assert(offsetof(struct reading_stats, group) ==
                   offsetof(struct reading_stats, topic_id) + sizeof(uint32_t),
               "the key has no gap");

static void forget(struct stats *stats, struct meter *meter)
{
    stats->spare_histories += meter->history != NULL;
    free(meter->history);
}

static void count(struct stats *stats, struct meter *meter, struct tally more, uint64_t now_ms)
{
    if (meter->total.count == 0 && stats->spare_histories) {
        stats->spare_histories--;
        meter->history = NEW(struct meter_history);
    }
    meter_add(meter, more, now_ms);
}

/* The broker's own meters have a history whatever the budget. */
#define OWN_METERS(stats)                                                                          \
    {                                                                                              \
        &(stats)->put, &(stats)->got, &(stats)->accepted, &(stats)->fired,                         \
            &(stats)->fruitful_pulls, &(stats)->empty_pulls                                        \
    }

void stats_init(struct stats *stats, struct clock *clock, size_t budget_bytes)
{
    *stats = (struct stats){.clock = clock,
                            .began_ms = clock_monotonic_ms(clock),
                            .day = clock_wall_ms(clock) / DAY_MS,
                            .spare_histories = budget_bytes / sizeof(struct meter_history),
                            .sync_began_us = NEVER};
    struct meter *meters[] = OWN_METERS(stats);
    for (size_t i = 0; i < COUNT_OF(meters); i++)
        meters[i]->history = NEW(struct meter_history);
}

static void remove_topic(struct stats *stats, struct topic_stats *topic)
{
    HASH_DELETE(hh, stats->topics, topic);
    forget(stats, &topic->put);
    forget(stats, &topic->got);
    free(topic);
}

static void remove_reading(struct stats *stats, struct reading_stats *reading)
{
    HASH_DELETE(hh, stats->readings, reading);
    forget(stats, &reading->got);
    forget(stats, &reading->sent_back);
    free(reading);
}

void stats_deinit(struct stats *stats)
{
    while (stats->topics)
        remove_topic(stats, stats->topics);
    while (stats->readings)
        remove_reading(stats, stats->readings);
    struct meter *meters[] = OWN_METERS(stats);
    for (size_t i = 0; i < COUNT_OF(meters); i++)
        free(meters[i]->history);
}

static void check_day(struct stats *stats, uint64_t now_ms)
{
    uint64_t wall_ms = clock_wall_ms(stats->clock);
    uint64_t day = wall_ms / DAY_MS;
    if (day > stats->day) {
        struct morning morning = {stats->put.total.count, stats->got.total.count};
        stats->yesterday = day == stats->day + 1 ? stats->today : morning;
        stats->today = morning;
    }
    stats->day = day;
    /* The wall clock may be set meanwhile. */
    stats->day_check_ms = now_ms + min_u64(DAY_MS - wall_ms % DAY_MS, SECOND_MS);
}

uint64_t stats_now_ms(struct stats *stats)
{
    uint64_t now_ms = minus_u64(clock_coarse_ms(stats->clock), stats->began_ms);
    if (now_ms >= stats->day_check_ms)
        check_day(stats, now_ms);
    return now_ms;
}

static struct topic_stats *find_topic(const struct stats *stats, uint32_t id)
{
    struct topic_stats *topic;
    HASH_FIND(hh, stats->topics, &id, sizeof(id), topic);
    return topic;
}

static struct topic_stats *ensure_topic(struct stats *stats, uint32_t id)
{
    struct topic_stats *topic = find_topic(stats, id);
    if (!topic) {
        topic = NEW(struct topic_stats);
        topic->id = id;
        HASH_ADD(hh, stats->topics, id, sizeof(id), topic);
    }
    return topic;
}

static struct reading_stats *find_reading(const struct stats *stats, uint32_t topic_id,
                                          struct bytes group)
{
    uint8_t key[sizeof(topic_id) + GROUP_BYTES_MAX];
    struct reading_stats *reading = NULL;
    if (group.size && group.size <= GROUP_BYTES_MAX) {
        memcpy(mempcpy(key, &topic_id, sizeof(topic_id)), group.data, group.size);
        HASH_FIND(hh, stats->readings, key, (unsigned)(sizeof(topic_id) + group.size), reading);
    }
    return reading;
}

/* NULL if there are too many. */
static struct reading_stats *ensure_reading(struct stats *stats, uint32_t topic_id,
                                            struct bytes group)
{
    struct reading_stats *reading = find_reading(stats, topic_id, group);
    if (!reading && HASH_COUNT(stats->readings) < READINGS_MAX) {
        reading = memory_zeroed(1, sizeof(*reading) + group.size);
        reading->topic_id = topic_id;
        reading->group_size = group.size;
        memcpy(reading->group, group.data, group.size);
        HASH_ADD(hh, stats->readings, topic_id, (unsigned)(sizeof(topic_id) + group.size), reading);
    }
    return reading;
}

static const struct topic_stats nothing;

const struct topic_stats *stats_topic(const struct stats *stats, uint32_t topic_id)
{
    const struct topic_stats *topic = find_topic(stats, topic_id);
    return topic ? topic : &nothing;
}

const struct meter *stats_reading(const struct stats *stats, uint32_t topic_id, struct bytes group)
{
    const struct reading_stats *reading = find_reading(stats, topic_id, group);
    return reading ? &reading->got : &nothing.got;
}

const struct meter *stats_sent_back(const struct stats *stats, uint32_t topic_id,
                                    struct bytes group)
{
    const struct reading_stats *reading = find_reading(stats, topic_id, group);
    return reading ? &reading->sent_back : &nothing.got;
}

void stats_note_record(struct stats *stats, const struct record *record)
{
    struct tally one = {1, record->size};
    if (record->type == RECORD_SCHEDULE && !record->repeats)
        meter_add(&stats->accepted, one, stats_now_ms(stats));
    if (record->type != RECORD_MESSAGE && record->type != RECORD_FIRE)
        return;

    uint64_t now_ms = stats_now_ms(stats);
    meter_add(&stats->put, one, now_ms);
    count(stats, &ensure_topic(stats, record->topic)->put, one, now_ms);
    if (record->type == RECORD_FIRE) {
        meter_add(&stats->fired, one, now_ms);
        uint64_t late_us =
            minus_u64(record->time_ms, max_u64(record->key.due_ms, record->held_until_ms)) * 1000;
        histogram_add(&stats->lateness, late_us);
        recent_add(&stats->recent_lateness, late_us, now_ms);
    }
}

void stats_note_pull(struct stats *stats, uint32_t topic_id, struct bytes group, struct tally got)
{
    uint64_t now_ms = stats_now_ms(stats);
    meter_add(got.count ? &stats->fruitful_pulls : &stats->empty_pulls,
              (struct tally){1, got.bytes}, now_ms);
    if (got.count == 0)
        return;

    meter_add(&stats->got, got, now_ms);
    count(stats, &ensure_topic(stats, topic_id)->got, got, now_ms);
    struct reading_stats *reading = ensure_reading(stats, topic_id, group);
    if (reading)
        count(stats, &reading->got, got, now_ms);
}

void stats_note_sent_back(struct stats *stats, const struct record *message, struct bytes group)
{
    ensure_topic(stats, message->topic); /* whose deletion takes the reading */
    struct reading_stats *reading = ensure_reading(stats, message->topic, group);
    if (reading)
        count(stats, &reading->sent_back, (struct tally){1, message->size}, stats_now_ms(stats));
}

void stats_watch_log(struct stats *stats, const struct commitlog *log)
{
    if (log->committing == (stats->sync_began_us != NEVER))
        return;
    uint64_t now_us = stats->clock->monotonic_us(stats->clock);
    if (log->committing) {
        stats->put_in_sync = stats->put.total.count - stats->put_until_sync;
        stats->put_until_sync = stats->put.total.count;
    } else if (log->error.status == STATUS_OK) {
        uint64_t duration_us = now_us - stats->sync_began_us;
        histogram_add(&stats->syncs, duration_us);
        put_times_add(&stats->put_times, stats->put_in_sync, duration_us / 1000,
                      minus_u64(now_us / 1000, stats->began_ms));
    }
    stats->sync_began_us = log->committing ? now_us : NEVER;
}

void stats_apply(struct stats *stats, const struct record *record)
{
    if (record->type == RECORD_GROUP_DELETE)
        HASH_EACH (reading, stats->readings)
            if (bytes_equal(reading_group(reading), record->group))
                remove_reading(stats, reading);

    struct topic_stats *topic =
        record->type == RECORD_TOPIC_DELETE ? find_topic(stats, record->topic) : NULL;
    if (!topic)
        return;
    remove_topic(stats, topic);
    HASH_EACH (reading, stats->readings)
        if (reading->topic_id == record->topic)
            remove_reading(stats, reading);
}
