/* settings_resolve.c: the defaults and rules that depend on more than one setting. */
#include "broker/config/settings_table.h"

enum {
    ROCKETMQ_PORT = 9876,
    VIP_PORT_DISTANCE = 2, /* RocketMQ's "VIP channel" is that far below a broker's port */
};

static enum status check_group(const struct settings *settings, struct error *error)
{
    bool elects = settings->etcd.urls[0];
    if (elects && ip_is_set(settings->slave_of.ip)) {
        error_set(error, STATUS_INVALID, "both etcd and slave-of are set");
        return error_hint(error, "with etcd the nodes elect their master: leave slave-of out");
    }
    if (ip_is_set(settings->slave_of.ip) && !settings->slave_of.port) {
        error_set(error, STATUS_INVALID, "slave-of has no port");
        return error_hint(error, "add the master's, like this: --slave-of 10.0.0.5:9876");
    }
    if (!settings->etcd.user[0] != !settings->etcd.password.size)
        return error_set(error, STATUS_INVALID, "etcd-user and etcd-password-file go together");

    bool on_loopback = ip_is_loopback(settings->bind) &&
                       (!ip_is_set(settings->slave_of.ip) || ip_is_loopback(settings->slave_of.ip));
    if ((elects || ip_is_set(settings->slave_of.ip)) && (!on_loopback || settings->users_file[0]) &&
        !settings->secret.size) {
        error_set(error, STATUS_INVALID, "%s, the nodes of a group need a shared secret",
                  on_loopback ? "with users" : "off loopback");
        return error_hint(error, "make one with \"openssl rand -hex 32 > secret\", and give every "
                                 "node --secret-file secret");
    }
    if (elects && !ip_is_set(settings->bind) && !ip_is_set(settings->node_address.ip)) {
        error_set(error, STATUS_INVALID, "other nodes cannot dial %s",
                  ip_show(settings->bind).text);
        return error_hint(error, "give --node-address the address at which they reach this one");
    }
    return STATUS_OK;
}

static void settle_addresses(struct settings *settings)
{
    if (ip_equal(settings->bind, SETTINGS_BIND_UNSET))
        settings->bind = IP_LOOPBACK;
    if (settings->http_port == SETTINGS_UNSET)
        settings->http_port = (uint16_t)(settings->port + 1);
    if (settings->name_server_port == SETTINGS_UNSET)
        settings->name_server_port = settings->likely_name_server_port;
    else
        settings->likely_name_server_port = 0;
    if (settings->name_server_port == settings->port)
        settings->name_server_port = 0;
    /* Routes name the broker's own port, whichever was asked. */
    if (settings->name_server_port && !settings->advertise.port)
        settings->advertise.port = (uint16_t)settings->port;
}

static void settle_further_ports(struct settings *settings, bool has_broker_conf)
{
    if (settings->grpc_port == settings->port || settings->grpc_port == settings->name_server_port)
        settings->grpc_port = 0;
    if (settings->vip_port == SETTINGS_UNSET) {
        bool expected = has_broker_conf || settings->port == ROCKETMQ_PORT;
        settings->vip_port = expected ? minus_u64(settings->port, VIP_PORT_DISTANCE) : 0;
        settings->likely_vip_port = settings->vip_port;
    }
    uint64_t vip = settings->vip_port;
    if (vip == settings->port || vip == settings->name_server_port || vip == settings->grpc_port ||
        (vip == settings->http_port && settings->likely_vip_port))
        settings->vip_port = 0;
    if (settings->vip_port && !settings->advertise.port)
        settings->advertise.port = (uint16_t)settings->port;
}

static enum status settle_tls(struct settings *settings, struct error *error)
{
    struct tls_settings *tls = &settings->tls;
    bool certified = tls->certificate_file[0];
    bool grouped = settings->etcd.urls[0] || ip_is_set(settings->slave_of.ip);
    /* Several gRPC SDKs use TLS by default, and do not check the certificate. */
    tls->for_grpc_only = tls->mode == TLS_OPEN && !certified && !tls->key_file[0];
    if (tls->mode == TLS_OPEN)
        tls->mode = tls->for_grpc_only ? TLS_DISABLED : TLS_PERMISSIVE;
    if (tls->between_nodes == CHOICE_OPEN)
        tls->between_nodes =
            tls->mode == TLS_ENFORCING && (certified || grouped) ? CHOICE_YES : CHOICE_NO;

    if (tls->between_nodes == CHOICE_YES && (!certified || tls->mode == TLS_DISABLED)) {
        error_set(error, STATUS_INVALID, "with TLS between nodes, each needs a certificate");
        return error_hint(error, "give --tls-cert-file, and do not disable TLS");
    }
    if (tls->client_check != TLS_CHECK_NONE && (!tls->ca_file[0] || tls->mode == TLS_DISABLED)) {
        error_set(error, STATUS_INVALID, "clients' certificates cannot be checked");
        return error_hint(error, "give --tls-cert-file, and --tls-ca-file for who signs them");
    }
    if (tls->client_check == TLS_CHECK_ALWAYS && tls->mode != TLS_ENFORCING) {
        error_set(error, STATUS_INVALID, "a client without TLS would need no certificate");
        return error_hint(error, "give --tls enforcing, or --tls-client-cert optional");
    }
    return STATUS_OK;
}

enum status settings_settle(struct settings *settings, bool has_broker_conf, struct error *error)
{
    settle_addresses(settings);
    settle_further_ports(settings, has_broker_conf);
    if (!settings->data[0]) {
        error_set(error, STATUS_INVALID, "no data folder is set");
        return error_hint(error, "start like this: duemq --data ./data (--help lists all flags)");
    }
    if (settings->invisible_ms_min > settings->invisible_ms_max)
        return error_set(error, STATUS_INVALID, "invisible-min is over invisible-max");
    TRY(settle_tls(settings, error));
    return check_group(settings, error);
}
