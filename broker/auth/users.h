/* users.h: the users and their rights, as a users file gives them. Never changed once in force. */
#pragma once

#include "base/array.h"
#include "base/bytes.h"
#include "base/hash.h"
#include "broker/auth/ip_pattern.h"
#include "proto/security/signature.h"

enum {
    USER_PASSWORDS_MAX = 2
};

enum right {
    RIGHT_SEND = 1, /* also to cancel, recall and move; of a group: to clear its dead letters */
    RIGHT_READ = 2, /* of a group: to consume as it */
};

struct grant {
    UT_hash_handle hh; /* by name */
    unsigned rights;
    char name[];
};

/* What a user may do with topics, or with groups. */
struct grants {
    struct grant *named;
    unsigned otherwise;
};

struct user {
    UT_hash_handle hh; /* by name */
    char name[USER_NAME_BYTES_MAX + 1];
    char *passwords[USER_PASSWORDS_MAX]; /* the second is NULL, except during a rotation */
    bool admin;
    struct grants topics;
    struct grants groups;
    ip_patterns white_list; /* from these, the user needs no password */
};

struct users {
    struct user *table;
    ip_patterns open; /* from these, anyone may send and consume */
    size_t grant_count;
    size_t pattern_count; /* of addresses, in `open` and in all accounts */
    bool declared;        /* a file has `accounts` or a white list, even an empty one */
};

/* Frees all that it points to as well. Harmless for NULL. */
void users_destroy(struct users *users);

/* NULL if there is none. */
const struct user *users_find(const struct users *users, struct bytes name);

void grants_deinit(struct grants *grants);

/* False, changing nothing, if the name has other rights already. */
bool grants_add(struct grants *grants, struct bytes name, unsigned rights);
/* NULL if the name has none of its own. */
const struct grant *grants_find(const struct grants *grants, struct bytes name);
unsigned grants_rights(const struct grants *grants, struct bytes name);
