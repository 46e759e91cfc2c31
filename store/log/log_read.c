#include "store/log/log_read.h"

#include <inttypes.h>

enum status log_read_at(struct files *files, struct log_files *log_files, uint64_t position,
                        uint64_t end, struct buffer *bytes, struct record *record,
                        struct error *error)
{
    struct log_file file;
    TRY(log_files_find(log_files, position, &file, error));
    uint64_t room = minus_u64(min_u64(end, file.end), position);

    if (room >= RECORD_HEADER_BYTES) {
        struct extent extent = {position - file.base, RECORD_HEADER_BYTES};
        bytes->size = 0;
        TRY(files_read(files, log_file_id(file.base), extent, true, bytes, error));
        extent.size = min_u64(record_measure(bytes->data), room);
        bytes->size = 0;
        TRY(files_read(files, log_file_id(file.base), extent, true, bytes, error));
        if (record_decode(buffer_bytes(bytes), position, files->salt, record))
            return STATUS_OK;
    }
    return error_set(error, STATUS_NOT_FOUND, "no record is at position %" PRIu64, position);
}

bool log_read_cached(struct files *files, struct log_files *log_files, struct extent place,
                     struct buffer *bytes, struct record *record)
{
    struct log_file file;
    struct error error;
    bytes->size = 0;
    return log_files_find(log_files, place.offset, &file, &error) == STATUS_OK &&
           files_read(files, log_file_id(file.base),
                      (struct extent){place.offset - file.base, place.size}, false, bytes,
                      &error) == STATUS_OK &&
           record_decode(buffer_bytes(bytes), place.offset, files->salt, record);
}
