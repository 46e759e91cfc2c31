/* settings.c: the table of settings. */
#include "broker/config/settings_values.h"

#include "broker/config/ini.h"
#include "proto/model/limits.h"
#include "proto/remoting/codes.h"

/* Far above any use, and far enough below 2^64 that sums and conversions cannot overflow. */
#define DURATION_MS_MAX (3650 * DAY_MS)
#define SIZE_BYTES_MAX  ((uint64_t)GIB * MIB)

#define FIELD(name)                                                                                \
    .field_size = sizeof(((struct settings *)NULL)->name),                                         \
    .field_offset = offsetof(struct settings, name)
#define LIVE(name) .live = true, FIELD(name)

const struct setting settings_table[] = {
    {"data", "DIR", NULL, "The folder for all data, created if missing (required)", parse_path,
     FIELD(data), 1, SETTINGS_TEXT_BYTES_MAX},

    {"bind", "IP", "127.0.0.1", "The address to listen on; 0.0.0.0 for all of IPv4, :: for both",
     parse_ip, FIELD(bind), 0, 0},

    {"port", "N", "9876", "The port of both name server and broker", parse_count, FIELD(port), 1,
     UINT16_MAX},

    {"name-server-port", "N", NULL, "A second port that does all that the first does; 0 for none",
     parse_count, FIELD(name_server_port), 0, UINT16_MAX},

    {"grpc-port", "N", NULL, "A further port for gRPC clients, such as 8081; port serves them too",
     parse_count, FIELD(grpc_port), 0, UINT16_MAX},

    {"vip-port", "N", NULL, "A further port, for clients that dial port minus 2; 0 for none",
     parse_count, FIELD(vip_port), 0, UINT16_MAX},

    {"http-port", "N", NULL, "The port for HTTP, if not the next after port; 0 for none",
     parse_count, FIELD(http_port), 0, UINT16_MAX},

    {"advertise", "HOST[:PORT]", NULL,
     "The address that routes name, if not the one that the client dialled", parse_address,
     FIELD(advertise), 0, 0},

    {"cluster", "NAME", "DefaultCluster", "The cluster's name in routes", parse_name,
     FIELD(cluster), 1, SETTINGS_NAME_BYTES_MAX},

    {"broker-name", "NAME", "broker-a", "The broker's name in routes", parse_name,
     FIELD(broker_name), 1, SETTINGS_NAME_BYTES_MAX},

    {"io", "auto|io_uring|epoll", "auto",
     "The I/O backend; auto takes io_uring where it is allowed", parse_io, FIELD(io), 0, 0},

    {"log-level", "debug|info|warn|error", "info", "The lowest level that is logged", parse_level,
     LIVE(log_level), 0, 0},

    {"clock-wait", "TIME", "0", "Until the machine has been up this long, a start waits for NTP",
     parse_duration, FIELD(clock_wait_ms), 0, HOUR_MS},

    {"delay-levels", "TIME...", "1s 5s 10s 30s 1m 2m 3m 4m 5m 6m 7m 8m 9m 10m 20m 30m 1h 2h",
     "The delay of each level, for the property DELAY and for retries", parse_delay_levels,
     LIVE(delay_levels), 0, DURATION_MS_MAX},

    {"delay-max", "TIME", "3653d",
     "How far ahead a send or a move may put a timer; levels and repeat rules are exempt",
     parse_duration, LIVE(delay_ms_max), SECOND_MS, AHEAD_MS_MAX},

    {"invisible-min", "TIME", "0", "The shortest invisible time that a pop may ask for",
     parse_duration, LIVE(invisible_ms_min), 0, AHEAD_MS_MAX},

    {"invisible-max", "TIME", "3653d",
     "The longest invisible time that a consumer may ask for, in a pop or later", parse_duration,
     LIVE(invisible_ms_max), SECOND_MS, AHEAD_MS_MAX},

    {"auto-create-topics", "yes|no", "yes", "Whether a topic appears on first use", parse_choice,
     LIVE(auto_create_topics), 0, 0},

    {"auto-create-groups", "yes|no", "yes", "Whether a consumer group appears on first use",
     parse_choice, LIVE(auto_create_groups), 0, 0},

    {"auto-queues-max", "N", "8", "The most queues of a topic that appears on first use",
     parse_count, LIVE(auto_queues_max), 1, TOPIC_QUEUES_MAX},

    {"body-size-max", "SIZE", "4MB", "The largest body, or batch, that is taken", parse_size,
     LIVE(body_bytes_max), 1, BODY_BYTES_MAX},

    {"pull-messages-max", "N", "1024", "The most messages in the answer to a pull", parse_count,
     LIVE(pull_messages_max), 1, SETTINGS_PULL_MESSAGES_MAX},

    {"pull-size-max", "SIZE", "256KB",
     "The most bytes in the answer to a pull, which always has room for one message", parse_size,
     LIVE(pull_bytes_max), 1, BODY_BYTES_MAX},

    {"memory", "SIZE", "512MB",
     "The budget for timers and buffers; at most half of a container's limit, unless set",
     parse_size, FIELD(memory_bytes), MIB, SIZE_BYTES_MAX},

    {"connections-max", "N", "16384", "The most clients connected at once", parse_count,
     FIELD(connections_max), 1, 1000000},

    {"http-connections", "N", "12288", "The most connections to the HTTP port", parse_count,
     FIELD(http_connections), 4, 1000000},

    {"idle-timeout", "TIME", "120s", "How long a connection may stay silent", parse_duration,
     LIVE(idle_timeout_ms), 100, DURATION_MS_MAX},

    {"window", "TIME", "30m", "How far ahead timers are loaded into memory", parse_duration,
     FIELD(window_ms), 10, DURATION_MS_MAX},

    {"bucket", "TIME", "30m", "The span of due times in one of the nearest segment files",
     parse_duration, FIELD(bucket_ms), 10, 30 * DAY_MS},

    {"log-file-size", "SIZE", "128MB", "The size at which the log starts a new file", parse_size,
     FIELD(log_file_bytes), 4 * KIB, SIZE_BYTES_MAX},

    {"checkpoint-size", "SIZE", "64MB",
     "Log bytes between checkpoints; at most an eighth of memory and of retention-size", parse_size,
     FIELD(checkpoint_bytes), 4 * KIB, SIZE_BYTES_MAX},

    {"checkpoint-interval", "TIME", "1m", "The longest that a change waits for a checkpoint",
     parse_duration, FIELD(checkpoint_interval_ms), 10, DURATION_MS_MAX},

    {"retention", "TIME", "72h", "How long a message is kept, counted from its delivery",
     parse_duration, LIVE(retention_ms), 10, DURATION_MS_MAX},

    {"retention-size", "SIZE", "0", "The most log and owed messages that are kept; 0 for no limit",
     parse_size, LIVE(retention_bytes), 0, SIZE_BYTES_MAX},

    {"disk-reserve", "SIZE", "1GB",
     "With less free space sends are refused, and under half of it firing pauses", parse_size,
     LIVE(disk_reserve_bytes), 0, SIZE_BYTES_MAX},

    {"scrub-interval", "TIME", "24h",
     "How often all pending timers are read back from the disk; 0 for never", parse_duration,
     FIELD(scrub_interval_ms), 0, DURATION_MS_MAX},

    {"transaction-timeout", "TIME", "6s", "How old an open transaction is at its first check",
     parse_duration, LIVE(transaction_timeout_ms), 10, DURATION_MS_MAX},

    {"transaction-check-interval", "TIME", "30s", "The time between two checks of a transaction",
     parse_duration, LIVE(transaction_check_interval_ms), 10, DURATION_MS_MAX},

    {"transaction-checks", "N", "15", "How often a transaction is checked before it is set aside",
     parse_count, LIVE(transaction_checks), 1, 1000000},

    {"users-file", "FILE", NULL, "Users and their rights, as in RocketMQ's plain_acl.yml",
     parse_path, FIELD(users_file), 1, SETTINGS_TEXT_BYTES_MAX},

    {"callbacks-file", "FILE", NULL, "Topics whose messages are POSTed to URLs", parse_path,
     FIELD(callbacks_file), 1, SETTINGS_TEXT_BYTES_MAX},
    {"callback-hosts", "HOST[:PORT],...", NULL,
     "The hosts that a callback made by request may post to; without it, none", parse_path,
     LIVE(callback_hosts), 1, SETTINGS_TEXT_BYTES_MAX},

    {"http-hosts", "NAME[,NAME]", NULL,
     "The names by which plain HTTP may call this node, beside localhost", parse_path,
     LIVE(http_hosts), 1, SETTINGS_TEXT_BYTES_MAX},

    {"tls", "disabled|permissive|enforcing", NULL,
     "Whether TLS is refused, taken or required; with a certificate, it is taken", parse_word,
     FIELD(tls.mode), TLS_DISABLED, 0},

    {"tls-cert-file", "FILE", NULL, "This node's certificate and its chain, as PEM", parse_path,
     FIELD(tls.certificate_file), 1, SETTINGS_TEXT_BYTES_MAX},

    {"tls-key-file", "FILE", NULL, "Its key, as PEM, if not in the same file", parse_path,
     FIELD(tls.key_file), 1, SETTINGS_TEXT_BYTES_MAX},

    {"tls-ca-file", "FILE", NULL, "The authorities that sign for clients and other nodes, as PEM",
     parse_path, FIELD(tls.ca_file), 1, SETTINGS_TEXT_BYTES_MAX},

    {"tls-client-cert", "none|optional|require", "none", "Whether clients show a certificate",
     parse_word, FIELD(tls.client_check), TLS_CHECK_NONE, 0},

    {"tls-between-nodes", "yes|no", NULL,
     "Whether to dial other nodes with TLS; yes if TLS is enforcing", parse_choice,
     FIELD(tls.between_nodes), 0, 0},

    {"tls-node-name", "NAME", NULL,
     "A name that other nodes' certificates may have instead of their address", parse_name,
     FIELD(tls.node_name), 1, SETTINGS_HOST_BYTES_MAX},

    {"slave-of", "HOST:PORT", NULL, "The master to follow, in a group without etcd", parse_master,
     FIELD(slave_of), 0, 0},

    {"etcd", "URL[,URL]", NULL, "The etcd through which nodes of one broker name elect a master",
     parse_urls, FIELD(etcd.urls), 1, SETTINGS_TEXT_BYTES_MAX},

    {"etcd-user", "NAME", NULL, "The user to log in to etcd as", parse_name, FIELD(etcd.user), 1,
     SETTINGS_NAME_BYTES_MAX},

    {"etcd-password-file", "FILE", NULL, "The file with that user's password", parse_secret,
     FIELD(etcd.password), 1, 0},

    {"etcd-ca-file", "FILE", NULL, "The authority that signed etcd's certificate, as PEM",
     parse_path, FIELD(etcd.ca_file), 1, SETTINGS_TEXT_BYTES_MAX},

    {"etcd-cert-file", "FILE", NULL, "The certificate to show to etcd, as PEM", parse_path,
     FIELD(etcd.certificate_file), 1, SETTINGS_TEXT_BYTES_MAX},

    {"etcd-key-file", "FILE", NULL, "That certificate's key, as PEM", parse_path,
     FIELD(etcd.key_file), 1, SETTINGS_TEXT_BYTES_MAX},

    {"secret-file", "FILE", NULL,
     "The file with the secret that nodes share; a group needs it off loopback", parse_secret,
     FIELD(secret), SECRET_BYTES_MIN, 0},

    {"node-address", "HOST[:PORT]", NULL,
     "Where other nodes reach this one, if not where it listens", parse_address,
     FIELD(node_address), 0, 0},

    {"min-in-sync", "N", "2", "With etcd: with fewer copies in sync, sends and firing stop",
     parse_count, FIELD(min_in_sync), 1, SETTINGS_GROUP_NODES_MAX},

    {"failover-timeout", "TIME", "2s",
     "How long a node may be silent before others go on without it", parse_duration,
     FIELD(failover_timeout_ms), 500, HOUR_MS},

    {"snapshot-rate", "SIZE", "200MB",
     "The most that new slaves and backups together copy in a second; 0 for no limit", parse_size,
     LIVE(snapshot_rate_bytes), 0, SIZE_BYTES_MAX},

    {0},
};

