/* reactor_uring.c: the reactor on io_uring. A turn is one system call, which submits all that the
 * last step asked for and then sleeps.
 *
 * Receives share a ring of buffers. The kernel takes one only when data arrives, and we give it
 * back as soon as `done` returns. A receive that finds none joins the queue in which new receives
 * wait too. A turn submits no more of that queue than there are buffers beside those of completions
 * that wait, so whatever it submits is sure of one, and no socket is passed over twice. */
#include "base/linux/reactor.h"

#include <errno.h>
#include <liburing.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/io/clock.h"
#include "base/linux/folder.h"
#include "base/linux/socket.h"
#include "base/memory.h"

enum {
    SUBMISSIONS_MAX = 1024,
    COMPLETIONS_MAX = 8192, /* the kernel holds back any more until there is room */
    BUFFER_COUNT = 128,
    BUFFER_GROUP = 0,
    TRANSFER_BYTES_MAX = 1 << 30,
};

enum kind {
    ACCEPT,
    RECEIVE,
    SEND
};

/* A completion's user data is one of these, or else the address of a net_op. */
enum tag {
    TAG_WAKER,
    TAG_WRITE,
    TAG_SYNC,
    TAG_CANCEL,
    TAG_COUNT
};

/* Mapped as one, since the ring must start a page. Pages cost nothing until data lands in them. */
struct buffers {
    struct io_uring_buf ring[BUFFER_COUNT];
    _Alignas(4096) uint8_t data[BUFFER_COUNT][NET_RECEIVE_BYTES_MAX];
};

struct uring {
    struct reactor reactor;
    struct io_uring ring;
    size_t in_flight; /* completions to come */
    struct buffers *buffers;
    struct link receives; /* not yet submitted */
    uint64_t waker_count; /* where reads of the eventfd land */

    struct disk_commit *commit;
    int commit_folder;
    size_t commit_written_bytes;
    unsigned commit_steps_left;
};

static struct uring *uring_of(struct reactor *reactor)
{
    return CONTAINER_OF(reactor, struct uring, reactor);
}

static struct uring *uring_of_net(struct net *net)
{
    return CONTAINER_OF(net, struct uring, reactor.net);
}

/* Entering the ring fails for no lasting reason but a bug of ours. */
static void check_entered(int result)
{
    ASSERT(result >= 0 || result == -ETIME || result == -EINTR || result == -EAGAIN ||
           result == -EBUSY || result == -EBADR);
}

static void make_room(struct uring *uring, unsigned count)
{
    while (io_uring_sq_space_left(&uring->ring) < count)
        check_entered(io_uring_submit(&uring->ring));
}

/* For one of liburing's io_uring_prep_* to fill, none of which touches the user data. */
static struct io_uring_sqe *next_entry(struct uring *uring, uint64_t user_data)
{
    make_room(uring, 1);
    struct io_uring_sqe *entry = io_uring_get_sqe(&uring->ring);
    io_uring_sqe_set_data64(entry, user_data);
    uring->in_flight++;
    return entry;
}

static void provide_buffer(struct uring *uring, uint16_t id)
{
    struct io_uring_buf_ring *ring = (void *)uring->buffers->ring;
    io_uring_buf_ring_add(ring, uring->buffers->data[id], NET_RECEIVE_BYTES_MAX, id,
                          io_uring_buf_ring_mask(BUFFER_COUNT), 0);
    io_uring_buf_ring_advance(ring, 1);
}

static void watch_waker(struct uring *uring)
{
    io_uring_prep_read(next_entry(uring, TAG_WAKER), uring->reactor.eventfd_waker.event,
                       &uring->waker_count, sizeof(uring->waker_count), 0);
}

static void net_accept(struct net *net, int listener, struct net_op *op)
{
    op->kind = ACCEPT;
    io_uring_prep_accept(next_entry(uring_of_net(net), (uintptr_t)op), listener, NULL, NULL,
                         SOCK_CLOEXEC);
}

static void net_receive(struct net *net, int socket, struct net_op *op)
{
    op->kind = RECEIVE;
    op->socket = socket;
    list_push(&uring_of_net(net)->receives, &op->link);
}

static void net_send(struct net *net, int socket, struct bytes bytes, struct net_op *op)
{
    ASSERT(bytes.size > 0);
    op->kind = SEND;
    io_uring_prep_send(next_entry(uring_of_net(net), (uintptr_t)op), socket, bytes.data,
                       min_u64(bytes.size, TRANSFER_BYTES_MAX), MSG_NOSIGNAL);
}

static void net_shutdown(struct net *net, int socket)
{
    /* A send made just before gets its chance. */
    check_entered(io_uring_submit(&uring_of_net(net)->ring));
    shutdown(socket, SHUT_RDWR);
}

static void net_close(struct net *net, int socket)
{
    (void)net;
    close(socket);
}

