/* hop.h: forwarding, as front ends see it.
 *
 * A hop is a stream to the master of one broker group. That node takes it for a connection from the
 * client, so a front end forwards a request by writing it in the client's own protocol, with the
 * client's credentials. The handler is never called from within the functions of this header. */
#pragma once

#include "broker/config/settings.h"
#include "broker/net/server.h"
#include "broker/ops/ops.h"

struct hop;

struct hop_handler {
    /* After hop_prepare has returned false: it would now return true. */
    void (*writable)(struct hop *hop);
    /* Or else: the broker group cannot be reached, and the refusal says why. */
    void (*unreachable)(struct hop *hop, const struct op_refusal *refusal);
    /* Takes the answers, as a connection_handler does. */
    enum handled (*consume)(struct hop *hop, struct bytes input, size_t *size, struct error *error);
    /* The stream has ended, and what is unanswered may or may not have taken effect. The hop may be
     * prepared again. */
    void (*lost)(struct hop *hop);
};

struct group_name {
    char text[SETTINGS_NAME_BYTES_MAX + 1];
};

static inline struct group_name group_name_of(struct bytes name)
{
    struct group_name copy;
    (void)snprintf(copy.text, sizeof(copy.text), "%.*s", BYTES_ARG(name));
    return copy;
}

/* Embedded in its owner. */
struct hop {
    /* The owner may change these three. */
    struct origin origin;
    /* It awaits the answer to a request that must not be repeated. So a master that has handed over
     * gets some time to give it. */
    bool awaits_change;
    bool is_impatient; /* its client looks for a master by itself, so it waits for no election */

    struct group_name group;
    struct connection *stream; /* NULL while it has none */

    /* The rest is private. */
    const struct hop_handler *handler;
    struct forwarding *forwarding;
    struct link waiting; /* this and the next are in the outlet's lists */
    struct link open;
};

/* `origin` is that of the client's connection. */
void hop_init(struct hop *hop, struct ops *ops, const struct hop_handler *handler,
              struct bytes group, struct origin origin);

/* Whether the hop has a stream that may be written to now. If not, `writable` or `unreachable` will
 * be called. */
bool hop_prepare(struct hop *hop);

/* `writable` or `unreachable` will be called, even if the hop could be written to now. */
void hop_retry(struct hop *hop);

/* Whether its broker group has been out of reach for longer than it takes to connect. */
bool hop_is_stalled(const struct hop *hop);

/* Tells the master that no more will be written, as a half-close does. False, having done nothing,
 * if some of what has been written has yet to leave. */
bool hop_end_output(struct hop *hop);

/* The handler is not called again. What has been written is still delivered. */
void hop_deinit(struct hop *hop);

/* The same, but what has not left yet never does. */
void hop_abort(struct hop *hop);

/* For a request that has been written, and whose hop is lost. */
enum status hop_unconfirmed(const struct hop *hop, struct error *error);

/* The broker group that should get a request which this node has refused with that error. Empty if
 * the refusal is the answer. It may point into the error. */
struct bytes forwarding_target(const struct ops *ops, const struct origin *origin,
                               const struct error *error);

/* Whether a request whose answer is lost may be sent to the next master. */
bool forwarding_may_repeat(enum op_id op);

/* Whether this node follows a master at the moment, or is one. */
bool forwarding_knows_master(const struct ops *ops);

struct bytes forwarding_own_group(const struct ops *ops);

bool forwarding_has_other_groups(const struct ops *ops);

typedef ARRAY(struct group_name) group_name_list;

/* Adds the broker groups that the client's requests stand for, sorted by name. */
void forwarding_list_groups(const struct ops *ops, const struct origin *origin,
                            group_name_list *groups);
