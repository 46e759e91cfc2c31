#include "broker/config/compat/conf.h"

#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

#include "base/spelling.h"
#include "broker/auth/users_load.h"
#include "broker/config/compat/keys.h"
#include "broker/config/settings_table.h"

enum {
    ENTRIES_MAX = 4096,
    NAME_SERVER_PORT = 9876,
    UNKNOWN_KEYS_SHOWN = 50,
    NOTICE_BYTES = 700, /* of names; what fits a line of the log */
};

void conf_deinit(struct conf *conf)
{
    conf_entries_cut(&conf->entries, 0);
    free(conf->entries.items);
}

static const struct conf_key *find_key(const char *name)
{
    for (const struct conf_key *key = conf_keys; key->name; key++)
        if (strcmp(key->name, name) == 0)
            return key;
    return NULL;
}

static bool is_idle(const char *name)
{
    for (const char *const *key = conf_idle_keys; *key; key++)
        if (strcmp(*key, name) == 0)
            return true;
    return false;
}

/* The last of that key counts, and an empty value is none: RocketMQ prints its defaults so. */
static const struct conf_entry *find_entry(const struct conf *conf, const char *key)
{
    for (size_t i = conf->entries.count; i--;)
        if (strcmp(conf->entries.items[i].key, key) == 0)
            return conf->entries.items[i].value[0] ? &conf->entries.items[i] : NULL;
    return NULL;
}

static bool counts(const struct conf *conf, const struct conf_entry *entry)
{
    return find_entry(conf, entry->key) == entry;
}

static enum status blame(const struct conf_entry *entry, struct error *error)
{
    return error_wrap(error, "%s, line %zu: %s", entry->path, entry->line,
                      bytes_show(bytes_of_text(entry->key)).text);
}

/* ---- Applying ---- */

static enum status set_counterpart(const struct conf_key *key, const char *value,
                                   struct settings *settings, struct error *error)
{
    int64_t number;
    char text[32];
    if (!key->unit || !bytes_to_i64(bytes_of_text(value), &number))
        return settings_set(settings, key->setting, value, error);
    (void)snprintf(text, sizeof(text), "%" PRId64 "%s", number, key->unit);
    return settings_set(settings, key->setting, text, error);
}

static enum status apply(const struct conf_entry *entry, struct settings *settings,
                         struct error *error)
{
    const struct conf_key *key = find_key(entry->key);
    if (key && key->setting)
        return set_counterpart(key, entry->value, settings, error);
    if (key && key->take)
        return key->take(entry->value, settings, error);
    if (!key && settings_find(entry->key))
        return settings_set(settings, entry->key, entry->value, error);
    return STATUS_OK;
}

static bool is_rocketmq_alone(const char *name)
{
    return (find_key(name) || is_idle(name)) && !settings_find(name);
}

enum status conf_apply(struct conf *conf, struct bytes text, const char *path,
                       struct settings *settings, struct error *error)
{
    conf_entries *entries = &conf->entries;
    size_t first = entries->count;
    conf_entries_read(entries, text, path);
    if (entries->count > ENTRIES_MAX)
        return error_set(error, STATUS_INVALID, "%s has over %d settings", path, ENTRIES_MAX);

    bool foreign = false;
    for (size_t i = first; i < entries->count; i++)
        foreign = foreign || is_rocketmq_alone(entries->items[i].key);
    if (!foreign) {
        conf_entries_cut(entries, first);
        return error_set(error, STATUS_UNSUPPORTED, "%s is not RocketMQ's", path);
    }

    for (size_t i = first; i < entries->count; i++) {
        const struct conf_entry *entry = &entries->items[i];
        if (entry->fault)
            error_set(error, STATUS_INVALID, "%s", entry->fault);
        if (entry->fault || (counts(conf, entry) && apply(entry, settings, error) != STATUS_OK))
            return blame(entry, error);
    }
    return STATUS_OK;
}

/* ---- RocketMQ's defaults ---- */

static bool exists_in(const char *folder, const char *name)
{
    char path[PATH_MAX];
    return (size_t)snprintf(path, sizeof(path), "%s/%s", folder, name) < sizeof(path) &&
           access(path, F_OK) == 0;
}

