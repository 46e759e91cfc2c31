/* callback_runner.c: what the front end that runs callbacks may learn from the core. */
#include "broker/core/consume/groups.h"
#include "broker/ops/callbacks.h"
#include "broker/ops/op.h"

void ops_set_callback_runner(struct ops *ops, struct callback_runner *runner)
{
    ops->callback_runner = runner;
}

uint64_t ops_callback_changes(const struct ops *ops)
{
    return core_catalog(ops->core)->callback_changes;
}

static bool has_name(const callback_config_list *configs, struct bytes name)
{
    ARRAY_EACH (config, configs)
        if (bytes_equal(bytes_of_text(config->name), name))
            return true;
    return false;
}

void ops_add_logged_callbacks(const struct ops *ops, callback_config_list *configs)
{
    HASH_EACH (group, core_catalog(ops->core)->groups) {
        struct callback_config config;
        struct error error;
        if (!group->callback.size)
            continue;
        if (has_name(configs, group->name))
            log_event(ops->core->logger, LOG_WARNING,
                      "the callback %.*s of the file runs in place of the one that a request made",
                      BYTES_ARG(group->name));
        else if (callback_config_decode(&config, group->name, group->callback, &error) != STATUS_OK)
            log_event(ops->core->logger, LOG_ERROR, "%s", error_line(&error).text);
        else
            ARRAY_PUSH(configs, config);
    }
}

enum status ops_check_callback_host(const struct ops *ops, const struct callback_config *config,
                                    struct error *error)
{
    if (config->origin == CALLBACK_OF_FILE)
        return STATUS_OK;
    TRY(callback_url_check(config->url, ops->core->settings->callback_hosts, error));
    if (ops->callback_runner->can_post)
        return STATUS_OK;
    error_set(error, STATUS_DENIED,
              "this node started without callback-hosts, so it has kept no connections for posts");
    return error_hint(error, "restart it once; later hosts need only a reload");
}

bool ops_callback_has_begun(const struct ops *ops, const struct callback_config *config)
{
    const struct catalog *catalog = core_catalog(ops->core);
    const struct group *group = catalog_group(catalog, bytes_of_text(config->name));
    const struct topic *topic = catalog_topic_named(catalog, bytes_of_text(config->topic));
    return group && (group_subscription(group, bytes_of_text(config->topic)) ||
                     (topic && group_offset(group, (struct queue_id){topic->id, 0})));
}

bool ops_callback_group_paused(const struct ops *ops, const struct callback_config *config)
{
    const struct group *group = catalog_group(core_catalog(ops->core), bytes_of_text(config->name));
    return group && (group->control.paused || !group->settings.may_consume);
}

uint64_t ops_callback_back_off_ms(const struct ops *ops, struct bytes name)
{
    ARRAY_EACH (config, ops->callback_runner->file)
        if (bytes_equal(bytes_of_text(config->name), name))
            return config->back_off_ms;
    const struct group *group = catalog_group(core_catalog(ops->core), name);
    if (!group || !group->callback.size)
        return 0;
    struct callback_config config;
    struct error ignored;
    return callback_config_decode(&config, name, group->callback, &ignored) == STATUS_OK
               ? config.back_off_ms
               : 0;
}

uint64_t ops_callback_sharers(const struct ops *ops)
{
    uint64_t count = 1;
    TOPOLOGY_EACH (group, &ops->core->topology)
        count++;
    return count;
}

uint64_t ops_random_below(struct ops *ops, uint64_t limit)
{
    return random_below(&ops->core->random, limit);
}

void ops_set_callback_issue(struct ops *ops, const struct error *reason)
{
    health_issue_set(&ops->core->health, HEALTH_CALLBACK, reason);
}
