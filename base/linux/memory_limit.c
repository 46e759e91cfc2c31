#include "base/linux/memory_limit.h"

#include <limits.h>
#include <stdio.h>

#include "base/bytes.h"
#include "base/check.h"

static FILE *open_file(const char *root, const char *mount, struct bytes group, const char *name)
{
    char path[PATH_MAX];
    (void)snprintf(path, sizeof(path), "%s%s%.*s/%s", root, mount, BYTES_ARG(group), name);
    return fopen(path, "re");
}

/* Version 2 writes "max" for no limit, and version 1 a number near 2^63. */
static uint64_t read_limit(FILE *file)
{
    if (!file)
        return UINT64_MAX;
    char text[32];
    int64_t limit;
    bool found = fgets(text, sizeof(text), file) &&
                 bytes_to_i64(bytes_trim(bytes_of_text(text)), &limit) && limit < INT64_MAX / 2;
    (void)fclose(file);
    return found ? (uint64_t)limit : UINT64_MAX;
}

/* A container may see its own group at the top of the mount, whatever path it is told. */
static uint64_t lowest_limit(const char *root, const char *mount, struct bytes group,
                             const char *name)
{
    uint64_t limit = read_limit(open_file(root, mount, group, name));
    while (group.size > 0) {
        group.size--;
        if (group.data[group.size] == '/')
            limit = min_u64(limit, read_limit(open_file(root, mount, group, name)));
    }
    return limit;
}

uint64_t memory_limit_read(const char *root)
{
    uint64_t limit = UINT64_MAX;
    FILE *file = open_file(root, "/proc/self", BYTES(""), "cgroup");
    if (!file)
        return limit;
    /* Each line is ID:CONTROLLERS:GROUP, and version 2 names no controller. */
    for (char line[PATH_MAX]; fgets(line, sizeof(line), file);) {
        struct bytes group = bytes_trim(bytes_of_text(line));
        bytes_split(&group, ':');
        struct bytes controllers = bytes_split(&group, ':');
        if (controllers.size == 0)
            limit = min_u64(limit, lowest_limit(root, "/sys/fs/cgroup", group, "memory.max"));
        else if (bytes_equal(controllers, BYTES("memory")))
            limit = min_u64(
                limit, lowest_limit(root, "/sys/fs/cgroup/memory", group, "memory.limit_in_bytes"));
    }
    (void)fclose(file);
    return limit;
}
