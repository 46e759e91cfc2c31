#include "base/linux/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/linux/reactor.h"
#include "base/linux/startup_retry.h"

#define LOCK_NAME "lock"

/* Write-back starts whenever a file grows by this much. That shortens the sync to come, and the
 * log's commits never queue behind a large one. */
#define WRITE_BACK_BYTES (256 * KIB)

/* Messages are not for every user of the machine to read. */
enum {
    FOLDER_MODE = 0750,
    FILE_MODE = 0640
};

static struct folder *folder_of(struct disk *disk)
{
    return CONTAINER_OF(disk, struct folder, disk);
}

/* A system call's result, with a failure as its negative errno. */
static int checked(int result)
{
    return result < 0 ? -errno : result;
}

static int open_folder_at(int parent, const char *path)
{
    return checked(openat(parent, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

/* A failed write-back is reported once to each descriptor. This opens its own, so that the next
 * folder_sync still gets the error. */
static int sync_folder_at(int parent, const char *path)
{
    int folder = open_folder_at(parent, path);
    if (folder < 0)
        return folder;
    int result = checked(fsync(folder));
    close(folder);
    return result;
}

static int file_open(struct disk *disk, const char *name, enum disk_mode mode)
{
    static const int flags[] = {
        [DISK_READ] = O_RDONLY, [DISK_WRITE] = O_RDWR, [DISK_CREATE] = O_RDWR | O_CREAT | O_TRUNC};
    return checked(openat(folder_of(disk)->descriptor, name, flags[mode] | O_CLOEXEC, FILE_MODE));
}

static void file_close(struct disk *disk, int file)
{
    (void)disk;
    close(file);
}

static int64_t file_size(struct disk *disk, int file)
{
    (void)disk;
    struct stat status;
    return fstat(file, &status) < 0 ? -errno : status.st_size;
}

static int64_t read_cached(struct disk *disk, int file, uint64_t offset, void *data, size_t size)
{
    ssize_t got = preadv2(file, &(struct iovec){data, size}, 1, (off_t)offset, RWF_NOWAIT);
    if (got < 0 && errno != EAGAIN && errno != EOPNOTSUPP && errno != EINTR)
        return -errno;
    if (got < 0)
        got = 0;
    if ((size_t)got == size)
        return got;

    /* What ended the read may be the cache or the file. */
    int64_t end = file_size(disk, file);
    if (end < 0)
        return end;
    return offset + (uint64_t)got >= (uint64_t)end ? got : -EAGAIN;
}

static int64_t file_read(struct disk *disk, int file, uint64_t offset, void *data, size_t size,
                         bool may_block)
{
    if (!may_block)
        return read_cached(disk, file, offset, data, size);

    size_t total = 0;
    while (total < size) {
        ssize_t got = TEMP_FAILURE_RETRY(
            pread(file, (uint8_t *)data + total, size - total, (off_t)(offset + total)));
        if (got < 0)
            return -errno;
        if (got == 0)
            break;
        total += (size_t)got;
    }
    return (int64_t)total;
}

static int file_write(struct disk *disk, int file, uint64_t offset, struct bytes bytes)
{
    (void)disk;
    for (size_t total = 0; total < bytes.size;) {
        ssize_t written = TEMP_FAILURE_RETRY(
            pwrite(file, bytes.data + total, bytes.size - total, (off_t)(offset + total)));
        if (written <= 0)
            return written < 0 ? -errno : -EIO;
        total += (size_t)written;
    }
    /* Any error is left for the sync to report. */
    uint64_t start = offset / WRITE_BACK_BYTES * WRITE_BACK_BYTES;
    uint64_t end = (offset + bytes.size) / WRITE_BACK_BYTES * WRITE_BACK_BYTES;
    if (end > start)
        (void)sync_file_range(file, (off_t)start, (off_t)(end - start), SYNC_FILE_RANGE_WRITE);
    return 0;
}

static int file_truncate(struct disk *disk, int file, uint64_t size)
{
    (void)disk;
    return checked(ftruncate(file, (off_t)size));
}

static int file_sync(struct disk *disk, int file)
{
    (void)disk;
    return checked(fdatasync(file));
}

static void file_commit(struct disk *disk, struct disk_commit *commit)
{
    struct folder *folder = folder_of(disk);
    ASSERT(folder->reactor);
    commit->write_error = commit->sync_error = 0;
    folder->reactor->commit(folder->reactor, folder, commit);
}

static int folder_rename(struct disk *disk, const char *from, const char *to)
{
    int descriptor = folder_of(disk)->descriptor;
    return checked(renameat(descriptor, from, descriptor, to));
}

static int folder_sync(struct disk *disk)
{
    return checked(fsync(folder_of(disk)->descriptor));
}

/* Linux grants a write lease only on a file that nobody else has open. It would report an open
 * during the lease with SIGIO, which ends the process, so we ask for a signal that is ignored. */
static bool is_open_only_here(int file)
{
    return fcntl(file, F_SETSIG, SIGURG) == 0 && fcntl(file, F_SETLEASE, F_WRLCK) == 0 &&
           fcntl(file, F_SETLEASE, F_UNLCK) == 0;
}

/* Frees the space of an unlinked file, unless a backup still has a link to it or is reading it.
 * The folder is synced first, so that a power cut cannot bring back a part of the file. Whatever
 * this leaves is freed when the file is closed. */
static void free_in_steps(struct disk *disk, int file)
{
    struct stat status;
    if (fstat(file, &status) < 0 || status.st_size <= DISK_FREE_STEP_BYTES || status.st_nlink > 0 ||
        !is_open_only_here(file) || sync_folder_at(folder_of(disk)->descriptor, ".") < 0)
        return;
    for (off_t size = status.st_size - DISK_FREE_STEP_BYTES; size > 0; size -= DISK_FREE_STEP_BYTES)
        if (ftruncate(file, size) < 0)
            return;
}

static int folder_remove(struct disk *disk, const char *name)
{
    int file = file_open(disk, name, DISK_WRITE);
    int result = checked(unlinkat(folder_of(disk)->descriptor, name, 0));
    if (file >= 0) {
        free_in_steps(disk, file);
        close(file);
    }
    return result;
}

static int is_listed(const struct dirent *entry)
{
    const char *name = entry->d_name;
    return strcmp(name, ".") != 0 && strcmp(name, "..") != 0 && strcmp(name, LOCK_NAME) != 0;
}

static int folder_list(struct disk *disk, void (*visit)(void *context, const char *name),
                       void *context)
{
    /* All names are read first, so `visit` may change the folder. */
    struct dirent **entries;
    int count = scandirat(folder_of(disk)->descriptor, ".", &entries, is_listed, NULL);
    if (count < 0)
        return -errno;
    for (int i = 0; i < count; i++) {
        visit(context, entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
    return 0;
}

static int file_evict(struct disk *disk, int file)
{
    (void)disk;
    return -posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
}

static int64_t folder_free_bytes(struct disk *disk)
{
    struct statvfs status;
    if (fstatvfs(folder_of(disk)->descriptor, &status) < 0)
        return -errno;
    return (int64_t)(status.f_bavail * status.f_frsize);
}

static int64_t folder_total_bytes(struct disk *disk)
{
    struct statvfs status;
    if (fstatvfs(folder_of(disk)->descriptor, &status) < 0)
        return -errno;
    return (int64_t)(status.f_blocks * status.f_frsize);
}

/* Makes the folder unless it exists, and syncs its parent so that it outlasts a power cut. */
static int make_folder(const char *path)
{
    if (mkdir(path, FOLDER_MODE) < 0)
        return errno == EEXIST ? 0 : -errno;

    char parent_path[PATH_MAX + sizeof("/..")];
    (void)snprintf(parent_path, sizeof(parent_path), "%s/..", path);
    return sync_folder_at(AT_FDCWD, parent_path);
}

/* Returns a descriptor, or a negative errno. */
static int open_or_make(const char *path)
{
    int result = open_folder_at(AT_FDCWD, path);
    if (result != -ENOENT)
        return result;

    size_t size = strlen(path);
    for (size_t end = 1; end <= size; end++) {
        if (end < size && path[end] != '/')
            continue;
        char prefix[PATH_MAX];
        (void)snprintf(prefix, sizeof(prefix), "%.*s", (int)end, path);
        result = make_folder(prefix);
        if (result < 0)
            return result;
    }
    return open_folder_at(AT_FDCWD, path);
}

/* Returns the descriptor that holds the lock, or a negative errno. */
static int take_lock(int folder, int flags, int kind)
{
    int lock = checked(openat(folder, LOCK_NAME, flags | O_CLOEXEC, FILE_MODE));
    if (lock < 0)
        return lock;
    int result = checked(flock(lock, kind | LOCK_NB));
    for (unsigned waited_ms = 0; result == -EWOULDBLOCK && startup_retry_lasts(&waited_ms);)
        result = checked(flock(lock, kind | LOCK_NB));
    if (result == 0)
        return lock;
    close(lock);
    return result;
}

static enum status refuse(const char *path, int code, struct error *error)
{
    if (code == EWOULDBLOCK) {
        error_set(error, STATUS_BUSY, "the data folder %s is in use: another broker holds its lock",
                  path);
        return error_hint(error, "stop that broker first, or give this one another --data folder");
    }
    error_system(error, code, "cannot use the data folder %s", path);
    return error_hint(error, "give --data a folder that this user can create and write to");
}

static void folder_init(struct folder *folder, const char *path, struct reactor *reactor,
                        int descriptor, int lock)
{
    *folder = (struct folder){.reactor = reactor, .descriptor = descriptor, .lock = lock};
    folder->disk = (struct disk){
        .path = path,
        .open = file_open,
        .close = file_close,
        .size = file_size,
        .read = file_read,
        .write = file_write,
        .truncate = file_truncate,
        .sync = file_sync,
        .evict = file_evict,
        .rename = folder_rename,
        .remove = folder_remove,
        .sync_folder = folder_sync,
        .list = folder_list,
        .free_bytes = folder_free_bytes,
        .total_bytes = folder_total_bytes,
        .commit = file_commit,
    };
}

enum status folder_open(struct folder *folder, const char *path, struct reactor *reactor,
                        struct error *error)
{
    int descriptor = open_or_make(path);
    if (descriptor < 0)
        return refuse(path, -descriptor, error);
    int lock = take_lock(descriptor, O_RDWR | O_CREAT, LOCK_EX);
    if (lock < 0) {
        close(descriptor);
        return refuse(path, -lock, error);
    }

    folder_init(folder, path, reactor, descriptor, lock);
    return STATUS_OK;
}

enum status folder_inspect(struct folder *folder, const char *path, struct error *error)
{
    int descriptor = open_folder_at(AT_FDCWD, path);
    if (descriptor < 0)
        return error_system(error, -descriptor, "cannot read the data folder %s", path);
    /* A copy of a folder may lack the lock file. */
    int lock = take_lock(descriptor, O_RDONLY, LOCK_SH);
    if (lock >= 0 || lock == -ENOENT) {
        folder_init(folder, path, NULL, descriptor, lock);
        return STATUS_OK;
    }
    close(descriptor);
    if (lock != -EWOULDBLOCK)
        return error_system(error, -lock, "cannot lock the data folder %s", path);
    error_set(error, STATUS_BUSY, "the data folder %s is in use: a broker holds its lock", path);
    return error_hint(error, "stop that broker first");
}

static void note_file(void *found, const char *name)
{
    *(bool *)found |= strcmp(name, "lost+found") != 0;
}

bool folder_holds_files(const char *path)
{
    struct folder folder = {.descriptor = open_folder_at(AT_FDCWD, path)};
    bool found = false;
    if (folder.descriptor >= 0) {
        folder_list(&folder.disk, note_file, &found);
        close(folder.descriptor);
    }
    return found;
}

void folder_close(struct folder *folder)
{
    if (folder->lock >= 0)
        close(folder->lock);
    close(folder->descriptor);
}
