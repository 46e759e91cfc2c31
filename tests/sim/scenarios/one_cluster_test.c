/* Several broker groups as one, seen over HTTP: gathered answers, and the settings that they share.
 * The faults are drawn from a seed. */
#include "tests/sim/engine/broker_catalog.h"
#include "tests/sim/engine/rig.h"
#include "tests/sim/workloads/http_client.h"

#define TOPIC    "/v1/topics/web"
#define CONSUMER TOPIC "/groups/readers"
#define GROUP    "/v1/groups/readers"
#define HOOK     "/v1/callbacks/hook"

enum {
    GROUP_COUNT = 3,
    SEED_COUNT = 3,
    TIMER_COUNT = 24,
};

/* Each broker group has one node. */
struct groups {
    struct world *world;
    struct sim *sim;
    struct fleet others[GROUP_COUNT - 1];
    struct node *nodes[GROUP_COUNT];
    json_t *answer; /* the latest */
};

static long ask(struct groups *groups, struct node *node, const char *line, const char *body)
{
    struct http_client client = http_connect(node);
    http_send(&client, line, body);
    SIM_AWAIT(groups->sim, http_take_response(&client));
    const char *text = (const char *)client.response.data;
    long status = strtol(text + strlen("HTTP/1.1 "), NULL, 10);
    json_decref(groups->answer);
    groups->answer = json_loads(strstr(text, "\r\n\r\n"), 0, NULL);
    NODE_NOTE(node, "%s %s: %s", line, body, strstr(text, "\r\n\r\n") + 4);
    http_disconnect(&client);
    return status;
}

static const char *text_in(const json_t *object, const char *member)
{
    const char *text = json_string_value(json_object_get(object, member));
    return text ? text : "";
}

static void ask_ok(struct groups *groups, struct node *node, const char *line, const char *body)
{
    long status = ask(groups, node, line, body);
    cr_assert_lt(status, 300, "%s: %ld %s", line, status, text_in(groups->answer, "message"));
}

static const struct catalog *catalog_of(const struct node *node)
{
    return broker_catalog(node->broker);
}

static struct node *any_node(struct groups *groups, const struct node *but)
{
    for (;;) {
        struct node *node = groups->nodes[random_below(&groups->sim->random, GROUP_COUNT)];
        if (node != but)
            return node;
    }
}

static void settle(struct groups *groups)
{
    for (size_t i = 0; i < GROUP_COUNT; i++)
        if (!groups->nodes[i]->broker)
            node_start(groups->nodes[i]);
    sim_disturb(groups->sim, 0);
    sim_await_calm(groups->sim);
}

/* The nodes are not started. */
static void groups_init(struct groups *groups, uint64_t seed)
{
    static const struct http_host http = {.listener = SIM_NET_HTTP_LISTENER};
    struct world *world = world_create(seed, FLEET_ETCD, 1);
    *groups = (struct groups){world, &world->sim, .nodes = {world->fleet.nodes.items}};
    for (size_t i = 1; i < GROUP_COUNT; i++) {
        fleet_init_beside(&groups->others[i - 1], &world->fleet, 1);
        groups->nodes[i] = groups->others[i - 1].nodes.items;
    }
    for (size_t i = 0; i < GROUP_COUNT; i++) {
        struct settings *settings = &groups->nodes[i]->settings;
        groups->nodes[i]->host.http = &http;
        settings->http_port = 9877;
        settings->min_in_sync = 1;
        settings->disk_reserve_bytes = MIB;
        (void)snprintf(settings->broker_name, sizeof(settings->broker_name), "group-%zu", i);
        node_allow_callbacks(groups->nodes[i], "service");
    }
}

static void groups_start(struct groups *groups)
{
    settle(groups);
    ask_ok(groups, groups->nodes[0], "PUT " TOPIC, "{\"queues\":1}");
}

static void groups_deinit(struct groups *groups)
{
    for (size_t i = 0; i < GROUP_COUNT; i++)
        if (groups->nodes[i]->broker)
            node_end(groups->nodes[i], ENDING_CRASH, NEVER);
    for (size_t i = 1; i < GROUP_COUNT; i++)
        fleet_deinit(&groups->others[i - 1]);
    json_decref(groups->answer);
    world_destroy(groups->world);
}

