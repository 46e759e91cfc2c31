#include "broker/cluster/replication/log_sender.h"

enum {
    PIECE_BYTES = 256 * KIB,
    BACKLOG_BYTES_MAX = 1 * MIB,
    NOTICE_MS = 10000,
    NOTICE_ANSWER_MS = 2000,
};

/* A piece that is not in the page cache. */
struct cold_read {
    struct job job;
    struct log_sender *log_sender; /* NULL once that has stopped */
    bool done;
    struct file_id file;
    struct extent extent;
    struct buffer bytes;
};

static void read_destroy(struct cold_read *read)
{
    buffer_deinit(&read->bytes);
    free(read);
}

static enum status run_read(struct job *job, const struct job_tools *tools, struct error *error)
{
    struct cold_read *read = CONTAINER_OF(job, struct cold_read, job);
    return files_read(tools->cache->files, read->file, read->extent, true, &read->bytes, error);
}

static void finish_read(struct job *job, bool ran)
{
    struct cold_read *read = CONTAINER_OF(job, struct cold_read, job);
    read->done = true;
    if (ran && read->log_sender)
        return;
    if (read->log_sender)
        read->log_sender->read = NULL;
    read_destroy(read);
}

void log_sender_start(struct log_sender *sender, struct connection *connection, uint64_t position)
{
    ASSERT(!sender->connection);
    *sender = (struct log_sender){.connection = connection, .sent = position};
}

void log_sender_stop(struct log_sender *sender)
{
    if (sender->read && sender->read->done)
        read_destroy(sender->read);
    else if (sender->read)
        sender->read->log_sender = NULL;
    *sender = (struct log_sender){0};
}

void log_sender_tell(struct log_sender *sender, const struct node_state *node_state)
{
    if (!sender->connection || !replica_set_newer(&node_state->replica_set, &sender->told))
        return;
    sender->told = node_state->replica_set;
    node_state_greet(
        node_state, sender->connection,
        (struct repl_msg){.code = REQUEST_DUE_REPLICA_SET, .flag = FRAME_FLAG_ONE_WAY});
}

enum notice log_sender_give_notice(struct log_sender *sender, uint64_t now_ms)
{
    if (now_ms >= sender->notice_until_ms) {
        sender->notice_until_ms = now_ms + NOTICE_MS;
        sender->heartbeat_ms = 0;
    }
    if (sender->notice_repeated == sender->notice_until_ms)
        return NOTICE_CONFIRMED;
    uint64_t given_ms = sender->notice_until_ms - NOTICE_MS;
    return now_ms < given_ms + NOTICE_ANSWER_MS ? NOTICE_PENDING : NOTICE_UNANSWERED;
}

/* Appends the next piece of `file` to `out`, or has a reader fetch it. */
static enum status read_piece(struct log_sender *sender, struct store *store, struct log_file file,
                              struct buffer *out, struct error *error)
{
    struct cold_read *read = sender->read;
    if (read) {
        enum status status = read->job.status;
        *error = read->job.error;
        buffer_append(out, buffer_bytes(&read->bytes));
        sender->read = NULL;
        read_destroy(read);
        return status;
    }

    uint64_t left = min_u64(file.end, store->log.synced) - sender->sent;
    struct extent extent = {sender->sent - file.base, min_u64(left, PIECE_BYTES)};
    enum status status =
        files_read(&store->files, log_file_id(file.base), extent, false, out, error);
    if (status == STATUS_WOULD_BLOCK) {
        sender->read = NEW(struct cold_read);
        *sender->read = (struct cold_read){
            .job = {.run = run_read, .finish = finish_read, .reader = READER_REPLICATION},
            .log_sender = sender,
            .file = log_file_id(file.base),
            .extent = {extent.offset, min_u64(left, 4 * extent.size)}};
        store_ask_reader(store, &sender->read->job);
    }
    return status;
}

static enum status send_piece(struct log_sender *sender, struct store *store, struct repl_msg msg,
                              struct error *error)
{
    struct log_file file;
    TRY(log_files_find(&store->dispatch.log_files, sender->sent, &file, error));
    msg.position = sender->sent;
    msg.file_base = file.base;

    struct buffer *out = connection_output(sender->connection, 0);
    struct frame_writer writer = repl_msg_begin(out, msg);
    size_t start = out->size;
    enum status status = read_piece(sender, store, file, out, error);
    if (status != STATUS_OK) {
        out->size = writer.start;
        return status;
    }
    sender->sent += out->size - start;
    frame_end(&writer);
    return STATUS_OK;
}

void log_sender_push(struct log_sender *sender, const struct node_state *node_state, bool stuck)
{
    struct store *store = &node_state->core->store;
    struct repl_msg msg = {.code = REQUEST_DUE_LOG,
                           .flag = FRAME_FLAG_ONE_WAY,
                           .epoch = node_state->replica_set.epoch,
                           .committed = store_committed(store),
                           .stuck = stuck};
    if (node_state->now_ms < sender->notice_until_ms)
        msg.detach_notice = sender->notice_until_ms;
    log_sender_tell(sender, node_state);

    if (node_state->now_ms >= sender->heartbeat_ms + node_state_heartbeat_ms(node_state) &&
        connection_backlog(sender->connection) < BACKLOG_BYTES_MAX) {
        struct frame_writer writer =
            node_state_begin_repl_msg(node_state, connection_output(sender->connection, 0), msg);
        frame_end(&writer);
        sender->heartbeat_ms = node_state->now_ms;
    }

    while (sender->sent < store->log.synced && (!sender->read || sender->read->done) &&
           connection_backlog(sender->connection) < BACKLOG_BYTES_MAX) {
        struct error error;
        enum status status = send_piece(sender, store, msg, &error);
        if (status != STATUS_OK && status != STATUS_WOULD_BLOCK) {
            error_wrap(&error, "cannot send a slave the log");
            connection_close(sender->connection, error_line(&error).text);
            return;
        }
    }
}
