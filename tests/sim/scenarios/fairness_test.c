/* One topic overloads the broker, and the others must not notice.
 *
 * Dispatch is slowed to 10 MB a second, which no fault excuses, so that the overload backs up
 * within a few megabytes. The checker holds the timers of the topic "orders" to the bound, and a
 * probe times the answers to sends and cancels in the topic "quiet". */
#include "proto/model/properties.h"
#include "tests/sim/engine/rig.h"

enum {
    DISPATCH_BYTES_PER_US = 10,
    BOUND_MS = 250,
    ROUND_MS = 100,
};

struct client {
    struct peer peer;
    size_t unanswered;
    char handle[256]; /* from the last answer that had one */
};

struct client_call {
    struct call call;
    struct client *client;
};

struct overload {
    struct rig rig;
    struct client flooder;
    struct client probe;
    struct buffer properties;
    struct buffer body;
    int64_t last_key;
    bool sends_only_far_timers; /* to the topic "orders", during the overload */
    uint64_t lag_bytes_max;     /* the most that dispatch has been seen behind */
};

/* Each test has a process of its own. */
static uint64_t (*step_at_full_speed)(struct sim_thread *thread);

static uint64_t step_slowly(struct sim_thread *thread)
{
    const struct sim_disk *disk = &CONTAINER_OF(thread, struct node_thread, thread)->node->disk;
    uint64_t before = disk->read_bytes;
    uint64_t wait_us = step_at_full_speed(thread);
    uint64_t busy_us = (disk->read_bytes - before) / DISPATCH_BYTES_PER_US;
    if (busy_us)
        sim_thread_stall(thread, busy_us);
    return wait_us;
}

static void take_answer(struct call *call, const struct frame *response)
{
    struct client_call *own = CONTAINER_OF(call, struct client_call, call);
    struct client *client = own->client;
    client->unanswered--;
    free(own);
    if (!response)
        return; /* the test is over */
    cr_assert_eq(response->code, RESPONSE_OK, "%.*s", BYTES_ARG(response->remark));
    struct bytes handle = frame_field(response, BYTES("recallHandle"));
    if (handle.size)
        (void)snprintf(client->handle, sizeof(client->handle), "%.*s", BYTES_ARG(handle));
}

static struct frame_writer begin_request(struct client *client, enum request_code code)
{
    struct client_call *call = NEW(struct client_call);
    *call = (struct client_call){.call.done = take_answer, .client = client};
    client->unanswered++;
    return peer_request(&client->peer, &call->call, code);
}

static void set_text(struct overload *it, const char *name, const char *value)
{
    properties_append(&it->properties, bytes_of_text(name), bytes_of_text(value));
}

static void set_number(struct overload *it, const char *name, uint64_t value)
{
    properties_append_i64(&it->properties, bytes_of_text(name), (int64_t)value);
}

static void set_new_key(struct overload *it)
{
    properties_append_i64(&it->properties, BYTES(PROPERTY_DUE_KEY), ++it->last_key);
}

/* With the properties that were set since the last one. */
static void send_message(struct overload *it, struct client *client, const char *topic,
                         size_t body_bytes)
{
    struct frame_writer writer = begin_request(client, REQUEST_SEND_V2);
    frame_add(&writer, BYTES("a"), BYTES("producers"));
    frame_add(&writer, BYTES("b"), bytes_of_text(topic));
    frame_add_i64(&writer, BYTES("e"), 0);
    frame_add(&writer, BYTES("i"), buffer_bytes(&it->properties));
    it->properties.size = 0;
    frame_begin_body(&writer);
    buffer_append(writer.out, bytes_head(buffer_bytes(&it->body), body_bytes));
    frame_end(&writer);
}

static void await_flooder(struct overload *it)
{
    SIM_AWAIT(it->rig.sim, it->flooder.unanswered == 0);
}

static struct overload *overload_create(uint64_t memory_bytes)
{
    struct overload *it = NEW(struct overload);
    it->rig = rig_create();
    it->rig.settings->memory_bytes = memory_bytes;
    it->rig.disk->cache_miss_one_in = 0;
    it->rig.world->checker.lateness_ms_max = BOUND_MS;
    memset(buffer_extend(&it->body, MIB), 'x', MIB);
    peer_init(&it->flooder.peer, it->rig.fleet);
    peer_init(&it->probe.peer, it->rig.fleet);
    node_start(it->rig.node);
    admin_create_queues(&it->rig.world->admin, "busy", 1);
    admin_create_queues(&it->rig.world->admin, "quiet", 1);
    it->rig.world->admin.has_other_topics = true;
    return it;
}

