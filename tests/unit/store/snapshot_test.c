/* snapshot_test.c: from a store that keeps working, through chunks, into another folder. */
#include "store/snapshot/snapshot.h"

#include "store/snapshot/install.h"
#include "store/snapshot/staging.h"
#include "store/snapshot/unpack.h"
#include "tests/unit/store/site.h"

enum {
    DATA_BYTES = 2 * KIB,
    FATES = 48,         /* tries at each halt, since a power cut keeps unsynced changes at random */
    WORK_RECORDS = 600, /* enough for retention to take the start of the log */
};

struct copy {
    struct snapshot_sink sink;
    ARRAY(struct buffer) chunks;
    struct chunk_chain chain;
    struct chunk last;
    struct error failure;
    uint64_t digest; /* of the source, where the snapshot ends */
};

static void keep(struct snapshot_sink *sink, struct bytes chunk, const struct error *error)
{
    struct copy *copy = CONTAINER_OF(sink, struct copy, sink);
    if (error) {
        copy->failure = *error;
    } else if (chunk.size) {
        cr_assert_eq(chunk_decode(chunk, &copy->chain, &copy->last, &copy->failure), STATUS_OK);
        ARRAY_PUSH(&copy->chunks, {0});
        buffer_append(ARRAY_LAST(&copy->chunks), chunk);
    }
}

static void copy_deinit(struct copy *copy)
{
    ARRAY_EACH (chunk, &copy->chunks)
        buffer_deinit(chunk);
    free(copy->chunks.items);
}

/* The source does that much work after each chunk. */
static struct copy copy_of(struct site *source, size_t records)
{
    struct copy copy = {.sink.take = keep};
    struct snapshot *snapshot = snapshot_open(&source->store, &copy.sink, DATA_BYTES);
    uint64_t end = 0;
    while (!copy.chain.progress.whole) {
        snapshot_ask(snapshot);
        site_settle(source);
        RIG_OK(source->rig, (source->rig->error = copy.failure).status);
        if (copy.last.type == CHUNK_KEYS) {
            copy.digest = site_digest(source);
            end = store_end(&source->store);
        }
        if (records && source->topic && random_below(&source->rig->random, 60) == 0)
            site_drop_topic(source);
        if (records)
            site_work(source, records);
    }
    cr_assert_eq(copy.last.position, end);
    snapshot_close(snapshot);
    site_settle(source);
    return copy;
}

static struct site *worked_site(uint64_t seed, size_t records)
{
    struct site *site = site_create(seed);
    RIG_OK(site->rig, site_open(site));
    if (records)
        site_work(site, records);
    return site;
}

static enum status receive(struct site *site, const struct copy *copy, size_t count)
{
    struct unpack *unpack = unpack_create(&site->rig->disk.interface);
    enum status status = STATUS_OK;
    for (size_t i = 0; i < count && status == STATUS_OK; i++)
        status = unpack_chunk(unpack, buffer_bytes(&copy->chunks.items[i]), &site->rig->error);
    cr_assert_eq(unpack_progress(unpack).whole, status == STATUS_OK && count == copy->chunks.count);
    unpack_destroy(unpack);
    return status;
}

static uint64_t digest_after_restart(struct site *site, bool power_cut)
{
    site_crash(site, power_cut);
    RIG_OK(site->rig, site_open(site));
    cr_assert_eq(sim_files_count(&site->rig->disk, "incoming"), 0);
    return site_digest(site);
}

Test(snapshot, of_a_busy_store_is_that_store_at_one_position)
{
    for (uint64_t seed = 1; seed <= 30; seed++) {
        struct site *source = worked_site(seed, WORK_RECORDS);
        cr_assert_gt(source->store.log_start, 4 * KIB);
        struct copy copy = copy_of(source, 1 + seed);

        struct site *target = worked_site(1000 + seed, seed % 2 * WORK_RECORDS);
        sim_file_write(&target->rig->disk, "replica", BYTES("not the store's"));
        RIG_OK(target->rig, receive(target, &copy, copy.chunks.count));
        RIG_EXPECT(source->rig, digest_after_restart(target, true) == copy.digest);
        cr_assert_eq(target->store.files.salt, source->store.files.salt);
        cr_assert(sim_file_exists(&target->rig->disk, "replica"));

        copy_deinit(&copy);
        site_destroy(target);
        site_destroy(source);
    }
}

/* Or a snapshot of that replica could hold keys from beyond its log. */
Test(snapshot, a_replica_replays_as_far_as_its_keys_go_however_often_it_is_cut_short)
{
    struct site *source = worked_site(1, WORK_RECORDS);
    struct copy copy = copy_of(source, 30);
    for (uint64_t nth = 1, halted = true; halted; nth++) {
        struct site *target = site_create(nth);
        target->replica = true;
        RIG_OK(target->rig, receive(target, &copy, copy.chunks.count));
        sim_disk_halt_at(&target->rig->disk, nth);
        (void)site_open(target);
        halted = target->rig->disk.halted;

        RIG_EXPECT(target->rig, digest_after_restart(target, true) == copy.digest);
        site_destroy(target);
    }
    copy_deinit(&copy);
    site_destroy(source);
}

