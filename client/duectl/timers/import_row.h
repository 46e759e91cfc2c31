/* import_row.h: one row of an import, checked and packed for sending. It accepts what
 * timer_json.h writes, and a database's export of a row: null counts as absent, and a number may
 * be in quotes. */
#pragma once

#include "base/array.h"
#include "base/time/zone.h"
#include "client/duectl/output/json.h"
#include "client/lib/produce/produce_request.h"

/* Set the first five fields and zero the rest. One struct is reused for all lines. */
struct import_row {
    struct due_client *client;
    struct zones zones;
    const char *topic_for_all; /* NULL to take each line's own */
    const char *time_zone;     /* of the times that have none; NULL to refuse them */
    bool keep;                 /* for the lines that have a key */

    /* These last until the next read. */
    uint64_t number; /* among the rows that it has read, from 1 */
    const char *topic;
    bool has_own_id;
    uint64_t queue;  /* 0 if the line names none */
    uint64_t due_ms; /* 0 for a repeating timer with no first due time */
    struct produce_request produce_request;

    json_t *object;
    struct buffer cron;
    struct buffer body;
    struct buffer packed;
    ARRAY(struct due_property) properties;
};

void import_row_deinit(struct import_row *row);

/* Takes `object`, which row_parser.h has made. */
enum due_status import_row_read(struct import_row *row, json_t *object, struct due_error *error);

/* A hash of the topic and the message of the row that was just read. How the file writes them does
 * not count. */
uint64_t import_row_hash(const struct import_row *row, uint64_t seed);

/* Gives that row its resend id, by which the broker knows it in another run. `count` tells it from
 * the earlier rows with the same `hash`. */
enum due_status import_row_identify(struct import_row *row, uint64_t hash, uint32_t count,
                                    struct due_error *error);
