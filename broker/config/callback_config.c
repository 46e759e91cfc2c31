#include "broker/config/callback_config.h"

#include <ctype.h>
#include <errno.h>
#include <unistd.h>

#include "base/base64.h"
#include "base/spelling.h"
#include "broker/config/settings_values.h"
#include "proto/model/names.h"

/* Those that the broker sets, and those that change how the request is framed. */
static const char *const reserved_headers[] = {
    "Content-Type", "Content-Length",    "Content-Encoding",  "Transfer-Encoding",
    "Host",         "Connection",        "Keep-Alive",        "Expect",
    "TE",           "Trailer",           "Upgrade",           "DueMQ-Signature",
    "webhook-id",   "webhook-timestamp", "webhook-signature",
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
    if (strlen(text) > key->max)
        return error_set(error, STATUS_INVALID, "it is not a URL of at most %d bytes",
                         SETTINGS_TEXT_BYTES_MAX);
    memcpy(field, text, strlen(text) + 1);
    return STATUS_OK;
}

static enum status parse_readable(const struct setting *key, const char *text, void *field,
                                  struct error *error)
{
    if (access(text, R_OK) < 0)
        return error_system(error, errno, "cannot read %s", text);
    return parse_path(key, text, field, error);
}

static enum status parse_secret_text(const struct setting *key, const char *text, void *field,
                                     struct error *error)
{
    struct bytes secret = bytes_trim(bytes_of_text(text));
    struct bytes prefix = BYTES(CALLBACK_SECRET_PREFIX);
    if (secret.size < key->min || secret.size > key->max)
        return error_set(error, STATUS_INVALID, "it must have from %d to %d characters",
                         SECRET_BYTES_MIN, SECRET_BYTES_MAX);
    struct buffer decoded = {0};
    bool is_valid = !bytes_start_with(secret, prefix) ||
                    base64_decode(&decoded, bytes_after(secret, prefix.size), BASE64_STANDARD);
    buffer_deinit(&decoded);
    if (!is_valid)
        return error_set(error, STATUS_INVALID, "Base64 must follow " CALLBACK_SECRET_PREFIX);
    struct secret *stored = field;
    *stored = (struct secret){.size = secret.size};
    memcpy(stored->data, secret.data, secret.size);
    return STATUS_OK;
}

/* "200/s", or just "200". */
static enum status parse_posts_a_second(const struct setting *key, const char *text, void *field,
                                        struct error *error)
{
    struct bytes unit = bytes_of_text(text);
    char *count = bytes_duplicate(bytes_split(&unit, '/'));
    enum status status = parse_count(key, count, field, error);
    free(count);
    if (status != STATUS_OK || !unit.size || bytes_equal_any_case(bytes_trim(unit), BYTES("s")))
        return status;
    error_set(error, STATUS_INVALID, "\"%s\" is not a number of posts a second",
              bytes_show(bytes_of_text(text)).text);
    return error_hint(error, "write it like 200/s, or 0 for no limit");
}

static enum status check_header_name(const struct callback_headers *headers, struct bytes name,
                                     struct error *error)
{
    bool is_token = name.size > 0;
    for (size_t i = 0; i < name.size; i++)
        is_token &= isalnum(name.data[i]) || strchr("!#$%&'*+-.^_`|~", name.data[i]);
    if (!is_token) {
        error_set(error, STATUS_INVALID, "a header's name is missing, or is not one word");
        return error_hint(error, "write it like \"X-Tenant: acme\"");
    }
    for (size_t i = 0; i < COUNT_OF(reserved_headers); i++)
        if (bytes_equal_any_case(name, bytes_of_text(reserved_headers[i])))
            return error_set(error, STATUS_INVALID, "only the broker may set the header %s",
                             reserved_headers[i]);
    for (struct bytes rest = bytes_of(headers->text, headers->size); rest.size;) {
        struct bytes line = bytes_split(&rest, '\0');
        if (bytes_equal_any_case(name, bytes_split(&line, ':')))
            return error_set(error, STATUS_INVALID, "the header %s is given twice",
                             bytes_show(name).text);
    }
    return STATUS_OK;
}

/* Adds one header, "Name: value". */
static enum status parse_header(const struct setting *key, const char *text, void *field,
                                struct error *error)
{
    (void)key;
    struct callback_headers *headers = field;
    struct bytes value = bytes_of_text(text);
    struct bytes name = strchr(text, ':') ? bytes_trim(bytes_split(&value, ':')) : BYTES("");
    value = bytes_trim(value);
    TRY(check_header_name(headers, name, error));

    bool is_text = value.size > 0;
    for (size_t i = 0; i < value.size; i++)
        is_text &= value.data[i] == '\t' || !iscntrl(value.data[i]);
    if (!is_text)
        return error_set(error, STATUS_INVALID,
                         "the header %s is empty, or has a line break or another control character",
                         bytes_show(name).text);
    size_t size = name.size + value.size + sizeof(": ");
    if (size > sizeof(headers->text) - headers->size)
        return error_set(error, STATUS_INVALID, "the headers have over %d bytes together",
                         CALLBACK_HEADERS_BYTES_MAX);
    (void)snprintf(headers->text + headers->size, size, "%.*s: %.*s", BYTES_ARG(name),
                   BYTES_ARG(value));
    headers->size += size;
    return STATUS_OK;
}

