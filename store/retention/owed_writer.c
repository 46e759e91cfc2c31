#include "store/retention/owed_writer.h"

struct owed_position {
    uint64_t position;
    struct queue_id queue;
    uint64_t offset;
};

struct owed_row {
    struct run_key key;
    struct owed_share share;
};

/* All that a block's key block keeps of a message. */
static struct bytes position_only(struct bytes value)
{
    return bytes_head(value, sizeof(uint64_t));
}

void owed_writer_init(struct owed_writer *writer, struct files *files, uint64_t number,
                      uint64_t end)
{
    *writer = (struct owed_writer){.file = {.number = number, .end = end}};
    run_writer_init(&writer->run, files, owed_file_id(number), 0);
    writer->run.header_of = position_only;
}

void owed_writer_deinit(struct owed_writer *writer)
{
    run_writer_deinit(&writer->run);
    free(writer->positions.items);
    free(writer->summary.items);
    buffer_deinit(&writer->value);
}

enum status owed_writer_add(struct owed_writer *writer, struct record record, struct error *error)
{
    struct queue_id queue = {record.topic, record.queue};
    writer->value.size = 0;
    pack_u64(&writer->value, record.position);
    record_encode(&writer->value, &record, record.position, writer->run.files->salt);
    writer->file.message_bytes += record.size;
    ARRAY_PUSH(&writer->positions, {record.position, queue, record.offset});
    return run_writer_add(&writer->run, owed_key(queue, record.offset),
                          buffer_bytes(&writer->value), error);
}

void owed_writer_summarise(struct owed_writer *writer, struct queue_id queue, uint32_t group,
                           struct owed_share share)
{
    ARRAY_PUSH(&writer->summary, {owed_key(queue, group), share});
}

/* Completes the run that is being written, and starts the next behind it. */
static enum status end_run(struct owed_writer *writer, struct run *run, struct error *error)
{
    struct run_writer *current = &writer->run;
    TRY(run_writer_finish(current, error));
    *run = current->run;
    run_writer_deinit(current);
    run_writer_init(current, current->files, current->file, current->file_size);
    return STATUS_OK;
}

static int compare_positions(const void *left, const void *right)
{
    const struct owed_position *a = left;
    const struct owed_position *b = right;
    return (a->position > b->position) - (a->position < b->position);
}

static enum status write_positions(struct owed_writer *writer, struct error *error)
{
    qsort(writer->positions.items, writer->positions.count, sizeof(struct owed_position),
          compare_positions);
    ARRAY_EACH (each, &writer->positions) {
        if (each > writer->positions.items && each->position == each[-1].position)
            return files_damaged(writer->run.files, writer->run.file, 0,
                                 "two of its messages would have one position", error);
        writer->value.size = 0;
        pack_u32(&writer->value, each->queue.topic);
        pack_u16(&writer->value, (uint16_t)each->queue.queue);
        pack_u64(&writer->value, each->offset);
        TRY(run_writer_add(&writer->run, (struct run_key){.major = each->position},
                           buffer_bytes(&writer->value), error));
    }
    return end_run(writer, &writer->file.positions, error);
}

static enum status write_summary(struct owed_writer *writer, struct error *error)
{
    struct codec codec = codec_writer(&writer->value);
    ARRAY_EACH (row, &writer->summary) {
        writer->value.size = 0;
        if (row->key.minor == 0)
            pack_u64(&writer->value, row->share.end_offset);
        else
            owed_share_codec(&codec, &row->share);
        TRY(run_writer_add(&writer->run, row->key, buffer_bytes(&writer->value), error));
    }
    return end_run(writer, &writer->file.summary, error);
}

enum status owed_writer_finish(struct owed_writer *writer, struct error *error)
{
    if (writer->positions.count == 0)
        return STATUS_OK;
    TRY(end_run(writer, &writer->file.messages, error));
    TRY(write_positions(writer, error));
    TRY(write_summary(writer, error));
    writer->file.size = writer->run.file_size;
    return STATUS_OK;
}
