#include "client/duectl/timers/row_tally.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/units.h"
#include "client/duectl/timers/temporary_file.h"

enum {
    MEMORY_BYTES_MAX = 64 * MIB
};

/* Open addressing. Two rows that are mistaken for each other share a count, which is harmless. */
struct tally_slot {
    uint32_t fingerprint;
    uint32_t count; /* 0 if it is free */
};

enum due_status row_tally_open(struct row_tally *tally, uint64_t row_count, struct due_error *error)
{
    size_t slot_count = row_count + row_count / 2 + 1;
    size_t size = slot_count * sizeof(struct tally_slot);
    int file = -1;
    int code = 0;
    if (size > MEMORY_BYTES_MAX) {
        file = temporary_file_open();
        code = file < 0 ? errno : posix_fallocate(file, 0, (off_t)size);
    }
    int flags = file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED;
    void *slots = code ? NULL : mmap(NULL, size, PROT_READ | PROT_WRITE, flags, file, 0);
    if (slots == MAP_FAILED)
        code = errno;
    if (file >= 0)
        close(file);
    if (code) {
        fail_system(error, DUE_SYSTEM, code, "cannot get %s in which to count the rows",
                    units_show_size(size).text);
        fail_hint(error, "set TMPDIR to a folder with room");
        return DUE_SYSTEM;
    }
    *tally = (struct row_tally){slots, slot_count};
    return DUE_OK;
}

void row_tally_close(struct row_tally *tally)
{
    if (tally->slots)
        munmap(tally->slots, tally->slot_count * sizeof(struct tally_slot));
}

uint32_t row_tally_add(struct row_tally *tally, uint64_t hash)
{
    uint32_t fingerprint = (uint32_t)(hash >> 32);
    for (size_t i = hash % tally->slot_count;; i = (i + 1) % tally->slot_count) {
        struct tally_slot *slot = &tally->slots[i];
        if (slot->count && slot->fingerprint != fingerprint)
            continue;
        slot->fingerprint = fingerprint;
        return ++slot->count;
    }
}
