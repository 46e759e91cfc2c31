/* master_lookup.h: looks up the name in `slave-of` again while a slave cannot follow its master,
 * which may have come back under another address. A thread of its own waits for the resolver. */
#pragma once

#include <stdatomic.h>

#include "base/linux/worker.h"
#include "broker/config/settings.h"

struct master_lookup {
    struct worker worker;
    struct settings *settings;
    const struct logger *logger;
    atomic_bool wanted;
    _Atomic(struct ip *) found; /* and not yet taken */
};

/* Starts no thread unless `slave-of` has a name. After a success, master_lookup_stop must follow.
 */
enum status master_lookup_start(struct master_lookup *lookup, struct settings *settings,
                                const struct logger *logger, struct error *error);
void master_lookup_stop(struct master_lookup *lookup);

/* On the event loop, between turns: says whether to look, and puts a new address in `slave_of`. */
void master_lookup_step(struct master_lookup *lookup, bool wanted);
