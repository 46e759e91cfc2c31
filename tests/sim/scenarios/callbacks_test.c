/* Callbacks against a simulated endpoint, through its outages and through crashes and failovers. */
#include "base/memory.h"
#include "broker/ops/callbacks.h"
#include "tests/sim/engine/rig.h"
#include "tests/support/fakes/poster.h"

enum {
    MESSAGES_MAX = 4096,
    NODES_MAX = 3,
    CONCURRENCY = 8,
    TIMEOUT_MS = 10000,
};

/* What the endpoint knows of one message. */
struct message_log {
    uint64_t post_count;
    uint64_t failure_count; /* of those posts */
    uint64_t attempt;       /* of the latest post */
    uint64_t posted_ms;     /* the same */
    struct shown webhook_id;
    bool taken;
};

struct node_poster {
    struct sim_poster poster;
    struct endpoint *endpoint;
};

struct endpoint {
    struct rig rig;
    struct callback_config config;
    callback_config_list configs;
    struct node_poster posters[NODES_MAX];

    /* How it responds. */
    unsigned status;
    uint64_t delay_us;
    uint64_t refuse_one_in;
    uint64_t retry_after_ms;

    struct message_log messages[MESSAGES_MAX]; /* by the ledger's id */
    uint64_t post_count;
    uint64_t last_attempt_count; /* of those posts */
    uint64_t taken_count;        /* of different messages */
    size_t body_bytes_max;       /* in flight at once */
};

static struct shown header_of(const struct post *post, struct bytes name)
{
    for (struct bytes rest = post->headers; rest.size;) {
        struct bytes value = bytes_split(&rest, '\0');
        if (bytes_equal(bytes_split(&value, ':'), name))
            return bytes_show(bytes_trim(value));
    }
    return (struct shown){""};
}

/* Checks what must hold for every post, whatever the faults. */
static struct sim_response respond(struct sim_poster *poster, const struct post *post)
{
    struct endpoint *endpoint = CONTAINER_OF(poster, struct node_poster, poster)->endpoint;
    struct sim *sim = endpoint->rig.sim;
    json_t *body = json_loadb((const char *)post->body.data, post->body.size, JSON_ALLOW_NUL, NULL);
    SIM_CHECK(sim, body, "a post's body is not JSON");
    uint64_t id = strtoull(json_string_value(json_object_get(body, "id")), NULL, 10);
    uint64_t attempt = count_of(body, "attempt");
    json_decref(body);

    const struct ledger *ledger = &endpoint->rig.world->ledger;
    SIM_CHECK(sim, id < ledger->count && id < MESSAGES_MAX, "message %lu was never sent", id);
    SIM_CHECK(sim, sim_wall_ms(sim) >= ledger_due_ms(ledger, ledger->messages[id]).low,
              "message %lu is posted early", id);
    SIM_CHECK(sim, poster->post_count <= CONCURRENCY, "%zu posts at once", poster->post_count);
    struct message_log *log = &endpoint->messages[id];
    bool is_last = attempt == endpoint->config.retries + 1;
    SIM_CHECK(sim, attempt <= log->failure_count + 1,
              "message %lu is at attempt %lu after %lu failed posts", id, attempt,
              log->failure_count);
    struct shown webhook_id = header_of(post, BYTES("webhook-id"));
    SIM_CHECK(sim,
              webhook_id.text[0] &&
                  (!log->post_count || strcmp(webhook_id.text, log->webhook_id.text) == 0),
              "message %lu has changed its webhook-id", id);

    struct sim_response response = {endpoint->status, endpoint->delay_us, endpoint->retry_after_ms};
    if (response.status == 204 && one_in(&sim->random, endpoint->refuse_one_in))
        response.status = 500;
    bool in_time = response.delay_us < TIMEOUT_MS * MS_US;
    bool taken = in_time && response.status == 204;
    endpoint->post_count++;
    endpoint->last_attempt_count += is_last;
    endpoint->taken_count += taken && !log->taken;
    endpoint->body_bytes_max = max_u64(endpoint->body_bytes_max, poster->body_bytes);
    *log = (struct message_log){
        log->post_count + 1, log->failure_count + !taken, attempt, sim_wall_ms(sim),
        webhook_id,          log->taken || taken};
    return response;
}

