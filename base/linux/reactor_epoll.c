/* reactor_epoll.c: the reactor on epoll and plain calls, for where io_uring is forbidden.
 *
 * A socket is registered once, edge-triggered. An operation is either in the ready queue, to be
 * tried or completed on the next turn, or parked on its socket until an edge moves it there.
 * Commits would block, so a thread of their own makes them. */
#include "base/linux/reactor.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/io/clock.h"
#include "base/linux/folder.h"
#include "base/linux/socket.h"
#include "base/linux/worker.h"
#include "base/memory.h"

enum {
    BATCH_MAX = 256 /* events, and operations, in one turn */
};

enum kind {
    ACCEPT,
    RECEIVE,
    SEND,
    FINISHED /* `result` is set, and only `done` remains */
};

struct watch {
    struct net_op *reader; /* parked */
    struct net_op *writer;
    bool registered;
    bool drained; /* nothing has arrived since a read emptied the socket */
    bool ending;  /* the stream's end has arrived: no edge will follow the last data */
};

struct poller {
    struct reactor reactor;
    int epoll;
    bool coarse;           /* the kernel has no epoll_pwait2, so waits are whole milliseconds */
    struct watch *watches; /* by descriptor */
    size_t watch_count;
    struct link ready;

    struct worker committer;
    struct disk *commit_disk;
    _Atomic(struct disk_commit *) commit_begun; /* to the commit thread */
    _Atomic(struct disk_commit *) commit_ended; /* from the commit thread */

    uint8_t received[NET_RECEIVE_BYTES_MAX];
};

static struct poller *poller_of(struct reactor *reactor)
{
    return CONTAINER_OF(reactor, struct poller, reactor);
}

static struct poller *poller_of_net(struct net *net)
{
    return CONTAINER_OF(net, struct poller, reactor.net);
}

/* Lasts until the next call. */
static struct watch *watch_of(struct poller *poller, int socket)
{
    ASSERT(socket >= 0);
    size_t old_count = poller->watch_count;
    if ((size_t)socket >= old_count) {
        poller->watch_count = 2 * (size_t)socket + 1;
        poller->watches = memory_resize(poller->watches, poller->watch_count, sizeof(struct watch));
        for (size_t i = old_count; i < poller->watch_count; i++)
            poller->watches[i] = (struct watch){0};
    }
    return &poller->watches[socket];
}

/* Returns a negative errno on failure. */
static int register_socket(struct poller *poller, const struct net_op *op)
{
    struct watch *watch = watch_of(poller, op->socket);
    if (watch->registered)
        return 0;
    /* Receives and sends can ask not to wait, call by call. Accepts cannot. */
    if (op->kind == ACCEPT && fcntl(op->socket, F_SETFL, O_NONBLOCK) < 0)
        return -errno;
    struct epoll_event event = {EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET, {.fd = op->socket}};
    if (epoll_ctl(poller->epoll, EPOLL_CTL_ADD, op->socket, &event) < 0)
        return -errno;
    watch->registered = true;
    return 0;
}

static void park(struct poller *poller, struct net_op *op)
{
    struct watch *watch = watch_of(poller, op->socket);
    struct net_op **place = op->kind == SEND ? &watch->writer : &watch->reader;
    ASSERT(!*place);
    *place = op;
}

static void unpark(struct poller *poller, struct net_op **place)
{
    if (*place)
        list_push(&poller->ready, &(*place)->link);
    *place = NULL;
}

static ssize_t receive(struct poller *poller, struct net_op *op)
{
    ssize_t size = recv(op->socket, poller->received, sizeof(poller->received), MSG_DONTWAIT);
    /* A short read empties a socket, which saves the call that would say so. */
    watch_of(poller, op->socket)->drained = size > 0 && size < NET_RECEIVE_BYTES_MAX;
    op->received = poller->received;
    return size;
}