/* A clean stop leaves a checkpoint, and the others leave only the log. */
static void take_down(struct groups *groups, struct node *node)
{
    node_end(node, (enum ending)random_below(&groups->sim->random, ENDING_POWER_CUT + 1), NEVER);
    SIM_AWAIT(groups->sim, !node->broker);
}

/* ---- Settings ---- */

struct wanted {
    uint64_t rate;
    uint64_t queues;
    uint64_t retries;
    bool is_paused;
    bool has_hook;
};

static void expect_settings(struct groups *groups, struct wanted wanted)
{
    const struct group *first_hook = NULL;
    for (size_t i = 0; i < GROUP_COUNT; i++) {
        const struct catalog *catalog = catalog_of(groups->nodes[i]);
        const struct topic *topic = catalog_topic_named(catalog, BYTES("web"));
        const struct group *group = catalog_group(catalog, BYTES("readers"));
        const struct group *hook = catalog_group(catalog, BYTES("hook"));
        cr_assert_eq(topic->controls.rate, wanted.rate);
        cr_assert_eq(topic->controls.paused, wanted.is_paused);
        cr_assert_eq(topic->config.write_queues, wanted.queues);
        cr_assert_eq(group ? group->settings.retries_max : 16, wanted.retries);
        cr_assert_eq(hook != NULL, wanted.has_hook);
        first_hook = i ? first_hook : hook;
        cr_assert(!hook ||
                  (hook->callback.size && bytes_equal(hook->callback, first_hook->callback)));
    }
}

/* The broker groups that are up make it, whatever the answer. */
static void change_a_setting(struct groups *groups, struct node *node, struct wanted *wanted)
{
    struct random *random = &groups->sim->random;
    uint64_t number = between(random, 1, 8);
    char body[256] = "";
    const char *line = "PATCH " TOPIC;
    switch (random_below(random, 7)) {
    case 0:
        (void)snprintf(body, sizeof(body), "{\"rate\":%lu}", wanted->rate = number - 1);
        break;
    case 1:
        wanted->is_paused = !wanted->is_paused;
        (void)snprintf(body, sizeof(body), "{\"paused\":%s}", wanted->is_paused ? "true" : "false");
        break;
    case 2:
        line = "PUT " TOPIC;
        (void)snprintf(body, sizeof(body), "{\"queues\":%lu}", wanted->queues += 1);
        break;
    case 3:
        line = "PATCH " GROUP;
        (void)snprintf(body, sizeof(body), "{\"retries\":%lu}", wanted->retries = number);
        break;
    case 4:
        line = "DELETE " GROUP;
        wanted->retries = 16;
        break;
    default:
        wanted->has_hook = !wanted->has_hook || one_in(random, 3);
        line = wanted->has_hook ? "PUT " HOOK : "DELETE " HOOK;
        if (wanted->has_hook)
            (void)snprintf(body, sizeof(body),
                           "{\"topic\":\"web\",\"url\":\"http://service/\",\"paused\":true,"
                           "\"secret\":\"known to the service\",\"retries\":%lu}",
                           number);
    }
    long status = ask(groups, node, line, body);
    cr_assert(status < 300 || status == 504, "%s: %s", line, text_in(groups->answer, "message"));
}

/* The group that has missed changes comes back while another is away, and makes some of its own. */
Test(one_cluster, settings_that_a_group_has_missed_reach_it)
{
    for (uint64_t seed = 1; seed <= SEED_COUNT; seed++) {
        struct groups groups;
        struct wanted wanted = {.queues = 1, .retries = 16};
        groups_init(&groups, seed);
        groups_start(&groups);
        for (int round = 0; round < 4; round++) {
            struct node *away = any_node(&groups, NULL);
            for (int turn = 0; turn < 2; turn++, away = any_node(&groups, away)) {
                take_down(&groups, away);
                sim_run(groups.sim, 5 * SECOND_US);
                for (int i = 0; i < 2; i++)
                    change_a_setting(&groups, any_node(&groups, away), &wanted);
                node_start(away);
            }
            settle(&groups);
            expect_settings(&groups, wanted);
        }
        groups_deinit(&groups);
    }
    sim_check_leaks();
}

