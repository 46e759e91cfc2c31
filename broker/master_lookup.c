#include "broker/master_lookup.h"

#include "base/memory.h"
#include "base/resolve.h"

enum {
    INTERVAL_US = 500000
};

static uint64_t look_up(void *context)
{
    struct master_lookup *lookup = context;
    if (!lookup->wanted)
        return NEVER;
    struct ip *ip = NEW(struct ip);
    struct error error; /* the health issue already says that the master cannot be reached */
    if (resolve_host(bytes_of_text(lookup->settings->master_name), ip, &error) == STATUS_OK)
        ip = atomic_exchange(&lookup->found, ip);
    free(ip);
    return INTERVAL_US;
}

enum status master_lookup_start(struct master_lookup *lookup, struct settings *settings,
                                const struct logger *logger, struct error *error)
{
    *lookup = (struct master_lookup){.settings = settings, .logger = logger};
    worker_init(&lookup->worker);
    if (!settings->master_name[0] ||
        worker_start(&lookup->worker, "duemq-resolver", look_up, lookup, error) == STATUS_OK)
        return STATUS_OK;
    worker_deinit(&lookup->worker);
    return error->status;
}

void master_lookup_stop(struct master_lookup *lookup)
{
    worker_stop(&lookup->worker);
    worker_deinit(&lookup->worker);
    free(lookup->found);
}

void master_lookup_step(struct master_lookup *lookup, bool wanted)
{
    if (wanted != lookup->wanted) {
        lookup->wanted = wanted;
        lookup->worker.waker.wake(&lookup->worker.waker);
    }
    if (!lookup->found)
        return;
    struct ip *ip = atomic_exchange(&lookup->found, NULL);
    struct settings *settings = lookup->settings;
    if (ip_is_set(*ip) && !ip_equal(*ip, settings->slave_of.ip)) {
        log_event(lookup->logger, LOG_INFO, "%s now has the address %s", settings->master_name,
                  ip_show(*ip).text);
        settings->slave_of.ip = *ip;
    }
    free(ip);
}