/* Makes the system call. False if it would have had to wait, and the operation is now parked. */
static bool attempt(struct poller *poller, struct net_op *op)
{
    ssize_t result;
    if (op->kind == ACCEPT)
        result = accept4(op->socket, NULL, NULL, SOCK_CLOEXEC);
    else if (op->kind == RECEIVE)
        result = receive(poller, op);
    else
        result = send(op->socket, op->bytes.data, min_u64(op->bytes.size, INT_MAX),
                      MSG_DONTWAIT | MSG_NOSIGNAL);

    if (result < 0 && errno == EAGAIN) {
        park(poller, op);
        return false;
    }
    op->result = result < 0 ? -errno : (int)result;
    op->kind = FINISHED;
    return true;
}

static void begin(struct poller *poller, enum kind kind, int socket, struct net_op *op)
{
    op->kind = kind;
    op->socket = socket;
    op->result = register_socket(poller, op);
    if (op->result < 0)
        op->kind = FINISHED;

    /* A send is tried at once. A receive waits for its turn, since all share one buffer. */
    const struct watch *watch = watch_of(poller, socket);
    if (op->kind == RECEIVE && watch->drained && !watch->ending)
        park(poller, op);
    else if (op->kind != SEND || attempt(poller, op))
        list_push(&poller->ready, &op->link);
}

static void net_accept(struct net *net, int listener, struct net_op *op)
{
    begin(poller_of_net(net), ACCEPT, listener, op);
}

static void net_receive(struct net *net, int socket, struct net_op *op)
{
    begin(poller_of_net(net), RECEIVE, socket, op);
}

static void net_send(struct net *net, int socket, struct bytes bytes, struct net_op *op)
{
    ASSERT(bytes.size > 0);
    op->bytes = bytes;
    begin(poller_of_net(net), SEND, socket, op);
}

static void net_shutdown(struct net *net, int socket)
{
    (void)net;
    shutdown(socket, SHUT_RDWR); /* its edge wakes whatever is parked */
}

static void net_close(struct net *net, int socket)
{
    *watch_of(poller_of_net(net), socket) = (struct watch){0};
    close(socket);
}

static void begin_commit(struct reactor *reactor, struct folder *folder, struct disk_commit *commit)
{
    struct poller *poller = poller_of(reactor);
    poller->commit_disk = &folder->disk;
    atomic_store(&poller->commit_begun, commit);
    poller->committer.waker.wake(&poller->committer.waker);
}

static uint64_t step_committer(void *context)
{
    struct poller *poller = context;
    struct disk_commit *commit = atomic_exchange(&poller->commit_begun, NULL);
    if (!commit)
        return NEVER;

    struct disk *disk = poller->commit_disk;
    commit->write_error = -disk->write(disk, commit->file, commit->offset, commit->bytes);
    if (!commit->write_error)
        commit->sync_error = -disk->sync(disk, commit->file);
    if (!commit->write_error && !commit->sync_error && commit->sync_folder)
        commit->sync_error = -disk->sync_folder(disk);

    atomic_store(&poller->commit_ended, commit);
    poller->reactor.eventfd_waker.waker.wake(&poller->reactor.eventfd_waker.waker);
    return NEVER;
}

/* Returns how many events there are, or -1 if a signal came first. */
static int wait_for_events(struct poller *poller, struct epoll_event *events, uint64_t wait_us)
{
    if (!poller->coarse) {
        struct timespec limit = {(time_t)(wait_us / 1000000), (long)(wait_us % 1000000 * 1000)};
        int count =
            epoll_pwait2(poller->epoll, events, BATCH_MAX, wait_us == NEVER ? NULL : &limit, NULL);
        if (count >= 0 || errno == EINTR)
            return count;
        poller->coarse = true;
    }
    uint64_t wait_ms = wait_us / 1000 + (wait_us % 1000 != 0);
    return epoll_wait(poller->epoll, events, BATCH_MAX, (int)min_u64(wait_ms, INT_MAX));
}