Test(one_cluster, a_change_on_the_main_port_spreads_but_the_deletion_of_a_topic_does_not)
{
    struct groups groups;
    groups_init(&groups, 1);
    groups_start(&groups);
    struct admin *admin = &groups.world->admin;

    admin_ask(admin, REQUEST_DUE_TOPIC_CONTROL,
              json_pack("{ssss}", "topic", "web", "paused", "true"));
    admin_create_queues(admin, "web", 3);
    sim_run(groups.sim, 2 * SECOND_US);
    expect_settings(&groups, (struct wanted){.queues = 3, .retries = 16, .is_paused = true});

    admin_ask(admin, REQUEST_DELETE_TOPIC, json_pack("{ss}", "topic", "web"));
    take_down(&groups, groups.nodes[0]);
    settle(&groups);
    cr_assert_null(catalog_topic_named(catalog_of(groups.nodes[0]), BYTES("web")));
    const struct topic *kept = catalog_topic_named(catalog_of(groups.nodes[1]), BYTES("web"));
    cr_assert(kept && kept->controls.paused);
    groups_deinit(&groups);
}

Test(one_cluster, a_callback_that_is_made_anew_is_not_deleted_by_its_old_deletion)
{
    static const char *const hook =
        "{\"topic\":\"web\",\"url\":\"http://service/\",\"paused\":true}";
    struct groups groups;
    groups_init(&groups, 1);
    groups_start(&groups);
    ask_ok(&groups, groups.nodes[0], "PUT " HOOK, hook);
    ask_ok(&groups, groups.nodes[0], "DELETE " HOOK, "");
    sim_run(groups.sim, 5 * MS_US);
    ask_ok(&groups, groups.nodes[0], "PUT " HOOK, hook);
    uint32_t ids[GROUP_COUNT];
    for (size_t i = 0; i < GROUP_COUNT; i++)
        ids[i] = catalog_of(groups.nodes[i])->last_group_id;

    settle(&groups);

    expect_settings(&groups, (struct wanted){.queues = 1, .retries = 16, .has_hook = true});
    for (size_t i = 0; i < GROUP_COUNT; i++)
        cr_assert_eq(catalog_of(groups.nodes[i])->last_group_id, ids[i]);
    groups_deinit(&groups);
}

/* ---- Gathered answers ---- */

/* Timer N has the key N, and is the Nth to fall due. */
static void schedule(struct groups *groups, uint64_t first_due_ms)
{
    for (size_t i = 0; i < TIMER_COUNT; i++) {
        char line[64];
        char body[64];
        (void)snprintf(line, sizeof(line), "PUT " TOPIC "/timers/%zu", i);
        (void)snprintf(body, sizeof(body), "{\"dueMs\":%lu,\"body\":\"%zu\"}", first_due_ms + i, i);
        ask_ok(groups, any_node(groups, NULL), line, body);
    }
}

static bool is_partial(const struct groups *groups)
{
    return json_is_true(json_object_get(groups->answer, "partial"));
}

/* Each page is asked of another node. Returns whether any was partial. */
static bool list_timers(struct groups *groups, const struct node *away, size_t *count)
{
    char cursor[256] = "";
    bool any_partial = false;
    long last = -1;
    *count = 0;
    do {
        char line[384];
        (void)snprintf(line, sizeof(line), "GET " TOPIC "/timers?limit=%lu%s%s",
                       between(&groups->sim->random, 1, 9), cursor[0] ? "&cursor=" : "", cursor);
        ask_ok(groups, any_node(groups, away), line, "");
        const json_t *timers = json_object_get(groups->answer, "timers");
        for (size_t i = 0; i < json_array_size(timers); i++, ++*count) {
            long key = strtol(text_in(json_array_get(timers, i), "key"), NULL, 10);
            cr_assert_gt(key, last);
            last = key;
        }
        any_partial |= is_partial(groups);
        (void)snprintf(cursor, sizeof(cursor), "%s", text_in(groups->answer, "cursor"));
    } while (cursor[0]);
    return any_partial;
}

