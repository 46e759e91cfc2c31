/* masters.h: the broker groups that the name servers list, and requests to their masters.
 *
 * If a master is unreachable or has been replaced, a request is retried at the new master until
 * the client's timeout. It then fails with the broker group's name, so that no command shows a
 * partial result as complete. */
#pragma once

#include "base/array.h"
#include "client/lib/route/route.h"

struct masters_group {
    char name[BROKER_NAME_BYTES_MAX + 1];
    char master[ADDRESS_BYTES_MAX + 1]; /* empty while it has none */
};

/* ARRAY_EACH iterates over the broker groups. */
struct masters {
    struct due_client *client;
    bool met_move; /* some answer has said that timers are moving between broker groups */
    size_t count;  /* at least 1 once found, and fixed from then on */
    struct masters_group items[ROUTE_BROKERS_MAX]; /* by name */
};

struct masters_request {
    int32_t code;
    const struct field *fields;
    size_t field_count;
    bool is_change; /* not repeated after DUE_UNCERTAIN */
};

enum due_status masters_find(struct masters *masters, struct due_client *client,
                             struct due_error *error);

/* `answer` is as for client_request. */
enum due_status masters_call(struct masters *masters, struct masters_group *group,
                             struct masters_request request, struct response_copy *answer,
                             struct due_error *error);

/* For after a pass over all groups' timers: DUE_UNCERTAIN if it may have missed some. */
enum due_status masters_check_settled(const struct masters *masters, struct due_error *error);

/* NULL if there is none of that name. */
struct masters_group *masters_group_named(struct masters *masters, struct bytes name);
