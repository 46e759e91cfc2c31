#include "broker/config/reload.h"

#include "base/memory.h"
#include "broker/config/settings_table.h"

void settings_reload_deinit(struct settings_reload *reload)
{
    free(reload->next);
}

void settings_reload_read(struct settings_reload *reload)
{
    struct settings *settings = NEW(struct settings);
    struct logger silent = {0}; /* its notices were logged at the start */
    struct error error;
    if (settings_parse(settings, reload->argc, reload->argv, &silent, &error) == STATUS_OK)
        settings = atomic_exchange(&reload->next, settings);
    else
        log_event(reload->logger, LOG_ERROR, "keeping the old settings: %s",
                  error_line(&error).text);
    free(settings);
}

static void *field_of(struct settings *settings, const struct setting *setting)
{
    return (char *)settings + setting->field_offset;
}

bool settings_reload_apply(struct settings_reload *reload, struct settings *settings)
{
    if (!reload->next)
        return false;
    struct settings *next = atomic_exchange(&reload->next, NULL);
    size_t changed_count = 0;
    for (const struct setting *setting = settings_table; setting->name; setting++) {
        struct settings *before = setting->live ? settings : &reload->parsed;
        if (memcmp(field_of(before, setting), field_of(next, setting), setting->field_size) == 0)
            continue;
        if (setting->live) {
            memcpy(field_of(settings, setting), field_of(next, setting), setting->field_size);
            log_event(reload->logger, LOG_INFO, "the setting %s has changed", setting->name);
            changed_count++;
        } else {
            log_event(reload->logger, LOG_WARNING, "the setting %s changes only with a restart",
                      setting->name);
        }
    }
    free(next);
    log_event(reload->logger, LOG_INFO, "reloaded the settings: %zu changed", changed_count);
    return changed_count > 0;
}
