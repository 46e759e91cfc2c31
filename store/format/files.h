/* files.h: the files of a data folder, by kind and number, with a bounded set of them kept open.
 * A `struct files` belongs to one thread. Its errors name the file. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "base/error.h"
#include "base/io/disk.h"
#include "store/format/level.h"

/* Stored, in snapshots and in the checksums of blocks: never renumber. */
enum file_kind {
    FILE_LOG,
    FILE_TIMERS,
    FILE_QUEUES,
    FILE_CHECKPOINT,
    FILE_OWED, /* format level 2 */
    FILE_KIND_COUNT
};

struct file_id {
    enum file_kind kind;
    uint64_t number; /* of a log file: the position of its first byte */
};

/* "log-00000000000000000000" */
struct file_name {
    char text[40];
};
struct file_name file_name(struct file_id id);

/* False unless `name` is exactly that of one of our files. */
bool file_id_parse(const char *name, struct file_id *id);

/* By kind, with checkpoints last, and then by number; for qsort and bsearch. */
int file_id_compare(const void *a, const void *b);

/* Every file begins with a stamp: 8 bytes of magic for its kind, then the u32 format level that
 * its layout needs. A checkpoint has the level of its log. */
enum {
    FILE_STAMP_BYTES = 12
};
void file_stamp_append(struct buffer *out, enum file_kind kind, enum format_level level);

/* Of a stamp that has passed files_check_stamp. */
enum format_level file_stamp_level(struct bytes head);

struct open_file {
    struct file_id id;
    int file;
    uint64_t used; /* the value of `uses` when it was last wanted */
};

struct files {
    struct disk *disk;
    uint64_t salt; /* a random number that identifies the store, and seeds every checksum */
    enum disk_mode mode;
    size_t open_max;
    uint64_t uses;
    ARRAY(struct open_file) open;
};

/* Closes every open file. The struct stays usable. */
void files_release(struct files *files);

/* Closes one, if it is open. */
void files_close(struct files *files, struct file_id id);

typedef ARRAY(struct file_id) file_list;

/* Fills `list` with every file that is ours, sorted. The caller frees its items. */
enum status files_list(struct files *files, file_list *list, struct error *error);

/* Makes the file, or empties it. */
enum status files_create(struct files *files, struct file_id id, struct error *error);
enum status files_remove(struct files *files, struct file_id id, struct error *error);
enum status files_size(struct files *files, struct file_id id, uint64_t *size, struct error *error);
enum status files_truncate(struct files *files, struct file_id id, uint64_t size,
                           struct error *error);
enum status files_write(struct files *files, struct file_id id, uint64_t offset, struct bytes bytes,
                        struct error *error);
enum status files_sync(struct files *files, struct file_id id, struct error *error);
void files_evict(struct files *files, struct file_id id);
enum status files_sync_folder(struct files *files, struct error *error);

struct extent {
    uint64_t offset;
    uint64_t size;
};

/* Appends exactly that extent to `out`. A file that ends sooner is damaged. */
enum status files_read(struct files *files, struct file_id id, struct extent extent, bool may_block,
                       struct buffer *out, struct error *error);

/* STATUS_DAMAGED unless `head` starts with the stamp of that kind of file; STATUS_UNSUPPORTED if
 * it is of a later format. */
enum status files_check_stamp(const struct files *files, struct file_id id, struct bytes head,
                              struct error *error);

/* The same, for what the file begins with. Waits for the disk. */
enum status files_read_stamp(struct files *files, struct file_id id, struct error *error);

/* XXH3, seeded with the salt and `place`, so that bytes from another store or position fail it. */
uint64_t files_checksum(uint64_t salt, uint64_t place, struct bytes bytes);

/* Sets and returns STATUS_DAMAGED, naming the file and the offset. */
enum status files_damaged(const struct files *files, struct file_id id, uint64_t offset,
                          const char *what, struct error *error);
