#include "broker/cluster/replication/commit_file.h"

#include <errno.h>

#include "store/replica.h"

#define FILE_NAME "committed"

enum {
    FILE_BYTES = 16,
    INTERVAL_MS = 100
};

static uint64_t checksum_of(const struct store *store, uint64_t position)
{
    return files_checksum(store->log.salt, position, BYTES(FILE_NAME));
}

/* 0 if the file is of no use. */
static uint64_t read_position(const struct store *store)
{
    struct disk *disk = store->options.disk;
    int opened = disk->open(disk, FILE_NAME, DISK_READ);
    if (opened < 0)
        return 0;
    uint8_t data[FILE_BYTES] = {0};
    (void)disk->read(disk, opened, 0, data, sizeof(data), true);
    disk->close(disk, opened);
    uint64_t position = unpack_at(data, 8);
    return unpack_at(data + 8, 8) == checksum_of(store, position) ? position : 0;
}

/* A failure leaves the file old or torn, and the log's own writes report a failing disk. */
static enum status write_position(struct job *job, const struct job_tools *tools,
                                  struct error *error)
{
    (void)tools, (void)error;
    const struct commit_file *file = CONTAINER_OF(job, struct commit_file, job);
    struct disk *disk = file->store->options.disk;
    uint8_t data[FILE_BYTES];
    pack_at(data, file->position, 8);
    pack_at(data + 8, checksum_of(file->store, file->position), 8);

    int opened = disk->open(disk, FILE_NAME, DISK_WRITE);
    if (opened == -ENOENT)
        opened = disk->open(disk, FILE_NAME, DISK_CREATE);
    if (opened >= 0) {
        (void)disk->write(disk, opened, 0, bytes_of(data, sizeof(data)));
        disk->close(disk, opened);
    }
    return STATUS_OK;
}

static void finish(struct job *job, bool ran)
{
    (void)ran;
    CONTAINER_OF(job, struct commit_file, job)->writing = false;
}

void commit_file_init(struct commit_file *file, struct store *store)
{
    *file = (struct commit_file){
        .store = store,
        .job = {.run = write_position, .finish = finish, .reader = READER_REPLICATION}};
    if (store->following)
        file->position = read_position(store);
    if (file->position <= store->log.synced)
        replica_raise_commit_limit(store, file->position);
}

uint64_t commit_file_step(struct commit_file *file, uint64_t now_ms)
{
    uint64_t position = replica_settled(file->store);
    if (position == file->position || file->writing || file->store->stopping)
        return NEVER;
    if (now_ms < file->next_ms)
        return file->next_ms;
    file->position = position;
    file->next_ms = now_ms + INTERVAL_MS;
    file->writing = true;
    store_ask_reader(file->store, &file->job);
    return NEVER;
}
