#include "bench/duebench/loop.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/linux/socket.h"
#include "bench/duebench/skim.h"

#define REDIAL_US     ((uint64_t)5 * 1000)
#define RECEIVE_BYTES (256 * KIB)

static void read_clock(struct loop *loop)
{
    loop->now_us = loop->clock.wall_us(&loop->clock);
}

void loop_init(struct loop *loop, const struct login *login)
{
    *loop = (struct loop){.login = login, .clock = clock_real(), .wake_us = NEVER};
    list_init(&loop->connections);
    list_init(&loop->watches);
    read_clock(loop);
    loop->woken_us = loop->now_us;
}

void loop_deinit(struct loop *loop)
{
    ASSERT(list_empty(&loop->connections));
    signer_deinit(&loop->signer);
    buffer_deinit(&loop->polls);
    buffer_deinit(&loop->scratch);
}

void loop_wake_at(struct loop *loop, uint64_t time_us)
{
    loop->wake_us = min_u64(loop->wake_us, time_us);
}

void connection_open(struct connection *connection, struct loop *loop, struct address address)
{
    connection->loop = loop;
    connection->address = address;
    connection->socket = -1;
    list_push(&loop->connections, &connection->link);
    loop_wake_at(loop, loop->now_us);
}

static void hang_up(struct connection *connection)
{
    if (connection->socket >= 0)
        close(connection->socket);
    connection->socket = -1;
    connection->up = false;
    connection->signed_bytes = 0;
    buffer_deinit(&connection->input);
    buffer_deinit(&connection->output);
}

void connection_close(struct connection *connection)
{
    if (!connection->loop)
        return;
    hang_up(connection);
    link_remove(&connection->link);
}

enum status connection_check(const struct connection *connection, struct error *error)
{
    if (connection->up)
        return STATUS_OK;
    return error_system(error, connection->failure ? connection->failure : ETIMEDOUT,
                        "no connection to %s", address_show(connection->address).text);
}

static void give_up(struct connection *connection, int failure)
{
    hang_up(connection);
    connection->failure = failure;
    connection->changed_us = connection->loop->now_us;
    connection->on_break(connection);
}

void loop_redirect(struct loop *loop, struct address from, struct address to)
{
    LIST_EACH (connection, &loop->connections, struct connection, link) {
        if (connection->stays || !address_equal(connection->address, from))
            continue;
        connection->address = to;
        give_up(connection, ECONNABORTED);
    }
}

static void dial(struct connection *connection)
{
    int dialled = socket_dial(NULL, connection->address);
    connection->socket = dialled < 0 ? -1 : dialled;
    if (dialled < 0 || fcntl(dialled, F_SETFL, O_NONBLOCK) < 0)
        give_up(connection, dialled < 0 ? -dialled : errno);
}

static void finish_dialling(struct connection *connection)
{
    int failure = 0;
    socklen_t size = sizeof(failure);
    if (getsockopt(connection->socket, SOL_SOCKET, SO_ERROR, &failure, &size) < 0)
        failure = errno;
    if (failure) {
        give_up(connection, failure);
        return;
    }
    connection->up = true;
    connection->changed_us = connection->loop->now_us;
}

static void send_output(struct connection *connection)
{
    struct buffer *output = &connection->output;
    if (!connection->on_input)
        signer_sign(&connection->loop->signer, connection->loop->login, output,
                    connection->signed_bytes);
    ssize_t sent = send(connection->socket, output->data, output->size, MSG_NOSIGNAL);
    if (sent >= 0)
        buffer_drop(output, (size_t)sent);
    else if (errno != EAGAIN)
        give_up(connection, errno);
    connection->signed_bytes = output->size;
}

