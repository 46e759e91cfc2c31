#include "store/keys/keys.h"

#include "tests/support/fakes/key_index.h"
#include "tests/unit/store/rig.h"

enum {
    TOPICS = 3,
    BUDGET_BYTES = 32 * KIB
};

struct model {
    struct rig *rig;
    struct sim_key_index index;
    struct key_filter filter;
};

static struct model *model_create(void)
{
    struct model *model = NEW(struct model);
    model->rig = rig_create(1);
    sim_key_index_init(&model->index, &model->rig->disk, &model->rig->clock.interface, 1);
    key_filter_init(&model->filter, BUDGET_BYTES);
    return model;
}

static void model_destroy(struct model *model)
{
    key_filter_deinit(&model->filter);
    sim_key_index_deinit(&model->index);
    rig_destroy(model->rig);
    free(model);
}

static struct bytes name_of(struct index_key *space, enum index_key_kind kind, uint32_t number)
{
    return index_key_of(space, 1 + number % TOPICS, kind, bytes_of(&number, sizeof(number)));
}

static uint64_t hash_of(uint32_t number)
{
    struct index_key space;
    return index_key_hash(name_of(&space, INDEX_BUSINESS_KEY, number));
}

/* With an entry of another kind for each, as a rebuild must get past. */
static void put_keys(struct model *model, uint32_t first, uint32_t end)
{
    struct key_index *index = &model->index.interface;
    struct index_key space;
    for (uint32_t number = first; number < end; number++) {
        index->put(index, name_of(&space, INDEX_CANCEL_TOKEN, number), BYTES("x"), NEVER);
        index->put(index, name_of(&space, INDEX_BUSINESS_KEY, number), BYTES("x"), NEVER);
        key_filter_add(&model->filter, hash_of(number));
    }
    RIG_OK(model->rig, index->apply(index, &model->rig->error));
}

static uint32_t count_held(const struct model *model, uint32_t first, uint32_t end)
{
    uint32_t count = 0;
    for (uint32_t number = first; number < end; number++)
        count += key_filter_may_hold(&model->filter, hash_of(number));
    return count;
}

static bool step(struct model *model)
{
    return key_filter_step(&model->filter, &model->index.interface);
}

Test(key_filter, it_rules_out_nearly_all_new_keys_and_no_old_one)
{
    struct model *model = model_create();
    key_filter_trust(&model->filter);
    put_keys(model, 0, 15000);

    cr_assert_eq(count_held(model, 0, 15000), 15000);
    cr_assert_lt(count_held(model, 15000, 25000), 100);
    model_destroy(model);
}

Test(key_filter, a_rebuild_waits_for_vain_lookups_and_keeps_keys_that_come_meanwhile)
{
    struct model *model = model_create();
    put_keys(model, 0, 15000);
    key_filter_note_vain_lookups(&model->filter, 10);
    cr_assert_not(step(model));
    cr_assert_eq(count_held(model, 20000, 30000), 10000);

    key_filter_note_vain_lookups(&model->filter, 10000);
    uint32_t end = 15000;
    for (; step(model); end += 100) {
        put_keys(model, end, end + 100);
        cr_assert_eq(count_held(model, 0, end), end);
    }

    cr_assert_gt(end, 15000 + 100 * TOPICS);
    cr_assert_eq(count_held(model, 0, end), end);
    cr_assert_lt(count_held(model, 20000, 30000), 150);
    model_destroy(model);
}

Test(key_filter, a_rebuild_that_fails_rules_out_nothing)
{
    struct model *model = model_create();
    key_filter_trust(&model->filter);
    put_keys(model, 0, 15000);
    key_filter_note_vain_lookups(&model->filter, 10000);
    cr_assert(step(model));

    model->rig->disk.halted = true;
    cr_assert_not(step(model));

    cr_assert_eq(count_held(model, 0, 20000), 20000);
    model_destroy(model);
}