static void await_probe(struct overload *it, const char *what)
{
    uint64_t sent_us = sim_now_us(it->rig.sim);
    SIM_AWAIT(it->rig.sim, it->probe.unanswered == 0);
    uint64_t waited_ms = (sim_now_us(it->rig.sim) - sent_us) / MS_US;
    cr_assert_lt(waited_ms, BOUND_MS, "%s in another topic took %lu ms", what, waited_ms);
}

static void probe_sends_and_keys(struct overload *it)
{
    send_message(it, &it->probe, "quiet", 100);
    await_probe(it, "a plain send");

    set_new_key(it);
    uint64_t key = (uint64_t)it->last_key;
    set_number(it, PROPERTY_DELAY_MS, DAY_MS);
    send_message(it, &it->probe, "quiet", 100);
    await_probe(it, "a keyed send");
    set_number(it, PROPERTY_DUE_CANCEL, key);
    send_message(it, &it->probe, "quiet", 1);
    await_probe(it, "a cancel by key");
}

static void probe_handles(struct overload *it)
{
    set_number(it, PROPERTY_DELAY_MS, DAY_MS);
    send_message(it, &it->probe, "quiet", 100);
    await_probe(it, "a send of a far timer");
    struct frame_writer writer = begin_request(&it->probe, REQUEST_RECALL);
    frame_add(&writer, BYTES("topic"), BYTES("quiet"));
    frame_add(&writer, BYTES("recallHandle"), bytes_of_text(it->probe.handle));
    frame_end(&writer);
    await_probe(it, "a cancel by handle");
}

static void note_lag(struct overload *it)
{
    json_t *status = admin_status(&it->rig.world->admin);
    const json_t *log = json_object_get(status, "log");
    it->lag_bytes_max =
        max_u64(it->lag_bytes_max, count_of(log, "committed") - count_of(log, "dispatched"));
    json_decref(status);
}

/* `feed` may be NULL, and is called once a round. */
static void watch_others(struct overload *it, uint64_t duration_ms,
                         void (*log_sender)(struct overload *it))
{
    static const uint64_t delays_ms[] = {0, 50, 2500, 4500, 2 * HOUR_MS};
    struct sim_thread *dispatch = &it->rig.node->threads[BROKER_DISPATCH].thread;
    step_at_full_speed = dispatch->step;
    dispatch->step = step_slowly;

    for (uint64_t end_ms = sim_wall_ms(it->rig.sim) + duration_ms;
         sim_wall_ms(it->rig.sim) < end_ms; rig_run(&it->rig, ROUND_MS)) {
        if (log_sender)
            log_sender(it);
        for (size_t i = 0; i < COUNT_OF(delays_ms); i++)
            if (!it->sends_only_far_timers || delays_ms[i] > HOUR_MS)
                rig_send(&it->rig, TIMING_DELAY_MS, delays_ms[i]);
        probe_sends_and_keys(it);
        probe_handles(it);
        note_lag(it);
    }
    dispatch->step = step_at_full_speed;
}

/* The overload must have put dispatch at least `lag_bytes` behind, and less than the most that one
 * topic is allowed. */
static void overload_finish(struct overload *it, struct range lag_bytes)
{
    cr_assert(range_holds(lag_bytes, it->lag_bytes_max), "dispatch was %lu bytes behind",
              it->lag_bytes_max);
    await_flooder(it);
    admin_ask(&it->rig.world->admin, REQUEST_DELETE_TOPIC, json_pack("{ss}", "topic", "busy"));
    peer_deinit(&it->flooder.peer);
    peer_deinit(&it->probe.peer);
    buffer_deinit(&it->properties);
    buffer_deinit(&it->body);
    struct rig rig = it->rig;
    free(it);
    rig_finish(&rig);
}

static const struct range firing_lag_bytes = {24 * MIB, 32 * MIB};

static void schedule_burst(struct overload *it, size_t count, size_t body_bytes, bool keyed)
{
    uint64_t due_ms = sim_wall_ms(it->rig.sim) + MINUTE_MS;
    for (size_t i = 0; i < count; i++) {
        if (keyed)
            set_new_key(it);
        set_number(it, PROPERTY_DELIVER_MS, due_ms);
        send_message(it, &it->flooder, "busy", body_bytes);
        if (it->flooder.unanswered * body_bytes >= MIB)
            await_flooder(it);
    }
    await_flooder(it);
    world_run_until(it->rig.world, due_ms - SECOND_MS);
}

static void start_repeats(struct overload *it, size_t count, size_t body_bytes)
{
    uint64_t first_ms = sim_wall_ms(it->rig.sim) + SECOND_MS;
    for (size_t i = 0; i < count; i++) {
        set_new_key(it);
        set_number(it, PROPERTY_DELIVER_MS, first_ms);
        set_text(it, PROPERTY_DUE_EVERY, "10ms");
        send_message(it, &it->flooder, "busy", body_bytes);
    }
    await_flooder(it);
}

