#include "store/dispatch/checkpoint.h"

#define UNFINISHED_NAME "checkpoint.new"

enum {
    HEADER_BYTES = FILE_STAMP_BYTES + 8,
    CHECKPOINT_BYTES_MAX = 2047 * MIB
};

void checkpoint_encode(struct buffer *out, uint64_t salt, uint64_t number,
                       struct checkpoint checkpoint)
{
    struct codec codec = codec_writer(out);
    file_stamp_append(out, FILE_CHECKPOINT, catalog_format_level(checkpoint.catalog));
    pack_u64(out, 0);
    pack_u64(out, salt);
    pack_u64(out, checkpoint.keys->changed_at);
    queue_index_codec(&codec, checkpoint.queue_index);
    segments_encode(out, checkpoint.segments);
    catalog_encode(out, checkpoint.catalog);
    if (catalog_format_level(checkpoint.catalog) >= FORMAT_LEVEL_2)
        owed_files_codec(&codec, &checkpoint.queue_index->owed);
    uint64_t checksum = files_checksum(0, number, bytes_after(buffer_bytes(out), HEADER_BYTES));
    pack_at(out->data + FILE_STAMP_BYTES, checksum, 8);
}

enum status checkpoint_write(struct files *files, uint64_t number, struct bytes manifest,
                             struct error *error)
{
    struct file_name name = file_name((struct file_id){FILE_CHECKPOINT, number});
    int result = disk_replace(files->disk, UNFINISHED_NAME, name.text, manifest);
    if (result < 0)
        return error_system(error, -result, "cannot write %s/%s", files->disk->path, name.text);
    return STATUS_OK;
}

static bool run_fits(const struct run *run, uint64_t file_size)
{
    return run->depth == 0 ||
           (run->root.block.offset < file_size && run->root.key_block.offset < file_size &&
            run->minor_min <= run->minor_max);
}

static bool segments_are_valid(const struct segments *segments)
{
    uint64_t least = 0;
    ARRAY_EACH (each, &segments->list) {
        const struct segment *segment = *each;
        struct bucket bucket = segment->bucket;
        if (segment->number < least || segment->number >= segments->next_number ||
            bucket.width_ms == 0 || max_u64(bucket.start_ms, bucket.width_ms) > STORED_NUMBER_MAX ||
            bucket.start_ms % bucket.width_ms || segment->runs.count == 0)
            return false;
        ARRAY_EACH (run, &segment->runs)
            if (!run_fits(run, segment->size))
                return false;
        least = segment->number + 1;
    }
    return segments->next_number <= STORED_NUMBER_MAX;
}

static bool queue_index_is_valid(const struct queue_index *queue_index)
{
    uint64_t least = 0;
    ARRAY_EACH (span, &queue_index->list) {
        if (span->start < least || span->file >= queue_index->next_file ||
            span->end_ms > STORED_NUMBER_MAX || !run_fits(&span->run, span->file_size) ||
            !run_fits(&span->message_index, span->file_size))
            return false;
        least = span->start;
    }
    ARRAY_EACH (file, &queue_index->owed.list)
        if (file->end > queue_index->end || !run_fits(&file->messages, file->size) ||
            !run_fits(&file->positions, file->size) || !run_fits(&file->summary, file->size))
            return false;
    return least <= queue_index->end &&
           max_u64(queue_index->end, queue_index->next_file) <= STORED_NUMBER_MAX;
}

static enum status decode(struct files *files, struct file_id id, struct bytes bytes,
                          struct checkpoint checkpoint, struct error *error)
{
    TRY(files_check_stamp(files, id, bytes, error));
    struct codec codec = codec_reader(bytes_after(bytes, FILE_STAMP_BYTES));
    uint64_t checksum = unpack_u64(&codec.in);
    if (checksum != files_checksum(0, id.number, codec.in.rest))
        return files_damaged(files, id, FILE_STAMP_BYTES, "it fails its checksum", error);

    files->salt = unpack_u64(&codec.in);
    checkpoint.keys->changed_at = unpack_u64(&codec.in);
    queue_index_codec(&codec, checkpoint.queue_index);
    segments_decode(&codec.in, checkpoint.segments);
    catalog_decode(&codec.in, file_stamp_level(bytes), checkpoint.catalog);
    if (file_stamp_level(bytes) >= FORMAT_LEVEL_2)
        owed_files_codec(&codec, &checkpoint.queue_index->owed);
    if (!unpack_done(&codec.in) || !segments_are_valid(checkpoint.segments) ||
        !queue_index_is_valid(checkpoint.queue_index))
        return files_damaged(files, id, HEADER_BYTES, "its contents make no sense", error);
    return STATUS_OK;
}

enum status checkpoint_read(struct files *files, uint64_t number, struct checkpoint checkpoint,
                            struct error *error)
{
    struct file_id id = {FILE_CHECKPOINT, number};
    uint64_t size;
    TRY(files_size(files, id, &size, error));
    if (size > CHECKPOINT_BYTES_MAX)
        return files_damaged(files, id, CHECKPOINT_BYTES_MAX, "it is too long", error);

    struct buffer bytes = {0};
    enum status status = files_read(files, id, (struct extent){0, size}, true, &bytes, error);
    if (status == STATUS_OK)
        status = decode(files, id, buffer_bytes(&bytes), checkpoint, error);
    buffer_deinit(&bytes);
    return status;
}

_Static_assert(offsetof(struct needed_file, id) == 0, "sorted by file_id_compare");

struct checkpoint_needs checkpoint_needs(uint64_t number, struct checkpoint checkpoint)
{
    struct checkpoint_needs needs = {.number = number,
                                     .log_start = queue_index_start(checkpoint.queue_index)};
    ARRAY_EACH (span, &checkpoint.queue_index->list) {
        if (needs.files.count && ARRAY_LAST(&needs.files)->id.number == span->file)
            needs.files.count--;
        ARRAY_PUSH(&needs.files, {span_file(span), span->file_size});
    }
    ARRAY_EACH (each, &checkpoint.segments->list)
        ARRAY_PUSH(&needs.files, {segment_file(*each), (*each)->size});
    ARRAY_EACH (file, &checkpoint.queue_index->owed.list)
        ARRAY_PUSH(&needs.files, {owed_file_id(file->number), file->size});

    if (needs.files.count)
        qsort(needs.files.items, needs.files.count, sizeof(struct needed_file), file_id_compare);
    return needs;
}

static const struct needed_file *find_needed(const struct checkpoint_needs *needs,
                                             struct file_id id)
{
    return needs->files.count ? bsearch(&id, needs->files.items, needs->files.count,
                                        sizeof(struct needed_file), file_id_compare)
                              : NULL;
}

bool checkpoint_needs_file(const struct checkpoint_needs *needs, struct file_id id)
{
    return id.kind == FILE_CHECKPOINT ? id.number == needs->number : find_needed(needs, id) != NULL;
}

file_list checkpoint_grown_files(const struct checkpoint_needs *needs,
                                 const struct checkpoint_needs *older)
{
    file_list grown = {0};
    ARRAY_EACH (needed, &needs->files) {
        const struct needed_file *before = find_needed(older, needed->id);
        if (needed->size > (before ? before->size : 0))
            ARRAY_PUSH(&grown, needed->id);
    }
    return grown;
}
