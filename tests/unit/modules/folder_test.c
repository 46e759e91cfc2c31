#include "base/linux/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/buffer.h"
#include "tests/support/expect.h"
#include "tests/support/scratch.h"

static struct folder folder;
static struct disk *const disk = &folder.disk;
static struct error error;

static void set_up(void)
{
    scratch_enter();
    ASSERT_OK(folder_open(&folder, "made/with//parents/", NULL, &error), &error);
}

TestSuite(folder, .init = set_up, .fini = scratch_leave);

Test(folder, a_file_holds_what_was_written)
{
    cr_assert_eq(disk->open(disk, "file", DISK_WRITE), -ENOENT);
    int file = disk->open(disk, "file", DISK_CREATE);
    cr_assert_eq(disk->write(disk, file, 2, BYTES("abcdef")), 0);
    cr_assert_eq(disk->truncate(disk, file, 5), 0);
    cr_assert_eq(disk->sync(disk, file), 0);
    disk->close(disk, file);

    char data[8];
    file = disk->open(disk, "file", DISK_READ);
    cr_assert_eq(disk->read(disk, file, 1, data, sizeof(data), true), 4);
    ASSERT_BYTES(bytes_of(data, 4), BYTES("\0abc"));
    cr_assert_eq(disk->write(disk, file, 0, BYTES("x")), -EBADF);
    cr_assert_eq(disk->size(disk, file), 5);
    cr_assert_eq(disk->size(disk, disk->open(disk, "file", DISK_CREATE)), 0);
    cr_assert_gt(disk->free_bytes(disk), 0);
}

Test(folder, a_read_that_must_not_block_is_short_only_at_the_end)
{
    static uint8_t data[8 * MIB];
    int file = disk->open(disk, "file", DISK_CREATE);
    cr_assert_eq(disk->write(disk, file, 0, bytes_of(data, sizeof(data))), 0);
    cr_assert_eq(disk->sync(disk, file), 0);

    /* Whether the file system can read without waiting, or drop pages, is up to it. */
    int64_t got = disk->read(disk, file, sizeof(data) - 10, data, 100, false);
    cr_assert(got == 10 || got == -EAGAIN);
    cr_assert_eq(disk->read(disk, file, sizeof(data), data, 100, false), 0);

    posix_fadvise(file, sizeof(data) / 2, 0, POSIX_FADV_DONTNEED);
    got = disk->read(disk, file, 0, data, sizeof(data), false);
    cr_assert(got == sizeof(data) || got == -EAGAIN);
}

enum {
    LARGE_FILE_BYTES = 20 * MIB
};

static void make_large_file(const char *name)
{
    int file = disk->open(disk, name, DISK_CREATE);
    cr_assert_eq(disk->truncate(disk, file, LARGE_FILE_BYTES), 0);
    disk->close(disk, file);
}

Test(folder, a_large_file_is_freed_in_steps)
{
    make_large_file("file");
    /* Such a descriptor shows the file's size, but does not count as having it open. */
    int watcher = openat(folder.descriptor, "file", O_PATH);
    cr_assert_eq(disk->remove(disk, "file"), 0);
    cr_assert_eq(disk->size(disk, watcher), 4 * MIB);
    cr_assert_eq(disk->remove(disk, "file"), -ENOENT);
}

static bool write_back_has_failed;
static bool owner_was_told;

/* Stands in for the C library's. As Linux does, it reports a failure once to each descriptor. */
int fsync(int fd)
{
    bool is_owner = fd == folder.descriptor;
    if (!write_back_has_failed || (is_owner && owner_was_told))
        return (int)syscall(SYS_fsync, fd);
    owner_was_told |= is_owner;
    errno = EIO;
    return -1;
}

Test(folder, a_removal_leaves_a_failed_sync_of_the_folder_to_be_reported)
{
    make_large_file("file");
    int watcher = openat(folder.descriptor, "file", O_PATH);
    write_back_has_failed = true;
    cr_assert_eq(disk->remove(disk, "file"), 0);
    cr_assert_eq(disk->size(disk, watcher), LARGE_FILE_BYTES);
    cr_assert_eq(disk->sync_folder(disk), -EIO);
}

Test(folder, a_removed_file_stays_whole_for_its_reader)
{
    make_large_file("file");
    int reader = disk->open(disk, "file", DISK_READ);
    cr_assert_eq(disk->remove(disk, "file"), 0);
    cr_assert_eq(disk->size(disk, reader), LARGE_FILE_BYTES);
}

Test(folder, a_removed_file_stays_whole_under_another_link)
{
    make_large_file("file");
    cr_assert_eq(linkat(folder.descriptor, "file", folder.descriptor, "backup", 0), 0);
    cr_assert_eq(disk->remove(disk, "file"), 0);
    cr_assert_eq(disk->size(disk, disk->open(disk, "backup", DISK_READ)), LARGE_FILE_BYTES);
}

static void note_name(void *context, const char *name)
{
    buffer_printf(context, "%s;", name);
}

Test(folder, lists_the_files_and_not_its_lock)
{
    disk->close(disk, disk->open(disk, "old", DISK_CREATE));
    disk->close(disk, disk->open(disk, "gone", DISK_CREATE));
    cr_assert_eq(disk->rename(disk, "old", "new"), 0);
    cr_assert_eq(disk->remove(disk, "gone"), 0);
    cr_assert_eq(disk->remove(disk, "gone"), -ENOENT);
    cr_assert_eq(disk->sync_folder(disk), 0);

    struct buffer names = {0};
    cr_assert_eq(disk->list(disk, note_name, &names), 0);
    cr_assert_eq(disk->list(disk, note_name, &names), 0);
    ASSERT_BYTES(buffer_bytes(&names), BYTES("new;new;"));
    buffer_deinit(&names);
}

Test(folder, has_one_holder_at_a_time)
{
    struct folder second;
    cr_assert_eq(folder_open(&second, disk->path, NULL, &error), STATUS_BUSY);
    ASSERT_SAYS(&error, disk->path);
    ASSERT_SAYS(&error, "--data");

    folder_close(&folder);
    ASSERT_OK(folder_open(&second, "made/with/parents", NULL, &error), &error);
}

Test(folder, a_file_in_the_way_is_explained)
{
    struct folder second;
    cr_assert_neq(folder_open(&second, "made/with/parents/lock/data", NULL, &error), STATUS_OK);
    ASSERT_SAYS(&error, "Not a directory");
    ASSERT_SAYS(&error, "--data");
}