/* No node is started. The callback reads the rig's topic. */
static struct endpoint *endpoint_create(enum fleet_mode mode, size_t node_count)
{
    struct endpoint *endpoint = NEW(struct endpoint);
    endpoint->rig = rig_create_group(mode, node_count);
    endpoint->rig.world->checker.lateness_ms_max = MINUTE_MS;
    endpoint->config = (struct callback_config){.name = "billing",
                                                .topic = "orders",
                                                .tags = "*",
                                                .timeout_ms = TIMEOUT_MS,
                                                .concurrency = CONCURRENCY,
                                                .retries = 1000,
                                                .back_off_ms = 100};
    endpoint->configs = (callback_config_list){.items = &endpoint->config, .count = 1};
    endpoint->status = 204;
    endpoint->delay_us = 500;
    for (size_t i = 0; i < node_count; i++) {
        struct sim_poster *poster = &endpoint->posters[i].poster;
        endpoint->posters[i].endpoint = endpoint;
        sim_poster_init(poster, &endpoint->rig.sim->agenda);
        poster->respond = respond;
        endpoint->rig.node[i].host.callbacks = &endpoint->configs;
        endpoint->rig.node[i].host.poster = &poster->interface;
    }
    return endpoint;
}

static void endpoint_destroy(struct endpoint *endpoint)
{
    world_destroy(endpoint->rig.world);
    free(endpoint);
}

/* Starts the nodes, and runs until `count` timers have fallen due together. */
static void start_with_burst(struct endpoint *endpoint, size_t count)
{
    struct rig *rig = &endpoint->rig;
    fleet_start(rig->fleet);
    sim_await_calm(rig->sim);
    uint64_t due_ms = sim_wall_ms(rig->sim) + 10 * SECOND_MS;
    for (size_t i = 0; i < count; i++)
        rig_send(rig, TIMING_DELIVER_MS, due_ms);
    world_await_answers(rig->world);
    cr_assert_lt(sim_wall_ms(rig->sim), due_ms);
    consumer_leave(&rig->world->consumer, rig_topic(rig));
    world_run_until(rig->world, due_ms);
}

/* Waits long enough for any message that was not acknowledged to come again. */
static void expect_each_posted_once_as_attempt_1(struct endpoint *endpoint, size_t count)
{
    SIM_AWAIT(endpoint->rig.sim, endpoint->taken_count == count);
    rig_run(&endpoint->rig, MINUTE_MS);
    cr_assert_eq(endpoint->post_count, count);
    for (size_t id = 0; id < count; id++)
        cr_assert_eq(endpoint->messages[id].attempt, 1, "message %zu", id);
}

Test(callbacks, do_not_wait_for_a_commit_between_posts)
{
    struct endpoint *endpoint = endpoint_create(FLEET_ALONE, 1);
    start_with_burst(endpoint, 4000);
    endpoint->rig.node->disk_delay_us = 20 * MS_US;

    /* Eight posts for each commit of several milliseconds would take seconds. */
    rig_run(&endpoint->rig, 700);

    cr_assert_eq(endpoint->taken_count, 4000);
    expect_each_posted_once_as_attempt_1(endpoint, 4000);
    endpoint_destroy(endpoint);
    sim_check_leaks();
}

Test(callbacks, give_back_what_they_popped_ahead_when_the_endpoint_slows_down)
{
    struct endpoint *endpoint = endpoint_create(FLEET_ALONE, 1);
    start_with_burst(endpoint, 1000);
    SIM_AWAIT(endpoint->rig.sim, endpoint->taken_count >= 500);

    endpoint->delay_us = (TIMEOUT_MS - 100) * MS_US;
    rig_run(&endpoint->rig, MINUTE_MS);
    endpoint->delay_us = 500;

    expect_each_posted_once_as_attempt_1(endpoint, 1000);
    endpoint_destroy(endpoint);
}

Test(callbacks, give_back_what_they_popped_ahead_at_a_clean_stop)
{
    struct endpoint *endpoint = endpoint_create(FLEET_ALONE, 1);
    start_with_burst(endpoint, 1000);
    SIM_AWAIT(endpoint->rig.sim, endpoint->taken_count >= 500);

    rig_end(&endpoint->rig, ENDING_CLEAN);
    node_start(endpoint->rig.node);
    rig_run(&endpoint->rig, 2 * SECOND_MS);

    cr_assert_eq(endpoint->taken_count, 1000);
    expect_each_posted_once_as_attempt_1(endpoint, 1000);
    endpoint_destroy(endpoint);
}

