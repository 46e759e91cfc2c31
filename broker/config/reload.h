/* reload.h: reads the settings again while the broker runs, and changes those that are live.
 *
 * Any one thread may read them, so a slow file does not hold up the event loop. */
#pragma once

#include <stdatomic.h>

#include "broker/config/settings.h"

/* Set all but the last, and zero that. */
struct settings_reload {
    int argc;
    char **argv;
    const struct logger *logger;
    struct settings parsed; /* at the start, before the host fitted any to the machine */

    _Atomic(struct settings *) next; /* read, and not yet applied */
};

void settings_reload_deinit(struct settings_reload *reload);

/* If any is bad, it logs why, and none will change. */
void settings_reload_read(struct settings_reload *reload);

/* On the event loop, between turns: copies the live ones into `settings`, and logs each change and
 * each that needs a restart. Returns whether any has changed. */
bool settings_reload_apply(struct settings_reload *reload, struct settings *settings);
