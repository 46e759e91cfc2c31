#include "store/keys/rocks/rocks_index.h"

#include <glob.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/random.h"
#include "store/keys/key_history.h"
#include "tests/support/expect.h"
#include "tests/support/scratch.h"

#define SMALL_MEMORY_BYTES (128 * KIB)
#define START_MS           (20000 * DAY_MS)

static _Atomic uint64_t now_ms = START_MS;
static struct key_index *keys;
static struct error error;

static uint64_t now_us(struct clock *clock)
{
    (void)clock;
    return now_ms * 1000;
}

static void restart(size_t memory_bytes)
{
    static struct clock clock = {.wall_us = now_us, .monotonic_us = now_us};
    rocks_index_destroy(keys);
    keys = rocks_index_create("keys", (struct rocks_limits){memory_bytes, 128}, &clock);
}

static void set_up(void)
{
    scratch_enter();
    restart(64 * MIB);
}

static void tear_down(void)
{
    rocks_index_destroy(keys);
    scratch_leave();
}

TestSuite(rocks, .init = set_up, .fini = tear_down, .timeout = 120);

static void put(const char *key, const char *value)
{
    keys->put(keys, bytes_of_text(key), bytes_of_text(value), NEVER);
}

static void apply(void)
{
    ASSERT_OK(keys->apply(keys, &error), &error);
}

static void save(void)
{
    apply();
    ASSERT_OK(keys->flush(keys, &error), &error);
}

/* "" for no value. */
static bool holds(const char *key, const char *expected)
{
    struct buffer value = {0};
    ASSERT_OK(keys->get(keys, bytes_of_text(key), &value, &error), &error);
    bool same = bytes_equal(buffer_bytes(&value), bytes_of_text(expected));
    buffer_deinit(&value);
    return same;
}

static void write_file(const char *path, const char *mode, const char *text)
{
    FILE *file = fopen(path, mode);
    cr_assert(file, "%s", path);
    cr_assert_geq(fputs(text, file), 0);
    cr_assert_eq(fclose(file), 0);
}

static size_t bytes_in(const char *pattern)
{
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    size_t total = 0;
    struct stat status;
    for (size_t i = 0; i < found.gl_pathc; i++)
        total += stat(found.gl_pathv[i], &status) == 0 ? (size_t)status.st_size : 0;
    globfree(&found);
    return total;
}

Test(rocks, nothing_is_on_the_disk_before_the_first_put)
{
    cr_assert(holds("a", ""));
    save();
    keys->remove(keys, BYTES("a"));
    keys->remove_range(keys, BYTES("a"), BYTES("z"));
    save();
    cr_assert_neq(access("keys", F_OK), 0);
    ASSERT_OK(keys->clear(keys, &error), &error);

    put("a", "1");
    cr_assert(holds("a", ""));
    apply();
    cr_assert(holds("a", "1"));
}

Test(rocks, only_what_was_flushed_outlasts_a_restart)
{
    put("a", "1");
    save();
    put("a", "2");
    apply();
    cr_assert_eq(bytes_in("keys/*.log"), 0);
    restart(64 * MIB);
    cr_assert(holds("a", "1"));
}

struct listing {
    struct key_visitor visitor;
    struct buffer text;
    size_t left;
};

static bool list_entry(struct key_visitor *visitor, struct key_entry entry)
{
    struct listing *listing = CONTAINER_OF(visitor, struct listing, visitor);
    buffer_printf(&listing->text, "%.*s=%.*s,%jd ", BYTES_ARG(entry.key), BYTES_ARG(entry.value),
                  entry.expires_ms == NEVER ? -1 : (intmax_t)(entry.expires_ms - START_MS));
    return --listing->left > 0;
}

static bool lists(struct bytes first, size_t count, const char *expected)
{
    struct listing listing = {.visitor.visit = list_entry, .left = count};
    ASSERT_OK(keys->scan(keys, first, &listing.visitor, &error), &error);
    bool same = bytes_equal(buffer_bytes(&listing.text), bytes_of_text(expected));
    buffer_deinit(&listing.text);
    return same;
}