/* Dials or sends, and says what to wait for. */
static struct pollfd prepare(struct connection *connection)
{
    struct loop *loop = connection->loop;
    if (connection->socket < 0 && loop->now_us >= connection->changed_us + REDIAL_US)
        dial(connection);
    if (connection->output.size)
        send_output(connection);
    if (connection->socket < 0)
        loop_wake_at(loop, connection->changed_us + REDIAL_US);

    bool blocked = !connection->up || connection->output.size;
    return (struct pollfd){.fd = connection->socket, .events = blocked ? POLLIN | POLLOUT : POLLIN};
}

static enum status dispatch_input(struct connection *connection, struct error *error)
{
    struct bytes rest = buffer_bytes(&connection->input);
    if (connection->on_input) {
        connection->input.size = 0;
        return connection->on_input(connection, rest, error);
    }
    for (;;) {
        size_t size;
        TRY(frame_measure(rest, &size, error));
        if (!size || size > rest.size)
            break;

        struct frame frame;
        if (!connection->skims || !skim_success(bytes_head(rest, size), &frame))
            TRY(frame_decode(bytes_head(rest, size), &frame, &connection->loop->scratch, error));
        if (frame.flag & FRAME_FLAG_RESPONSE)
            TRY(connection->on_response(connection, &frame, error));
        rest = bytes_after(rest, size);
    }
    buffer_drop(&connection->input, connection->input.size - rest.size);
    return STATUS_OK;
}

static enum status receive(struct connection *connection, struct error *error)
{
    struct buffer *input = &connection->input;
    ssize_t size = recv(connection->socket, buffer_reserve(input, RECEIVE_BYTES), RECEIVE_BYTES, 0);
    if (size <= 0) {
        if (size == 0 || errno != EAGAIN)
            give_up(connection, size ? errno : ECONNRESET);
        return STATUS_OK;
    }
    input->size += (size_t)size;
    read_clock(connection->loop);
    if (dispatch_input(connection, error) != STATUS_OK)
        return error_wrap(error, "cannot go on with %s", address_show(connection->address).text);
    return STATUS_OK;
}

static enum status sleep_on_polls(struct loop *loop, struct error *error)
{
    read_clock(loop);
    uint64_t sleep_us = min_u64(minus_u64(loop->wake_us, loop->now_us), LOOP_SLEEP_US_MAX);
    struct timespec timeout = {.tv_nsec = (long)sleep_us * 1000};
    nfds_t count = loop->polls.size / sizeof(struct pollfd);
    if (ppoll((void *)loop->polls.data, count, &timeout, NULL) < 0 && errno != EINTR)
        return error_system(error, errno, "cannot wait for the network");
    loop->wake_us = NEVER;
    read_clock(loop);
    peaks_add(&loop->worst_pauses, loop->woken_us,
              minus_u64(loop->now_us, loop->woken_us + sleep_us));
    loop->woken_us = loop->now_us;
    return STATUS_OK;
}

enum status loop_turn(struct loop *loop, struct error *error)
{
    loop->polls.size = 0;
    LIST_EACH (connection, &loop->connections, struct connection, link) {
        struct pollfd poll = prepare(connection);
        buffer_append(&loop->polls, bytes_of(&poll, sizeof(poll)));
    }
    LIST_EACH (watch, &loop->watches, struct watch, link) {
        struct pollfd poll = {.fd = watch->socket, .events = POLLIN};
        buffer_append(&loop->polls, bytes_of(&poll, sizeof(poll)));
    }
    TRY(sleep_on_polls(loop, error));

    const struct pollfd *poll = (void *)loop->polls.data;
    LIST_EACH (connection, &loop->connections, struct connection, link) {
        int events = poll++->revents;
        if (events && !connection->up)
            finish_dialling(connection);
        else if (events & ~POLLOUT)
            TRY(receive(connection, error));
    }
    LIST_EACH (watch, &loop->watches, struct watch, link) {
        if (poll++->revents) {
            read_clock(loop);
            TRY(watch->on_readable(watch, error));
        }
    }
    return STATUS_OK;
}
