/* settings_copy.h: a broker group that joins a cluster copies the settings that were made before:
 * those of topics and of consumer groups, and the callbacks. Later changes reach it as they reach
 * every group (broker/http/gather).
 *
 * Its master reads them from each other group, and takes what it has no setting of its own for. It
 * then logs that it is done, so that nothing comes back that is deleted afterwards. */
#pragma once

#include <jansson.h>

#include "broker/forward/hop.h"

struct settings_copy {
    struct ops *ops;
    struct hop hop;
    bool is_asking;
    struct group_name done; /* the groups are read in the order of their names, up to this one */
    int64_t from;           /* where the next page of the next group begins */
    uint64_t again_ms;      /* monotonic, as is the next */
    uint64_t patience_ms; /* until then, an empty broker group takes no sends; 0 before it starts */
    struct buffer header; /* scratch */
};

/* Returns the monotonic time at which to call it again. */
uint64_t settings_copy_step(struct settings_copy *copy);
void settings_copy_deinit(struct settings_copy *copy);

/* ---- shared_settings.c ---- */

/* One page of this broker group's settings. It has `next` unless it is the last. */
json_t *shared_settings_page(const struct core *core, int64_t from);

/* After STATUS_WOULD_BLOCK or STATUS_BUSY, the same page may be taken again. */
enum status shared_settings_take(struct core *core, json_t *page, struct error *error);
