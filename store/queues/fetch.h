/* fetch.h: reading delivered messages back. The event loop does it itself while the entries are
 * in memory and the log is in the page cache; otherwise it is a job for the reader thread. */
#pragma once

#include "store/job.h"
#include "store/queues/selector.h"

struct fetched {
    struct queue_entry entry;
    uint64_t offset;
    size_t at; /* where its record is in `bytes` */
};

/* Set the first six fields and zero the rest. */
struct fetch {
    struct queue_id queue;
    uint64_t next_offset; /* the first to look at; afterwards, the first not looked at */
    uint64_t end_offset;
    const struct selector *selector; /* borrowed */
    size_t count_max;
    size_t bytes_max; /* one message is taken whatever its size */

    ARRAY(struct fetched) chosen;
    size_t chosen_bytes;
    size_t work;       /* the cost of filtering so far, which is bounded; zero it to allow more */
    size_t read_count; /* so many of the chosen are in `bytes` */
    bool may_expire;   /* unless this is set, none of those has an expiry */
    bool has_keys;     /* unless this is set, none of them fired with a business key */
    struct buffer bytes;
};

void fetch_deinit(struct fetch *fetch);

/* Forgets the chosen entries, to start again from `offset`. */
void fetch_rewind(struct fetch *fetch, uint64_t offset);

/* Gives up the chosen from `index` on, to go on from there another time. */
void fetch_stop_before(struct fetch *fetch, size_t index);

/* Whether offsets remain, and the limits on count and work allow looking at them. */
bool fetch_has_room(const struct fetch *fetch);

/* Chooses by tag among entries that begin at `next_offset`. Returns whether it would look at more.
 */
bool fetch_choose(struct fetch *fetch, const struct queue_entry *entries, size_t count);

/* Chooses from the index on disk. Before the oldest span it reads the owed files, and passes over
 * the offsets that they lack. */
enum status fetch_choose_stored(struct fetch *fetch, const struct job_tools *tools,
                                struct error *error);

/* Chooses and reads from one owed file. Sets `*exhausted` if that has no more of the queue. */
enum status fetch_read_owed(struct fetch *fetch, const struct owed_file *file,
                            struct block_cache *cache, bool *exhausted, struct error *error);

/* Reads and checks the records chosen since the last read, and drops those that the selector
 * rejects. It ends the fetch short of a damaged one, unless that is the first. */
enum status fetch_read(struct fetch *fetch, struct files *files, struct log_files *log_files,
                       bool may_block, struct error *error);

/* After a read, decodes a chosen record. It points into the fetch. */
void fetch_record(const struct fetch *fetch, const struct fetched *fetched, struct record *record);

/* Reads the record at a log position below `end`, from the log or else from an owed file.
 * STATUS_NOT_FOUND if there is none. `record` points into `bytes`. */
enum status fetch_record_at(const struct job_tools *tools, uint64_t position, uint64_t end,
                            struct buffer *bytes, struct record *record, struct error *error);

/* Reads the message at a log position that a client named, below `end`. STATUS_NOT_FOUND if
 * there is none. `record` points into `bytes`. */
enum status fetch_at(const struct job_tools *tools, uint64_t position, uint64_t end,
                     struct buffer *bytes, struct record *record, struct error *error);

/* Offsets `low` to `high` of a queue, all on the disk. */
struct offset_range {
    struct queue_id queue;
    uint64_t low;
    uint64_t high;
};

/* Raises `range->low` to the first message delivered at `time_ms` or later, or to `high`, and
 * sets `*store_ms` to when that was, if it is in the range. */
enum status fetch_seek(const struct job_tools *tools, struct offset_range *range, uint64_t time_ms,
                       uint64_t *store_ms, struct error *error);
