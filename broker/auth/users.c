#include "broker/auth/users.h"

void grants_deinit(struct grants *grants)
{
    struct grant *first = grants->named;
    HASH_CLEAR(hh, grants->named);
    HASH_EACH (grant, first)
        free(grant);
}

void users_destroy(struct users *users)
{
    if (!users)
        return;
    struct user *first = users->table;
    HASH_CLEAR(hh, users->table);
    HASH_EACH (user, first) {
        grants_deinit(&user->topics);
        grants_deinit(&user->groups);
        free(user->white_list.items);
        for (size_t i = 0; i < USER_PASSWORDS_MAX; i++)
            free(user->passwords[i]);
        free(user);
    }
    free(users->open.items);
    free(users);
}

const struct user *users_find(const struct users *users, struct bytes name)
{
    struct user *user = NULL;
    if (name.size)
        HASH_FIND(hh, users->table, name.data, name.size, user);
    return user;
}

const struct grant *grants_find(const struct grants *grants, struct bytes name)
{
    struct grant *grant = NULL;
    if (name.size)
        HASH_FIND(hh, grants->named, name.data, name.size, grant);
    return grant;
}

bool grants_add(struct grants *grants, struct bytes name, unsigned rights)
{
    ASSERT(name.size);
    const struct grant *known = grants_find(grants, name);
    if (known)
        return known->rights == rights;
    struct grant *grant = memory_zeroed(1, sizeof(*grant) + name.size);
    grant->rights = rights;
    memcpy(grant->name, name.data, name.size);
    HASH_ADD_KEYPTR(hh, grants->named, grant->name, name.size, grant);
    return true;
}

unsigned grants_rights(const struct grants *grants, struct bytes name)
{
    const struct grant *grant = grants_find(grants, name);
    return grant ? grant->rights : grants->otherwise;
}
