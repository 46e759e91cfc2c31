/* row_parser.h: turns the lines of an import into one JSON object for each timer. The first line
 * that is not blank shows whether they are JSON Lines or CSV. Does no I/O. */
#pragma once

#include "client/duectl/timers/csv_reader.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct row_parser {
    enum {
        ROWS_UNKNOWN,
        ROWS_JSON,
        ROWS_CSV
    } format;
    struct csv_reader csv;
};

/* Borrows `ignored`, the members or columns to skip, as for import_member_is_ignored. */
static inline struct row_parser row_parser_of(const char *ignored)
{
    return (struct row_parser){.csv.ignored = ignored};
}

void row_parser_deinit(struct row_parser *parser);

/* Whether the next line continues a row, as after a line break inside a quoted value. */
static inline bool row_parser_is_in_row(const struct row_parser *parser)
{
    return parser->csv.row_bytes > 0;
}

/* Takes the next line, with its ending, or no bytes at the end of the file. Sets `*row` to a new
 * object if the line completes one, and otherwise to NULL. After a failure it takes no more. */
enum due_status row_parser_take(struct row_parser *parser, struct bytes line, json_t **row,
                                struct due_error *error);
