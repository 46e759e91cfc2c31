#include "store/format/files.h"

#include <errno.h>
#include <inttypes.h>
#include <xxhash.h>

#include "base/pack.h"

enum {
    TRUSTED_BYTES_MAX = 8 * MIB
};

static const struct {
    const char *prefix;
    struct bytes magic;
} kinds[FILE_KIND_COUNT] = {
    [FILE_LOG] = {"log", BYTES_INIT("DUEMQLOG")},
    [FILE_TIMERS] = {"timers", BYTES_INIT("DUEMQTMR")},
    [FILE_QUEUES] = {"queues", BYTES_INIT("DUEMQQUE")},
    [FILE_CHECKPOINT] = {"checkpoint", BYTES_INIT("DUEMQCKP")},
    [FILE_OWED] = {"owed", BYTES_INIT("DUEMQOWE")},
};

struct file_name file_name(struct file_id id)
{
    struct file_name name;
    (void)snprintf(name.text, sizeof(name.text), "%s-%020" PRIu64, kinds[id.kind].prefix,
                   id.number);
    return name;
}

bool file_id_parse(const char *name, struct file_id *id)
{
    const char *dash = strchr(name, '-');
    for (enum file_kind kind = 0; dash && kind < FILE_KIND_COUNT; kind++) {
        *id = (struct file_id){kind, strtoull(dash + 1, NULL, 10)};
        if (name[0] == kinds[kind].prefix[0] && strcmp(name, file_name(*id).text) == 0)
            return true;
    }
    return false;
}

int file_id_compare(const void *a, const void *b)
{
    const struct file_id *first = a;
    const struct file_id *second = b;
    if (first->kind != second->kind)
        return second->kind == FILE_CHECKPOINT ||
                       (first->kind != FILE_CHECKPOINT && first->kind < second->kind)
                   ? -1
                   : 1;
    return (first->number > second->number) - (first->number < second->number);
}

void file_stamp_append(struct buffer *out, enum file_kind kind, enum format_level level)
{
    buffer_append(out, kinds[kind].magic);
    pack_u32(out, level);
}

enum format_level file_stamp_level(struct bytes head)
{
    return (enum format_level)unpack_at(head.data + FILE_STAMP_BYTES - 4, 4);
}

enum status files_check_stamp(const struct files *files, struct file_id id, struct bytes head,
                              struct error *error)
{
    struct unpacker in = {.rest = head};
    struct bytes magic = unpack_bytes(&in, kinds[id.kind].magic.size);
    uint32_t version = unpack_u32(&in);
    if (!bytes_equal(magic, kinds[id.kind].magic) || version == 0)
        return files_damaged(files, id, 0, "it does not begin with DueMQ's stamp", error);
    if (version > FORMAT_LEVEL_MAX) {
        error_set(error, STATUS_UNSUPPORTED,
                  "%s/%s has format version %u, and this DueMQ reads up to %d", files->disk->path,
                  file_name(id).text, version, FORMAT_LEVEL_MAX);
        return error_hint(error, "run the newer DueMQ that wrote it");
    }
    return STATUS_OK;
}

enum status files_read_stamp(struct files *files, struct file_id id, struct error *error)
{
    struct buffer head = {0};
    enum status status =
        files_read(files, id, (struct extent){0, FILE_STAMP_BYTES}, true, &head, error);
    if (status == STATUS_OK)
        status = files_check_stamp(files, id, buffer_bytes(&head), error);
    buffer_deinit(&head);
    return status;
}

uint64_t files_checksum(uint64_t salt, uint64_t place, struct bytes bytes)
{
    return XXH3_64bits_withSeed(bytes.data, bytes.size, salt + place);
}

enum status files_damaged(const struct files *files, struct file_id id, uint64_t offset,
                          const char *what, struct error *error)
{
    error_set(error, STATUS_DAMAGED, "%s/%s is damaged at offset %" PRIu64 ": %s",
              files->disk->path, file_name(id).text, offset, what);
    return error_hint(error, "check the disk, and see duectl store verify; then restore the data "
                             "folder from a copy, or run duectl store salvage");
}

/* Turns what the disk returned into a status. */
static enum status outcome(const struct files *files, struct file_id id, int64_t result,
                           const char *verb, struct error *error)
{
    if (result >= 0)
        return STATUS_OK;
    return error_system(error, (int)-result, "cannot %s %s/%s", verb, files->disk->path,
                        file_name(id).text);
}

static struct open_file *find_open(struct files *files, struct file_id id)
{
    ARRAY_EACH (entry, &files->open)
        if (entry->id.number == id.number && entry->id.kind == id.kind)
            return entry;
    return NULL;
}

