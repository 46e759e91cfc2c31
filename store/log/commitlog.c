#include "store/log/commitlog.h"

#include <errno.h>

#include "store/log/newest_log.h"

enum {
    QUIET_MS = 100,
    SPARE_BYTES_MAX = 8 * MIB
};

static void on_committed(struct disk_commit *commit);

void commitlog_init(struct commitlog *log, uint64_t last_base, uint64_t end)
{
    log->synced = end;
    log->staged = (struct log_batch){.start = end, .file_base = last_base};
    log->commit.done = on_committed;
    log->file = -1;
    log->needs_seal = end > 0;
}

void commitlog_deinit(struct commitlog *log)
{
    if (log->file >= 0)
        log->disk->close(log->disk, log->file);
    buffer_deinit(&log->staged.bytes);
    buffer_deinit(&log->writing.bytes);
}

static void stage(struct commitlog *log, struct record *record)
{
    record_encode(&log->staged.bytes, record, commitlog_end(log), log->salt);
}

static void begin_batch(struct commitlog *log, bool more)
{
    struct log_batch *batch = &log->staged;
    if (batch->start - batch->file_base >= log->file_bytes)
        batch->file_base = batch->start;
    if (batch->start == batch->file_base) {
        log_header_append(&batch->bytes, log->salt);
    }
    stage(log, &(struct record){.type = RECORD_MARK, .more = more});
}

void commitlog_append(struct commitlog *log, struct record *record)
{
    /* A new master's first MARK is atomic with its RECORD_EPOCH. Alone, it would be taken for the
     * previous master's. */
    if (log->staged.bytes.size == 0)
        begin_batch(log, record->type == RECORD_EPOCH);
    stage(log, record);
    log->needs_seal = true;
}

static void fail(struct commitlog *log, int code, const char *verb)
{
    log->must_retry = true;
    error_system(&log->error, code, "cannot %s %s/%s", verb, log->disk->path,
                 file_name(log_file_id(log->writing.file_base)).text);
}

static void on_committed(struct disk_commit *commit)
{
    struct commitlog *log = CONTAINER_OF(commit, struct commitlog, commit);
    struct log_batch *batch = &log->writing;
    log->committing = false;
    log->quiet_until_ms = 0;

    if (commit->write_error) {
        fail(log, commit->write_error, "write");
    } else if (commit->sync_error) {
        log->broken = true;
        fail(log, commit->sync_error, "sync");
        error_hint(&log->error, "check the disk before starting again");
    } else if (batch->start == batch->file_base && !log->header_synced) {
        log->header_synced = true;
    } else {
        log->error.status = STATUS_OK;
        log->header_synced = false;
        if (batch->start == batch->file_base)
            log_files_add(log->log_files, batch->file_base);
        log->synced = batch->start + batch->bytes.size;
        batch->bytes.size = 0;
        if (batch->bytes.capacity > SPARE_BYTES_MAX)
            buffer_deinit(&batch->bytes);
    }
}

static bool note_newest_file(struct commitlog *log)
{
    struct log_file last;
    struct error error;
    bool is_first = log_files_find(log->log_files, UINT64_MAX, &last, &error) != STATUS_OK;
    int result =
        newest_log_advance(log->disk, is_first ? NO_LOG_FILE : last.base, log->writing.file_base);
    if (result < 0)
        fail(log, -result, "begin");
    return result == 0;
}

static void start_write(struct commitlog *log)
{
    const struct log_batch *batch = &log->writing;
    bool new_file = batch->start == batch->file_base;

    if (log->file < 0 || log->file_base != batch->file_base) {
        if (log->file >= 0)
            log->disk->close(log->disk, log->file);
        log->file_base = batch->file_base;
        log->file = log->disk->open(log->disk, file_name(log_file_id(batch->file_base)).text,
                                    new_file ? DISK_CREATE : DISK_WRITE);
        if (log->file < 0) {
            fail(log, -log->file, "open");
            return;
        }
    }

    if (log->header_synced && !note_newest_file(log))
        return;

    struct bytes bytes = buffer_bytes(&batch->bytes);
    size_t written = log->header_synced ? LOG_HEADER_BYTES : 0;
    log->commit.file = log->file;
    log->commit.offset = batch->start - batch->file_base + written;
    log->commit.bytes = new_file && !log->header_synced ? bytes_head(bytes, LOG_HEADER_BYTES)
                                                        : bytes_after(bytes, written);
    log->commit.sync_folder = new_file;
    log->commit.write_error = log->commit.sync_error = 0;
    log->committing = true;
    log->disk->commit(log->disk, &log->commit);
}

/* Whether QUIET_MS have passed since the first call after the last write ended. */
static bool has_been_idle(struct commitlog *log, uint64_t now_ms)
{
    if (log->quiet_until_ms == 0)
        log->quiet_until_ms = now_ms + QUIET_MS;
    return now_ms >= log->quiet_until_ms;
}

uint64_t commitlog_flush(struct commitlog *log, uint64_t now_ms, bool closing)
{
    if (log->committing || log->broken || commitlog_settled(log))
        return NEVER;

    bool unfinished = log->writing.bytes.size > 0;
    bool sealing = !unfinished && log->staged.bytes.size == 0;
    if ((log->must_retry || (sealing && !closing)) && !has_been_idle(log, now_ms))
        return log->quiet_until_ms;

    if (sealing) {
        begin_batch(log, false);
        log->needs_seal = false;
    }
    if (!unfinished) {
        struct log_batch next = {log->writing.bytes, commitlog_end(log), log->staged.file_base};
        log->writing = log->staged;
        log->staged = next;
    }
    log->must_retry = false;
    start_write(log);
    log->quiet_until_ms = now_ms + QUIET_MS;
    return log->committing ? NEVER : log->quiet_until_ms;
}

void commitlog_retry_now(struct commitlog *log)
{
    if (log->broken)
        return;
    log->error.status = STATUS_OK;
    log->must_retry = false;
}

bool commitlog_settled(const struct commitlog *log)
{
    return commitlog_synced(log) && (!log->needs_seal || log->quiesced);
}
