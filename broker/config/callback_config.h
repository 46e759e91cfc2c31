/* callback_config.h: the settings of one callback, which binds a topic to a URL. The callbacks file
 * and requests set them through one table of keys. No error shows a URL, the value of a header or a
 * secret. */
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "broker/config/ini.h"
#include "broker/config/settings.h"
#include "proto/remoting/codes.h"

#define CALLBACK_SECRET_PREFIX "whsec_"

enum {
    CALLBACK_CONFIGS_MAX = 64, /* in the file; requests may make as many more */
    CALLBACK_CONFIG_CONCURRENCY_MAX = 64,
    CALLBACK_HEADERS_BYTES_MAX = 8192,
    CALLBACK_OLD_SECRETS_MAX = 3,
};

enum callback_origin {
    CALLBACK_OF_FILE,
    CALLBACK_OF_REQUEST,
};

enum callback_start {
    CALLBACK_FROM_BEGINNING,
    CALLBACK_FROM_NOW,
};

struct callback_headers {
    char text[CALLBACK_HEADERS_BYTES_MAX]; /* "Name: value", each ended by a NUL */
    size_t size;
};

/* It goes on signing posts beside the present secret. Unused if it is empty. */
struct old_secret {
    struct secret secret;
    uint64_t until_ms; /* wall; 0 for as long as the file names it */
};

struct callback_config {
    char name[INI_SECTION_BYTES_MAX + 1]; /* also the name of its consumer group */
    enum callback_origin origin;
    char topic[TOPIC_BYTES_MAX + 1];
    char tags[SETTINGS_TEXT_BYTES_MAX + 1];
    char url[SETTINGS_TEXT_BYTES_MAX + 1];     /* may hold a token, so it is never logged */
    char ca_file[SETTINGS_TEXT_BYTES_MAX + 1]; /* empty for the system's authorities */
    struct callback_headers headers;
    struct secret secret;
    struct old_secret old_secrets[CALLBACK_OLD_SECRETS_MAX]; /* newest first */
    uint64_t timeout_ms;
    uint64_t concurrency;
    uint64_t retries;
    uint64_t back_off_ms;
    uint64_t rate; /* posts a second, for all broker groups together; 0 for no limit */
    enum callback_start start;
    enum choice paused;
    uint32_t given; /* a bit for each key that has been set */

    /* Wall times, for a callback of a request. The second rises with every change. */
    uint64_t created_ms;
    uint64_t changed_ms;
};

/* The callbacks of the file. The ARRAY macros work on it. */
typedef struct {
    struct callback_config *items;
    size_t count;
    size_t capacity;
    uint64_t version; /* rises with each reload */
} callback_config_list;

/* Checks the name, and gives every key its default. */
enum status callback_config_init(struct callback_config *config, struct bytes name,
                                 enum callback_origin origin, struct error *error);

/* In a key's name, case, '-' and '_' do not count. Fails if its bit in `given` is set already. */
enum status callback_config_set(struct callback_config *config, const char *key, const char *value,
                                struct error *error);

/* Fails, naming the key, if a required one is not set. */
enum status callback_config_check_complete(const struct callback_config *config,
                                           struct error *error);

static inline struct bytes callback_config_headers(const struct callback_config *config)
{
    return bytes_of(config->headers.text, config->headers.size);
}

static inline bool old_secret_signs(const struct old_secret *old, uint64_t wall_ms)
{
    return old->secret.size && (!old->until_ms || wall_ms < old->until_ms);
}

/* ---- callback_url.c ---- */

/* The URL's host, with its port if it names one. */
struct bytes callback_url_authority(const char *url);

/* STATUS_DENIED unless the URL's host is in `hosts`, the setting callback-hosts. Names are compared
 * as they are written, so a URL in which a parser might find another host is STATUS_INVALID. */
enum status callback_url_check(const char *url, const char *hosts, struct error *error);

/* ---- callback_json.c ---- */

/* Sets the keys that are members of `keys`, which may be NULL. `headers` replaces all headers. */
enum status callback_config_set_all(struct callback_config *config, json_t *keys,
                                    struct error *error);

/* What may be shown: no secret, and of the headers only their names. */
json_t *callback_config_describe(const struct callback_config *config, bool with_url);

/* The definition of a request's callback, as the log holds it: one value with all that any broker
 * group needs to run it. */
void callback_config_encode(struct buffer *out, const struct callback_config *config);
enum status callback_config_decode(struct callback_config *config, struct bytes name,
                                   struct bytes definition, struct error *error);

/* 0 if the definition is empty. */
uint64_t callback_definition_changed_ms(struct bytes definition);
