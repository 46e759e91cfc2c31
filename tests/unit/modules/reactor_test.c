/* reactor_test.c: holds both reactors to the same promises, over loopback and real files. */
#include "base/linux/reactor.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/io/clock.h"
#include "base/linux/folder.h"
#include "base/linux/socket.h"
#include "tests/support/expect.h"
#include "tests/support/scratch.h"

static struct reactor *reactor;
static struct net *net;
static struct folder folder;
static int listener;
static struct address address;
static struct error error;

static void set_up(void)
{
    net = &reactor->net;
    scratch_enter();
    ASSERT_OK(folder_open(&folder, "data", reactor, &error), &error);
    ASSERT_OK(socket_listen((struct address){IP_LOOPBACK, 0}, &listener, &error), &error);
    net->addresses(net, listener, &address, &(struct address){0});
}

static void set_up_uring(void)
{
    if (reactor_open_uring(&reactor, &error) != STATUS_OK)
        cr_skip_test("%s", error_line(&error).text);
    set_up();
}

static void set_up_epoll(void)
{
    ASSERT_OK(reactor_open_epoll(&reactor, &error), &error);
    set_up();
}

static void tear_down(void)
{
    if (reactor)
        reactor->close(reactor);
    scratch_leave();
}

/* A lost wake-up shows as a time-out, since the tests sleep without limit. */
TestSuite(reactor_uring, .init = set_up_uring, .fini = tear_down, .timeout = 60);
TestSuite(reactor_epoll, .init = set_up_epoll, .fini = tear_down, .timeout = 60);

#define TEST_BOTH(name)                                                                            \
    static void name(void);                                                                        \
    Test(reactor_uring, name)                                                                      \
    {                                                                                              \
        name();                                                                                    \
    }                                                                                              \
    Test(reactor_epoll, name)                                                                      \
    {                                                                                              \
        name();                                                                                    \
    }                                                                                              \
    static void name(void)

struct probe {
    struct net_op op;
    bool done;
    int result;
    uint8_t first_byte; /* of what was received */
};

static void note_done(struct net_op *op, int result)
{
    struct probe *probe = CONTAINER_OF(op, struct probe, op);
    ASSERT(!probe->done);
    probe->done = true;
    probe->result = result;
    if (result > 0 && op->received)
        probe->first_byte = op->received[0];
}

static struct net_op *armed(struct probe *probe)
{
    *probe = (struct probe){.op.done = note_done};
    return &probe->op;
}

static int await(const struct probe *probe)
{
    while (!probe->done)
        reactor->turn(reactor, NEVER);
    return probe->result;
}

struct pair {
    int near; /* the reactor's end */
    int far;  /* a plain blocking socket */
};

static struct pair connect_pair(void)
{
    struct probe accept;
    net->accept(net, listener, armed(&accept));
    int far = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in name = {.sin_family = AF_INET,
                               .sin_port = htons(address.port),
                               .sin_addr = {htonl(ip_to_ipv4(address.ip))}};
    cr_assert_eq(connect(far, (struct sockaddr *)&name, sizeof(name)), 0);
    cr_assert_geq(await(&accept), 0);
    return (struct pair){accept.result, far};
}

TEST_BOTH(an_accepted_socket_has_addresses_and_no_nagle)
{
    struct pair pair = connect_pair();
    struct address local, peer, far_local;
    net->addresses(net, pair.near, &local, &peer);
    net->addresses(net, pair.far, &far_local, &(struct address){0});
    cr_assert(ip_equal(local.ip, IP_LOOPBACK) && local.port == address.port);
    cr_assert(ip_equal(peer.ip, IP_LOOPBACK) && peer.port == far_local.port);

    int on = 0;
    getsockopt(pair.near, IPPROTO_TCP, TCP_NODELAY, &on, &(socklen_t){sizeof(on)});
    cr_assert(on);
}

