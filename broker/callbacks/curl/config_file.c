#include "broker/callbacks/curl/config_file.h"

#include <curl/curl.h>
#include <errno.h>
#include <unistd.h>

#include "base/spelling.h"
#include "broker/config/settings_values.h"
#include "broker/config/text_file.h"
#include "proto/model/names.h"

enum {
    FILE_BYTES_MAX = MIB,
    REQUIRED_KEYS = 3, /* the first of the table */
};

static enum status parse_topic(const struct setting *key, const char *text, void *field,
                               struct error *error)
{
    TRY(name_check("topic", bytes_of_text(text), TOPIC_BYTES_MAX, error));
    return parse_path(key, text, field, error);
}

static enum status parse_url(const struct setting *key, const char *text, void *field,
                             struct error *error)
{
    CURLU *url = curl_url();
    char *scheme = NULL;
    CURLUcode code = curl_url_set(url, CURLUPART_URL, text, 0);
    bool is_web = code == CURLUE_OK &&
                  curl_url_get(url, CURLUPART_SCHEME, &scheme, 0) == CURLUE_OK &&
                  (strcmp(scheme, "http") == 0 || strcmp(scheme, "https") == 0);
    curl_free(scheme);
    curl_url_cleanup(url);
    if (is_web && strlen(text) <= key->max)
        return parse_path(key, text, field, error);
    error_set(error, STATUS_INVALID, "it is not a URL of at most %d bytes",
              SETTINGS_TEXT_BYTES_MAX);
    return error_hint(error, "write http://HOST/PATH or https://HOST/PATH, with no spaces");
}

static enum status parse_readable(const struct setting *key, const char *text, void *field,
                                  struct error *error)
{
    if (access(text, R_OK) < 0)
        return error_system(error, errno, "cannot read %s", text);
    return parse_path(key, text, field, error);
}

#define KEY(name, initial, parse, field, min, max)                                                 \
    {                                                                                              \
        name, NULL, initial, NULL, parse, .field_offset = offsetof(struct callback_config, field), \
                                          min, max                                                 \
    }

static const struct setting keys[] = {
    KEY("topic", NULL, parse_topic, topic, 1, TOPIC_BYTES_MAX),
    KEY("url", NULL, parse_url, url, 1, SETTINGS_TEXT_BYTES_MAX),
    KEY("secret-file", NULL, parse_secret, secret, SECRET_BYTES_MIN, 0),
    KEY("tags", "*", parse_path, tags, 1, SETTINGS_TEXT_BYTES_MAX),
    KEY("ca-file", NULL, parse_readable, ca_file, 1, SETTINGS_TEXT_BYTES_MAX),
    KEY("timeout", "10s", parse_duration, timeout_ms, 10, 300 * SECOND_MS),
    KEY("concurrency", "8", parse_count, concurrency, 1, CALLBACK_CONFIG_CONCURRENCY_MAX),
    KEY("retries", "16", parse_count, retries, 0, 10000),
    KEY("back-off", "5s", parse_duration, back_off_ms, 1, HOUR_MS),
};

static enum status set(struct callback_config *config, const struct setting *key, const char *value,
                       struct error *error)
{
    if (key->parse(key, value, (char *)config + key->field_offset, error) != STATUS_OK)
        return error_wrap(error, "cannot set %s", key->name);
    return STATUS_OK;
}

static enum status add_config(callback_config_list *configs, const char *name, struct error *error)
{
    if (!name[0]) {
        error_set(error, STATUS_INVALID, "the line belongs to no callback");
        return error_hint(error, "begin each with its name in brackets, such as [billing]");
    }
    TRY(name_check("callback", bytes_of_text(name), INI_SECTION_BYTES_MAX, error));
    if (configs->count == CALLBACK_CONFIGS_MAX)
        return error_set(error, STATUS_INVALID, "there are over %d callbacks",
                         CALLBACK_CONFIGS_MAX);

    struct callback_config config = {0};
    memcpy(config.name, name, strlen(name));
    for (const struct setting *key = keys; key < keys + COUNT_OF(keys); key++)
        if (key->initial)
            TRY(set(&config, key, key->initial, error));
    ARRAY_PUSH(configs, config);
    return STATUS_OK;
}

static enum status refuse_key(const char *name, struct error *error)
{
    struct guess guess = {.typed = bytes_of_text(name)};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        guess_consider(&guess, bytes_of_text(keys[i].name));
    error_set(error, STATUS_INVALID, "a callback has no \"%s\"", bytes_show(guess.typed).text);
    return guess.best.size ? error_hint(error, "did you mean %.*s?", BYTES_ARG(guess.best))
                           : error->status;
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

    struct callback_config *config = &configs->items[index];
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        if (!same_word(keys[i].name, name))
            continue;
        if (config->given >> i & 1)
            return error_set(error, STATUS_INVALID, "[%s] sets %s twice", section, keys[i].name);
        config->given |= 1U << i;
        return set(config, &keys[i], value, error);
    }
    return refuse_key(name, error);
}

enum status callback_configs_read(const char *path, callback_config_list *configs,
                                  struct error *error)
{
    if (!path[0])
        return STATUS_OK;
    struct buffer text = {0};
    enum status status = text_file_read("callbacks file", path, FILE_BYTES_MAX, &text, error);
    if (status == STATUS_OK)
        status = ini_read(buffer_bytes(&text), path, take_pair, configs, error);
    buffer_deinit(&text);
    TRY(status);

    ARRAY_EACH (config, configs)
        for (size_t i = 0; i < REQUIRED_KEYS; i++)
            if (!(config->given >> i & 1))
                return error_set(error, STATUS_INVALID, "%s: [%s] has no %s", path, config->name,
                                 keys[i].name);
    return STATUS_OK;
}