static void note_event(struct poller *poller, struct epoll_event event)
{
    /* The waker's eventfd is never read: each write to it is an edge anyway. */
    if (event.data.fd == poller->reactor.eventfd_waker.event)
        return;
    struct watch *watch = watch_of(poller, event.data.fd);
    if (event.events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR))
        watch->ending = true;
    if (event.events & EPOLLIN || watch->ending) {
        watch->drained = false;
        unpark(poller, &watch->reader);
    }
    if (event.events & (EPOLLOUT | EPOLLHUP | EPOLLERR))
        unpark(poller, &watch->writer);
}

static void turn(struct reactor *reactor, uint64_t wait_us)
{
    struct poller *poller = poller_of(reactor);
    bool may_sleep = wait_us > 0 && list_empty(&poller->ready) &&
                     eventfd_waker_may_sleep(&reactor->eventfd_waker);
    struct epoll_event events[BATCH_MAX];
    int count = wait_for_events(poller, events, may_sleep ? wait_us : 0);
    eventfd_waker_wake(&reactor->eventfd_waker);
    for (int i = 0; i < count; i++)
        note_event(poller, events[i]);

    /* Moved to a list of their own first: what a completion starts must end on a later turn. */
    struct disk_commit *commit = atomic_exchange(&poller->commit_ended, NULL);
    struct link batch;
    list_init(&batch);
    for (int i = 0; i < BATCH_MAX && !list_empty(&poller->ready); i++)
        list_push(&batch, &LIST_POP(&poller->ready, struct net_op, link)->link);

    if (commit)
        commit->done(commit);
    size_t received = 0;
    for (struct net_op *op;
         received < REACTOR_TURN_BYTES && (op = LIST_POP(&batch, struct net_op, link));) {
        bool receives = op->kind == RECEIVE;
        if (op->kind != FINISHED && !attempt(poller, op))
            continue;
        if (receives && op->result > 0)
            received += (size_t)op->result;
        op->done(op, op->result);
    }
    /* What is left goes first in the next turn. */
    list_splice(&batch, &poller->ready);
    list_splice(&poller->ready, &batch);
}

/* The kernel holds nothing of a socket's operations, and without turns nothing completes. */
static void abandon(struct reactor *reactor)
{
    worker_stop(&poller_of(reactor)->committer);
}

static void close_reactor(struct reactor *reactor)
{
    struct poller *poller = poller_of(reactor);
    abandon(reactor);
    worker_deinit(&poller->committer);
    if (poller->epoll >= 0)
        close(poller->epoll);
    eventfd_waker_close(&reactor->eventfd_waker);
    free(poller->watches);
    free(poller);
}

static enum status start(struct poller *poller, struct error *error)
{
    int waker = poller->reactor.eventfd_waker.event;
    struct epoll_event event = {EPOLLIN | EPOLLET, {.fd = waker}};
    poller->epoll = epoll_create1(EPOLL_CLOEXEC);
    if (poller->epoll < 0 || epoll_ctl(poller->epoll, EPOLL_CTL_ADD, waker, &event) < 0)
        return error_system(error, errno, "cannot use epoll");
    return worker_start(&poller->committer, "duemq-commit", step_committer, poller, error);
}

enum status reactor_open_epoll(struct reactor **reactor, struct error *error)
{
    struct poller *poller = NEW(struct poller);
    poller->reactor = (struct reactor){
        .name = "epoll",
        .net = {socket_dial, net_accept, net_receive, net_send, net_shutdown, net_close,
                socket_addresses},
        .turn = turn,
        .commit = begin_commit,
        .abandon = abandon,
        .close = close_reactor,
    };
    list_init(&poller->ready);
    if (eventfd_waker_open(&poller->reactor.eventfd_waker, error) != STATUS_OK) {
        free(poller);
        return error->status;
    }
    worker_init(&poller->committer);
    if (start(poller, error) != STATUS_OK) {
        close_reactor(&poller->reactor);
        return error->status;
    }
    *reactor = &poller->reactor;
    return STATUS_OK;
}