static bool has_users(const char *folder)
{
    return exists_in(folder, USERS_DEFAULT_FILE) || exists_in(folder, USERS_SUBFOLDER);
}

/* Where RocketMQ would look, or else beside the file that asks for them. */
static void find_users(const struct conf *conf, const struct conf_entry *asking,
                       struct settings *settings, const struct logger *logger)
{
    const struct conf_entry *named = find_entry(conf, "rocketmqHome");
    const char *home = named ? named->value : getenv("ROCKETMQ_HOME");
    const char *slash = strrchr(asking->path, '/');
    struct bytes beside =
        slash ? bytes_of(asking->path, (size_t)(slash - asking->path)) : BYTES("");
    char folder[sizeof(settings->users_file)];
    if (!home || (size_t)snprintf(folder, sizeof(folder), "%s/conf", home) >= sizeof(folder) ||
        !has_users(folder))
        (void)snprintf(folder, sizeof(folder), "%.*s%s", BYTES_ARG(beside),
                       beside.size ? "" : (slash ? "/" : "."));

    if (!settings->users_file[0] && has_users(folder)) {
        memcpy(settings->users_file, folder, sizeof(folder));
        log_event(logger, LOG_INFO,
                  "aclEnable: taking the users from " USERS_DEFAULT_FILE " and " USERS_SUBFOLDER
                  "/ in %s",
                  folder);
    } else if (exists_in(folder, USERS_SUBFOLDER) &&
               !exists_in(settings->users_file, USERS_SUBFOLDER)) {
        log_event(logger, LOG_WARNING,
                  "aclEnable: users-file names %s, so the accounts in %s/" USERS_SUBFOLDER
                  " are not read; to read them, set it to the folder %s",
                  settings->users_file, folder, folder);
    }
}

static void settle_addresses(const struct conf *conf, struct settings *settings,
                             const struct logger *logger)
{
    if (!settings->likely_name_server_port && find_entry(conf, "listenPort"))
        settings->likely_name_server_port = NAME_SERVER_PORT;
    if (find_entry(conf, "namesrvAddr"))
        log_event(logger, LOG_INFO,
                  "namesrvAddr: DueMQ is its own name server, and registers with no other; "
                  "clients must name this machine");

    /* An address for other machines to dial says that they are expected. */
    struct ip advertised = settings->advertise.ip;
    if (!ip_equal(settings->bind, SETTINGS_BIND_UNSET))
        return;
    if (ip_is_set(advertised) && !ip_is_loopback(advertised))
        settings->bind = (struct ip){.is_ipv6 = advertised.is_ipv6};
    else
        log_event(logger, LOG_INFO,
                  "unlike RocketMQ, DueMQ listens only on loopback until "
                  "brokerIP1 or bindAddress=0.0.0.0 is set");
}

static enum status settle_data(const struct conf *conf, struct settings *settings,
                               const struct logger *logger, struct error *error)
{
    const char *home = getenv("HOME");
    if (!settings->data[0] && home && home[0]) {
        struct buffer path = {0};
        buffer_printf(&path, "%s/store/" CONF_DATA_FOLDER, home);
        enum status status = settings_set(settings, "data", (const char *)path.data, error);
        buffer_deinit(&path);
        TRY(status);
    }
    if (settings->data[0])
        log_event(logger, LOG_INFO, "all data goes in %s%s; RocketMQ's messages are not read",
                  settings->data,
                  find_entry(conf, "storePathCommitLog") ? ", none in storePathCommitLog" : "");
    return STATUS_OK;
}

/* ---- Demands ---- */

/* NULL if the demand is met. */
static const char *remedy_for(enum demand demand, const struct settings *settings)
{
    bool elects = settings->etcd.urls[0];
    switch (demand) {
    case DEMAND_USERS:
        return settings->users_file[0]
                   ? NULL
                   : "give --users-file the users, in the format of " USERS_DEFAULT_FILE;
    case DEMAND_GROUP:
        return elects || ip_is_set(settings->slave_of.ip)
                   ? NULL
                   : "give every node --etcd; or give a slave --slave-of, and remove this line "
                     "from its master's file: a master waits for every slave that it has had";
    case DEMAND_ETCD:
        return elects ? NULL : "give every node of the group --etcd";
    case DEMAND_UNMET:
        return "DueMQ has no counterpart: remove the line if you can do without";
    default:
        return NULL;
    }
}