enum {
    REQUIRED = 1,
    REPEATS = 2,
    FILE_ONLY = 4,
    REQUEST_ONLY = 8,
};

struct key {
    struct setting setting;
    unsigned flags;
};

#define FIELD(member) .field_offset = offsetof(struct callback_config, member)

/* clang-format off */
static const struct key keys[] = {
    {{"topic", NULL, NULL, NULL, parse_topic, FIELD(topic), 1, TOPIC_BYTES_MAX}, REQUIRED},
    {{"url", NULL, NULL, NULL, parse_url, FIELD(url), 1, SETTINGS_TEXT_BYTES_MAX}, REQUIRED},
    {{"secret-file", NULL, NULL, NULL, parse_secret, FIELD(secret), SECRET_BYTES_MIN, 0}, REQUIRED | FILE_ONLY},
    {{"old-secret-file", NULL, NULL, NULL, parse_secret, FIELD(old_secrets[0].secret), SECRET_BYTES_MIN, 0}, FILE_ONLY},
    {{"secret", NULL, NULL, NULL, parse_secret_text, FIELD(secret), SECRET_BYTES_MIN, SECRET_BYTES_MAX}, REQUEST_ONLY},
    {{"ca-file", NULL, NULL, NULL, parse_readable, FIELD(ca_file), 1, SETTINGS_TEXT_BYTES_MAX}, FILE_ONLY},
    {{"tags", NULL, "*", NULL, parse_path, FIELD(tags), 1, SETTINGS_TEXT_BYTES_MAX}, 0},
    {{"timeout", NULL, "10s", NULL, parse_duration, FIELD(timeout_ms), 10, 300 * SECOND_MS}, 0},
    {{"concurrency", NULL, "8", NULL, parse_count, FIELD(concurrency), 1, CALLBACK_CONFIG_CONCURRENCY_MAX}, 0},
    {{"retries", NULL, "16", NULL, parse_count, FIELD(retries), 0, 10000}, 0},
    {{"back-off", NULL, "5s", NULL, parse_duration, FIELD(back_off_ms), 1, HOUR_MS}, 0},
    {{"rate", NULL, "0", NULL, parse_posts_a_second, FIELD(rate), 0, 1000000}, 0},
    {{"from", "beginning|now", "beginning", NULL, parse_word, FIELD(start), CALLBACK_FROM_BEGINNING, 0}, 0},
    {{"paused", "yes|no", "no", NULL, parse_choice, FIELD(paused), 0, 0}, 0},
    {{"header", NULL, NULL, NULL, parse_header, FIELD(headers), 0, 0}, REPEATS},
};
/* clang-format on */

static enum status set(struct callback_config *config, const struct setting *key, const char *value,
                       struct error *error)
{
    if (key->parse(key, value, (char *)config + key->field_offset, error) != STATUS_OK)
        return error_wrap(error, "cannot set %s", key->name);
    return STATUS_OK;
}

static bool has_key(const struct callback_config *config, const struct key *key)
{
    return !(key->flags & (config->origin == CALLBACK_OF_FILE ? REQUEST_ONLY : FILE_ONLY));
}

enum status callback_config_init(struct callback_config *config, struct bytes name,
                                 enum callback_origin origin, struct error *error)
{
    TRY(name_check("callback", name, INI_SECTION_BYTES_MAX, error));
    memset(config, 0, sizeof(*config));
    memcpy(config->name, name.data, name.size);
    config->origin = origin;
    for (const struct key *key = keys; key < keys + COUNT_OF(keys); key++)
        if (key->setting.initial)
            TRY(set(config, &key->setting, key->setting.initial, error));
    return STATUS_OK;
}

enum status callback_config_set(struct callback_config *config, const char *key, const char *value,
                                struct error *error)
{
    struct guess guess = {.typed = bytes_of_text(key)};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const struct setting *setting = &keys[i].setting;
        if (!has_key(config, &keys[i]))
            continue;
        guess_consider(&guess, bytes_of_text(setting->name));
        if (!same_word(setting->name, key))
            continue;
        if (config->given >> i & 1 && !(keys[i].flags & REPEATS))
            return error_set(error, STATUS_INVALID, "[%s] sets %s twice", config->name,
                             setting->name);
        config->given |= 1U << i;
        return set(config, setting, value, error);
    }
    error_set(error, STATUS_INVALID, "a callback has no \"%s\"", bytes_show(guess.typed).text);
    return guess.best.size ? error_hint(error, "did you mean %.*s?", BYTES_ARG(guess.best))
                           : error->status;
}

enum status callback_config_check_complete(const struct callback_config *config,
                                           struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i].flags & REQUIRED && has_key(config, &keys[i]) && !(config->given >> i & 1))
            return error_set(error, STATUS_INVALID, "[%s] has no %s", config->name,
                             keys[i].setting.name);
    return STATUS_OK;
}
