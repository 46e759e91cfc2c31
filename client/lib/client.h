/* client.h: the private fields of `struct due_client`, and blocking requests for duectl. */
#pragma once

#include <stdatomic.h>

#include "client/lib/route/name_servers.h"

struct due_client {
    struct loop *loop;
    uint32_t timeout_ms;
    char id[128];    /* the client id, which identifies it in a consumer group */
    uint64_t random; /* the first half of every message id */
    atomic_uint_least64_t next_message;
    atomic_size_t users; /* open producers and consumers */

    /* Only the loop thread uses these. */
    struct connections connections;
    struct name_servers name_servers;
    struct link consumers;
};

/* due_client_open. After DUE_UNAVAILABLE, `*suspects_tls` says whether the connection failed as it
 * does when only one end uses TLS. */
enum due_status client_open(const char *name_servers, const struct due_client_options *options,
                            struct due_client **client, bool *suspects_tls,
                            struct due_error *error);

/* ---- Blocking requests ---- */

/* The parts of a response that outlive its frame. Pass NULL for it if only the status matters. */
struct response_copy {
    /* Each successful request overwrites these. */
    struct buffer body;
    struct buffer cursor; /* the field `cursor`, which selects the next page */
    int64_t log_end;      /* the field logEnd of a page of timers; 0 without it */
    bool moving;          /* the field `moving`: timers are passing between broker groups */

    /* Every request overwrites these, with zeros unless the server refused it. */
    struct refusal refusal;
    char redirect_address[ADDRESS_BYTES_MAX + 1]; /* the master to ask instead; may be empty */
};

void response_copy_deinit(struct response_copy *answer);

/* Sends a request to the server at `address`, which has passed dial_can_reach, and waits for the
 * response. With `address` NULL it is client_request. */
enum due_status client_request_at(struct due_client *client, const char *address, int32_t code,
                                  const struct field *fields, size_t field_count,
                                  struct response_copy *answer, struct due_error *error);

/* Sends a read-only request to the name servers in turn, until one answers. */
static inline enum due_status client_request(struct due_client *client, int32_t code,
                                             const struct field *fields, size_t field_count,
                                             struct response_copy *answer, struct due_error *error)
{
    return client_request_at(client, NULL, code, fields, field_count, answer, error);
}

/* Makes the next client_request start at another name server, in case this one's data is stale. */
void client_rotate_name_server(struct due_client *client);