Test(snapshot, of_an_empty_store_empties_the_receiver)
{
    struct site *source = worked_site(1, 0);
    struct site *target = worked_site(2, WORK_RECORDS);
    struct copy copy = copy_of(source, 0);
    RIG_OK(target->rig, receive(target, &copy, copy.chunks.count));

    cr_assert_eq(digest_after_restart(target, true), copy.digest);
    cr_assert_eq(store_end(&target->store), 0);
    cr_assert_eq(target->store.files.salt, source->store.files.salt);
    copy_deinit(&copy);
    site_destroy(target);
    site_destroy(source);
}

Test(snapshot, keeps_its_files_and_the_later_log_until_it_is_closed)
{
    struct site *site = worked_site(1, WORK_RECORDS);
    struct sim_disk *disk = &site->rig->disk;
    struct copy copy = {.sink.take = keep};
    struct snapshot *snapshot = snapshot_open(&site->store, &copy.sink, DATA_BYTES);
    while (!copy.chain.progress.whole) {
        snapshot_ask(snapshot);
        site_settle(site);
    }
    site_work(site, 3 * WORK_RECORDS);
    cr_assert_gt(site->store.log_start, copy.last.position + 8 * KIB);
    struct log_file file;
    struct log_files *log_files = &site->store.dispatch.log_files;
    RIG_OK(site->rig, log_files_find(log_files, copy.last.position, &file, &site->rig->error));
    cr_assert_eq(sim_files_count(disk, "checkpoint-"), 3);

    /* Without further work. */
    sim_clock_advance(&site->rig->clock, 2000000);
    site_settle(site);
    sim_clock_advance(&site->rig->clock, 2000000);
    site_settle(site);
    snapshot_close(snapshot);
    sim_clock_advance(&site->rig->clock, 2000000);
    site_settle(site);
    cr_assert_not(sim_file_exists(disk, file_name(log_file_id(file.base)).text));
    cr_assert_eq(sim_files_count(disk, "checkpoint-"), 2);
    copy_deinit(&copy);
    site_destroy(site);
}

Test(snapshot, may_be_closed_wherever_its_job_is)
{
    for (unsigned steps = 0; steps < 12; steps++) {
        struct site *site = worked_site(1, 50);
        struct store *store = &site->store;
        struct copy copy = {.sink.take = keep};
        struct snapshot *snapshot = snapshot_open(store, &copy.sink, DATA_BYTES);
        snapshot_ask(snapshot);
        if (steps / 2 > 0)
            dispatch_step(&store->dispatch);
        if (steps / 2 > 1)
            store_collect(store);
        if (steps / 2 > 2)
            store_flush(store, 1);
        if (steps / 2 > 3)
            reader_step(&store->readers[READER_SNAPSHOTS]);
        if (steps / 2 > 4)
            store_collect(store);
        snapshot_close(snapshot);

        if (steps % 2) {
            site_settle(site);
            cr_assert(list_empty(&store->dispatch.pins));
        }
        cr_assert_eq(copy.chunks.count, steps / 2 > 4);
        copy_deinit(&copy);
        site_destroy(site);
    }
}

Test(snapshot, fails_by_name_if_a_file_is_too_short)
{
    struct site *site = worked_site(1, WORK_RECORDS);
    struct copy copy = {.sink.take = keep};
    const char *name = sim_files_last(&site->rig->disk, "queues-");
    sim_file_cut(&site->rig->disk, name, 20);

    struct snapshot *snapshot = snapshot_open(&site->store, &copy.sink, DATA_BYTES);
    while (copy.failure.status == STATUS_OK && !copy.chain.progress.whole) {
        snapshot_ask(snapshot);
        site_settle(site);
    }
    cr_assert_eq(copy.failure.status, STATUS_DAMAGED);
    cr_assert(strstr(copy.failure.cause, name), "%s", copy.failure.cause);
    snapshot_close(snapshot);
    copy_deinit(&copy);
    site_destroy(site);
}

/* Halts at the nth change of receiving and installing, and again soon after the next start.
 * False if the work was done before that. */
static bool survives_halt(const struct copy *copy, const struct copy *earlier, uint64_t nth,
                          uint64_t seed)
{
    struct site *site = worked_site(seed, 100);
    struct rig *rig = site->rig;
    uint64_t old_digest = site_digest(site);
    if (earlier)
        RIG_OK(rig, receive(site, earlier, earlier->chunks.count));

    sim_disk_halt_at(&rig->disk, nth);
    bool whole = receive(site, copy, copy->chunks.count) == STATUS_OK;
    if (whole) {
        store_close(&site->store);
        (void)site_open(site);
    }
    bool halted = rig->disk.halted;
    site_crash(site, random_below(&rig->random, 2));
    sim_disk_halt_at(&rig->disk, 1 + random_below(&rig->random, 8));
    (void)site_open(site);

    uint64_t digest = digest_after_restart(site, true);
    bool old = digest == old_digest || (earlier && digest == earlier->digest);
    RIG_EXPECT(rig, digest == copy->digest || (old && !whole));
    site_destroy(site);
    return halted;
}

