#include "broker/auth/revoked.h"

#include "proto/model/system_names.h"

/* Whether, without a grant, the topic goes by something other than the default. */
static bool has_own_rule(struct bytes name)
{
    return bytes_start_with(name, BYTES("%")) || bytes_equal(name, BYTES(TRACE_TOPIC)) ||
           bytes_equal(name, BYTES(UNDECIDED_TOPIC));
}

static bool grants_shrink(const struct grants *before, const struct grants *after)
{
    const struct grants *both[] = {before, after};
    for (size_t i = 0; i < COUNT_OF(both); i++) {
        HASH_EACH (grant, both[i]->named) {
            struct bytes name = bytes_of(grant->name, grant->hh.keylen);
            if (grants_rights(before, name) & ~grants_rights(after, name) ||
                (has_own_rule(name) && !grants_find(before, name) != !grants_find(after, name)))
                return true;
        }
    }
    return before->otherwise & ~after->otherwise;
}

static bool keeps_password(const struct user *user, const char *password)
{
    for (size_t i = 0; password && i < USER_PASSWORDS_MAX; i++)
        if (user->passwords[i] && strcmp(user->passwords[i], password) == 0)
            return true;
    return !password;
}

static bool loses(const struct user *before, const struct user *after)
{
    return !after || !keeps_password(after, before->passwords[0]) ||
           !keeps_password(after, before->passwords[1]) || (before->admin && !after->admin) ||
           !ip_patterns_keep(&after->white_list, &before->white_list) ||
           grants_shrink(&before->topics, &after->topics) ||
           grants_shrink(&before->groups, &after->groups);
}

void revoked_init(struct revoked *revoked, const struct access *before, const struct access *after)
{
    *revoked = (struct revoked){.before = before,
                                .after = after,
                                .some_address =
                                    !ip_patterns_keep(&after->users->open, &before->users->open)};
    HASH_EACH (user, before->users->table)
        if (loses(user, users_find(after->users, bytes_of_text(user->name))))
            grants_add(&revoked->names, bytes_of_text(user->name), 0);
}

void revoked_deinit(struct revoked *revoked)
{
    grants_deinit(&revoked->names);
}

bool revoked_include(const struct revoked *revoked, const struct principal *principal)
{
    if (principal->knows_secret || ip_patterns_match(&revoked->after->users->open, principal->ip))
        return false;
    return ip_patterns_match(&revoked->before->users->open, principal->ip) ||
           grants_find(&revoked->names, bytes_of_text(principal->user));
}
