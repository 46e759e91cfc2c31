/* net.h: the interface to TCP, which the simulator replaces. Only the event loop may call it.
 *
 * An operation borrows its `struct net_op` until `done` runs, which it does exactly once, on a
 * later turn. A socket has at most one send, and one receive or accept, under way. */
#pragma once

#include "base/io/address.h"
#include "base/list.h"

enum {
    NET_RECEIVE_BYTES_MAX = 64 * 1024
};

struct net_op {
    /* `result` is a negative errno, or as the operation says. */
    void (*done)(struct net_op *op, int result);

    /* After a receive: the data, in the backend's memory, valid until `done` returns. */
    const uint8_t *received;

    /* Private to the backend. */
    struct link link;
    struct bytes bytes;
    int socket;
    int kind;
    int result;
};

struct net {
    /* Returns a new socket at once, or a negative errno. Its first operations wait for the
     * connection to be made, and fail if it is not. */
    int (*dial)(struct net *net, struct address address);
    /* Result: a new socket, with Nagle's algorithm off. */
    void (*accept)(struct net *net, int listener, struct net_op *op);
    /* Result: the bytes received, at most NET_RECEIVE_BYTES_MAX; 0 at the end of the stream.
     * No memory is tied up while the peer is silent. */
    void (*receive)(struct net *net, int socket, struct net_op *op);
    /* Borrows `bytes` until done. Result: how many were sent, at least one. */
    void (*send)(struct net *net, int socket, struct bytes bytes, struct net_op *op);

    /* Makes the operations of a socket or listener end soon. What was sent is still delivered. */
    void (*shutdown)(struct net *net, int socket);
    /* Only with no operation under way. */
    void (*close)(struct net *net, int socket);

    /* Zeros where unknown. */
    void (*addresses)(struct net *net, int socket, struct address *local, struct address *peer);
};