static void submit_receives(struct uring *uring)
{
    for (unsigned i = io_uring_cq_ready(&uring->ring);
         i < BUFFER_COUNT && !list_empty(&uring->receives); i++) {
        struct net_op *op = LIST_POP(&uring->receives, struct net_op, link);
        struct io_uring_sqe *entry = next_entry(uring, (uintptr_t)op);
        io_uring_prep_recv(entry, op->socket, NULL, NET_RECEIVE_BYTES_MAX, 0);
        entry->flags |= IOSQE_BUFFER_SELECT;
        entry->buf_group = BUFFER_GROUP;
    }
}

static void complete_net(struct uring *uring, struct net_op *op, int result, unsigned flags)
{
    if (flags & IORING_CQE_F_BUFFER) {
        uint16_t id = (uint16_t)(flags >> IORING_CQE_BUFFER_SHIFT);
        op->received = uring->buffers->data[id];
        op->done(op, result);
        provide_buffer(uring, id);
    } else if (op->kind == RECEIVE && result == -ENOBUFS) {
        list_push(&uring->receives, &op->link);
    } else {
        op->done(op, result);
    }
}

/* Writes what is left, by a write that ends with its own fdatasync: a linked one would not start
 * until the loop next entered the ring. A short or failed write cancels the folder's sync. */
static void submit_commit(struct uring *uring)
{
    const struct disk_commit *commit = uring->commit;
    struct bytes rest = bytes_after(commit->bytes, uring->commit_written_bytes);
    uring->commit_steps_left = commit->sync_folder ? 2 : 1;
    make_room(uring, uring->commit_steps_left); /* a chain cannot span two submissions */

    struct io_uring_sqe *entry = next_entry(uring, TAG_WRITE);
    io_uring_prep_write(entry, commit->file, rest.data,
                        (unsigned)min_u64(rest.size, TRANSFER_BYTES_MAX),
                        commit->offset + uring->commit_written_bytes);
    entry->rw_flags = RWF_DSYNC;
    entry->flags |= IOSQE_ASYNC; /* or some file systems would sync on the loop's thread */
    if (commit->sync_folder) {
        entry->flags |= IOSQE_IO_LINK;
        io_uring_prep_fsync(next_entry(uring, TAG_SYNC), uring->commit_folder, 0);
    }
}

static void begin_commit(struct reactor *reactor, struct folder *folder, struct disk_commit *commit)
{
    struct uring *uring = uring_of(reactor);
    ASSERT(!uring->commit && commit->bytes.size);
    uring->commit = commit;
    uring->commit_folder = folder->descriptor;
    uring->commit_written_bytes = 0;
    submit_commit(uring);
}

/* One result stands for the write and its sync. A write that fails has added nothing. */
static bool was_the_sync(const struct uring *uring)
{
    struct stat status;
    return fstat(uring->commit->file, &status) < 0 ||
           (uint64_t)status.st_size > uring->commit->offset + uring->commit_written_bytes;
}

static void complete_commit_step(struct uring *uring, enum tag tag, int result)
{
    struct disk_commit *commit = uring->commit;
    if (tag == TAG_WRITE && result > 0)
        uring->commit_written_bytes += (size_t)result;
    else if (tag == TAG_WRITE && (result >= 0 || result == -ECANCELED || !was_the_sync(uring)))
        commit->write_error = result < 0 ? -result : EIO;
    else if (result < 0 && !commit->sync_error)
        commit->sync_error = -result;
    if (--uring->commit_steps_left > 0)
        return;

    bool cut_short = uring->commit_written_bytes < commit->bytes.size;
    if (commit->write_error || (cut_short && commit->sync_error == ECANCELED))
        commit->sync_error = 0; /* no sync was tried */
    if (cut_short && !commit->write_error && !commit->sync_error) {
        submit_commit(uring); /* which finishes the write, or learns what stopped it */
        return;
    }
    uring->commit = NULL;
    commit->done(commit);
}

/* False if there is none. */
static bool take_completion(struct uring *uring, struct io_uring_cqe *completion)
{
    struct io_uring_cqe *next;
    if (!io_uring_cq_ready(&uring->ring) || io_uring_peek_cqe(&uring->ring, &next) != 0)
        return false;
    *completion = *next;
    io_uring_cqe_seen(&uring->ring, next);
    uring->in_flight--;
    return true;
}

static void submit_and_sleep(struct uring *uring, uint64_t wait_us)
{
    struct eventfd_waker *eventfd_waker = &uring->reactor.eventfd_waker;
    if (wait_us == 0 || !list_empty(&uring->receives) || io_uring_cq_ready(&uring->ring) ||
        !eventfd_waker_may_sleep(eventfd_waker)) {
        check_entered(io_uring_submit_and_get_events(&uring->ring));
    } else {
        struct __kernel_timespec limit = {(long long)(wait_us / 1000000),
                                          (long long)(wait_us % 1000000 * 1000)};
        struct io_uring_cqe *first;
        check_entered(io_uring_submit_and_wait_timeout(&uring->ring, &first, 1,
                                                       wait_us == NEVER ? NULL : &limit, NULL));
    }
    eventfd_waker_wake(eventfd_waker);
}