/* Each crash falls while many messages are popped ahead. */
static void check_crashes_use_up_no_retry(enum fleet_mode mode, size_t node_count, uint64_t retries)
{
    struct endpoint *endpoint = endpoint_create(mode, node_count);
    struct rig *rig = &endpoint->rig;
    endpoint->config.retries = retries;
    start_with_burst(endpoint, 600);

    SIM_AWAIT(rig->sim, endpoint->taken_count >= 250);
    node_end(fleet_await_master(rig->fleet), ENDING_CRASH, SECOND_US);
    SIM_AWAIT(rig->sim, endpoint->taken_count >= 500);
    node_end(fleet_await_master(rig->fleet), ENDING_POWER_CUT, SECOND_US);
    rig_run(rig, MINUTE_MS);

    cr_assert_eq(endpoint->taken_count, 600, "%lu are taken", endpoint->taken_count);
    for (size_t id = 0; id < 600; id++)
        cr_assert_eq(endpoint->messages[id].attempt, 1, "message %zu", id);
    endpoint_destroy(endpoint);
}

Test(callbacks, use_up_no_retry_of_a_message_that_a_crash_kept_from_its_post)
{
    check_crashes_use_up_no_retry(FLEET_ALONE, 1, 0);
    check_crashes_use_up_no_retry(FLEET_ALONE, 1, 5);
    check_crashes_use_up_no_retry(FLEET_ETCD, 3, 1);
}

Test(callbacks, repeat_a_last_attempt_that_a_crash_cut_short_and_then_give_up)
{
    struct endpoint *endpoint = endpoint_create(FLEET_ALONE, 1);
    endpoint->config.retries = 2;
    endpoint->status = 500;
    start_with_burst(endpoint, 1);

    SIM_AWAIT(endpoint->rig.sim, endpoint->last_attempt_count == 1);
    node_end(endpoint->rig.node, ENDING_POWER_CUT, MS_US);
    rig_run(&endpoint->rig, 2 * MINUTE_MS);

    cr_assert_eq(endpoint->post_count, 4);
    cr_assert_eq(endpoint->last_attempt_count, 2);
    endpoint_destroy(endpoint);
}

Test(callbacks, keep_bodies_in_flight_within_a_sixteenth_of_memory)
{
    struct endpoint *endpoint = endpoint_create(FLEET_ALONE, 1);
    endpoint->rig.settings->memory_bytes = 8 * MIB;
    endpoint->rig.body_bytes = 200 * KIB;
    endpoint->delay_us = SECOND_US;
    start_with_burst(endpoint, 12);

    expect_each_posted_once_as_attempt_1(endpoint, 12);
    /* The post that passes the limit is the last, and Base64 makes it a third larger. */
    cr_assert_leq(endpoint->body_bytes_max, 8 * MIB / 16 + 270 * KIB);
    endpoint_destroy(endpoint);
}

Test(callbacks, try_an_endpoint_that_is_down_every_5_s_and_use_up_no_retry)
{
    struct endpoint *endpoint = endpoint_create(FLEET_ALONE, 1);
    endpoint->config.retries = 0;
    endpoint->status = 0;
    start_with_burst(endpoint, 50);
    rig_run(&endpoint->rig, MINUTE_MS);

    uint64_t before = endpoint->post_count;
    rig_run(&endpoint->rig, 100 * SECOND_MS);
    cr_assert(range_holds((struct range){19, 20}, endpoint->post_count - before), "%lu posts",
              endpoint->post_count - before);

    endpoint->status = 204;
    SIM_AWAIT(endpoint->rig.sim, endpoint->taken_count == 50);
    endpoint_destroy(endpoint);
}

Test(callbacks, keep_to_their_rate_and_give_nothing_back)
{
    for (uint64_t rate = 1; rate <= 100; rate *= 10) {
        struct endpoint *endpoint = endpoint_create(FLEET_ALONE, 1);
        endpoint->config.rate = rate;
        start_with_burst(endpoint, 8 * rate);

        for (uint64_t second = 1; second <= 7; second++) {
            rig_run(&endpoint->rig, SECOND_MS);
            struct range allowed = {second * rate - rate / 10, second * rate + rate / 10 + 1};
            cr_assert(range_holds(allowed, endpoint->post_count), "%lu posts in %lu s at %lu/s",
                      endpoint->post_count, second, rate);
        }
        expect_each_posted_once_as_attempt_1(endpoint, 8 * rate);
        endpoint_destroy(endpoint);
    }
}

