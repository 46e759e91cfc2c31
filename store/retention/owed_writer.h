/* owed_writer.h: writes one file of owed messages. store/queues/owed.h has its layout. */
#pragma once

#include "store/queues/owed.h"

struct owed_writer {
    struct owed_file file;
    struct run_writer run;
    ARRAY(struct owed_position) positions; /* 24 bytes for each message, until the end */
    ARRAY(struct owed_row) summary;
    struct buffer value;
};

/* `end` is the log position at which the file's range ends. The disk is not touched until there is
 * a message to write. */
void owed_writer_init(struct owed_writer *writer, struct files *files, uint64_t number,
                      uint64_t end);
void owed_writer_deinit(struct owed_writer *writer);

/* Copies a RECORD_MESSAGE or RECORD_FIRE. They must come by topic, then queue, then offset. */
enum status owed_writer_add(struct owed_writer *writer, struct record record, struct error *error);

/* Adds a row to the summary, in the order of their keys. The row of group 0 comes first in each
 * queue, and only its `end_offset` is kept. */
void owed_writer_summarise(struct owed_writer *writer, struct queue_id queue, uint32_t group,
                           struct owed_share share);

/* Completes `writer->file`, but syncs nothing. If no message was added, its size stays 0. */
enum status owed_writer_finish(struct owed_writer *writer, struct error *error);
