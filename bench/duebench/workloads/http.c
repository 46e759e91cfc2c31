/* http.c: three loads on the HTTP port: keyed PUTs, receives that wait, and reads of one large
 * timer. A refusal is a figure, not a fault. */
#include <inttypes.h>

#include "bench/duebench/http_clients.h"
#include "bench/duebench/run.h"
#include "bench/duebench/workloads.h"

#define PROBE_INTERVAL_US ((uint64_t)50 * 1000)

struct http_load {
    struct run *run;
    struct stream *stream;
    struct http_clients clients;
    struct http_clients prober; /* of /health/master */
    struct buffer json;
};

static void schedule_key(void *context, uint64_t index, struct send_spec *spec)
{
    (void)context;
    spec->kind = SEND_KEYED_TIMER;
    spec->key = index;
    spec->unwanted = true;
}

static void send_plain(void *context, uint64_t index, struct send_spec *spec)
{
    (void)context, (void)index;
    spec->kind = SEND_PLAIN;
}

/* Carries out `plan` on the main port, and then runs `measure`. Only HTTP reads the topic. */
static enum status with_load(struct run *run, struct plan plan,
                             enum status (*measure)(struct http_load *load, struct error *error),
                             struct error *error)
{
    struct http_load load = {.run = run};
    TRY(run_add_stream(run, "http", plan, &load.stream, error));
    load.stream->consumer.paused = true;
    load.stream->checker.blind = true;
    TRY(run_send(run, load.stream, error));

    enum status status =
        http_clients_open(&load.clients, &run->target, run->options->clients, error);
    if (status == STATUS_OK)
        status = measure(&load, error);
    http_clients_close(&load.prober);
    http_clients_close(&load.clients);
    buffer_deinit(&load.json);
    return status;
}

static enum status turn(struct http_load *load, const char *phase, uint64_t done, uint64_t total,
                        struct error *error)
{
    TRY(http_clients_check(&load->clients, error));
    return run_turn(load->run, phase, done, total, error);
}

static enum status await_responses(struct http_load *load, struct error *error)
{
    const struct http_clients *clients = &load->clients;
    while (clients->busy_count)
        TRY(turn(load, "answered", clients->all.count - clients->busy_count, clients->all.count,
                 error));
    return STATUS_OK;
}

/* ---- Keyed PUTs ---- */

/* Characters from '0' to 'O', which need no escape in JSON. */
static void write_random_text(uint8_t *text, size_t size, struct random *random)
{
    for (size_t at = 0; at < size; at += 8) {
        uint64_t characters = (random_next(random) & 0x1f1f1f1f1f1f1f1f) + 0x3030303030303030;
        memcpy(text + at, &characters, min_u64(size - at, 8));
    }
}

static enum status measure_puts(struct http_load *load, struct error *error)
{
    struct run *run = load->run;
    const struct options *options = run->options;
    struct http_clients *clients = &load->clients;
    run_report_sends(run, load->stream);

    buffer_printf(&load->json, "{\"delay\":\"%" PRIu64 "ms\",\"body\":\"", options->delay_min_ms);
    size_t body_at = load->json.size;
    buffer_extend(&load->json, options->body_bytes);
    buffer_append(&load->json, BYTES("\"}"));
    uint64_t started_us = run->loop.now_us;
    struct random random = {started_us};
    for (uint64_t sent = 0; sent < options->count;) {
        ARRAY_EACH (client, &clients->all) {
            if (sent == options->count || !http_client_idle(client, run->loop.now_us))
                continue;
            write_random_text(load->json.data + body_at, options->body_bytes, &random);
            char request[160];
            (void)snprintf(request, sizeof(request), "PUT /v1/topics/%s/timers/http-%010" PRIu64,
                           load->stream->topic, sent++);
            TRY(http_clients_send(clients, client, request, buffer_bytes(&load->json), error));
        }
        TRY(turn(load, "put", sent, options->count, error));
        if (!clients->statuses[200] && run->loop.now_us > started_us + options->timeout_ms * 1000)
            return error_set(error, STATUS_IO, "no PUT to %s has been accepted",
                             address_show(clients->address).text);
    }
    TRY(await_responses(load, error));

    report_rate(&run->report, "putRate", "PUT rate", clients->statuses[200],
                clients->answered_us - started_us);
    report_spread(&run->report, "putMs", "a PUT took", &clients->times_us);
    http_clients_report(clients, &run->report);
    load->stream->producer.unconfirmed += clients->statuses[0] + clients->statuses[504];
    return run_check_pending(run, load->stream, options->count + clients->statuses[200], 0, error);
}

enum status http_put_measure(struct run *run, struct error *error)
{
    struct plan plan = {.count = run->options->count, .script = schedule_key};
    return with_load(run, plan, measure_puts, error);
}

