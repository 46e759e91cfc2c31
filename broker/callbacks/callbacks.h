/* callbacks.h: the front end that POSTs due messages to the URLs that an operator has bound their
 * topics to. Each callback is a pop consumer that calls operations on the event loop; see
 * callback.h. It runs those of the file and those of the log, and follows their changes. It does no
 * I/O but through the poster. */
#pragma once

#include <jansson.h>

#include "base/io/clock.h"
#include "base/logger.h"
#include "broker/callbacks/poster.h"

struct callbacks;
struct ops;

/* All borrowed until the callbacks are destroyed. */
struct callbacks_options {
    const callback_config_list
        *configs;          /* of the file, or NULL; read again when its version rises */
    struct poster *poster; /* NULL if the settings allow no callback */
    struct ops *ops;
    struct clock *clock;
    struct waker *waker; /* the event loop's */
    const struct logger *logger;
    uint64_t memory_bytes; /* the `memory` setting, of which messages may take a sixteenth */
};

enum status callbacks_create(struct callbacks_options options, struct callbacks **callbacks,
                             struct error *error);

/* Call it in each turn of the event loop, before the turn's records are handed to the disk. */
void callbacks_step(struct callbacks *callbacks);

/* Blocks and unblocks callbacks, as the setting callback-hosts now says. */
void callbacks_settings_changed(struct callbacks *callbacks);

/* At the end of a turn: the monotonic time at which to step again, or NEVER. */
uint64_t callbacks_next_ms(const struct callbacks *callbacks);

/* Begins a clean stop: gives back the messages that wait, and pops and posts no more. */
void callbacks_stop(struct callbacks *callbacks);

/* Whether a stop has begun, and either no message is held any more or a second has passed. Until
 * then the broker should go on serving, so that the messages can be given back or acknowledged. */
bool callbacks_stopped(const struct callbacks *callbacks);

/* Drops the posts under way, and closes the sessions. Call it before the core is closed. */
void callbacks_close_sessions(struct callbacks *callbacks);

/* After the core is closed. */
void callbacks_destroy(struct callbacks *callbacks);

/* An array with each callback's name and counts, for metrics. */
json_t *callbacks_describe(const struct callbacks *callbacks);
