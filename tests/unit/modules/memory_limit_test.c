#include <criterion/criterion.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/linux/memory_limit.h"
#include "tests/support/scratch.h"

TestSuite(memory_limit, .init = scratch_enter, .fini = scratch_leave);

static void write_file(const char *name, const char *text)
{
    char path[PATH_MAX];
    (void)snprintf(path, sizeof(path), "%s", name);
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        (void)mkdir(path, 0700);
    }
    FILE *file = fopen(path, "w");
    cr_assert(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

Test(memory_limit, version_2_takes_the_lowest_of_all_levels)
{
    cr_assert_eq(memory_limit_read("."), UINT64_MAX);
    write_file("proc/self/cgroup", "0::/pod/container\n");
    write_file("sys/fs/cgroup/pod/container/memory.max", "max\n");
    cr_assert_eq(memory_limit_read("."), UINT64_MAX);
    write_file("sys/fs/cgroup/pod/memory.max", "3000\n");
    write_file("sys/fs/cgroup/memory.max", "4000\n");
    cr_assert_eq(memory_limit_read("."), 3000);
}

Test(memory_limit, version_1_may_show_a_container_only_its_own_group)
{
    write_file("proc/self/cgroup", "5:cpu:/other\n4:memory:/docker/17\n0::/\n");
    write_file("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
    cr_assert_eq(memory_limit_read("."), UINT64_MAX);
    write_file("sys/fs/cgroup/memory/memory.limit_in_bytes", "2000\n");
    cr_assert_eq(memory_limit_read("."), 2000);
}
