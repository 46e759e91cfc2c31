/* settings.h: everything an operator can set. One table in settings.c stands behind the fields,
 * the flags, the file, --help and docs/reference/settings.md. */
#pragma once

#include "base/error.h"
#include "base/io/net.h"
#include "base/logger.h"
#include "proto/security/secret.h"
#include "proto/security/tls.h"

enum io_backend {
    IO_AUTO,
    IO_URING,
    IO_EPOLL
};

/* In these two enums, the first value means unset; settings_parse replaces it. */
enum choice {
    CHOICE_OPEN,
    CHOICE_NO,
    CHOICE_YES
};

enum tls_mode {
    TLS_OPEN,
    TLS_DISABLED,
    TLS_PERMISSIVE,
    TLS_ENFORCING
};

enum {
    SETTINGS_NAME_BYTES_MAX = 64,
    SETTINGS_HOST_BYTES_MAX = 253,
    SETTINGS_TEXT_BYTES_MAX = 4095,
    SETTINGS_GROUP_NODES_MAX = 9,
    SETTINGS_DELAY_LEVELS_MAX = 256,
    SETTINGS_PULL_MESSAGES_MAX = 16384,
};

/* Only during settings_parse, for the ports, `memory` and `bind`: nothing has given them a value
 * yet. */
#define SETTINGS_UNSET      UINT64_MAX
#define SETTINGS_BIND_UNSET ip_of_ipv4(UINT32_MAX)

struct delay_levels {
    size_t count; /* at least one */
    uint64_t delays_ms[SETTINGS_DELAY_LEVELS_MAX];
};

/* Each is empty if it is not set. */
struct etcd_settings {
    char urls[SETTINGS_TEXT_BYTES_MAX + 1]; /* "http://a:2379,https://b:2379", with no spaces */
    char user[SETTINGS_NAME_BYTES_MAX + 1];
    struct secret password;
    char ca_file[SETTINGS_TEXT_BYTES_MAX + 1];
    char certificate_file[SETTINGS_TEXT_BYTES_MAX + 1];
    char key_file[SETTINGS_TEXT_BYTES_MAX + 1];
};

struct tls_settings {
    enum tls_mode mode;
    bool for_grpc_only; /* `mode` is disabled only by default, which does not hold for gRPC */
    char certificate_file[SETTINGS_TEXT_BYTES_MAX + 1];
    char key_file[SETTINGS_TEXT_BYTES_MAX + 1];
    char ca_file[SETTINGS_TEXT_BYTES_MAX + 1];
    enum tls_check client_check;
    enum choice between_nodes;
    char node_name[SETTINGS_HOST_BYTES_MAX + 1];
};

struct settings {
    char data[SETTINGS_TEXT_BYTES_MAX + 1];
    struct ip bind;
    uint64_t port;
    uint64_t name_server_port;        /* 0: none but `port` */
    uint64_t likely_name_server_port; /* not 0 if that is only what a broker.conf suggests */
    uint64_t vip_port;                /* 0: none */
    uint64_t likely_vip_port;         /* not 0 if that is only the default */
    uint64_t grpc_port;               /* 0: none but `port` */
    uint64_t http_port;               /* 0: none; settings_parse resolves the default */
    struct address advertise;         /* an ip or port of 0: the one that the client dialled */
    char cluster[SETTINGS_NAME_BYTES_MAX + 1];
    char broker_name[SETTINGS_NAME_BYTES_MAX + 1];
    enum io_backend io;
    enum log_level log_level;
    uint64_t clock_wait_ms;

    struct delay_levels delay_levels;
    uint64_t delay_ms_max;
    uint64_t invisible_ms_min;
    uint64_t invisible_ms_max;
    enum choice auto_create_topics;
    enum choice auto_create_groups;
    uint64_t auto_queues_max;
    uint64_t body_bytes_max;
    uint64_t pull_messages_max;
    uint64_t pull_bytes_max;

    uint64_t memory_bytes;
    bool memory_is_default;
    uint64_t connections_max;
    uint64_t http_connections;
    uint64_t idle_timeout_ms;

    uint64_t window_ms;
    uint64_t bucket_ms;
    uint64_t log_file_bytes;
    uint64_t checkpoint_bytes;
    uint64_t checkpoint_interval_ms;
    uint64_t retention_ms;
    uint64_t retention_bytes; /* 0: no limit */
    uint64_t disk_reserve_bytes;

    uint64_t transaction_timeout_ms;
    uint64_t transaction_check_interval_ms;
    uint64_t transaction_checks;
    uint64_t scrub_interval_ms; /* 0: never */

    char users_file[SETTINGS_TEXT_BYTES_MAX + 1];     /* empty if none */
    char callbacks_file[SETTINGS_TEXT_BYTES_MAX + 1]; /* empty if none */
    char callback_hosts[SETTINGS_TEXT_BYTES_MAX + 1]; /* joined by commas */
    struct tls_settings tls;
    char http_hosts[SETTINGS_TEXT_BYTES_MAX + 1]; /* names, joined by commas */

    struct etcd_settings etcd;
    struct address slave_of;                       /* zeros if none */
    char master_name[SETTINGS_HOST_BYTES_MAX + 1]; /* its host, unless that is an IP address */
    struct address node_address; /* an ip or port of 0: the one that it listens on */
    struct secret secret;
    uint64_t min_in_sync;
    uint64_t failover_timeout_ms;
    uint64_t snapshot_rate_bytes; /* a second; 0: no limit */
};

void settings_init(struct settings *settings);

/* Sets one setting from text, as a flag or a line of the file would. */
enum status settings_set(struct settings *settings, const char *name, const char *value,
                         struct error *error);

/* Reads the file that -c names, then DUEMQ_* variables over it, then the other flags. Exits on
 * --help and --version. Notices, such as those about a RocketMQ broker.conf, go to `logger`. */
enum status settings_parse(struct settings *settings, int argc, char **argv,
                           const struct logger *logger, struct error *error);
