#include "broker/config/settings_values.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

#include "base/buffer.h"
#include "base/resolve.h"
#include "base/units.h"

#define LIST_SEPARATORS ",; \t"

static struct shown show(const char *text)
{
    return bytes_show(bytes_of_text(text));
}

static struct units_text show_count(uint64_t count)
{
    struct units_text shown;
    (void)snprintf(shown.text, sizeof(shown.text), "%" PRIu64, count);
    return shown;
}

static enum status store_number(const struct setting *setting, const char *text, uint64_t value,
                                struct units_text (*show_limit)(uint64_t), uint64_t *field,
                                struct error *error)
{
    if (value < setting->min || value > setting->max) {
        error_set(error, STATUS_INVALID, "\"%s\" is out of range", show(text).text);
        return error_hint(error, "give from %s to %s", show_limit(setting->min).text,
                          show_limit(setting->max).text);
    }
    *field = value;
    return STATUS_OK;
}

enum status parse_count(const struct setting *setting, const char *text, void *field,
                        struct error *error)
{
    int64_t count;
    if (bytes_to_i64(bytes_trim(bytes_of_text(text)), &count))
        return store_number(setting, text, (uint64_t)count, show_count, field, error);
    error_set(error, STATUS_INVALID, "\"%s\" is not a whole number", show(text).text);
    return error_hint(error, "write digits alone, like %s",
                      setting->initial ? setting->initial : "9876");
}

enum status parse_duration(const struct setting *setting, const char *text, void *field,
                           struct error *error)
{
    uint64_t duration_ms;
    TRY(units_parse_duration(bytes_of_text(text), &duration_ms, error));
    return store_number(setting, text, duration_ms, units_show_duration, field, error);
}

enum status parse_size(const struct setting *setting, const char *text, void *field,
                       struct error *error)
{
    uint64_t size_bytes;
    TRY(units_parse_size(bytes_of_text(text), &size_bytes, error));
    return store_number(setting, text, size_bytes, units_show_size, field, error);
}

static enum status store_text(const struct setting *setting, const char *text, char *field,
                              struct error *error)
{
    size_t size = strlen(text);
    if (size < setting->min || size > setting->max) {
        error_set(error, STATUS_INVALID, "\"%s\" is %s", show(text).text,
                  size ? "too long" : "empty");
        return error_hint(error, "give from %" PRIu64 " to %" PRIu64 " characters", setting->min,
                          setting->max);
    }
    memset(field, 0, setting->max + 1); /* a reload compares whole fields */
    memcpy(field, text, size + 1);
    return STATUS_OK;
}

enum status parse_path(const struct setting *setting, const char *text, void *field,
                       struct error *error)
{
    if (text[0] != '~')
        return store_text(setting, text, field, error);
    error_set(error, STATUS_INVALID, "only a shell can expand the ~ in \"%s\"", show(text).text);
    return error_hint(error, "write the whole path");
}

enum status parse_name(const struct setting *setting, const char *text, void *field,
                       struct error *error)
{
    for (const char *at = text; *at; at++) {
        if (!isalnum((uint8_t)*at) && !strchr("_.-", *at)) {
            error_set(error, STATUS_INVALID, "\"%s\" is not a name", show(text).text);
            return error_hint(error, "use only a-z, A-Z, 0-9, '_', '.' and '-'");
        }
    }
    return store_text(setting, text, field, error);
}

bool same_word(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, "-_");
        b += strspn(b, "-_");
        if (!*a || tolower((uint8_t)*a) != tolower((uint8_t)*b))
            return !*a && !*b;
    }
}

enum status parse_io(const struct setting *setting, const char *text, void *field,
                     struct error *error)
{
    static const char *const names[] = {
        [IO_AUTO] = "auto", [IO_URING] = "io_uring", [IO_EPOLL] = "epoll"};
    for (enum io_backend io = 0; io < COUNT_OF(names); io++) {
        if (same_word(text, names[io])) {
            *(enum io_backend *)field = io;
            return STATUS_OK;
        }
    }
    error_set(error, STATUS_INVALID, "\"%s\" is not a backend", show(text).text);
    return error_hint(error, "give one of %s", setting->argument);
}

/* One of the words of `argument`, stored as an enum whose value for the first of them is `min`. */
enum status parse_word(const struct setting *setting, const char *text, void *field,
                       struct error *error)
{
    unsigned value = (unsigned)setting->min;
    for (struct bytes rest = bytes_of_text(setting->argument); rest.size; value++) {
        if (bytes_equal_any_case(bytes_split(&rest, '|'), bytes_of_text(text))) {
            *(unsigned *)field = value;
            return STATUS_OK;
        }
    }
    error_set(error, STATUS_INVALID, "\"%s\" is not a choice", show(text).text);
    return error_hint(error, "give one of %s", setting->argument);
}

enum status parse_choice(const struct setting *setting, const char *text, void *field,
                         struct error *error)
{
    bool yes = same_word(text, "yes") || same_word(text, "true");
    if (!yes && !same_word(text, "no") && !same_word(text, "false")) {
        error_set(error, STATUS_INVALID, "\"%s\" is not a choice", show(text).text);
        return error_hint(error, "give one of %s", setting->argument);
    }
    *(enum choice *)field = yes ? CHOICE_YES : CHOICE_NO;
    return STATUS_OK;
}

