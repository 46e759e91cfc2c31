/* commitlog.h: appends to the log with group commit. Only the event loop may use it.
 *
 * Appends gather in memory while the previous batch is written and synced, so one sync serves all
 * of them.
 *
 * Invariant: each batch begins with a RECORD_MARK, and is written only once the previous batch is
 * synced. A valid MARK therefore proves that everything before it reached the disk, which is how
 * recovery tells damage from a torn tail. After 100 ms without appends the log is "sealed": one
 * more MARK is written, to cover the last batch.
 *
 * The first batch of a file takes two writes. Once the header is durable, the file is noted as the
 * newest (newest_log.h); the write of the records then makes that note durable too.
 *
 * A failed write is retried until it succeeds. A failed sync is final, since a retry can falsely
 * succeed. */
#pragma once

#include "store/format/record.h"
#include "store/log/log_files.h"

/* Bytes bound for one file, in one write. */
struct log_batch {
    struct buffer bytes;
    uint64_t start;
    uint64_t file_base;
};

struct commitlog {
    struct disk *disk;
    struct log_files *log_files;
    uint64_t salt;
    uint64_t file_bytes; /* a file this large takes no further batch */

    uint64_t synced; /* every position below this is on the disk */
    struct log_batch staged;
    struct log_batch writing;

    struct disk_commit commit;
    bool committing;
    bool header_synced; /* `writing` begins a file, and only its records are left to write */
    int file;           /* -1 if none is open */
    uint64_t file_base;

    bool must_retry; /* the last write failed */
    bool needs_seal;
    bool quiesced;           /* write no seal, since the next bytes may come from another master */
    uint64_t quiet_until_ms; /* no retry and no seal before this */
    struct error error;      /* of the last write or sync; its status is STATUS_OK if none */
    bool broken;
};

/* The caller has set the first four fields and zeroed the rest. The log ends at `end`, is synced,
 * and `last_base` is its last file's base, or `end` if that file is still to be made. */
void commitlog_init(struct commitlog *log, uint64_t last_base, uint64_t end);
void commitlog_deinit(struct commitlog *log);

static inline uint64_t commitlog_end(const struct commitlog *log)
{
    return log->staged.start + log->staged.bytes.size;
}

/* Copies the record and sets its position and size. Durable once `synced` has passed it. */
void commitlog_append(struct commitlog *log, struct record *record);

/* Starts the next write if it can; with `closing`, it seals the log without the usual delay. Never
 * call it between records joined by `more`. Returns the monotonic time at which to call it
 * again. */
uint64_t commitlog_flush(struct commitlog *log, uint64_t now_ms, bool closing);

/* Forgets that the last write has failed, so that the next flush tries it again at once. */
void commitlog_retry_now(struct commitlog *log);

static inline bool commitlog_synced(const struct commitlog *log)
{
    return log->synced == commitlog_end(log);
}

/* Whether all is synced and sealed. */
bool commitlog_settled(const struct commitlog *log);
