#include "store/timers/spool.h"

#include "tests/unit/store/rig.h"

enum {
    TIMERS = 5000,
    STRIDE = 1237, /* shares no factor with TIMERS, so it visits every number once */
    VALUE_BYTES = 100
};

static const struct spool_limits roomy = {64 * KIB, 1000, GIB};

struct sample {
    char key[16];
    uint8_t value[VALUE_BYTES];
    struct timer_key id;
};

static struct sample sample_of(unsigned number)
{
    struct sample sample = {.id = {1000 + number % 7, 1 + number}};
    struct random random = {number};
    (void)snprintf(sample.key, sizeof(sample.key), "order-%05u", number);
    for (size_t i = 0; i < VALUE_BYTES; i++)
        sample.value[i] = (uint8_t)random_next(&random);
    return sample;
}

static struct spool *filled(struct rig *rig, struct spool_limits limits)
{
    struct spool *spool = spool_create(&rig->disk.interface, rig->seed, limits);
    for (unsigned i = 0; i < TIMERS; i++) {
        struct sample sample = sample_of(i * STRIDE % TIMERS);
        if (!spool_add(spool, bytes_of_text(sample.key), sample.id,
                       bytes_of(sample.value, VALUE_BYTES)))
            break;
    }
    spool_seal(spool);
    return spool;
}

/* Returns how many of every `step`th timer it has, and destroys it. */
static unsigned take_all(struct rig *rig, struct spool *spool, unsigned step)
{
    struct buffer value = {0};
    unsigned count = 0;
    for (unsigned number = 0; number < TIMERS; number += step, value.size = 0) {
        struct sample sample = sample_of(number);
        bool found = spool_take(spool, bytes_of_text(sample.key), sample.id, &value);
        RIG_EXPECT(rig, bytes_equal(buffer_bytes(&value),
                                    bytes_of(sample.value, found ? VALUE_BYTES : 0)));
        count += found;
    }
    buffer_deinit(&value);
    spool_destroy(spool);
    return count;
}

Test(spool, it_gives_timers_back_by_key_and_reads_each_block_once)
{
    for (unsigned step = 1; step <= 4; step *= 4) {
        struct rig *rig = rig_create(step);
        struct spool *spool = filled(rig, roomy);
        cr_assert_eq(sim_files_count(&rig->disk, "timers-"), 0);

        cr_assert_eq(take_all(rig, spool, step), TIMERS / step);
        cr_assert_leq(rig->disk.read_bytes, rig->disk.written_bytes);
        cr_assert_eq(rig->disk.open_files, 0);
        rig_destroy(rig);
    }
}

Test(spool, a_key_that_has_a_newer_timer_finds_nothing)
{
    struct rig *rig = rig_create(1);
    struct spool *spool = filled(rig, roomy);
    struct sample sample = sample_of(17);
    struct buffer value = {0};
    sample.id.id += TIMERS;

    cr_assert_not(spool_take(spool, bytes_of_text(sample.key), sample.id, &value));
    cr_assert_eq(take_all(rig, spool, 1), TIMERS - 18);
    rig_destroy(rig);
}

Test(spool, it_keeps_to_its_limits)
{
    const struct spool_limits limits[] = {{64 * KIB, 3, GIB}, {64 * KIB, 100, 192 * KIB}};
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        struct rig *rig = rig_create(1);
        cr_assert_gt(take_all(rig, filled(rig, limits[i]), 1), 1000);
        cr_assert_lt(rig->disk.written_bytes, 200 * KIB);
        rig_destroy(rig);
    }
}

Test(spool, a_large_one_is_freed_in_steps)
{
    struct rig *rig = rig_create(1);
    struct spool *spool = spool_create(&rig->disk.interface, rig->seed, roomy);
    for (unsigned i = 0; rig->disk.written_bytes <= 2 * (uint64_t)DISK_FREE_STEP_BYTES; i++) {
        struct sample sample = sample_of(i);
        cr_assert(spool_add(spool, bytes_of_text(sample.key), sample.id,
                            bytes_of(sample.value, VALUE_BYTES)));
    }
    uint64_t changes = rig->disk.changes;

    spool_destroy(spool);

    cr_assert_eq(rig->disk.changes - changes, 2);
    rig_destroy(rig);
}

Test(spool, a_failing_disk_only_leaves_timers_out)
{
    for (uint64_t call = 1; call < 60; call++) {
        struct rig *rig = rig_create(call);
        rig->disk.fail_at_call = rig->disk.calls + call;
        unsigned count = take_all(rig, filled(rig, roomy), 1);
        cr_assert_eq(count == TIMERS, rig->disk.calls < rig->disk.fail_at_call, "call %" PRIu64,
                     call);
        rig_destroy(rig);
    }
}
