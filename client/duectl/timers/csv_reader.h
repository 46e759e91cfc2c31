/* csv_reader.h: turns the lines of a CSV file into the objects that JSON Lines would give. libcsv
 * splits the fields. The header names the members, and shows which separator the file uses. */
#pragma once

#include <csv.h>

#include "base/array.h"
#include "client/duectl/output/json.h"
#include "client/lib/error.h"

enum {
    CSV_COLUMNS_MAX = 16384 /* as in a spreadsheet, which may write many that are empty */
};

struct csv_column {
    const char *member; /* NULL if it has no name, or is ignored */
    bool is_ignored;
};

/* Set `ignored` and zero the rest. */
struct csv_reader {
    const char *ignored;      /* as for import_member_is_ignored */
    struct csv_parser parser; /* once `separator` is known */
    uint8_t separator;
    ARRAY(struct csv_column) columns;
    enum {
        BODIES_UNKNOWN,
        BODIES_TEXT,
        BODIES_BYTEA
    } bodies;

    /* The row that is being read. */
    size_t row_bytes; /* 0 between rows */
    struct buffer text;
    ARRAY(size_t) ends; /* of each field in `text` */
    bool is_whole;
};

void csv_reader_deinit(struct csv_reader *csv);

/* Takes the next line, with its ending, or no bytes at the end of the file. Sets `*row` to a new
 * object if the line completes a timer's row, and otherwise to NULL. */
enum due_status csv_reader_take(struct csv_reader *csv, struct bytes line, json_t **row,
                                struct due_error *error);
