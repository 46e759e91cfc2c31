/* The HTTP port: order, commits and deadlines, over streams that arrive in arbitrary pieces. */
#include "tests/sim/engine/rig.h"

#define TOPIC "/v1/topics/web"

struct client {
    struct sim *sim;
    struct stream_end *end;
    struct buffer input;
    struct buffer response; /* the latest, with a NUL after it */
    bool ended;
};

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

static struct client connect_to(struct node *node)
{
    struct sim *sim = node->sim;
    struct stream_quality quality = {.delay_us = 100, .buffer_bytes = MIB, .split_one_in = 2};
    struct client client = {sim,
                            .end = stream_open(&sim->agenda, quality, random_next(&sim->random))};
    client.end->address = (struct address){IP_LOOPBACK, 40000};
    cr_assert(sim_net_admit_http(&node->net, client.end->peer));
    return client;
}

static void disconnect(struct client *client)
{
    stream_close(client->end);
    buffer_deinit(&client->input);
    buffer_deinit(&client->response);
}

static void send_text(struct client *client, const char *text)
{
    for (struct bytes rest = bytes_of_text(text); rest.size;) {
        int size = stream_write(client->end, rest);
        cr_assert_gt(size, 0);
        rest = bytes_after(rest, (size_t)size);
    }
}

static void send_request(struct client *client, const char *line, const char *body)
{
    char text[512];
    (void)snprintf(text, sizeof(text),
                   "%s HTTP/1.1\r\nContent-Type: application/json\r\nContent-Length: %zu\r\n\r\n%s",
                   line, strlen(body), body);
    send_text(client, text);
}

static bool take_response(struct client *client)
{
    while (!client->ended && stream_readable(client->end)) {
        int size = stream_read(client->end, buffer_reserve(&client->input, 4 * KIB), 4 * KIB);
        client->ended = size <= 0;
        client->input.size += client->ended ? 0 : (size_t)size;
    }
    buffer_printf(&client->input, "%s", "");
    const char *text = (const char *)client->input.data;
    const char *head_end = strstr(text, "\r\n\r\n");
    if (!head_end)
        return false;
    const char *length = strstr(text, "Content-Length: ");
    size_t size = (size_t)(head_end + 4 - text) +
                  (length && length < head_end ? strtoul(length + 16, NULL, 10) : 0);
    if (size > client->input.size)
        return false;
    client->response.size = 0;
    buffer_printf(&client->response, "%.*s", (int)size, text);
    buffer_drop(&client->input, size);
    return true;
}

/* Returns how many milliseconds the response took. */
static uint64_t expect(struct client *client, long status, const char *part)
{
    uint64_t from_us = sim_now_us(client->sim);
    SIM_AWAIT(client->sim, take_response(client));
    const char *text = (const char *)client->response.data;
    cr_assert_eq(strtol(text + strlen("HTTP/1.1 "), NULL, 10), status, "%s", text);
    cr_assert(strstr(text, part), "%s", text);
    return (sim_now_us(client->sim) - from_us) / MS_US;
}

static uint64_t expect_end(struct client *client)
{
    uint64_t from_us = sim_now_us(client->sim);
    SIM_AWAIT(client->sim, take_response(client) || client->ended);
    cr_assert(client->ended, "%s", (const char *)client->response.data);
    return (sim_now_us(client->sim) - from_us) / MS_US;
}

