/* dispatch_test.c: the dispatch thread, when the key index finds the disk full. */
#include "tests/unit/store/site.h"

/* RocksDB refuses every write from a failed flush until it has recovered. */
static enum status refuse_batch(struct key_index *index, struct error *error)
{
    (void)index;
    return error_set(error, STATUS_NO_SPACE, "cannot write to the key index");
}

static void commit_keyed_timer(struct site *site, struct bytes business_key)
{
    struct buffer value = {0};
    timer_encode(&value, (struct timer){.business_key = business_key});
    store_append(&site->store, &(struct record){.type = RECORD_SCHEDULE,
                                                .topic = site->topic,
                                                .key.due_ms = SIM_CLOCK_START_MS + DAY_MS,
                                                .timer = buffer_bytes(&value)});
    buffer_deinit(&value);
    store_flush(&site->store, 1);
    sim_disk_finish_commits(&site->rig->disk);
    store_flush(&site->store, 1);
}

static bool is_indexed(struct site *site, struct bytes business_key)
{
    struct key_index *index = &site->index.interface;
    struct index_key space;
    struct bytes name = index_key_of(&space, site->topic, INDEX_BUSINESS_KEY, business_key);
    struct buffer value = {0};
    RIG_OK(site->rig, index->get(index, name, &value, &site->rig->error));
    bool found = value.size > 0;
    buffer_deinit(&value);
    return found;
}

static struct site *open_site(void)
{
    struct site *site = site_create(1);
    RIG_OK(site->rig, site_open(site));
    site_work(site, 5);
    return site;
}

Test(dispatch, a_full_key_index_is_waited_for_and_loses_no_key)
{
    struct site *site = open_site();
    struct store *store = &site->store;
    struct key_index working = site->index.interface;
    uint64_t dispatched = store_dispatched(store);
    uint64_t checkpoint = store->dispatch.last.number;

    site->index.interface.apply = refuse_batch;
    commit_keyed_timer(site, BYTES("first"));
    for (size_t seconds = 0; seconds < 5; seconds++) {
        cr_assert_eq(dispatch_step(&store->dispatch), SECOND_MS);
        saver_step(&store->dispatch.saver, &store->options);
        sim_clock_advance(&site->rig->clock, 1000 * SECOND_MS);
    }
    commit_keyed_timer(site, BYTES("second"));
    cr_assert_null(store_failure(store));
    cr_assert_eq(store_dispatched(store), dispatched);
    cr_assert_eq(store->dispatch.last.number, checkpoint);

    site->index.interface = working;
    site_settle(site);
    cr_assert(is_indexed(site, BYTES("first")));
    cr_assert(is_indexed(site, BYTES("second")));
    site_destroy(site);
}

Test(dispatch, a_stop_does_not_wait_for_a_full_key_index)
{
    struct site *site = open_site();
    struct store *store = &site->store;
    struct key_index working = site->index.interface;
    site->index.interface.apply = refuse_batch;
    commit_keyed_timer(site, BYTES("first"));
    dispatch_step(&store->dispatch);

    store_stop(store);
    store_flush(store, 1);
    sim_disk_finish_commits(&site->rig->disk);
    store_flush(store, 1);
    dispatch_step(&store->dispatch);

    cr_assert(store_stopped(store));
    cr_assert_eq(store_failure(store)->status, STATUS_NO_SPACE);
    site->index.interface = working;
    site_crash(site, true);
    RIG_OK(site->rig, site_open(site));
    cr_assert(is_indexed(site, BYTES("first")));
    site_destroy(site);
}
