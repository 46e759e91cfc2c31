#include "tests/unit/store/site.h"

static void ignore(struct waker *waker)
{
    (void)waker;
}

struct site *site_create(uint64_t seed)
{
    struct site *site = NEW(struct site);
    site->rig = rig_create(seed);
    site->waker.wake = ignore;
    for (size_t i = 0; i < STORE_READERS; i++)
        site->reader_wakers[i] = &site->waker;
    sim_key_index_init(&site->index, &site->rig->disk, &site->rig->clock.interface, seed);
    return site;
}

void site_destroy(struct site *site)
{
    site_crash(site, false);
    sim_key_index_deinit(&site->index);
    rig_destroy(site->rig);
    free(site);
}

enum status site_open(struct site *site)
{
    struct store_options options = {
        .disk = &site->rig->disk.interface,
        .key_index = &site->index.interface,
        .clock = &site->rig->clock.interface,
        .logger = &site->logger,
        .loop_waker = &site->waker,
        .dispatch_waker = &site->waker,
        .saver_waker = &site->waker,
        .reader_wakers = site->reader_wakers,
        .seed = site->rig->seed,
        .replica = site->replica,
        .bucket_ms = MINUTE_MS,
        .log_file_bytes = 4 * KIB,
        .checkpoint_bytes = 4 * KIB,
        .checkpoint_interval_ms = SECOND_MS,
        .retention_ms = DAY_MS,
        .retention_bytes = 12 * KIB,
        .cache_bytes = 256 * KIB,
    };
    enum status status = store_open(&site->store, &options, &site->rig->error);
    site->open = status == STATUS_OK;
    return status;
}

void site_crash(struct site *site, bool power_cut)
{
    if (power_cut)
        sim_disk_power_cut(&site->rig->disk);
    else
        sim_disk_crash(&site->rig->disk);
    if (site->open)
        store_close(&site->store);
    site->open = false;
    sim_key_index_crash(&site->index);
}

void site_settle(struct site *site)
{
    struct store *store = &site->store;
    for (bool busy = true; busy;) {
        store_flush(store, 1);
        sim_disk_finish_commits(&site->rig->disk);
        store_flush(store, 1);
        busy = dispatch_step(&store->dispatch) == 0 || dispatch_is_saving(&store->dispatch);
        saver_step(&store->dispatch.saver, &store->options);
        for (size_t i = 0; i < STORE_READERS; i++)
            reader_step(&store->readers[i]);
        store_collect(store);
        RIG_EXPECT(site->rig, !store_failure(store));
        busy |= store_dispatched(store) < store_end(store) || store->dispatch_jobs;
        for (size_t i = 0; i < STORE_READERS; i++)
            busy |= !list_empty(&store->reader_queues[i].backlog);
    }
}

static void make_topic(struct site *site)
{
    site->topic = site->store.catalog.last_topic_id + 1;
    store_append(&site->store, &(struct record){.type = RECORD_TOPIC,
                                                .topic = site->topic,
                                                .topic_name = BYTES("orders"),
                                                .config = {1, 1, 6}});
}

static void send_message(struct site *site)
{
    struct queue *queue = catalog_queue(&site->store.catalog, (struct queue_id){site->topic, 0});
    store_append(&site->store, &(struct record){.type = RECORD_MESSAGE,
                                                .topic = site->topic,
                                                .offset = queue->end_offset,
                                                .message.body = BYTES("a message for now")});
}

/* Schedules a timer under the key, or cancels the one that has it. */
static void use_key(struct site *site, size_t number)
{
    struct random *random = &site->rig->random;
    struct timer_key *pending = &site->pending[number];
    uint64_t noise = random_next(random);
    struct buffer value = {0};
    struct record record = {.topic = site->topic, .key = *pending, .time_ms = SIM_CLOCK_START_MS};
    if (pending->id) {
        record.type = RECORD_CANCEL;
        record.reason = noise % 2 ? CANCEL_BY_KEY : CANCEL_BY_HANDLE;
        record.business_key = bytes_of(&number, sizeof(number));
        record.cancel_token = bytes_of(&noise, sizeof(noise));
    } else {
        timer_encode(&value, (struct timer){.business_key = bytes_of(&number, sizeof(number)),
                                            .message.body = bytes_of(&noise, sizeof(noise))});
        record.type = RECORD_SCHEDULE;
        record.key.due_ms = SIM_CLOCK_START_MS + DAY_MS + random_below(random, 3 * DAY_MS);
        record.timer = buffer_bytes(&value);
    }
    store_append(&site->store, &record);
    *pending = pending->id ? TIMER_KEY_FIRST : record.key;
    buffer_deinit(&value);
}

void site_work(struct site *site, size_t records)
{
    if (!site->topic)
        make_topic(site);
    for (size_t i = 1; i <= records; i++) {
        if (random_below(&site->rig->random, 4) == 0)
            send_message(site);
        else
            use_key(site, random_below(&site->rig->random, SITE_KEYS));
        if (i % 20 == 0)
            site_settle(site);
    }
    site_settle(site);
}

void site_drop_topic(struct site *site)
{
    store_append(&site->store, &(struct record){.type = RECORD_TOPIC_DELETE, .topic = site->topic});
    site->topic = 0;
    memset(site->pending, 0, sizeof(site->pending));
}

struct digest {
    struct timer_walk walk;
    struct key_visitor visitor;
    uint64_t sum;
};

static void mix(struct digest *digest, struct bytes bytes)
{
    digest->sum = files_checksum(digest->sum, 0, bytes);
}

#define MIX(digest, field) mix(digest, bytes_of(&(field), sizeof(field)))

static bool mix_timer(struct timer_walk *walk, struct timer_key key, struct bytes value)
{
    struct digest *digest = CONTAINER_OF(walk, struct digest, walk);
    MIX(digest, key);
    mix(digest, value);
    return true;
}

static bool mix_entry(struct key_visitor *visitor, struct key_entry entry)
{
    struct digest *digest = CONTAINER_OF(visitor, struct digest, visitor);
    mix(digest, entry.key);
    mix(digest, entry.value);
    MIX(digest, entry.expires_ms);
    return true;
}

uint64_t site_digest(struct site *site)
{
    struct rig *rig = site->rig;
    struct store *store = &site->store;
    struct digest digest = {.visitor.visit = mix_entry, .sum = store_end(store)};
    MIX(&digest, store->catalog.totals);
    HASH_EACH (topic, store->catalog.topics) {
        MIX(&digest, topic->queues.items[0].end_offset);
        digest.walk =
            (struct timer_walk){.topic = topic->id, .until_ms = NEVER, .visit = mix_timer};
        while (digest.walk.from.due_ms != NEVER)
            RIG_OK(rig, timers_walk(&store->dispatch.timers, &digest.walk, &rig->error));
    }
    struct key_index *index = &site->index.interface;
    /* The entry for progress, under topic 0, depends on how the log was cut into batches. */
    RIG_OK(rig, index->scan(index, BYTES("\0\0\0\1"), &digest.visitor, &rig->error));
    return digest.sum;
}