Test(snapshot, a_power_cut_at_any_point_leaves_the_old_store_or_the_new)
{
    struct site *source = worked_site(1, 200);
    struct copy earlier = copy_of(source, 0);
    site_work(source, 200);
    struct copy copy = copy_of(source, 2);

    uint64_t nth = 0;
    for (bool halted = true; halted;) {
        halted = false;
        nth++;
        for (uint64_t i = 0; i < FATES; i++)
            halted |= survives_halt(&copy, i % 4 ? NULL : &earlier, nth, nth * FATES + i);
    }
    cr_assert_gt(nth, 2 * copy.chunks.count);
    copy_deinit(&earlier);
    copy_deinit(&copy);
    site_destroy(source);
}

static enum status decode_after(const struct copy *copy, size_t count, struct bytes next)
{
    struct chunk_chain chain = {0};
    struct chunk chunk;
    struct error error;
    for (size_t i = 0; i < count; i++)
        TRY(chunk_decode(buffer_bytes(&copy->chunks.items[i]), &chain, &chunk, &error));
    return chunk_decode(next, &chain, &chunk, &error);
}

Test(snapshot, takes_no_chunk_that_is_changed_cut_misplaced_or_from_another)
{
    struct site *source = worked_site(1, 100);
    struct copy copy = copy_of(source, 0);
    site_work(source, 1);
    struct copy other = copy_of(source, 0);
    struct buffer *chunks = copy.chunks.items;
    struct bytes second = buffer_bytes(&chunks[1]);

    for (size_t i = 0; i < second.size; i++) {
        chunks[1].data[i] ^= 4;
        RIG_EXPECT(source->rig, decode_after(&copy, 1, second) == STATUS_DAMAGED);
        chunks[1].data[i] ^= 4;
        RIG_EXPECT(source->rig, decode_after(&copy, 1, bytes_head(second, i)) == STATUS_DAMAGED);
    }
    cr_assert_eq(decode_after(&copy, 1, second), STATUS_OK);
    cr_assert_eq(decode_after(&copy, 0, second), STATUS_DAMAGED);
    cr_assert_eq(decode_after(&copy, 2, second), STATUS_DAMAGED);
    cr_assert_eq(decode_after(&other, 1, second), STATUS_DAMAGED);
    cr_assert_eq(decode_after(&copy, copy.chunks.count, second), STATUS_DAMAGED);

    chunks[0].data[FILE_STAMP_BYTES - 1]++;
    cr_assert_eq(decode_after(&copy, 0, buffer_bytes(&chunks[0])), STATUS_UNSUPPORTED);
    copy_deinit(&other);
    copy_deinit(&copy);
    site_destroy(source);
}

Test(snapshot, that_cannot_fit_is_refused_at_its_first_chunk)
{
    struct site *source = worked_site(1, WORK_RECORDS);
    struct copy copy = copy_of(source, 0);
    struct site *target = site_create(2);
    target->rig->disk.capacity_bytes = copy.chain.progress.done_bytes / 2;

    cr_assert_eq(receive(target, &copy, 1), STATUS_NO_SPACE);
    cr_assert_eq(sim_files_count(&target->rig->disk, ""), 0);
    copy_deinit(&copy);
    site_destroy(target);
    site_destroy(source);
}

Test(snapshot, whose_staged_keys_have_rotted_gets_them_from_its_timers)
{
    struct site *source = worked_site(1, WORK_RECORDS);
    struct copy copy = copy_of(source, 0);
    struct site *target = site_create(2);
    struct sim_disk *disk = &target->rig->disk;
    RIG_OK(target->rig, receive(target, &copy, copy.chunks.count));
    sim_file_flip(disk, INCOMING_KEYS, sim_file_read(disk, INCOMING_KEYS).size - 1);

    RIG_OK(target->rig, site_open(target));
    cr_assert_gt(sim_key_index_count(&target->index),
                 timer_counts_pending(&source->store.catalog.totals));
    cr_assert_lt(sim_key_index_count(&target->index), sim_key_index_count(&source->index));
    copy_deinit(&copy);
    site_destroy(target);
    site_destroy(source);
}

Test(snapshot, a_folder_that_awaits_one_opens_only_with_it)
{
    struct site *source = worked_site(1, 100);
    struct copy copy = copy_of(source, 0);
    struct site *target = site_create(2);
    struct rig *rig = target->rig;

    for (size_t count = 0; count < copy.chunks.count; count++) {
        RIG_OK(rig, snapshot_await(&rig->disk.interface, &rig->error));
        RIG_OK(rig, receive(target, &copy, count));
        site_crash(target, true);
        cr_assert_eq(site_open(target), STATUS_DAMAGED);
    }
    RIG_OK(rig, receive(target, &copy, copy.chunks.count));
    cr_assert_eq(snapshot_await(&rig->disk.interface, &rig->error), STATUS_INVALID);
    cr_assert_eq(digest_after_restart(target, true), copy.digest);
    cr_assert_eq(snapshot_await(&rig->disk.interface, &rig->error), STATUS_INVALID);
    copy_deinit(&copy);
    site_destroy(target);
    site_destroy(source);
}