Test(callbacks, post_nothing_for_as_long_as_retry_after_asks)
{
    struct endpoint *endpoint = endpoint_create(FLEET_ALONE, 1);
    endpoint->status = 429;
    endpoint->retry_after_ms = MINUTE_MS;
    start_with_burst(endpoint, 50);

    rig_run(&endpoint->rig, MINUTE_MS - SECOND_MS);
    cr_assert(range_holds((struct range){1, CONCURRENCY}, endpoint->post_count));

    endpoint->status = 204;
    rig_run(&endpoint->rig, 3 * SECOND_MS);
    cr_assert_eq(endpoint->taken_count, 50);
    endpoint_destroy(endpoint);
}

Test(callbacks, spread_the_retries_of_messages_that_failed_together)
{
    struct endpoint *endpoint = endpoint_create(FLEET_ALONE, 1);
    endpoint->config.back_off_ms = 40 * SECOND_MS;
    endpoint->status = 500;
    start_with_burst(endpoint, 100);
    uint64_t failed_ms = sim_wall_ms(endpoint->rig.sim);
    SIM_AWAIT(endpoint->rig.sim, endpoint->post_count == 200);

    size_t early_count = 0;
    for (size_t id = 0; id < 100; id++) {
        uint64_t waited_ms = endpoint->messages[id].posted_ms - failed_ms;
        cr_assert(range_holds((struct range){40 * SECOND_MS, 51 * SECOND_MS}, waited_ms));
        early_count += waited_ms < 45 * SECOND_MS;
    }
    cr_assert(range_holds((struct range){30, 70}, early_count), "%zu are early", early_count);
    endpoint_destroy(endpoint);
}

/* ---- Callbacks that requests make ---- */

static void take_change(const struct op_caller *caller, const void *result, uint64_t wait_position)
{
    (void)caller, (void)result, (void)wait_position;
}

static void refuse_change(const struct op_caller *caller, const struct op_refusal *refusal,
                          uint64_t wait_position)
{
    (void)caller, (void)wait_position;
    cr_assert_fail("%s", error_line(refusal->error).text);
}

/* Takes `keys`. It does not wait for the commit, so a fault may undo the change. */
static void request_change(struct endpoint *endpoint, enum callback_change change, json_t *keys)
{
    static const struct op_front_end front_end = {.refuse = refuse_change};
    struct set_callback_request request = {
        {.op = OP_SET_CALLBACK, .group = BYTES("billing")}, change, .keys = keys};
    for (enum op_progress progress = OP_RETRY; progress == OP_RETRY; rig_run(&endpoint->rig, 1)) {
        struct node *master = fleet_await_master(endpoint->rig.fleet);
        struct op_session session = {.front_end = &front_end};
        struct op_caller caller = {&session, .principal.knows_secret = true, .encode = take_change};
        op_session_open(broker_ops(master->broker), &session);
        progress = ops_call(broker_ops(master->broker), &caller, &request.head);
        op_session_close(broker_ops(master->broker), &session);
        sim_thread_wake(&master->threads[BROKER_LOOP].thread);
    }
    json_decref(keys);
}

/* Before the nodes start: leaves the callback to make_by_request. */
static void empty_the_file(struct endpoint *endpoint)
{
    endpoint->configs.count = 0;
    for (size_t i = 0; i < NODES_MAX && endpoint->posters[i].endpoint; i++)
        strcpy(endpoint->rig.node[i].settings.callback_hosts, "billing.test");
}

/* The secret is given, since one that is generated would not follow from the seed. */
static void make_by_request(struct endpoint *endpoint)
{
    request_change(endpoint, CALLBACK_PUT,
                   json_pack("{sssssssiss}", "topic", "orders", "url", "http://billing.test/",
                             "secret", "known to the endpoint", "retries", 1000, "backOff",
                             "100ms"));
    rig_run(&endpoint->rig, SECOND_MS);
}

static void change_at_random(struct endpoint *endpoint)
{
    struct random *random = &endpoint->rig.sim->random;
    request_change(endpoint, CALLBACK_PATCH,
                   json_pack("{sbsIsI}", "paused", one_in(random, 4), "concurrency",
                             (json_int_t)between(random, 1, CONCURRENCY), "rate",
                             (json_int_t)(one_in(random, 2) ? 0 : between(random, 100, 5000))));
}

