/* line_reader.h: reads a text file line by line, in two passes, with one line in memory at a
 * time. Input that cannot be rewound, such as a pipe, is copied to a temporary file during the
 * first pass. */
#pragma once

#include "client/lib/error.h"

enum {
    LINE_BYTES_MAX = 32 * 1024 * 1024 /* the largest body, with every byte as \u00XX */
};

struct line_reader {
    const char *name;
    uint64_t number; /* of the line last read, from 1 */

    FILE *file;
    FILE *copy;
    off_t start;
    struct buffer line;
};

/* Borrows `path`. NULL or "-" is standard input. */
enum due_status line_reader_open(struct line_reader *lines, const char *path,
                                 struct due_error *error);
void line_reader_close(struct line_reader *lines);

/* The next line, with its ending; empty at the end of the file. It lasts until the next call. */
enum due_status line_reader_next(struct line_reader *lines, struct bytes *text,
                                 struct due_error *error);

/* Only after the end has been read. */
enum due_status line_reader_rewind(struct line_reader *lines, struct due_error *error);