TEST_BOTH(the_end_of_a_stream_follows_its_last_data)
{
    /* Twice, so that the second socket reuses the first one's number. */
    for (int i = 0; i < 2; i++) {
        struct pair pair = connect_pair();
        struct probe receive;
        net->receive(net, pair.near, armed(&receive));
        reactor->turn(reactor, 0);
        cr_assert_not(receive.done);

        cr_assert_eq(write(pair.far, "bye", 3), 3);
        close(pair.far);
        cr_assert_eq(await(&receive), 3);
        net->receive(net, pair.near, armed(&receive));
        cr_assert_not(receive.done);
        cr_assert_eq(await(&receive), 0);
        net->close(net, pair.near);
    }
}

static uint8_t large[16 * MIB];

struct sink {
    struct net_op op;
    int socket;
    size_t size;
};

static void check_received(struct net_op *op, int result)
{
    struct sink *sink = CONTAINER_OF(op, struct sink, op);
    cr_assert(result > 0 && result <= NET_RECEIVE_BYTES_MAX);
    cr_assert_eq(memcmp(op->received, large + sink->size, (size_t)result), 0);
    sink->size += (size_t)result;
    if (sink->size < sizeof(large))
        net->receive(net, sink->socket, op);
}

TEST_BOTH(a_stream_larger_than_every_buffer_arrives_intact)
{
    for (size_t i = 0; i < sizeof(large); i++)
        large[i] = (uint8_t)(i % 251);
    struct pair pair = connect_pair();
    struct sink sink = {.op.done = check_received, .socket = pair.far};
    net->receive(net, sink.socket, &sink.op);

    for (struct bytes rest = bytes_of(large, sizeof(large)); rest.size;) {
        struct probe send;
        net->send(net, pair.near, rest, armed(&send));
        cr_assert_not(send.done);
        cr_assert_gt(await(&send), 0);
        rest = bytes_after(rest, (size_t)send.result);
    }
    while (sink.size < sizeof(large))
        reactor->turn(reactor, NEVER);
}

TEST_BOTH(more_sockets_than_buffers_may_speak_at_once)
{
    static struct pair pairs[400];
    static struct probe receives[COUNT_OF(pairs)];
    /* Half of the receives wait for their data, and half find it waiting. */
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        pairs[i] = connect_pair();
        if (i % 2 == 0)
            net->receive(net, pairs[i].near, armed(&receives[i]));
    }
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        cr_assert_eq(write(pairs[i].far, &(uint8_t){(uint8_t)i}, 1), 1);
        if (i % 2 == 1)
            net->receive(net, pairs[i].near, armed(&receives[i]));
    }
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        cr_assert_eq(await(&receives[i]), 1);
        cr_assert_eq(receives[i].first_byte, (uint8_t)i);
    }
}

/* Sends until the peer, which never reads, takes no more. */
static void send_until_stuck(int socket, struct probe *send)
{
    do {
        net->send(net, socket, bytes_of(large, sizeof(large)), armed(send));
        for (int i = 0; i < 5 && !send->done; i++)
            reactor->turn(reactor, 10000);
    } while (send->done);
}

TEST_BOTH(shutdown_ends_every_operation)
{
    struct pair pair = connect_pair();
    struct probe accept, receive, send;
    net->accept(net, listener, armed(&accept));
    net->receive(net, pair.near, armed(&receive));
    send_until_stuck(pair.near, &send);

    net->shutdown(net, pair.near);
    net->shutdown(net, listener);
    cr_assert_eq(await(&receive), 0);
    cr_assert_neq(await(&send), 0);
    cr_assert_lt(await(&accept), 0);
}

TEST_BOTH(a_send_just_before_shutdown_is_delivered_and_one_after_raises_no_signal)
{
    struct pair pair = connect_pair();
    struct probe send;
    net->send(net, pair.near, BYTES("last"), armed(&send));
    net->shutdown(net, pair.near);
    cr_assert_eq(await(&send), 4);
    char data[8];
    cr_assert_eq(recv(pair.far, data, sizeof(data), MSG_WAITALL), 4);

    (void)signal(SIGPIPE, SIG_DFL);
    net->send(net, pair.near, BYTES("late"), armed(&send));
    cr_assert_eq(await(&send), -EPIPE);
}

