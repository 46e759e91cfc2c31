/* config_file.h: the callbacks file, which is read at the start and again on request. URLs are
 * checked by libcurl, which will use them. No error shows a URL.
 *
 * Any one thread may reload, so a slow file does not hold up the event loop, which only takes over
 * what is ready. */
#pragma once

#include <stdatomic.h>

#include "base/logger.h"
#include "broker/config/callback_config.h"

struct callbacks_file {
    const char *path; /* empty for none */
    const struct logger *logger;
    callback_config_list configs;         /* in force: for a broker_host */
    _Atomic(callback_config_list *) next; /* reloaded, and not yet taken over */
};

/* Borrows `path` and `logger`. Close it even after a failure. */
enum status callbacks_file_open(struct callbacks_file *file, const char *path,
                                const struct logger *logger, struct error *error);
void callbacks_file_close(struct callbacks_file *file);

/* A file that has any fault changes nothing, and the fault is logged. */
void callbacks_file_reload(struct callbacks_file *file);

/* On the event loop, between turns: puts in force what has been reloaded. */
void callbacks_file_take_over(struct callbacks_file *file);