const struct setting *settings_find(const char *name)
{
    for (const struct setting *setting = settings_table; setting->name; setting++)
        if (same_word(name, setting->name))
            return setting;
    return NULL;
}

enum status settings_set(struct settings *settings, const char *name, const char *value,
                         struct error *error)
{
    const struct setting *setting = settings_find(name);
    if (!setting) {
        error_set(error, STATUS_INVALID, "there is no setting \"%s\" to set to \"%s\"",
                  bytes_show(bytes_of_text(name)).text, bytes_show(bytes_of_text(value)).text);
        return error_hint(error, "duemq --help lists the settings");
    }
    if (setting->parse(setting, value, (char *)settings + setting->field_offset, error) !=
        STATUS_OK)
        return error_wrap(error, "cannot set %s", setting->name);
    return STATUS_OK;
}

static enum status take_pair(void *settings, const char *section, const char *name,
                             const char *value, struct error *error)
{
    (void)section;
    return settings_set(settings, name, value, error);
}

enum status settings_read_text(struct settings *settings, struct bytes text, const char *path,
                               struct error *error)
{
    return ini_read(text, path, take_pair, settings, error);
}

void settings_init(struct settings *settings)
{
    memset(settings, 0, sizeof(*settings));
    for (const struct setting *setting = settings_table; setting->name; setting++) {
        if (!setting->initial)
            continue;
        struct error error;
        enum status status = settings_set(settings, setting->name, setting->initial, &error);
        ASSERT(status == STATUS_OK);
    }
}
