/* options.h: the command line. One table stands behind the fields, the checks and --help. */
#pragma once

#include "base/error.h"
#include "base/io/net.h"
#include "proto/security/signature.h"

struct options {
    const struct workload *workload;
    struct address name_server;
    const char *access_key;
    const char *secret_key_file;
    struct login login; /* from those two */
    bool json;
    bool quiet;
    bool keep;
    bool binary;
    bool ids;
    bool follow;
    bool no_route;
    bool commit;
    uint64_t body_bytes;
    uint64_t queues;
    uint64_t connections;
    uint64_t in_flight;
    uint64_t pull_count;
    uint64_t settle_ms;
    uint64_t timeout_ms;

    /* Zero unless the workload's row names them. */
    uint64_t count;
    uint64_t rate;
    uint64_t duration_ms;
    uint64_t delay_min_ms;
    uint64_t delay_max_ms;
    uint64_t lead_ms;
    uint64_t spread_ms;
    uint64_t filler;
    uint64_t changes;
    uint64_t keyed; /* one timer in so many has a key */
    uint64_t batch; /* timers in a request while loading; 0 and 1 mean no batches */
    bool bare;
    const char *topic;
    struct address giver;
    uint64_t topics; /* but this is then 1 */
    uint64_t neighbour_rate;
    uint64_t kill_pid;
    bool read_during;
    const char *baseline; /* the database that -n names; NULL for a broker */
    uint64_t poll_ms;
    uint64_t clients;
    uint64_t http_port; /* 0 for the one after the main port */
    uint64_t listen_port;
    uint64_t grpc_port;   /* 0 for remoting */
    uint64_t ack_entries; /* at least 1 */
};

/* Exits on --help and --version, and with argp_err_exit_status on a line that argp refuses. */
enum status options_parse(struct options *options, int argc, char **argv, struct error *error);