enum status parse_level(const struct setting *setting, const char *text, void *field,
                        struct error *error)
{
    static const struct {
        const char *name;
        enum log_level level;
    } levels[] = {
        {"debug", LOG_DEBUG},     {"info", LOG_INFO},   {"warn", LOG_WARNING},
        {"warning", LOG_WARNING}, {"error", LOG_ERROR},
    };
    for (size_t i = 0; i < COUNT_OF(levels); i++) {
        if (same_word(text, levels[i].name)) {
            *(enum log_level *)field = levels[i].level;
            return STATUS_OK;
        }
    }
    error_set(error, STATUS_INVALID, "\"%s\" is not a level", show(text).text);
    return error_hint(error, "give one of %s", setting->argument);
}

enum status parse_ip(const struct setting *setting, const char *text, void *field,
                     struct error *error)
{
    (void)setting;
    if (strcasecmp(text, "localhost") == 0) {
        *(struct ip *)field = IP_LOOPBACK;
    } else if (!ip_read(bytes_of_text(text), field)) {
        error_set(error, STATUS_INVALID, "\"%s\" is not an IP address", show(text).text);
        return error_hint(error, "write one like 10.0.0.5 or fd00::5, with no port; 0.0.0.0 is all "
                                 "of IPv4, and :: is all of both families");
    }
    return STATUS_OK;
}

static enum status read_address(const struct setting *setting, const char *text,
                                struct address *address, struct error *error)
{
    struct host_and_port parts = address_split(bytes_of_text(text));
    int64_t port = 0;
    if (parts.port.data && (!bytes_to_i64(parts.port, &port) || port < 1 || port > UINT16_MAX))
        return error_set(error, STATUS_INVALID, "\"%s\" is not %s", show(text).text,
                         setting->argument);
    address->port = (uint16_t)port;
    TRY(resolve_host(parts.host, &address->ip, error));
    if (!ip_is_set(address->ip))
        return error_set(error, STATUS_INVALID, "nobody can dial %s", ip_show(address->ip).text);
    return STATUS_OK;
}

enum status parse_address(const struct setting *setting, const char *text, void *field,
                          struct error *error)
{
    struct address address = {0};
    if (read_address(setting, text, &address, error) != STATUS_OK)
        return error_hint(error, "give an IP address or a name, like 10.0.0.5, [fd00::5]:9876 or "
                                 "mq.example.com:9876");
    struct address *stored = field; /* member by member, since a reload compares the padding too */
    stored->ip = address.ip;
    stored->port = address.port;
    return STATUS_OK;
}

enum status parse_master(const struct setting *setting, const char *text, void *field,
                         struct error *error)
{
    TRY(parse_address(setting, text, field, error));
    struct settings *settings = CONTAINER_OF(field, struct settings, slave_of);
    struct bytes host = address_split(bytes_of_text(text)).host;
    (void)snprintf(settings->master_name, sizeof(settings->master_name), "%.*s",
                   ip_read(host, &(struct ip){0}) ? 0 : (int)host.size, (const char *)host.data);
    return STATUS_OK;
}

enum status parse_delay_levels(const struct setting *setting, const char *text, void *field,
                               struct error *error)
{
    struct delay_levels levels = {0};
    for (const char *at = text; *(at += strspn(at, LIST_SEPARATORS)); levels.count++) {
        struct bytes word = bytes_of(at, strcspn(at, LIST_SEPARATORS));
        if (levels.count == COUNT_OF(levels.delays_ms))
            return error_set(error, STATUS_INVALID, "there are over %zu levels", levels.count);
        TRY(units_parse_duration(word, &levels.delays_ms[levels.count], error));
        if (levels.delays_ms[levels.count] > setting->max)
            return error_set(error, STATUS_INVALID, "\"%s\" is over %s", bytes_show(word).text,
                             units_show_duration(setting->max).text);
        at += word.size;
    }
    if (levels.count == 0)
        return error_set(error, STATUS_INVALID, "there are no levels");
    *(struct delay_levels *)field = levels;
    return STATUS_OK;
}

enum status parse_secret(const struct setting *setting, const char *text, void *field,
                         struct error *error)
{
    return secret_read_file(field, text, setting->min, error);
}

/* Leaves them joined by commas alone, each with a scheme and no final slash. */
enum status parse_urls(const struct setting *setting, const char *text, void *field,
                       struct error *error)
{
    struct buffer urls = {0};
    enum status status = STATUS_OK;
    for (const char *at = text; *(at += strspn(at, LIST_SEPARATORS)) && status == STATUS_OK;) {
        struct bytes url = bytes_of(at, strcspn(at, LIST_SEPARATORS));
        bool secure = strncasecmp(at, "https://", strlen("https://")) == 0;
        bool named = secure || strncasecmp(at, "http://", strlen("http://")) == 0;
        struct bytes rest = named ? bytes_after(url, strlen(secure ? "https://" : "http://")) : url;
        struct bytes host = bytes_split(&rest, '/');
        if (host.size == 0 || rest.size || bytes_contain(host, '@')) {
            error_set(error, STATUS_INVALID, "a URL has no host, or has a path or a password");
            status = error_hint(error, "write it like http://10.0.0.5:2379; a password goes in "
                                       "--etcd-password-file");
        }
        buffer_printf(&urls, "%s%s://%.*s", urls.size ? "," : "", secure ? "https" : "http",
                      BYTES_ARG(host));
        at += url.size;
    }
    if (status == STATUS_OK)
        status = store_text(setting, urls.size ? (const char *)urls.data : "", field, error);
    buffer_deinit(&urls);
    return status;
}