/* ---- Receives that wait ---- */

/* Client n reads topic n % topics, which is also where message n will go. */
static enum status begin_receives(struct http_load *load, uint64_t client_count,
                                  struct error *error)
{
    const struct run *run = load->run;
    const struct options *options = run->options;
    for (uint64_t i = 0; i < client_count; i++) {
        struct http_client *client = &load->clients.all.items[i];
        if (!http_client_idle(client, run->loop.now_us))
            continue;
        uint32_t queue = (uint32_t)(i % (options->topics * options->queues));
        char request[160];
        (void)snprintf(request, sizeof(request), "POST /v1/topics/%s/groups/%s/receive",
                       target_place(&run->target, load->stream->topic, queue).topic, TARGET_GROUP);
        TRY(http_clients_send(&load->clients, client, request, BYTES("{\"wait\":\"30s\"}"), error));
    }
    return STATUS_OK;
}

/* On a new connection each time, as a load balancer does. */
static enum status probe_health(struct http_load *load, struct error *error)
{
    struct http_client *client = load->prober.all.items;
    if (client->busy || load->run->loop.now_us < client->sent_us + PROBE_INTERVAL_US)
        return STATUS_OK;
    http_close(&client->socket);
    return http_clients_send(&load->prober, client, "GET /health/master", BYTES(""), error);
}

/* The clients connect during the lead, and one that is refused asks again. At the end each is sent
 * a message. One that gets it has been waiting, if it asked before the last half of the duration.
 */
static enum status measure_waiting(struct http_load *load, struct error *error)
{
    struct run *run = load->run;
    const struct options *options = run->options;
    struct http_clients *clients = &load->clients;
    struct http_clients *prober = &load->prober;
    TRY(http_clients_open(prober, &run->target, 1, error));

    uint64_t started_us = run->loop.now_us;
    clients->waiting_since_us = started_us + (options->lead_ms + options->duration_ms / 2) * 1000;
    for (uint64_t elapsed_ms = 0; elapsed_ms < options->lead_ms + options->duration_ms;
         elapsed_ms = minus_u64(run->loop.now_us, started_us) / 1000) {
        uint64_t begun_ms = min_u64(elapsed_ms, options->lead_ms);
        TRY(begin_receives(load, options->clients * begun_ms / options->lead_ms, error));
        if (elapsed_ms >= options->lead_ms)
            TRY(probe_health(load, error));
        TRY(turn(load, "waiting", clients->busy_count, options->clients, error));
    }
    while (prober->busy_count) {
        TRY(http_clients_check(prober, error));
        TRY(turn(load, "waiting", clients->busy_count, options->clients, error));
    }

    struct plan plan = {.count = options->clients, .script = send_plain};
    TRY(run_follow(run, load->stream, plan, error));
    TRY(await_responses(load, error));
    report_count(&run->report, "waiting", "receives that waited", clients->waited_count);
    report_spread(&run->report, "healthMs", "/health/master took", &prober->times_us);
    report_count(&run->report, "healthFailed", "  failed",
                 samples_count(&prober->times_us) - prober->statuses[200]);
    http_clients_report(clients, &run->report);
    return STATUS_OK;
}

enum status http_wait_measure(struct run *run, struct error *error)
{
    return with_load(run, (struct plan){0}, measure_waiting, error);
}

/* ---- Reads of one large timer ---- */

static enum status measure_reads(struct http_load *load, struct error *error)
{
    struct run *run = load->run;
    struct http_clients *clients = &load->clients;
    char request[160];
    (void)snprintf(request, sizeof(request), "GET /v1/topics/%s/timers/order-0000000000",
                   load->stream->topic);

    uint64_t started_us = run->loop.now_us;
    uint64_t duration_ms = run->options->duration_ms;
    for (uint64_t elapsed_ms = 0; elapsed_ms < duration_ms;
         elapsed_ms = minus_u64(run->loop.now_us, started_us) / 1000) {
        ARRAY_EACH (client, &clients->all)
            if (http_client_idle(client, run->loop.now_us))
                TRY(http_clients_send(clients, client, request, BYTES(""), error));
        TRY(turn(load, "reading, ms", elapsed_ms, duration_ms, error));
    }
    TRY(await_responses(load, error));

    report_rate(&run->report, "readRate", "read rate", clients->statuses[200],
                clients->answered_us - started_us);
    report_spread(&run->report, "readMs", "a response took", &clients->times_us);
    http_clients_report(clients, &run->report);
    return STATUS_OK;
}

enum status http_large_measure(struct run *run, struct error *error)
{
    return with_load(run, (struct plan){.count = 1, .script = schedule_key}, measure_reads, error);
}
