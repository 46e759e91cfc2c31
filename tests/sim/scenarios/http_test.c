/* The HTTP port: order, commits and deadlines, over streams that arrive in arbitrary pieces. */
#include "tests/sim/engine/rig.h"
#include "tests/sim/workloads/http_client.h"

#define TOPIC "/v1/topics/web"

static struct rig http_rig(enum fleet_mode mode, size_t node_count)
{
    static const struct http_host http = {.listener = SIM_NET_HTTP_LISTENER};
    struct rig rig = rig_create_group(mode, node_count);
    ARRAY_EACH (node, &rig.fleet->nodes) {
        node->host.http = &http;
        node->settings.http_port = 9877;
        node->settings.min_in_sync = node_count;
    }
    fleet_start(rig.fleet);
    sim_await_calm(rig.sim);
    rig.node = fleet_await_master(rig.fleet);
    return rig;
}

static void finish(struct rig *rig)
{
    world_destroy(rig->world);
    sim_check_leaks();
}

/* Returns how many milliseconds the response took. */
static uint64_t expect(struct http_client *client, long status, const char *part)
{
    uint64_t from_us = sim_now_us(client->sim);
    SIM_AWAIT(client->sim, http_take_response(client));
    const char *text = (const char *)client->response.data;
    cr_assert_eq(strtol(text + strlen("HTTP/1.1 "), NULL, 10), status, "%s", text);
    cr_assert(strstr(text, part), "%s", text);
    return (sim_now_us(client->sim) - from_us) / MS_US;
}

static uint64_t expect_end(struct http_client *client)
{
    uint64_t from_us = sim_now_us(client->sim);
    SIM_AWAIT(client->sim, http_take_response(client) || client->ended);
    cr_assert(client->ended, "%s", (const char *)client->response.data);
    return (sim_now_us(client->sim) - from_us) / MS_US;
}

Test(http, pipelined_requests_are_answered_in_order)
{
    struct rig rig = http_rig(FLEET_ALONE, 1);
    for (int round = 0; round < 20; round++) {
        struct http_client client = http_connect(rig.node);
        http_send(&client, "PUT " TOPIC "/timers/k", "{\"delay\":\"1h\",\"body\":\"first\"}");
        http_send(&client, "POST /nowhere", "{\"body\":\"skipped\"}");
        http_send(&client, "GET " TOPIC "/timers/k", "");
        http_send_text(&client,
                       "PUT " TOPIC "/timers/k HTTP/1.1\r\nContent-Type: application/json\r\n"
                       "Transfer-Encoding: chunked\r\n\r\ne\r\n{\"delay\":\"1h\",\r\n"
                       "10;x=y\r\n\"body\":\"second\"}\r\n0\r\nOrigin: a trailer\r\n\r\n");
        http_send(&client, "GET /metrics", "");
        http_send(&client, "GET " TOPIC "/timers/k", "");
        http_send(&client, "DELETE " TOPIC "/timers/k", "");
        http_send_text(&client, "GET /health HTTP/1.0\r\n\r\n");

        expect(&client, 200, "\"handle\"");
        expect(&client, 404, "/nowhere");
        expect(&client, 200, "first");
        expect(&client, 200, "\"handle\"");
        expect(&client, 200, "duemq_topic_timers_pending{topic=\"web\"} 1");
        expect(&client, 200, "second");
        expect(&client, 204, "");
        expect(&client, 200, "ok");
        cr_assert_lt(expect_end(&client), 100);
        http_disconnect(&client);
    }
    finish(&rig);
}

Test(http, a_timer_that_was_acknowledged_survives_a_power_cut)
{
    struct rig rig = http_rig(FLEET_ALONE, 1);
    rig.node->disk_delay_us = 50 * MS_US;
    for (int round = 0; round < 10; round++) {
        char body[64];
        (void)snprintf(body, sizeof(body), "{\"delay\":\"1d\",\"tag\":\"round %d\"}", round);
        struct http_client client = http_connect(rig.node);
        http_send(&client, "PUT " TOPIC "/timers/k", body);
        expect(&client, 200, "");
        rig_end(&rig, ENDING_POWER_CUT);
        http_disconnect(&client);

        node_start(rig.node);
        client = http_connect(rig.node);
        http_send(&client, "GET " TOPIC "/timers/k", "");
        (void)snprintf(body, sizeof(body), "round %d", round);
        expect(&client, 200, body);
        http_disconnect(&client);
    }
    finish(&rig);
}

