/* callback.c: loads timers that are all due in one millisecond, and plays the URL to which a
 * callback posts them. The broker must have been started with a callback for the topic
 * "duebench-callback" and the URL http://127.0.0.1:PORT/, where PORT is --listen-port. */
#include <errno.h>
#include <inttypes.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/id_set.h"
#include "base/linux/socket.h"
#include "base/units.h"
#include "bench/duebench/http.h"
#include "bench/duebench/run.h"
#include "bench/duebench/workloads.h"
#include "proto/model/placement.h"

#define TOPIC "duebench-callback"

enum {
    CONNECTIONS_MAX = 256
};

struct endpoint {
    struct run *run;
    struct stream *stream;
    uint64_t due_us;
    struct buffer id_prefix; /* how the member "id" starts in this run's messages */

    struct watch listener;
    struct http_set set;
    struct http_socket sockets[CONNECTIONS_MAX];

    struct id_set posted; /* hashes of ids */
    uint64_t repeated_count;
    uint64_t posted_us; /* the latest new message */
};

static void count_post(struct endpoint *endpoint, struct bytes body)
{
    struct bytes prefix = buffer_bytes(&endpoint->id_prefix);
    const uint8_t *id = memmem(body.data, body.size, prefix.data, prefix.size);
    if (!id)
        return; /* left over from another run */
    struct bytes rest = bytes_after(body, (size_t)(id - body.data) + prefix.size);
    uint64_t id_hash = placement_hash(bytes_split(&rest, '"'));
    uint64_t now_us = endpoint->run->loop.now_us;
    endpoint->stream->checker.faults.early += now_us < endpoint->due_us;
    if (id_set_add(&endpoint->posted, id_hash))
        endpoint->posted_us = now_us;
    else
        endpoint->repeated_count++;
}

static void take_post(struct http_set *set, struct http_socket *socket,
                      const struct http_message *post)
{
    if (!post)
        return;
    buffer_append(&socket->output, BYTES("HTTP/1.1 204 No Content\r\n\r\n"));
    http_flush(socket);
    count_post(CONTAINER_OF(set, struct endpoint, set), post->body);
}

static enum status accept_one(struct watch *listener, struct error *error)
{
    struct endpoint *endpoint = CONTAINER_OF(listener, struct endpoint, listener);
    for (size_t i = 0; i < CONNECTIONS_MAX; i++) {
        if (endpoint->sockets[i].socket >= 0)
            continue;
        int descriptor = accept4(listener->socket, NULL, NULL, SOCK_CLOEXEC);
        if (descriptor < 0)
            return error_system(error, errno, "cannot accept a callback's connection");
        http_adopt(&endpoint->set, &endpoint->sockets[i], descriptor);
        return STATUS_OK;
    }
    return error_set(error, STATUS_BUSY, "callbacks have opened over %d connections",
                     CONNECTIONS_MAX);
}

static enum status load(struct endpoint *endpoint, struct error *error)
{
    struct run *run = endpoint->run;
    const struct options *options = run->options;
    uint64_t due_ms = run->loop.now_us / 1000 + options->lead_ms;
    struct plan plan = {.count = options->count, .due_ms = due_ms, .topic = TOPIC};
    TRY(run_add_stream(run, "callback", plan, &endpoint->stream, error));
    endpoint->stream->consumer.paused = true;
    endpoint->stream->checker.blind = true;
    endpoint->due_us = endpoint->posted_us = due_ms * 1000;
    buffer_append(&endpoint->id_prefix, BYTES("\"id\":\""));
    buffer_append_hex(&endpoint->id_prefix, endpoint->stream->checker.salt, 16);

    TRY(run_send(run, endpoint->stream, error));
    if (run->loop.now_us < endpoint->due_us)
        return STATUS_OK;
    error_set(error, STATUS_INVALID, "the timers fell due while they were being loaded");
    return error_hint(error, "raise --lead, which is %s, or lower --count",
                      units_show_duration(options->lead_ms).text);
}

/* Until all have come, or none for the whole timeout. After --duration it also stops, and what has
 * not come by then does not count as lost. */
static enum status measure(struct endpoint *endpoint, struct error *error)
{
    struct run *run = endpoint->run;
    const struct options *options = run->options;
    const size_t *posted_count = &endpoint->posted.ids.count;
    TRY(load(endpoint, error));
    while (*posted_count < options->count &&
           run->loop.now_us < endpoint->due_us + options->duration_ms * 1000) {
        if (run->loop.now_us > endpoint->posted_us + options->timeout_ms * 1000) {
            endpoint->stream->checker.faults.lost = options->count - *posted_count;
            break;
        }
        TRY(run_turn(run, "posted", *posted_count, options->count, error));
    }
    if (*posted_count == 0) {
        error_set(error, STATUS_NOT_FOUND, "no message was posted");
        return error_hint(error,
                          "start the broker with a callback for the topic " TOPIC
                          " and the URL http://127.0.0.1:%" PRIu64 "/",
                          options->listen_port);
    }

    uint64_t time_us = minus_u64(endpoint->posted_us, endpoint->due_us);
    run_report_sends(run, endpoint->stream);
    report_count(&run->report, "posted", "posted", *posted_count);
    report_time(&run->report, "postedMs", "  after", time_us);
    report_rate(&run->report, "postRate", "  rate", *posted_count, time_us);
    report_count(&run->report, "postedAgain", "posted again", endpoint->repeated_count);
    return STATUS_OK;
}

enum status callback_measure(struct run *run, struct error *error)
{
    struct endpoint endpoint = {
        .run = run, .listener.on_readable = accept_one, .set.on_message = take_post};
    for (size_t i = 0; i < CONNECTIONS_MAX; i++)
        endpoint.sockets[i].socket = -1;
    struct address address = {IP_LOOPBACK, (uint16_t)run->options->listen_port};
    TRY(socket_listen(address, &endpoint.listener.socket, error));
    list_push(&run->loop.watches, &endpoint.listener.link);

    enum status status = http_set_open(&endpoint.set, &run->loop, error);
    if (status == STATUS_OK)
        status = measure(&endpoint, error);

    for (size_t i = 0; i < CONNECTIONS_MAX; i++)
        http_close(&endpoint.sockets[i]);
    http_set_close(&endpoint.set);
    link_remove(&endpoint.listener.link);
    close(endpoint.listener.socket);
    id_set_deinit(&endpoint.posted);
    buffer_deinit(&endpoint.id_prefix);
    return status;
}
