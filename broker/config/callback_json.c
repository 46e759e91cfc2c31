/* callback_json.c: a callback's settings as JSON: in requests, in reports and in the log. */
#include "base/units.h"
#include "broker/config/callback_config.h"

/* NULL for anything but a string without a NUL. */
static const char *text_of(const json_t *value)
{
    const char *text = json_string_value(value);
    return text && strlen(text) == json_string_length(value) ? text : NULL;
}

static enum status set_headers(struct callback_config *config, json_t *headers, struct error *error)
{
    const char *name;
    json_t *value;
    config->headers = (struct callback_headers){0};
    json_object_foreach (headers, name, value) {
        if (!text_of(value) || strchr(name, ':'))
            return error_set(error, STATUS_INVALID,
                             "a header needs a name without a colon, and a string as its value");
        struct buffer line = {0};
        buffer_printf(&line, "%s:%s", name, text_of(value));
        enum status status = callback_config_set(config, "header", (const char *)line.data, error);
        buffer_deinit(&line);
        TRY(status);
    }
    return STATUS_OK;
}

static enum status set_member(struct callback_config *config, const char *key, json_t *value,
                              struct error *error)
{
    char digits[24];
    if (strcmp(key, "headers") == 0 && json_is_object(value))
        return set_headers(config, value, error);
    if (json_is_boolean(value))
        return callback_config_set(config, key, json_is_true(value) ? "yes" : "no", error);
    if (text_of(value))
        return callback_config_set(config, key, text_of(value), error);
    if (!json_is_integer(value))
        return error_set(error, STATUS_INVALID, "%s must be a whole number, or text without a NUL",
                         bytes_show(bytes_of_text(key)).text);
    (void)snprintf(digits, sizeof(digits), "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    return callback_config_set(config, key, digits, error);
}

enum status callback_config_set_all(struct callback_config *config, json_t *keys,
                                    struct error *error)
{
    const char *key;
    json_t *value;
    config->given = 0;
    json_object_foreach (keys, key, value)
        TRY(set_member(config, key, value, error));
    return STATUS_OK;
}

/* A file's text need not be UTF-8. */
static json_t *string_of(struct bytes text)
{
    json_t *string = json_stringn((const char *)text.data, text.size);
    return string ? string : json_string(bytes_show(text).text);
}

/* The keys that hold nothing secret. */
static json_t *describe_open_keys(const struct callback_config *config)
{
    return json_pack("{sssosssIsIsssIsssb}", "topic", config->topic, "tags",
                     string_of(bytes_of_text(config->tags)), "timeout",
                     units_show_duration(config->timeout_ms).text, "concurrency",
                     (json_int_t)config->concurrency, "retries", (json_int_t)config->retries,
                     "backOff", units_show_duration(config->back_off_ms).text, "rate",
                     (json_int_t)config->rate, "from",
                     config->start == CALLBACK_FROM_NOW ? "now" : "beginning", "paused",
                     config->paused == CHOICE_YES);
}

static json_t *describe_headers(const struct callback_config *config, bool with_values)
{
    json_t *headers = with_values ? json_object() : json_array();
    for (struct bytes rest = callback_config_headers(config); rest.size;) {
        struct bytes value = bytes_split(&rest, '\0');
        struct bytes name = bytes_split(&value, ':');
        if (with_values)
            json_object_setn_new(headers, (const char *)name.data, name.size,
                                 string_of(bytes_trim(value)));
        else
            json_array_append_new(headers, string_of(name));
    }
    return headers;
}

/* Without a user name and password. */
static json_t *describe_url(const char *url)
{
    struct buffer text = {0};
    buffer_printf(&text, "%.*s//%s", (int)strcspn(url, "/"), url,
                  (const char *)callback_url_authority(url).data);
    json_t *shown = string_of(buffer_bytes(&text));
    buffer_deinit(&text);
    return shown;
}

json_t *callback_config_describe(const struct callback_config *config, bool with_url)
{
    json_t *object = json_pack("{sssssoso}", "name", config->name, "source",
                               config->origin == CALLBACK_OF_FILE ? "file" : "request", "host",
                               string_of(callback_url_authority(config->url)), "headerNames",
                               describe_headers(config, false));
    if (with_url)
        json_object_set_new(object, "url", describe_url(config->url));
    json_object_update_new(object, describe_open_keys(config));
    return object;
}

static json_t *encode_secret(const struct secret *secret)
{
    return string_of(bytes_of(secret->data, secret->size));
}

void callback_config_encode(struct buffer *out, const struct callback_config *config)
{
    json_t *keys = describe_open_keys(config);
    json_object_update_new(keys, json_pack("{sssoso}", "url", config->url, "headers",
                                           describe_headers(config, true), "secret",
                                           encode_secret(&config->secret)));
    json_t *old_secrets = json_array();
    for (size_t i = 0; i < CALLBACK_OLD_SECRETS_MAX && config->old_secrets[i].secret.size; i++)
        json_array_append_new(old_secrets,
                              json_pack("{sosI}", "secret",
                                        encode_secret(&config->old_secrets[i].secret), "untilMs",
                                        (json_int_t)config->old_secrets[i].until_ms));
    json_t *definition =
        json_pack("{sososIsI}", "keys", keys, "oldSecrets", old_secrets, "createdMs",
                  (json_int_t)config->created_ms, "changedMs", (json_int_t)config->changed_ms);
    size_t size = json_dumpb(definition, NULL, 0, JSON_COMPACT);
    json_dumpb(definition, (char *)buffer_extend(out, size), size, JSON_COMPACT);
    json_decref(definition);
}

static uint64_t time_member(const json_t *object, const char *name)
{
    json_int_t time_ms = json_integer_value(json_object_get(object, name));
    return time_ms < 0 ? 0 : min_u64((uint64_t)time_ms, INT64_MAX / 2);
}

static enum status read_definition(struct callback_config *config, const json_t *definition,
                                   struct error *error)
{
    TRY(callback_config_set_all(config, json_object_get(definition, "keys"), error));
    TRY(callback_config_check_complete(config, error));
    if (!config->secret.size)
        return error_set(error, STATUS_INVALID, "[%s] has no secret", config->name);
    for (size_t i = 0; i < CALLBACK_OLD_SECRETS_MAX; i++) {
        const json_t *entry = json_array_get(json_object_get(definition, "oldSecrets"), i);
        const char *text = text_of(json_object_get(entry, "secret"));
        if (!text)
            break;
        struct old_secret *old = &config->old_secrets[i];
        old->secret.size = strnlen(text, SECRET_BYTES_MAX);
        memcpy(old->secret.data, text, old->secret.size);
        old->until_ms = time_member(entry, "untilMs");
    }
    config->created_ms = time_member(definition, "createdMs");
    config->changed_ms = time_member(definition, "changedMs");
    return STATUS_OK;
}

enum status callback_config_decode(struct callback_config *config, struct bytes name,
                                   struct bytes definition, struct error *error)
{
    TRY(callback_config_init(config, name, CALLBACK_OF_REQUEST, error));
    json_t *object = json_loadb((const char *)definition.data, definition.size, 0, NULL);
    enum status status = read_definition(config, object, error);
    json_decref(object);
    return status == STATUS_OK ? status : error_wrap(error, "a callback's definition is not valid");
}

uint64_t callback_definition_changed_ms(struct bytes definition)
{
    json_t *object = json_loadb((const char *)definition.data, definition.size, 0, NULL);
    uint64_t changed_ms = time_member(object, "changedMs");
    json_decref(object);
    return changed_ms;
}