Test(rocks, a_scan_gives_what_was_applied_in_order_with_its_expiry)
{
    cr_assert(lists((struct bytes){0}, 9, ""));
    cr_assert_eq(keys->estimate_bytes(keys), 0);
    put("d", "4");
    put("c", "3");
    keys->put(keys, BYTES("b"), BYTES("2"), START_MS + 7);
    save();
    put("a", "1");
    keys->remove(keys, BYTES("c"));
    apply();
    put("e", "5");

    cr_assert(lists((struct bytes){0}, 9, "a=1,-1 b=2,7 d=4,-1 "));
    cr_assert(lists(BYTES("b"), 1, "b=2,7 "));
    cr_assert(lists(BYTES("c"), 9, "d=4,-1 "));
    cr_assert_gt(keys->estimate_bytes(keys), 0);
    restart(64 * MIB);
    cr_assert(lists(BYTES("c"), 9, "c=3,-1 d=4,-1 "));
}

Test(rocks, a_removal_reaches_a_database_that_is_not_yet_open)
{
    put("a", "1");
    save();
    restart(64 * MIB);
    keys->remove(keys, BYTES("a"));
    apply();
    cr_assert(holds("a", ""));
}

Test(rocks, a_range_includes_its_first_key_but_not_its_end_or_later_puts)
{
    put("a", "1");
    put("b", "2");
    put("b\xff", "3");
    put("c", "4");
    save();
    keys->remove_range(keys, BYTES("b"), BYTES("c"));
    put("bb", "5");
    save();
    restart(64 * MIB);
    cr_assert(holds("a", "1"));
    cr_assert(holds("b", ""));
    cr_assert(holds("b\xff", ""));
    cr_assert(holds("bb", "5"));
    cr_assert(holds("c", "4"));
}

/* Writes tables that span every key, until compaction has brought them all under `limit_bytes`. */
static void churn_until_under(size_t limit_bytes)
{
    for (int round = 0; bytes_in("keys/*.sst") >= limit_bytes; round++) {
        cr_assert_lt(round, 1000, "the space did not come back");
        put("", "first");
        put("\xff", "last");
        save();
    }
}

/* 100 KB that do not compress. */
static void put_ballast(const char *key, uint64_t expires_ms)
{
    static struct random random;
    uint64_t words[100 * KIB / sizeof(uint64_t)];
    for (size_t i = 0; i < COUNT_OF(words); i++)
        words[i] = random_next(&random);
    keys->put(keys, bytes_of_text(key), bytes_of(words, sizeof(words)), expires_ms);
}

Test(rocks, expired_and_removed_entries_give_their_space_back)
{
    put("expired", "older");
    save();
    put_ballast("expired", START_MS + HOUR_MS);
    put_ballast("removed", NEVER);
    put_ballast("topic/dropped", NEVER);
    keys->put(keys, BYTES("nearly"), BYTES("1"), START_MS + HOUR_MS + 1);
    put("never", "2");
    save();
    cr_assert_gt(bytes_in("keys/*.sst"), 300 * KIB);

    now_ms += HOUR_MS;
    keys->remove(keys, BYTES("removed"));
    keys->remove_range(keys, BYTES("topic/"), BYTES("topic0"));
    churn_until_under(50 * KIB);
    cr_assert(holds("expired", ""));
    cr_assert(holds("nearly", "1"));
    cr_assert(holds("never", "2"));
}

static void put_entry(struct key_sink *sink, struct bytes name, struct bytes value,
                      uint64_t expires_ms)
{
    (void)sink;
    keys->put(keys, name, value, expires_ms);
}

static void put_events(const char *key, uint32_t count)
{
    struct key_sink sink = {put_entry, DAY_MS};
    for (uint32_t i = 1; i <= count; i++) {
        uint8_t space[KEY_EVENT_BYTES_MAX];
        struct buffer event = BUFFER_OVER(space);
        key_event_encode(&event, (struct key_event){KEY_EVENT_FIRED, now_ms, i, .offset = i});
        key_history_store(&sink, 1, bytes_of_text(key), buffer_bytes(&event));
    }
}

