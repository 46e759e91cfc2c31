/* poster.h: the interface through which callbacks send HTTP POST requests. Only the event loop
 * calls it. The real version is in curl/, and the simulator has its own.
 *
 * A request goes only to its callback's URL: through no proxy, and following no redirect. The
 * poster limits nothing and retries nothing; that is for its caller. */
#pragma once

#include "base/buffer.h"
#include "base/io/mailbox.h"
#include "broker/config/callback_config.h"

enum {
    RETRY_AFTER_S_MAX = 3600
};

struct post {
    const struct callback_config *config; /* for the URL, the timeout and the authorities */
    struct bytes headers;                 /* such as "Name: value", each ended by a NUL */
    struct bytes body;

    /* The result. */
    unsigned status;         /* of the HTTP response, or 0 if none came */
    const char *failure;     /* why none came: a static string */
    uint64_t retry_after_ms; /* the wait that the response asks for, cut to the limit; or 0 */

    /* The poster's own, between `submit` and `collect`. */
    struct link link;
};

struct poster {
    /* Borrows `waker` until closed, and rings it when there are results to collect. */
    enum status (*open)(struct poster *poster, struct waker *waker, struct error *error);

    /* Begins the request. Borrows `post`, and all that it points to, until it is collected. It ends
     * within the callback's timeout. */
    void (*submit)(struct poster *poster, struct post *post);

    /* Moves the posts that have ended to the end of `ended`. */
    void (*collect)(struct poster *poster, struct link *ended);

    /* Drops the requests under way, and touches no post afterwards. It may be opened again. */
    void (*close)(struct poster *poster);

    uint64_t posts_max; /* at once, for which it has file descriptors; 0 for any number */
};
