/* disk.h: the interface to one flat folder of files, which the simulator replaces.
 *
 * Calls return a negative errno on failure. Any thread may make them, except `commit`.
 * After a power cut, a file holds what was synced and any part of what was not; a creation,
 * rename or removal has surely happened only if the folder was synced after it. */
#pragma once

#include "base/bytes.h"
#include "base/check.h"

/* A deleted file's space is freed this much at a time. With `discard` and no journal, ext4 tells
 * the device at once, and the log's commits wait behind that: up to 100 ms for a whole log file. */
enum {
    DISK_FREE_STEP_BYTES = 4 * MIB
};

enum disk_mode {
    DISK_READ,
    DISK_WRITE,  /* read and write a file that exists */
    DISK_CREATE, /* the same, made new or emptied */
};

/* A write, and a sync of at least those bytes, done while the event loop goes on. */
struct disk_commit {
    int file;
    uint64_t offset;
    struct bytes bytes; /* borrowed until done; not empty */
    bool sync_folder;   /* sync the folder as well: the file is new */
    void (*done)(struct disk_commit *commit);

    /* Results, as positive errnos. A write that fails or is cut short is not synced. */
    int write_error;
    int sync_error;
};

struct disk {
    const char *path; /* for messages */

    /* Returns a file number. */
    int (*open)(struct disk *disk, const char *name, enum disk_mode mode);
    void (*close)(struct disk *disk, int file);
    int64_t (*size)(struct disk *disk, int file);

    /* Returns the bytes read: fewer than `size` only at the end of the file. Unless `may_block`,
     * gives -EAGAIN rather than wait for the device. */
    int64_t (*read)(struct disk *disk, int file, uint64_t offset, void *data, size_t size,
                    bool may_block);
    /* Writes everything, or fails having written any part. */
    int (*write)(struct disk *disk, int file, uint64_t offset, struct bytes bytes);
    int (*truncate)(struct disk *disk, int file, uint64_t size);
    int (*sync)(struct disk *disk, int file);
    /* Asks that what is synced of it be dropped from the page cache. */
    int (*evict)(struct disk *disk, int file);

    int (*rename)(struct disk *disk, const char *from, const char *to);
    int (*remove)(struct disk *disk, const char *name);
    int (*sync_folder)(struct disk *disk);
    /* Visits every name, in any order. */
    int (*list)(struct disk *disk, void (*visit)(void *context, const char *name), void *context);
    int64_t (*free_bytes)(struct disk *disk);
    int64_t (*total_bytes)(struct disk *disk); /* of the whole file system */

    /* For the event loop alone, one at a time. Borrows `commit` until its `done` runs, on the
     * loop's thread and on a later turn. */
    void (*commit)(struct disk *disk, struct disk_commit *commit);
};

/* Atomically and durably replaces the file `name`, by writing `temporary_name` and renaming it.
 * Files created before the call are durable in the folder no later than this one. */
int disk_replace(struct disk *disk, const char *temporary_name, const char *name,
                 struct bytes bytes);
