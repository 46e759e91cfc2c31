/* checkpoint.h: all derived state as of one log position, and the manifest file that saves it.
 *
 *   | stamp | u64 checksum of the rest | u64 salt | u64 last change of keys |
 *   | queue index | segments | catalog | owed files, from format level 2 on |
 *
 * Invariant: the store's whole state follows from a checkpoint, the files that it names (up to the
 * sizes that it gives), and the log after it. */
#pragma once

#include "store/keys/keys.h"
#include "store/queues/queue_index.h"
#include "store/timers/segments.h"

/* Borrowed parts. The checkpoint's log position is `queue_index->end`. */
struct checkpoint {
    struct catalog *catalog;
    struct segments *segments;
    struct queue_index *queue_index;
    struct keys *keys;
};

/* Fills an empty buffer with the manifest. */
void checkpoint_encode(struct buffer *out, uint64_t salt, uint64_t number,
                       struct checkpoint checkpoint);

/* Appears whole or not at all. The files it names must have been synced. */
enum status checkpoint_write(struct files *files, uint64_t number, struct bytes manifest,
                             struct error *error);

/* Fills empty parts, and sets the salt of `files`. After a failure the parts can only be freed. */
enum status checkpoint_read(struct files *files, uint64_t number, struct checkpoint checkpoint,
                            struct error *error);

struct needed_file {
    struct file_id id;
    uint64_t size;
};

/* The files that a checkpoint depends on. Free `files.items` when done. */
struct checkpoint_needs {
    uint64_t number;
    uint64_t log_start;
    ARRAY(struct needed_file) files; /* derived ones, sorted */
};

struct checkpoint_needs checkpoint_needs(uint64_t number, struct checkpoint checkpoint);

/* Whether `id` is that checkpoint, or a derived file that it names. */
bool checkpoint_needs_file(const struct checkpoint_needs *needs, struct file_id id);

/* The files that are new since `older`, or longer, and so must be synced. Free `items` when done.
 */
file_list checkpoint_grown_files(const struct checkpoint_needs *needs,
                                 const struct checkpoint_needs *older);
