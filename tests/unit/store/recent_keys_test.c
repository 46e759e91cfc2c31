#include "store/keys/recent_keys.h"

#include "tests/unit/store/site.h"

enum {
    SET_SLOTS = 8
};

/* With a budget of nothing there is one set, so only the tags tell keys apart. */
static struct recent_keys one_full_set(void)
{
    struct recent_keys recent;
    recent_keys_init(&recent, 0);
    for (uint64_t tag = 0; tag < SET_SLOTS; tag++)
        recent_keys_note(&recent, tag, (struct extent){1000 + 100 * tag, 100});
    return recent;
}

Test(recent_keys, the_key_that_changed_longest_ago_makes_way)
{
    struct recent_keys recent = one_full_set();
    recent_keys_note(&recent, 0, (struct extent){2000, 50});
    recent_keys_note(&recent, SET_SLOTS, (struct extent){2050, 60});

    for (uint64_t tag = 0; tag <= SET_SLOTS; tag++)
        cr_assert_eq(recent_keys_find(&recent, tag, 3000).size > 0, tag != 1);
    cr_assert_eq(recent_keys_find(&recent, 0, 3000).offset, 2000);
    cr_assert_eq(recent_keys_find(&recent, 0, 3000).size, 50);
    recent_keys_deinit(&recent);
}

Test(recent_keys, a_record_that_is_too_large_to_note_still_ends_the_one_before)
{
    struct recent_keys recent = one_full_set();
    recent_keys_note(&recent, 2, (struct extent){2000, RECENT_RECORD_BYTES_MAX});
    recent_keys_note(&recent, 3, (struct extent){7000, RECENT_RECORD_BYTES_MAX + 1});

    cr_assert_eq(recent_keys_find(&recent, 2, 20000).size, RECENT_RECORD_BYTES_MAX);
    cr_assert_eq(recent_keys_find(&recent, 3, 20000).size, 0);
    recent_keys_deinit(&recent);
}

Test(recent_keys, a_position_may_have_more_bits_than_a_slot)
{
    uint64_t position = ((uint64_t)7 << 40) - 30;
    struct recent_keys recent = one_full_set();
    recent_keys_note(&recent, 5, (struct extent){position, 100});

    cr_assert_eq(recent_keys_find(&recent, 5, position + 5000).offset, position);
    recent_keys_deinit(&recent);
}

/* Returns how many keys it had an answer for. */
static size_t compare_with_index(struct site *site)
{
    struct key_index *index = &site->index.interface;
    size_t answered = 0;
    for (size_t number = 0; number < SITE_KEYS; number++) {
        struct index_key space;
        struct bytes name = index_key_of(&space, site->topic, INDEX_BUSINESS_KEY,
                                         bytes_of(&number, sizeof(number)));
        struct buffer recent = {0};
        struct buffer indexed = {0};
        RIG_OK(site->rig, index->get(index, name, &indexed, &site->rig->error));
        if (store_read_recent_key(&site->store, name, &recent)) {
            RIG_EXPECT(site->rig, bytes_equal(buffer_bytes(&recent), buffer_bytes(&indexed)));
            answered++;
        }
        buffer_deinit(&recent);
        buffer_deinit(&indexed);
    }
    return answered;
}

Test(recent_keys, it_agrees_with_the_index_through_crashes_and_retention)
{
    size_t answered = 0;
    for (uint64_t seed = 1; seed <= 20; seed++) {
        struct site *site = site_create(seed);
        for (int round = 0; round < 5; round++) {
            RIG_OK(site->rig, site_open(site));
            site_work(site, random_below(&site->rig->random, 400));
            answered += compare_with_index(site);
            site_crash(site, round % 2);
        }
        site_destroy(site);
    }
    cr_assert_gt(answered, 1000);
}
