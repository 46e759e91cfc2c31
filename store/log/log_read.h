/* log_read.h: reading one record from a position that may hold anything. */
#pragma once

#include "store/format/record.h"
#include "store/log/log_files.h"

/* STATUS_NOT_FOUND unless a whole record lies from `position` to no further than `end`. Overwrites
 * `bytes`, which `record` points into. It waits for the disk. */
enum status log_read_at(struct files *files, struct log_files *log_files, uint64_t position,
                        uint64_t end, struct buffer *bytes, struct record *record,
                        struct error *error);

/* The same for a record whose size is known too. False on any failure, and if it would have to
 * wait.
 */
bool log_read_cached(struct files *files, struct log_files *log_files, struct extent place,
                     struct buffer *bytes, struct record *record);