/* There are more of them than the overlay on the key index holds for sends. */
Test(fairness, repeats_that_fire_without_pause_hold_up_no_other_topic)
{
    struct overload *it = overload_create(16 * MIB);
    start_repeats(it, 4200, 800);
    watch_others(it, 6 * SECOND_MS, NULL);
    overload_finish(it, firing_lag_bytes);
}

Test(fairness, a_topic_that_overloads_can_still_cancel_its_own_repeats)
{
    struct overload *it = overload_create(16 * MIB);
    start_repeats(it, 100, 16 * KIB);
    watch_others(it, 2 * SECOND_MS, NULL);
    for (uint64_t key = 1; key <= 100; key++) {
        set_number(it, PROPERTY_DUE_CANCEL, key);
        send_message(it, &it->probe, "busy", 1);
    }
    await_probe(it, "cancelling all");
    overload_finish(it, firing_lag_bytes);
}

Test(fairness, other_timers_fire_while_the_backlog_of_a_burst_waits_for_a_long_checkpoint)
{
    struct overload *it = overload_create(16 * MIB);
    start_repeats(it, 100, 16 * KIB);
    sim_thread_stall(&it->rig.node->threads[BROKER_DISPATCH].thread, 4 * SECOND_US);
    rig_run(&it->rig, 2 * SECOND_MS);

    const struct sent_message *timer = rig_send(&it->rig, TIMING_DELAY_MS, 50);
    rig_run(&it->rig, 50 + BOUND_MS);

    cr_assert(timer->seen);
    note_lag(it);
    overload_finish(it, firing_lag_bytes);
}

/* They do not fit in the window, and their topic keeps changing, as one of order timeouts does. */
Test(fairness, timers_that_must_be_loaded_do_not_wait_for_the_backlog_of_another_topic)
{
    struct overload *it = overload_create(8 * MIB);
    uint64_t first_ms = sim_wall_ms(it->rig.sim) + 5 * SECOND_MS;
    it->rig.body_bytes = 8 * KIB;
    for (uint64_t i = 0; i < 400; i++)
        rig_send(&it->rig, TIMING_DELIVER_MS, first_ms + 25 * i);
    world_await_answers(it->rig.world);

    it->rig.body_bytes = 100;
    it->sends_only_far_timers = true;
    start_repeats(it, 40, 16 * KIB);
    watch_others(it, 14 * SECOND_MS, NULL);
    overload_finish(it, firing_lag_bytes);
}

Test(fairness, large_timers_that_are_due_at_once_hold_up_no_other_topic)
{
    struct overload *it = overload_create(128 * MIB);
    schedule_burst(it, 120, 512 * KIB, false);
    watch_others(it, 6 * SECOND_MS, NULL);
    overload_finish(it, (struct range){24 * MIB, 48 * MIB});
}

Test(fairness, keyed_timers_that_are_due_at_once_hold_up_no_other_topic)
{
    struct overload *it = overload_create(32 * MIB);
    schedule_burst(it, 10000, 2 * KIB, true);
    watch_others(it, 6 * SECOND_MS, NULL);
    overload_finish(it, (struct range){4 * MIB, 32 * MIB});
}

static void flood_with_large_messages(struct overload *it)
{
    while (it->flooder.unanswered < 16)
        send_message(it, &it->flooder, "busy", 256 * KIB);
}

Test(fairness, a_flood_of_sends_holds_up_no_other_topic)
{
    struct overload *it = overload_create(64 * MIB);
    watch_others(it, 3 * SECOND_MS, flood_with_large_messages);
    overload_finish(it, (struct range){4 * MIB, 10 * MIB});
}

/* It fills the overlay on the key index before it reaches any limit on bytes. */
Test(fairness, a_flood_of_keyed_sends_holds_up_no_other_topic)
{
    struct overload *it = overload_create(32 * MIB);
    sim_thread_stall(&it->rig.node->threads[BROKER_DISPATCH].thread, 2 * SECOND_US);
    for (size_t i = 0; i < 6000; i++) {
        set_new_key(it);
        set_number(it, PROPERTY_DELAY_MS, DAY_MS);
        send_message(it, &it->flooder, "busy", 1);
    }
    rig_run(&it->rig, SECOND_MS);

    probe_sends_and_keys(it);

    cr_assert_gt(it->flooder.unanswered, 1000);
    note_lag(it);
    overload_finish(it, (struct range){128 * KIB, 2 * MIB});
}
