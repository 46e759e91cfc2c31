/* loop.h: a few non-blocking connections on one thread. Each redials until it is closed.
 *
 * Owners append requests to a connection's `output`. A turn sends each connection's with one
 * call, sleeps, and hands over the responses. */
#pragma once

#include "base/io/clock.h"
#include "base/io/net.h"
#include "bench/duebench/peaks.h"
#include "proto/security/signature.h"

/* Asleep for no longer than this, so deadlines of seconds need no wake-up of their own. */
#define LOOP_SLEEP_US_MAX ((uint64_t)10 * 1000)

struct loop {
    /* Wall time, in which due times are given. Read after each sleep and each receive. */
    uint64_t now_us;
    /* By how much a turn took longer than it could sleep: the machine's stalls show here too. */
    struct peaks worst_pauses;

    const struct login *login;
    struct signer signer;
    struct clock clock;
    uint64_t wake_us;
    uint64_t woken_us;
    struct link connections;
    struct link watches;
    struct buffer polls;
    struct buffer scratch;
};

/* A socket that a library owns. Its owner lists it in `watches`. */
struct watch {
    int socket;
    enum status (*on_readable)(struct watch *watch, struct error *error);
    struct link link;
};

struct connection {
    /* Set by the owner. */
    void *owner;
    /* `frame` lasts for the call. An error ends the turn. */
    enum status (*on_response)(struct connection *connection, const struct frame *frame,
                               struct error *error);
    /* Instead, for a protocol other than remoting: takes all that has arrived. Nothing is signed.
     */
    enum status (*on_input)(struct connection *connection, struct bytes input, struct error *error);
    /* It broke, or dialling failed: no request made so far will be answered. */
    void (*on_break)(struct connection *connection);
    bool stays; /* at its address, whatever is redirected */
    bool skims; /* of a response with code 0, only the opaque is wanted */

    bool up;
    struct buffer output; /* append only while up */
    uint64_t changed_us;  /* when it last came up, broke, or failed to dial */
    int failure;          /* the errno behind the last break */

    struct loop *loop;
    struct address address;
    struct link link;
    int socket; /* -1 between attempts */
    struct buffer input;
    size_t signed_bytes; /* of the output */
};

/* Borrows `login`, with which it signs each request before it leaves. */
void loop_init(struct loop *loop, const struct login *login);
/* Every connection must be closed first. */
void loop_deinit(struct loop *loop);

/* Makes the next turn's sleep end by `time_us`. */
void loop_wake_at(struct loop *loop, uint64_t time_us);

enum status loop_turn(struct loop *loop, struct error *error);

/* Between turns. Breaks the connections to one address, which then dial the other. */
void loop_redirect(struct loop *loop, struct address from, struct address to);

/* Borrows `connection` until it is closed. Dials on the next turn. */
void connection_open(struct connection *connection, struct loop *loop, struct address address);
void connection_close(struct connection *connection); /* also a zeroed one */

/* Fails, with the reason, if the connection is not up. */
enum status connection_check(const struct connection *connection, struct error *error);