static void turn(struct reactor *reactor, uint64_t wait_us)
{
    struct uring *uring = uring_of(reactor);
    submit_receives(uring);
    submit_and_sleep(uring, wait_us);

    /* Counted first: what a completion starts must end on a later turn. */
    struct io_uring_cqe completion;
    size_t received = 0;
    for (unsigned left = io_uring_cq_ready(&uring->ring);
         left > 0 && received < REACTOR_TURN_BYTES && take_completion(uring, &completion); left--) {
        if (completion.flags & IORING_CQE_F_BUFFER && completion.res > 0)
            received += (size_t)completion.res;
        if (completion.user_data >= TAG_COUNT)
            complete_net(uring, io_uring_cqe_get_data(&completion), completion.res,
                         completion.flags);
        else if (completion.user_data == TAG_WAKER)
            watch_waker(uring);
        else
            complete_commit_step(uring, (enum tag)completion.user_data, completion.res);
    }
}

static void abandon(struct reactor *reactor)
{
    struct uring *uring = uring_of(reactor);
    list_init(&uring->receives);
    if (uring->in_flight == 0)
        return;

    io_uring_prep_cancel64(next_entry(uring, TAG_CANCEL), 0, IORING_ASYNC_CANCEL_ANY);
    while (uring->in_flight > 0) {
        check_entered(io_uring_submit_and_wait(&uring->ring, 1));
        for (struct io_uring_cqe completion; take_completion(uring, &completion);) {
            const struct net_op *op = io_uring_cqe_get_data(&completion);
            if (completion.user_data >= TAG_COUNT && op->kind == ACCEPT && completion.res >= 0)
                close(completion.res); /* nobody will hear of this socket */
        }
    }
}

static void close_reactor(struct reactor *reactor)
{
    struct uring *uring = uring_of(reactor);
    abandon(reactor);
    io_uring_queue_exit(&uring->ring);
    munmap(uring->buffers, sizeof(*uring->buffers));
    eventfd_waker_close(&reactor->eventfd_waker);
    free(uring);
}

/* These two return a negative errno on failure. */

static int open_buffers(struct uring *uring)
{
    uring->buffers = mmap(NULL, sizeof(*uring->buffers), PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (uring->buffers == MAP_FAILED)
        return -errno;
    (void)madvise(uring->buffers, sizeof(*uring->buffers), MADV_NOHUGEPAGE);

    struct io_uring_buf_reg registration = {.ring_addr = (uintptr_t)uring->buffers->ring,
                                            .ring_entries = BUFFER_COUNT,
                                            .bgid = BUFFER_GROUP};
    int result = io_uring_register_buf_ring(&uring->ring, &registration, 0);
    if (result < 0) {
        munmap(uring->buffers, sizeof(*uring->buffers));
        return result;
    }
    for (int id = 0; id < BUFFER_COUNT; id++)
        provide_buffer(uring, (uint16_t)id);
    return 0;
}

static int open_ring(struct uring *uring)
{
    /* DEFER_TASKRUN is the newest thing that we use, so a kernel that takes it has the rest. */
    struct io_uring_params parameters = {
        .flags = IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN | IORING_SETUP_SUBMIT_ALL |
                 IORING_SETUP_CQSIZE,
        .cq_entries = COMPLETIONS_MAX,
    };
    int result = io_uring_queue_init_params(SUBMISSIONS_MAX, &uring->ring, &parameters);
    if (result < 0)
        return result;
    result = open_buffers(uring);
    if (result < 0)
        io_uring_queue_exit(&uring->ring);
    return result;
}

static enum status refuse(int code, struct error *error)
{
    error_system(error, code, "cannot use io_uring");
    switch (code) {
    case EPERM:
    case EACCES:
    case ENOSYS:
        return error_hint(error, "allow it in the container's seccomp profile and in sysctl "
                                 "kernel.io_uring_disabled, or give --io epoll");
    case EINVAL:
        return error_hint(error, "run Linux 6.1 or later, or give --io epoll");
    case ENOMEM:
        return error_hint(error,
                          "raise the limit on locked memory (ulimit -l), or give --io epoll");
    default:
        return error_hint(error, "give --io epoll");
    }
}

enum status reactor_open_uring(struct reactor **reactor, struct error *error)
{
    struct uring *uring = NEW(struct uring);
    uring->reactor = (struct reactor){
        .name = "io_uring",
        .net = {socket_dial, net_accept, net_receive, net_send, net_shutdown, net_close,
                socket_addresses},
        .turn = turn,
        .commit = begin_commit,
        .abandon = abandon,
        .close = close_reactor,
    };
    list_init(&uring->receives);
    if (eventfd_waker_open(&uring->reactor.eventfd_waker, error) != STATUS_OK)
        goto free_uring;
    int result = open_ring(uring);
    if (result < 0) {
        refuse(-result, error);
        goto close_eventfd_waker;
    }
    watch_waker(uring);
    *reactor = &uring->reactor;
    return STATUS_OK;

close_eventfd_waker:
    eventfd_waker_close(&uring->reactor.eventfd_waker);
free_uring:
    free(uring);
    return error->status;
}
