/* pipeline.h: sends many requests asynchronously, and counts their outcomes. */
#pragma once

#include <stdatomic.h>

#include "client/lib/error.h"

struct pipeline {
    struct due_producer *producer;
    atomic_uint_least64_t done;
    atomic_uint_least64_t kept; /* this and the next are among `done` */
    atomic_uint_least64_t duplicate;
    atomic_uint_least64_t not_pending;
    atomic_uint_least64_t uncertain;
    atomic_bool has_failed;
    /* The error of the failed request with the lowest number. Only the client's thread may use
     * these two before pipeline_close. */
    struct due_error first_error;
    uint64_t failed_number;
};

enum due_status pipeline_open(struct pipeline *pipeline, struct due_client *client,
                              struct due_error *error);

/* Waits for every outcome. Returns the first failure, or else `status`, which is how the caller's
 * own work ended. Either becomes DUE_UNCERTAIN if any request was not confirmed. */
enum due_status pipeline_close(struct pipeline *pipeline, enum due_status status,
                               struct due_error *error);

/* The context for one request whose callback is pipeline_on_sent. Free it if that will not run. */
void *pipeline_context(struct pipeline *pipeline, uint64_t number);
due_sent_callback pipeline_on_sent;

/* Fails once a request has, so that the caller adds no more. */
enum due_status pipeline_check(const struct pipeline *pipeline, struct due_error *error);
