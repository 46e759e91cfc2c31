/* fetched_message.h: a fetched message. One allocation holds the struct, its strings and its
 * body.
 *
 * The loop thread creates it and puts it in the receive queue. The application thread that takes
 * it from there owns the first three fields, until it posts the task `finish`. The loop
 * thread destroys it. */
#pragma once

#include "client/lib/net/loop.h"
#include "proto/model/message.h"

struct fetched_message {
    struct due_delivery delivery;
    struct buffer inflated;
    char *failure_reason; /* NULL unless the application has given one */
    uint32_t system_flag;
    uint64_t position;
    size_t size;

    struct fetcher *fetcher;
    struct link unfinished; /* in its fetcher's list */
    struct link waiting;    /* in the receive queue, under that queue's mutex */
    struct task finish;

    struct due_property properties[];
};

/* Borrows `broker_name` until destroyed. `is_retry` says that the record is from the consumer
 * group's retry topic. NULL if memory has run out. */
struct fetched_message *fetched_message_create(const struct delivery *record,
                                               const char *broker_name, bool is_retry);
void fetched_message_destroy(struct fetched_message *fetched);

/* Decompresses the body, if it is compressed, and points `delivery` at the result. On failure
 * nothing changes: DUE_SYSTEM if memory has run out, and otherwise DUE_DAMAGED. */
enum due_status fetched_message_inflate(struct fetched_message *fetched, struct due_error *error);