TEST_BOTH(a_turn_sleeps_for_its_wait_unless_the_waker_has_rung)
{
    struct clock clock = clock_real();
    uint64_t end_us = clock.monotonic_us(&clock) + 50000;
    int turn_count = 0;
    for (uint64_t now_us; (now_us = clock.monotonic_us(&clock)) < end_us; turn_count++)
        reactor->turn(reactor, end_us - now_us);
    cr_assert_leq(turn_count, 3);

    reactor->eventfd_waker.waker.wake(&reactor->eventfd_waker.waker);
    reactor->turn(reactor, NEVER);
}

static void note_committed(struct disk_commit *commit)
{
    commit->done = NULL;
}

static struct disk_commit commit(int file, uint64_t offset, struct bytes bytes, bool sync_folder)
{
    struct disk_commit commit = {file, offset, bytes, sync_folder, note_committed, -1, -1};
    folder.disk.commit(&folder.disk, &commit);
    cr_assert(commit.done);
    while (commit.done)
        reactor->turn(reactor, NEVER);
    return commit;
}

TEST_BOTH(a_commit_writes_at_its_offset)
{
    int file = folder.disk.open(&folder.disk, "log", DISK_CREATE);
    struct disk_commit results[2];
    results[0] = commit(file, 0, BYTES("abcd"), true);
    results[1] = commit(file, 3, BYTES("XY"), false);
    for (size_t i = 0; i < COUNT_OF(results); i++)
        cr_assert(results[i].write_error == 0 && results[i].sync_error == 0);

    char data[8];
    cr_assert_eq(pread(file, data, sizeof(data), 0), 5);
    ASSERT_BYTES(bytes_of(data, 5), BYTES("abcXY"));
}

TEST_BOTH(a_commit_cut_short_reports_why_and_is_not_synced)
{
    int file = folder.disk.open(&folder.disk, "log", DISK_CREATE);
    (void)signal(SIGXFSZ, SIG_IGN);
    cr_assert_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){MIB, MIB}), 0);
    struct disk_commit result = commit(file, MIB - 2, BYTES("abcd"), true);
    cr_assert_eq(result.write_error, EFBIG);
    cr_assert_eq(result.sync_error, 0);
}

TEST_BOTH(a_failed_sync_is_told_from_a_failed_write)
{
    int file = folder.disk.open(&folder.disk, "log", DISK_CREATE);
    cr_assert_geq(dup2(open("/dev/null", O_RDONLY), folder.descriptor), 0); /* cannot be synced */
    struct disk_commit result = commit(file, 0, BYTES("abcd"), true);
    cr_assert_eq(result.write_error, 0);
    cr_assert_eq(result.sync_error, EINVAL);
}

TEST_BOTH(abandoned_operations_never_complete_and_let_their_sockets_go)
{
    struct pair pair = connect_pair();
    struct probe accept, receive;
    struct disk_commit commit = {.file = folder.disk.open(&folder.disk, "log", DISK_CREATE),
                                 .bytes = bytes_of(large, MIB),
                                 .done = note_committed};
    net->accept(net, listener, armed(&accept));
    net->receive(net, pair.near, armed(&receive));
    reactor->turn(reactor, 0);
    folder.disk.commit(&folder.disk, &commit);

    reactor->abandon(reactor);
    cr_assert(!accept.done && !receive.done && commit.done);
    net->close(net, pair.near);
    cr_assert_eq(read(pair.far, &(char){0}, 1), 0);
}

Test(reactor_epoll, a_port_in_use_is_explained_and_free_again_once_closed)
{
    int second;
    cr_assert_eq(socket_listen(address, &second, &error), STATUS_BUSY);
    ASSERT_SAYS(&error, "--port");

    net->close(net, connect_pair().near); /* leaves a connection lingering on the port */
    close(listener);
    ASSERT_OK(socket_listen(address, &second, &error), &error);
}