Test(http, an_answer_that_is_not_committed_in_ten_seconds_becomes_504_and_is_never_sent)
{
    struct rig rig = http_rig(FLEET_MANUAL, 2);
    struct http_client client = http_connect(rig.node);
    struct http_client monitor = http_connect(rig.node);
    http_send(&client, "PUT " TOPIC, "");
    expect(&client, 204, "");

    node_pause(&rig.fleet->nodes.items[1], 20 * SECOND_US);
    http_send(&client, "PUT " TOPIC "/timers/k", "{\"delay\":\"1h\"}");
    rig_run(&rig, 10);
    http_send(&monitor, "GET /metrics", "");
    uint64_t waited_ms = expect(&monitor, 200, "duemq_commit_lag_bytes");
    cr_assert_leq(waited_ms, 4100);
    waited_ms += expect(&client, 504, "no_answer");
    cr_assert(waited_ms > 9900 && waited_ms < 10100, "%lu", waited_ms);
    http_send(&monitor, "GET /health/master", "");
    expect(&monitor, 503, "not taking sends");

    rig_run(&rig, 15 * SECOND_MS);
    http_send(&client, "GET " TOPIC "/timers/k", "");
    expect(&client, 200, "\"bodyBytes\"");
    http_disconnect(&client);
    http_disconnect(&monitor);
    finish(&rig);
}

Test(http, a_slave_passes_a_request_to_its_master)
{
    struct rig rig = http_rig(FLEET_MANUAL, 2);
    struct http_client client = http_connect(&rig.fleet->nodes.items[1]);
    http_send(&client, "POST " TOPIC "/messages", "{}");
    cr_assert_lt(expect(&client, 200, "\"id\""), 200);
    http_disconnect(&client);
    finish(&rig);
}

Test(http, a_client_that_stalls_is_closed_at_its_deadline)
{
    static const struct {
        const char *text;
        uint64_t deadline_s;
    } stalls[] = {
        {"", 5},
        {"GET /v1/status HTTP/1.1\r\n", 5},
        {"GET /v1/status HTTP/1.1\r\nContent-Length: 2\r\n\r\n{", 30},
    };
    struct rig rig = http_rig(FLEET_ALONE, 1);
    for (size_t i = 0; i < COUNT_OF(stalls); i++) {
        struct http_client client = http_connect(rig.node);
        http_send_text(&client, stalls[i].text);
        cr_assert_eq((expect_end(&client) + 500) / 1000, stalls[i].deadline_s, "%zu", i);
        http_disconnect(&client);
    }
    finish(&rig);
}

Test(http, a_receive_waits_its_whole_time_and_takes_nothing_once_its_client_has_gone)
{
    struct rig rig = http_rig(FLEET_ALONE, 1);
    struct http_client gone = http_connect(rig.node);
    http_send(&gone, "POST " TOPIC "/groups/g/receive", "{\"wait\":\"30s\"}");
    cr_assert_geq(expect(&gone, 200, "{\"messages\":[]}"), 29999);
    http_send(&gone, "POST " TOPIC "/groups/g/receive", "{\"wait\":\"30s\"}");
    rig_run(&rig, 100);
    http_disconnect(&gone);
    rig_run(&rig, 100);

    struct http_client client = http_connect(rig.node);
    http_send(&client, "POST " TOPIC "/messages", "{\"delay\":\"1s\"}");
    http_send(&client, "POST " TOPIC "/groups/g/receive", "{\"wait\":\"5s\"}");
    expect(&client, 200, "\"id\"");
    expect(&client, 200, "\"attempt\":1");
    http_disconnect(&client);
    finish(&rig);
}
