#include "broker/callbacks/curl/config_file.h"

#include <curl/curl.h>

#include "base/array.h"
#include "broker/config/settings_values.h"
#include "broker/config/text_file.h"

enum {
    FILE_BYTES_MAX = MIB
};

static enum status check_url(const char *text, struct error *error)
{
    CURLU *url = curl_url();
    char *scheme = NULL;
    CURLUcode code = curl_url_set(url, CURLUPART_URL, text, 0);
    bool is_web = code == CURLUE_OK &&
                  curl_url_get(url, CURLUPART_SCHEME, &scheme, 0) == CURLUE_OK &&
                  (strcmp(scheme, "http") == 0 || strcmp(scheme, "https") == 0);
    curl_free(scheme);
    curl_url_cleanup(url);
    if (is_web)
        return STATUS_OK;
    error_set(error, STATUS_INVALID, "cannot set url: it is not a URL");
    return error_hint(error, "write http://HOST/PATH or https://HOST/PATH, with no spaces");
}

static enum status add_config(callback_config_list *configs, const char *name, struct error *error)
{
    if (!name[0]) {
        error_set(error, STATUS_INVALID, "the line belongs to no callback");
        return error_hint(error, "begin each with its name in brackets, such as [billing]");
    }
    if (configs->count == CALLBACK_CONFIGS_MAX)
        return error_set(error, STATUS_INVALID, "there are over %d callbacks",
                         CALLBACK_CONFIGS_MAX);
    struct callback_config config;
    TRY(callback_config_init(&config, bytes_of_text(name), CALLBACK_OF_FILE, error));
    ARRAY_PUSH(configs, config);
    return STATUS_OK;
}

static enum status take_pair(void *context, const char *section, const char *name,
                             const char *value, struct error *error)
{
    callback_config_list *configs = context;
    size_t index = 0;
    while (index < configs->count && strcmp(configs->items[index].name, section) != 0)
        index++;
    if (index == configs->count)
        TRY(add_config(configs, section, error));
    TRY(callback_config_set(&configs->items[index], name, value, error));
    return same_word(name, "url") ? check_url(value, error) : STATUS_OK;
}

static enum status read_configs(const char *path, callback_config_list *configs,
                                struct error *error)
{
    struct buffer text = {0};
    enum status status = text_file_read("callbacks file", path, FILE_BYTES_MAX, &text, error);
    if (status == STATUS_OK)
        status = ini_read(buffer_bytes(&text), path, take_pair, configs, error);
    buffer_deinit(&text);
    TRY(status);

    ARRAY_EACH (config, configs)
        if (callback_config_check_complete(config, error) != STATUS_OK)
            return error_wrap(error, "%s", path);
    return STATUS_OK;
}

static void destroy_configs(callback_config_list *configs)
{
    if (configs)
        free(configs->items);
    free(configs);
}

enum status callbacks_file_open(struct callbacks_file *file, const char *path,
                                const struct logger *logger, struct error *error)
{
    *file = (struct callbacks_file){.path = path, .logger = logger};
    return path[0] ? read_configs(path, &file->configs, error) : STATUS_OK;
}

void callbacks_file_close(struct callbacks_file *file)
{
    free(file->configs.items);
    destroy_configs(file->next);
}

void callbacks_file_reload(struct callbacks_file *file)
{
    if (!file->path[0])
        return;
    callback_config_list *configs = NEW(callback_config_list);
    struct error error;
    if (read_configs(file->path, configs, &error) == STATUS_OK)
        configs = atomic_exchange(&file->next, configs);
    else
        log_event(file->logger, LOG_ERROR, "keeping the old callbacks: %s",
                  error_line(&error).text);
    destroy_configs(configs);
}

void callbacks_file_take_over(struct callbacks_file *file)
{
    if (!file->next)
        return;
    callback_config_list *next = atomic_exchange(&file->next, NULL);
    next->version = file->configs.version + 1;
    free(file->configs.items);
    file->configs = *next;
    free(next);
    log_event(file->logger, LOG_INFO, "reloaded the callbacks file: it has %zu",
              file->configs.count);
}
