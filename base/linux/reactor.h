/* reactor.h: what an event loop sleeps in. It carries the network, the log's commits and the
 * loop's waker. Only the thread that opened it may use it; any may ring the waker. */
#pragma once

#include "base/error.h"
#include "base/io/disk.h"
#include "base/io/net.h"
#include "base/linux/eventfd_waker.h"

struct folder;

/* A turn ends once it has taken in this much. The log then commits those requests, and clients get
 * their answers, while the next are handled. Firing also waits less for its turn. */
enum {
    REACTOR_TURN_BYTES = 64 * KIB
};

struct reactor {
    const char *name; /* "io_uring" or "epoll" */
    struct net net;   /* for listeners from socket.h, and the sockets that they accept */
    struct eventfd_waker eventfd_waker;

    /* Sleeps until an operation ends, the waker rings or `wait_us` (which may be NEVER) is over,
     * then runs a bounded batch of completions. It may return sooner. */
    void (*turn)(struct reactor *reactor, uint64_t wait_us);

    /* What stands behind a folder's disk.commit. */
    void (*commit)(struct reactor *reactor, struct folder *folder, struct disk_commit *commit);

    /* Drops the operations under way, never to complete them, and waits until the kernel has let
     * go of their memory. No turn may follow, but sockets can still be shut down and closed. */
    void (*abandon)(struct reactor *reactor);

    /* Abandons, then frees. Closes no socket. */
    void (*close)(struct reactor *reactor);
};

/* Fails where io_uring is forbidden, or the kernel is older than 6.1. */
enum status reactor_open_uring(struct reactor **reactor, struct error *error);

enum status reactor_open_epoll(struct reactor **reactor, struct error *error);