static enum status check_demand(const struct conf *conf, const struct conf_key *key,
                                const struct conf_entry *entry, struct settings *settings,
                                const struct logger *logger, struct error *error)
{
    bool asked = false;
    TRY(key->asks(entry->value, &asked, error));
    if (!asked)
        return STATUS_OK;
    if (strcmp(key->name, "aclEnable") == 0)
        find_users(conf, entry, settings, logger);
    if (key->demand == DEMAND_FEATURE)
        log_event(logger, LOG_WARNING, "%s, line %zu: %s asks for %s, which DueMQ does not offer",
                  entry->path, entry->line, key->name, key->wish);

    const char *remedy = remedy_for(key->demand, settings);
    if (!remedy)
        return STATUS_OK;
    error_set(error, STATUS_INVALID, "it asks for %s, which this start would not give", key->wish);
    return error_hint(error, "%s", remedy);
}

/* ---- What has no effect ---- */

/* Empty if none is near. Those that have an effect win a tie. */
static struct bytes nearest_name(const char *typed)
{
    struct guess guess = {.typed = bytes_of_text(typed)};
    for (const struct conf_key *key = conf_keys; key->name; key++)
        guess_consider(&guess, bytes_of_text(key->name));
    for (const struct setting *setting = settings_table; setting->name; setting++)
        guess_consider(&guess, bytes_of_text(setting->name));
    for (const char *const *key = conf_idle_keys; *key; key++)
        guess_consider(&guess, bytes_of_text(*key));
    return guess.best;
}

/* Values are never shown: one may be a password. */
static void report_unknown(const struct conf *conf, const struct logger *logger)
{
    size_t count = 0;
    ARRAY_EACH (entry, &conf->entries) {
        if (find_key(entry->key) || is_idle(entry->key) || settings_find(entry->key))
            continue;
        if (++count > UNKNOWN_KEYS_SHOWN)
            continue;
        struct bytes nearest = nearest_name(entry->key);
        log_event(logger, LOG_WARNING, "%s, line %zu: the key \"%s\" is unknown, and ignored%s%.*s",
                  entry->path, entry->line, bytes_show(bytes_of_text(entry->key)).text,
                  nearest.size ? "; the nearest is " : "", BYTES_ARG(nearest));
    }
    if (count > UNKNOWN_KEYS_SHOWN)
        log_event(logger, LOG_WARNING, "%zu more keys are unknown", count - UNKNOWN_KEYS_SHOWN);
}

static void report_idle(const struct conf *conf, const struct logger *logger)
{
    struct buffer names = {0};
    size_t unnamed = 0;
    ARRAY_EACH (entry, &conf->entries) {
        if (!is_idle(entry->key) || !counts(conf, entry) || strcmp(entry->key, "rocketmqHome") == 0)
            continue;
        if (names.size < NOTICE_BYTES)
            buffer_printf(&names, "%s%s", names.size ? ", " : "", entry->key);
        else
            unnamed++;
    }
    if (unnamed)
        buffer_printf(&names, " and %zu more", unnamed);
    if (names.size)
        log_event(logger, LOG_INFO, "ignoring keys that tune RocketMQ or its JVM: %s", names.data);
    buffer_deinit(&names);
}

enum status conf_finish(const struct conf *conf, struct settings *settings,
                        const struct logger *logger, struct error *error)
{
    if (conf->entries.count == 0)
        return STATUS_OK;
    report_unknown(conf, logger);
    for (const struct conf_key *key = conf_keys; key->name; key++) {
        const struct conf_entry *entry = key->asks ? find_entry(conf, key->name) : NULL;
        if (entry && check_demand(conf, key, entry, settings, logger, error) != STATUS_OK)
            return blame(entry, error);
    }
    report_idle(conf, logger);

    settle_addresses(conf, settings, logger);
    if (settings->tls.mode == TLS_OPEN)
        settings->tls.mode = TLS_PERMISSIVE;
    return settle_data(conf, settings, logger, error);
}
