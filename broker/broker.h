/* broker.h: a whole broker, which does I/O only through the interfaces that it is given.
 *
 * It has several threads of work, each a step function. The host calls a step again when the wait
 * that it returned is over or its waker has been woken, and the event loop's step also after
 * running any completions. Different steps may run at once, or in any order on a single thread. */
#pragma once

#include "base/io/clock.h"
#include "base/io/disk.h"
#include "base/io/mailbox.h"
#include "base/io/net.h"
#include "base/time/zone.h"
#include "broker/auth/users.h"
#include "broker/callbacks/poster.h"
#include "broker/clock/trusted_clock.h"
#include "broker/cluster/election/registry.h"
#include "broker/config/settings.h"
#include "broker/http/server.h"
#include "broker/net/server.h"
#include "store/options.h"

enum broker_thread {
    BROKER_LOOP,
    BROKER_DISPATCH,
    BROKER_SAVER,
    BROKER_READER, /* the first of several */
    BROKER_THREAD_COUNT = BROKER_READER + STORE_READERS
};

/* All borrowed until the broker is closed. */
struct broker_host {
    const struct settings *settings;
    const struct logger *logger;
    struct trusted_clock *clock; /* lasts as long as the process, through any reopening */
    struct disk *disk;
    struct key_index *key_index;
    struct zone_source *zones; /* if NULL, only UTC is known */
    struct net *net;
    struct registry *registry; /* NULL without etcd */
    const struct users *users; /* NULL without a users file; until broker_set_users */
    struct waker *wakers[BROKER_THREAD_COUNT];
    int listener;
    int further_listeners[SERVER_LISTENERS_MAX - 1]; /* each does all that `listener` does */
    size_t further_listener_count;
    const struct server_tls *tls;          /* NULL for none */
    const struct http_host *http;          /* NULL for no HTTP port */
    struct socket_pool *socket_pool;       /* NULL if only the settings limit connections */
    const callback_config_list *callbacks; /* NULL for none */
    struct poster *poster;                 /* NULL if there can be no callback */
    const char *io_name;                   /* the backend, for status */
    uint64_t seed;                         /* all the randomness that the broker gets */
};

struct broker;

/* Recovers the data folder, or starts an empty one. Nothing is accepted before the first step. */
enum status broker_open(const struct broker_host *host, struct broker **broker,
                        struct error *error);

/* Does a bounded amount of work. Returns how many microseconds the thread may sleep, or NEVER. */
uint64_t broker_step(struct broker *broker, enum broker_thread thread);

/* The rest are for the event loop's thread. */

/* Borrows `users` in place of those it had, which the host may then free. Closes the
 * connections of those who have lost a right. */
void broker_set_users(struct broker *broker, const struct users *users);

/* The host has changed live settings. Most are read anew for each use; this passes on the rest. */
void broker_settings_changed(struct broker *broker);

/* Whether replication is failing, as when a slave cannot reach its master. */
bool broker_replication_fails(const struct broker *broker);

/* Begins a clean stop: hand over if it is an elected master, answer what was taken in, close
 * connections, write a checkpoint. */
void broker_stop(struct broker *broker);

/* True once a stop has finished, the broker has failed, or it must reopen: step no further. */
bool broker_stopped(const struct broker *broker);

/* Whether it stopped only to be closed and opened again, because what it has in memory no longer
 * holds: it was deposed with records uncommitted, or it has received a snapshot. */
bool broker_must_reopen(const struct broker *broker);

/* Whether it is the master, and takes sends. */
bool broker_serving(const struct broker *broker);

/* Its operation layer, for a host that calls operations itself, as the simulator does. */
struct ops *broker_ops(struct broker *broker);

/* Why it stopped by itself; NULL if it did not. */
const struct error *broker_failure(const struct broker *broker);

/* Frees everything and writes nothing, in whatever state: without a stop it is a crash. No step
 * may be running, and the host must already have dropped the operations under way, never to
 * complete them. The same goes for a question to the registry. Closes files and connections, but
 * not the listeners. */
void broker_close(struct broker *broker);