static bool keeps_events(const char *key, uint64_t first, uint64_t last)
{
    struct buffer events = {0};
    ASSERT_OK(key_history_read(keys, 1, bytes_of_text(key), now_ms, DAY_MS, &events, &error),
              &error);
    struct bytes rest = buffer_bytes(&events);
    for (struct key_event event; key_event_take(&rest, &event) && event.offset == first;)
        first++;
    buffer_deinit(&events);
    return first == last + 1;
}

Test(rocks, a_key_keeps_only_its_newest_events_on_the_disk)
{
    put_events("busy", 10000);
    put_events("calm", 3);
    put("a", "1");
    save();
    cr_assert_gt(bytes_in("keys/*.sst"), 300 * KIB);

    churn_until_under(50 * KIB);

    cr_assert(keeps_events("busy", 10000 - HISTORY_EVENTS_MAX + 1, 10000));
    cr_assert(keeps_events("calm", 1, 3));
}

Test(rocks, a_half_created_folder_counts_as_none)
{
    cr_assert_eq(mkdir("keys", 0700), 0);
    write_file("keys/MANIFEST-000001", "w", "torn");
    write_file("keys/IDENTITY", "w", "");
    write_file("keys/000001.dbtmp", "w", "MANI");
    cr_assert(holds("a", ""));
    put("a", "1");
    save();
    restart(64 * MIB);
    cr_assert(holds("a", "1"));
}

Test(rocks, damage_is_reported_and_clearing_repairs_it)
{
    static const char *const patterns[] = {"keys/*.sst", "keys/MANIFEST-*", "keys/CURRENT"};
    for (size_t i = 0; i < 2 * COUNT_OF(patterns); i++) {
        put("a", "1");
        save();
        restart(64 * MIB);
        glob_t found;
        cr_assert_eq(glob(patterns[i / 2], 0, NULL, &found), 0);
        if (i % 2)
            cr_assert_eq(unlink(found.gl_pathv[0]), 0);
        else
            write_file(found.gl_pathv[0], "r+", "spoiled");
        globfree(&found);

        struct buffer value = {0};
        cr_assert_eq(keys->get(keys, BYTES("a"), &value, &error), STATUS_DAMAGED, "case %zu", i);
        ASSERT_SAYS(&error, "\"keys");
        ASSERT_OK(keys->clear(keys, &error), &error);
        cr_assert(holds("a", ""));
        cr_assert_neq(access("keys", F_OK), 0);
    }
}

Test(rocks, a_failed_apply_keeps_its_batch)
{
    write_file("keys", "w", "in the way");
    put("a", "1");
    cr_assert_eq(keys->apply(keys, &error), STATUS_IO);
    cr_assert_eq(unlink("keys"), 0);
    apply();
    cr_assert(holds("a", "1"));
}

enum {
    ROUNDS = 200,
    KEYS_PER_ROUND = 100
};

/* 0 if there is no such key; -1 on failure. */
static int round_of(int key)
{
    struct error failure;
    struct buffer value = {0};
    int round = 0;
    if (keys->get(keys, bytes_of(&key, sizeof(key)), &value, &failure) != STATUS_OK)
        round = -1;
    else if (value.size)
        memcpy(&round, value.data, sizeof(round));
    buffer_deinit(&value);
    return round;
}

/* A batch writes its keys in order, so a part of one would show the first ahead of the last. */
static void *watch_batches(void *torn)
{
    for (int first = 0; first < ROUNDS && !*(bool *)torn;) {
        first = round_of(0);
        *(bool *)torn = first < 0 || round_of(KEYS_PER_ROUND - 1) < first;
    }
    return NULL;
}

Test(rocks, a_reader_sees_whole_batches_from_before_the_database_exists)
{
    restart(SMALL_MEMORY_BYTES);
    bool torn = false;
    pthread_t reader;
    cr_assert_eq(pthread_create(&reader, NULL, watch_batches, &torn), 0);
    for (int round = 1; round <= ROUNDS; round++) {
        for (int key = 0; key < KEYS_PER_ROUND; key++)
            keys->put(keys, bytes_of(&key, sizeof(key)), bytes_of(&round, sizeof(round)), NEVER);
        apply();
    }
    pthread_join(reader, NULL);
    cr_assert_not(torn);
    cr_assert_gt(bytes_in("keys/*.sst"), 0, "the write buffer never filled");
}