Test(http, pipelined_requests_are_answered_in_order)
{
    struct rig rig = http_rig(FLEET_ALONE, 1);
    for (int round = 0; round < 20; round++) {
        struct client client = connect_to(rig.node);
        send_request(&client, "PUT " TOPIC "/timers/k", "{\"delay\":\"1h\",\"body\":\"first\"}");
        send_request(&client, "POST /nowhere", "{\"body\":\"skipped\"}");
        send_request(&client, "GET " TOPIC "/timers/k", "");
        send_text(&client, "PUT " TOPIC "/timers/k HTTP/1.1\r\nContent-Type: application/json\r\n"
                           "Transfer-Encoding: chunked\r\n\r\ne\r\n{\"delay\":\"1h\",\r\n"
                           "10;x=y\r\n\"body\":\"second\"}\r\n0\r\nOrigin: a trailer\r\n\r\n");
        send_request(&client, "GET /metrics", "");
        send_request(&client, "GET " TOPIC "/timers/k", "");
        send_request(&client, "DELETE " TOPIC "/timers/k", "");
        send_text(&client, "GET /health HTTP/1.0\r\n\r\n");

        expect(&client, 200, "\"handle\"");
        expect(&client, 404, "/nowhere");
        expect(&client, 200, "first");
        expect(&client, 200, "\"handle\"");
        expect(&client, 200, "duemq_topic_timers_pending{topic=\"web\"} 1");
        expect(&client, 200, "second");
        expect(&client, 204, "");
        expect(&client, 200, "ok");
        cr_assert_lt(expect_end(&client), 100);
        disconnect(&client);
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
        struct client client = connect_to(rig.node);
        send_request(&client, "PUT " TOPIC "/timers/k", body);
        expect(&client, 200, "");
        rig_end(&rig, ENDING_POWER_CUT);
        disconnect(&client);

        node_start(rig.node);
        client = connect_to(rig.node);
        send_request(&client, "GET " TOPIC "/timers/k", "");
        (void)snprintf(body, sizeof(body), "round %d", round);
        expect(&client, 200, body);
        disconnect(&client);
    }
    finish(&rig);
}

Test(http, an_answer_that_is_not_committed_in_ten_seconds_becomes_504_and_is_never_sent)
{
    struct rig rig = http_rig(FLEET_MANUAL, 2);
    struct client client = connect_to(rig.node);
    struct client monitor = connect_to(rig.node);
    send_request(&client, "PUT " TOPIC, "");
    expect(&client, 204, "");

    node_pause(&rig.fleet->nodes.items[1], 20 * SECOND_US);
    send_request(&client, "PUT " TOPIC "/timers/k", "{\"delay\":\"1h\"}");
    rig_run(&rig, 10);
    send_request(&monitor, "GET /metrics", "");
    uint64_t waited_ms = expect(&monitor, 200, "duemq_commit_lag_bytes");
    cr_assert_leq(waited_ms, 4100);
    waited_ms += expect(&client, 504, "no_answer");
    cr_assert(waited_ms > 9900 && waited_ms < 10100, "%lu", waited_ms);
    send_request(&monitor, "GET /health/master", "");
    expect(&monitor, 503, "not taking sends");

    rig_run(&rig, 15 * SECOND_MS);
    send_request(&client, "GET " TOPIC "/timers/k", "");
    expect(&client, 200, "\"bodyBytes\"");
    disconnect(&client);
    disconnect(&monitor);
    finish(&rig);
}

Test(http, a_slave_passes_a_request_to_its_master)
{
    struct rig rig = http_rig(FLEET_MANUAL, 2);
    struct client client = connect_to(&rig.fleet->nodes.items[1]);
    send_request(&client, "POST " TOPIC "/messages", "{}");
    cr_assert_lt(expect(&client, 200, "\"id\""), 200);
    disconnect(&client);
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
        struct client client = connect_to(rig.node);
        send_text(&client, stalls[i].text);
        cr_assert_eq((expect_end(&client) + 500) / 1000, stalls[i].deadline_s, "%zu", i);
        disconnect(&client);
    }
    finish(&rig);
}

Test(http, a_receive_waits_its_whole_time_and_takes_nothing_once_its_client_has_gone)
{
    struct rig rig = http_rig(FLEET_ALONE, 1);
    struct client gone = connect_to(rig.node);
    send_request(&gone, "POST " TOPIC "/groups/g/receive", "{\"wait\":\"30s\"}");
    cr_assert_geq(expect(&gone, 200, "{\"messages\":[]}"), 29999);
    send_request(&gone, "POST " TOPIC "/groups/g/receive", "{\"wait\":\"30s\"}");
    rig_run(&rig, 100);
    disconnect(&gone);
    rig_run(&rig, 100);

    struct client client = connect_to(rig.node);
    send_request(&client, "POST " TOPIC "/messages", "{\"delay\":\"1s\"}");
    send_request(&client, "POST " TOPIC "/groups/g/receive", "{\"wait\":\"5s\"}");
    expect(&client, 200, "\"id\"");
    expect(&client, 200, "\"attempt\":1");
    disconnect(&client);
    finish(&rig);
}
