/* memory_limit.h: how much memory the process's control group allows, as in a container. */
#pragma once

#include <stdint.h>

/* In bytes: the lowest limit of that group and those above it. UINT64_MAX if there is none. `root`
 * is "" except in tests, which put their own proc/ and sys/ below it. */
uint64_t memory_limit_read(const char *root);
