/* settings_sync.h: keeps a broker group's shared settings (ops/shared_settings.h) in step with the
 * cluster's. When another group's heartbeat shows that it has changes, the master asks it for
 * them, at most once a second. It so also passes on what it has from a third.
 *
 * A group that joins first copies the settings that have no version. It then logs that it has, so
 * that it does so only once. */
#pragma once

#include <jansson.h>

#include "broker/forward/hop.h"

struct settings_sync {
    struct ops *ops;
    struct link sources;  /* one for each other broker group, while this node is the master */
    uint64_t patience_ms; /* monotonic: until then, a new and empty group takes no sends */
    struct buffer header; /* scratch */
};

void settings_sync_init(struct settings_sync *sync, struct ops *ops);
void settings_sync_deinit(struct settings_sync *sync);

/* Returns the monotonic time at which to call it again. */
uint64_t settings_sync_step(struct settings_sync *sync);

/* ---- settings_pages.c ---- */

/* `from` is 0 at first. It and `nonce` are then those of the page before. */
json_t *settings_page_of_unversioned(const struct core *core, int64_t from);
json_t *settings_page_of_changes(const struct core *core, int64_t from, int64_t nonce);