static void close_open(struct files *files, struct open_file *entry)
{
    if (!entry)
        return;
    files->disk->close(files->disk, entry->file);
    *entry = files->open.items[--files->open.count];
}

static struct open_file *least_used(struct files *files)
{
    struct open_file *least = files->open.items;
    ARRAY_EACH (entry, &files->open)
        if (entry->used < least->used)
            least = entry;
    return least;
}

/* Returns the file's number on the disk, or a negative errno. */
static int open_as(struct files *files, struct file_id id, enum disk_mode mode)
{
    struct open_file *entry = find_open(files, id);
    if (entry) {
        entry->used = ++files->uses;
        return entry->file;
    }
    if (files->open.count == files->open_max)
        close_open(files, least_used(files));
    int file = files->disk->open(files->disk, file_name(id).text, mode);
    if (file >= 0)
        ARRAY_PUSH(&files->open, {id, file, ++files->uses});
    return file;
}

/* Calls the disk's `operation` on the file `id`, opening it if need be. */
#define ON_FILE(files, id, operation, ...)                                                         \
    __extension__({                                                                                \
        int file = open_as(files, id, (files)->mode);                                              \
        file < 0 ? file : (files)->disk->operation((files)->disk, file, ##__VA_ARGS__);            \
    })

void files_release(struct files *files)
{
    while (files->open.count)
        close_open(files, files->open.items);
    free(files->open.items);
    memset(&files->open, 0, sizeof(files->open));
}

static void list_one(void *context, const char *name)
{
    file_list *list = context;
    struct file_id id;
    if (file_id_parse(name, &id))
        ARRAY_PUSH(list, id);
}

enum status files_list(struct files *files, file_list *list, struct error *error)
{
    *list = (file_list){0};
    int result = files->disk->list(files->disk, list_one, list);
    if (result < 0)
        return error_system(error, -result, "cannot list %s", files->disk->path);
    if (list->count)
        qsort(list->items, list->count, sizeof(struct file_id), file_id_compare);
    return STATUS_OK;
}

void files_close(struct files *files, struct file_id id)
{
    close_open(files, find_open(files, id));
}

enum status files_create(struct files *files, struct file_id id, struct error *error)
{
    files_close(files, id);
    return outcome(files, id, open_as(files, id, DISK_CREATE), "create", error);
}

enum status files_remove(struct files *files, struct file_id id, struct error *error)
{
    files_close(files, id);
    return outcome(files, id, files->disk->remove(files->disk, file_name(id).text), "remove",
                   error);
}

enum status files_size(struct files *files, struct file_id id, uint64_t *size, struct error *error)
{
    int64_t result = ON_FILE(files, id, size);
    *size = result < 0 ? 0 : (uint64_t)result;
    return outcome(files, id, result, "open", error);
}

enum status files_truncate(struct files *files, struct file_id id, uint64_t size,
                           struct error *error)
{
    return outcome(files, id, ON_FILE(files, id, truncate, size), "cut", error);
}

enum status files_write(struct files *files, struct file_id id, uint64_t offset, struct bytes bytes,
                        struct error *error)
{
    return outcome(files, id, ON_FILE(files, id, write, offset, bytes), "write", error);
}

enum status files_sync(struct files *files, struct file_id id, struct error *error)
{
    /* Not to be waited out like a full disk: the pages are gone, and a second sync succeeds. */
    if (outcome(files, id, ON_FILE(files, id, sync), "sync", error) != STATUS_OK)
        return error->status = STATUS_IO;
    return STATUS_OK;
}

void files_evict(struct files *files, struct file_id id)
{
    (void)ON_FILE(files, id, evict);
}

enum status files_sync_folder(struct files *files, struct error *error)
{
    int result = files->disk->sync_folder(files->disk);
    return result < 0 ? error_system(error, -result, "cannot sync %s", files->disk->path)
                      : STATUS_OK;
}

enum status files_read(struct files *files, struct file_id id, struct extent extent, bool may_block,
                       struct buffer *out, struct error *error)
{
    /* The extent comes from another file, or from a peer, and memory is not spent on its word. */
    uint64_t size = INT64_MAX;
    if (extent.size > TRUSTED_BYTES_MAX)
        TRY(files_size(files, id, &size, error));
    if (extent.size > size || extent.offset > size - extent.size)
        return files_damaged(files, id, min_u64(size, extent.offset), "it ends too soon", error);

    uint8_t *room = buffer_reserve(out, extent.size);
    int64_t result = ON_FILE(files, id, read, extent.offset, room, extent.size, may_block);
    TRY(outcome(files, id, result, "read", error));
    if ((uint64_t)result < extent.size)
        return files_damaged(files, id, extent.offset + (uint64_t)result, "it ends too soon",
                             error);
    out->size += extent.size;
    return STATUS_OK;
}
