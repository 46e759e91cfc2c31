#include "broker/core/timers/key_changes.h"

#include <criterion/criterion.h>

#include "base/random.h"

enum {
    NAMES = 300,
    STEPS = 20000
};

struct expected {
    uint64_t position; /* of its last change; 0 if it has had none */
    size_t size;
};

static uint8_t noise[2 * UINT16_MAX];

static struct bytes value_of(struct expected expected)
{
    return bytes_of(noise + expected.position % UINT16_MAX, expected.size);
}

/* With few buckets, so that the chains are long, and with values that fill most of a block. */
Test(key_changes, each_name_has_its_last_value_until_that_is_forgotten)
{
    for (uint64_t seed = 1; seed <= 10; seed++) {
        struct random random = {seed};
        for (size_t i = 0; i < sizeof(noise); i++)
            noise[i] = (uint8_t)random_next(&random);
        struct expected expected[NAMES] = {0};
        struct key_changes changes;
        key_changes_init(&changes, 16);

        uint64_t forgotten = 0;
        for (uint64_t position = 1; position <= STEPS; position++) {
            uint64_t name = random_below(&random, NAMES);
            size_t size_max = random_below(&random, 100) ? 200 : UINT16_MAX;
            expected[name] = (struct expected){position, random_below(&random, size_max + 1)};
            key_changes_set(&changes, bytes_of(&name, sizeof(name)), value_of(expected[name]),
                            position, position % 2 ? CHANGE_READ : CHANGE_BY_REQUEST);
            if (random_below(&random, 200) == 0) {
                forgotten = min_u64(forgotten + random_below(&random, 500), position);
                key_changes_forget(&changes, forgotten);
            }

            struct bytes value;
            name = random_below(&random, NAMES);
            bool found = key_changes_find(&changes, bytes_of(&name, sizeof(name)), &value);
            if (found != (expected[name].position > forgotten) ||
                (found && !bytes_equal(value, value_of(expected[name]))) ||
                changes.counts[CHANGE_READ] != (position + 1) / 2 - (forgotten + 1) / 2 ||
                changes.counts[CHANGE_BY_REQUEST] != position / 2 - forgotten / 2)
                cr_assert_fail("seed %lu, at position %lu", seed, position);
        }
        key_changes_forget(&changes, STEPS);
        cr_assert_eq(changes.counts[CHANGE_READ], 0);
        cr_assert_leq(changes.blocks.count, 1);
        key_changes_deinit(&changes);
    }
}