Test(callbacks, post_each_message_once_while_their_settings_change)
{
    struct endpoint *endpoint = endpoint_create(FLEET_ALONE, 1);
    empty_the_file(endpoint);
    endpoint->delay_us = 20 * MS_US;
    start_with_burst(endpoint, 1000);
    make_by_request(endpoint);

    for (int round = 0; round < 40; round++) {
        change_at_random(endpoint);
        sim_run(endpoint->rig.sim, any_scale(&endpoint->rig.sim->random, 100 * MS_US));
    }
    request_change(endpoint, CALLBACK_PATCH, json_pack("{sb}", "paused", true));
    uint64_t before = endpoint->post_count;
    rig_run(&endpoint->rig, MINUTE_MS);
    cr_assert_eq(endpoint->post_count, before);
    cr_assert_lt(before, 1000);

    request_change(endpoint, CALLBACK_PATCH, json_pack("{sb}", "paused", false));
    expect_each_posted_once_as_attempt_1(endpoint, 1000);
    endpoint_destroy(endpoint);
    sim_check_leaks();
}

/* ---- Faults ---- */

static void cause_fault(struct endpoint *endpoint)
{
    static const unsigned statuses[] = {204, 204, 204, 503, 0};
    static const uint64_t delays_us[] = {200, 200, 50 * MS_US, 4 * SECOND_US, 60 * SECOND_US};
    static const enum ending endings[] = {ENDING_CLEAN, ENDING_CRASH, ENDING_POWER_CUT};
    struct fleet *fleet = endpoint->rig.fleet;
    struct random *random = &fleet->sim->random;
    struct node *master = fleet_pick(fleet, node_serving);
    uint64_t duration_us = between(random, MS_US, 20 * SECOND_US);
    uint64_t choice = between(random, 0, 4);
    if (choice < 2 || !master) {
        endpoint->status = ONE_OF(random, statuses);
        endpoint->delay_us = ONE_OF(random, delays_us);
    } else if (choice == 2 && fleet->mode == FLEET_ETCD) {
        fleet_isolate(fleet, master, duration_us);
    } else {
        node_end(master, ONE_OF(random, endings), duration_us);
    }
}

static void run_with_faults(enum fleet_mode mode, size_t node_count, uint64_t seed)
{
    struct endpoint *endpoint = endpoint_create(mode, node_count);
    struct rig *rig = &endpoint->rig;
    rig->sim->seed = seed;
    rig->sim->random = (struct random){seed};
    endpoint->refuse_one_in = 10;
    bool by_request = seed % 2;
    if (by_request)
        empty_the_file(endpoint);
    start_with_burst(endpoint, 40);
    if (by_request)
        make_by_request(endpoint);

    for (int round = 0; round < 8; round++) {
        for (int i = 0; i < 30; i++)
            rig_send(rig, TIMING_DELAY_MS, between(&rig->sim->random, 1, 50));
        world_await_answers(rig->world);
        if (by_request)
            change_at_random(endpoint);
        sim_run(rig->sim, any_scale(&rig->sim->random, 60 * MS_US));
        cause_fault(endpoint);
        sim_run(rig->sim, any_scale(&rig->sim->random, 10 * SECOND_US));
    }

    endpoint->status = 204;
    endpoint->delay_us = 500;
    sim_await_calm(rig->sim);
    if (by_request)
        request_change(endpoint, CALLBACK_PATCH, json_pack("{sb}", "paused", false));
    const struct ledger *ledger = &rig->world->ledger;
    for (size_t id = 0; id < ledger->count; id++)
        if (ledger->messages[id]->fate == FATE_ACCEPTED)
            SIM_AWAIT(rig->sim, endpoint->messages[id].taken);
    endpoint_destroy(endpoint);
}

Test(callbacks, deliver_every_message_through_outages_and_crashes)
{
    for (uint64_t seed = 1; seed <= 10; seed++)
        run_with_faults(FLEET_ALONE, 1, seed);
    sim_check_leaks();
}

Test(callbacks, deliver_every_message_through_outages_and_failovers)
{
    for (uint64_t seed = 1; seed <= 6; seed++)
        run_with_faults(FLEET_ETCD, 3, seed);
    sim_check_leaks();
}