Test(one_cluster, a_list_or_a_count_is_whole_or_says_that_it_is_not)
{
    for (uint64_t seed = 1; seed <= SEED_COUNT; seed++) {
        struct groups groups;
        groups_init(&groups, seed);
        groups_start(&groups);
        schedule(&groups, sim_wall_ms(groups.sim) + DAY_MS);
        for (int round = 0; round < 4; round++) {
            struct node *away = round % 2 ? any_node(&groups, NULL) : NULL;
            size_t expected = TIMER_COUNT;
            if (away) {
                expected -= timer_counts_pending(&catalog_of(away)->client_totals);
                take_down(&groups, away);
            }
            size_t listed;
            cr_assert_eq(list_timers(&groups, away, &listed), away != NULL);
            cr_assert_eq(listed, expected);
            ask_ok(&groups, any_node(&groups, away), "GET /v1/counts?topic=web", "");
            const json_t *counts = json_object_get(groups.answer, "counts");
            cr_assert_eq((size_t)json_integer_value(json_array_get(counts, 0)), expected);
            cr_assert_eq(is_partial(&groups), away != NULL);
            settle(&groups);
        }
        groups_deinit(&groups);
    }
    sim_check_leaks();
}

/* Acknowledges what it gets, and returns how many those were. */
static size_t receive(struct groups *groups, bool received[TIMER_COUNT])
{
    size_t count_max = between(&groups->sim->random, 1, 3);
    char text[256];
    (void)snprintf(text, sizeof(text), "{\"max\":%zu,\"wait\":\"20s\",\"invisible\":\"1h\"}",
                   count_max);
    ask_ok(groups, any_node(groups, NULL), "POST " CONSUMER "/receive", text);
    json_t *messages = json_incref(json_object_get(groups->answer, "messages"));
    size_t count = json_array_size(messages);
    cr_assert(count >= 1 && count <= count_max, "%zu of at most %zu", count, count_max);
    for (size_t i = 0; i < count; i++) {
        const json_t *message = json_array_get(messages, i);
        long number = strtol(text_in(message, "body"), NULL, 10);
        cr_assert_not(received[number]);
        cr_assert_eq(count_of(message, "attempt"), 1);
        received[number] = true;
        (void)snprintf(text, sizeof(text), "DELETE " CONSUMER "/receipts/%s",
                       text_in(message, "receipt"));
        ask_ok(groups, any_node(groups, NULL), text, "");
    }
    json_decref(messages);
    return count;
}

/* All broker groups fire while the first receive waits at each, so it has a surplus. */
Test(one_cluster, a_worker_gets_each_message_once_and_no_retry_is_used_up)
{
    for (uint64_t seed = 1; seed <= SEED_COUNT; seed++) {
        struct groups groups;
        bool received[TIMER_COUNT] = {0};
        groups_init(&groups, seed);
        groups_start(&groups);
        schedule(&groups, sim_wall_ms(groups.sim) + 5 * SECOND_MS);
        for (size_t count = 0; count < TIMER_COUNT;)
            count += receive(&groups, received);
        groups_deinit(&groups);
    }
    sim_check_leaks();
}

Test(one_cluster, a_group_that_lacks_the_consumer_group_hides_no_messages_of_the_others)
{
    struct groups groups;
    groups_init(&groups, 1);
    groups.nodes[1]->settings.auto_create_groups = CHOICE_NO;
    groups_start(&groups);
    for (int i = 0; i < GROUP_COUNT; i++) {
        ask_ok(&groups, groups.nodes[0], "POST " TOPIC "/messages", "{\"body\":\"x\"}");
        ask_ok(&groups, groups.nodes[0], "POST " CONSUMER "/receive", "{}");
        cr_assert_eq(json_array_size(json_object_get(groups.answer, "messages")), 1);
    }
    groups_deinit(&groups);
}
