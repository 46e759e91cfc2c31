#include "broker/auth/access.h"

#include "base/io/net.h"
#include "proto/model/system_names.h"
#include "proto/remoting/codes.h"

static bool is_open_to(const struct access *access, const struct principal *principal)
{
    return principal->knows_secret || !access->users ||
           ip_patterns_match(&access->users->open, principal->ip);
}

/* NULL unless the principal names a user, and has its password or one of its addresses. */
static const struct user *user_of(const struct access *access, const struct principal *principal)
{
    const struct user *user =
        access->users ? users_find(access->users, bytes_of_text(principal->user)) : NULL;
    return user && (principal->proven || ip_patterns_match(&user->white_list, principal->ip))
               ? user
               : NULL;
}

/* A wrong password takes two comparisons, however many the user has. */
static bool knows_password(const struct credentials *credentials, const struct user *user)
{
    const char *second = user->passwords[1] ? user->passwords[1] : user->passwords[0];
    return credentials->match(credentials, bytes_of_text(user->passwords[0])) ||
           credentials->match(credentials, bytes_of_text(second));
}

enum status access_identify(const struct access *access, const struct credentials *credentials,
                            struct principal *principal, struct error *error)
{
    const struct secret *secret = access->secret;
    const struct user *user = access->users ? users_find(access->users, credentials->user) : NULL;
    if (user) {
        memcpy(principal->user, user->name, sizeof(principal->user));
        principal->proven = knows_password(credentials, user);
    } else if (secret->size && bytes_equal(credentials->user, BYTES(SECRET_USER))) {
        principal->knows_secret |=
            credentials->match(credentials, bytes_of(secret->data, secret->size));
    } else if (access->users) {
        /* Neither the answer nor its speed tells which names exist. */
        knows_password(credentials, &(struct user){.passwords = {"nobody's"}});
    }
    if (user_of(access, principal))
        return STATUS_OK;
    /* An address that needs no credentials must not pass for this user in logs or get its replies.
     */
    memset(principal->user, 0, sizeof(principal->user));
    if (is_open_to(access, principal))
        return STATUS_OK;
    return error_set(error, STATUS_DENIED, "the user \"%s\" is unknown, or the password is wrong",
                     bytes_show(credentials->user).text);
}

enum status access_check_client(const struct access *access, const struct principal *principal,
                                struct error *error)
{
    if (is_open_to(access, principal) || user_of(access, principal))
        return STATUS_OK;
    error_set(error, STATUS_DENIED, "this broker needs credentials");
    return error_hint(error, "give the client an accessKey and its secretKey from the users file");
}

enum status access_check_group(const struct access *access, const struct principal *principal,
                               struct bytes group, struct error *error)
{
    if (is_open_to(access, principal))
        return STATUS_OK;
    const struct user *user = user_of(access, principal);
    if (!user)
        return access_check_client(access, principal, error);
    if (grants_rights(&user->groups, group) & RIGHT_READ)
        return STATUS_OK;
    error_set(error, STATUS_DENIED, "the user \"%s\" may not consume as the group \"%s\"",
              user->name, bytes_show(group).text);
    return error_hint(error, "grant SUB in the user's groupPerms");
}

/* Empty unless it is a retry or dead-letter topic. */
static struct bytes group_of(struct bytes topic)
{
    static const struct bytes prefixes[] = {BYTES_INIT(RETRY_TOPIC_PREFIX),
                                            BYTES_INIT(DEAD_TOPIC_PREFIX)};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (bytes_start_with(topic, prefixes[i]))
            return bytes_after(topic, prefixes[i].size);
    return (struct bytes){0};
}

enum status access_check_topic(const struct access *access, const struct principal *principal,
                               enum right right, struct bytes topic, struct error *error)
{
    if (is_open_to(access, principal))
        return STATUS_OK;
    const struct user *user = user_of(access, principal);
    if (!user)
        return access_check_client(access, principal, error);

    const struct grant *grant = grants_find(&user->topics, topic);
    if (!grant && group_of(topic).size)
        return access_check_group(access, principal, group_of(topic), error);
    if (!grant && right == RIGHT_SEND && bytes_equal(topic, BYTES(TRACE_TOPIC)))
        return STATUS_OK;
    bool takes_default = user->admin || !bytes_equal(topic, BYTES(UNDECIDED_TOPIC));
    if (grant ? (grant->rights & right) == right
              : takes_default && (user->topics.otherwise & right) == right)
        return STATUS_OK;
    error_set(error, STATUS_DENIED, "the user \"%s\" may not %s the topic \"%s\"", user->name,
              right == RIGHT_SEND ? "send to" : "read", bytes_show(topic).text);
    return error_hint(error, "grant %s in the user's topicPerms",
                      right == RIGHT_SEND ? "PUB" : "SUB");
}

/* An address may stand in for a password here only if it is this machine's. */
static enum status check_privileged(const struct access *access, const struct principal *principal,
                                    bool must_be_admin, struct error *error)
{
    bool local = ip_is_loopback(principal->ip);
    if (principal->knows_secret || (local && is_open_to(access, principal)))
        return STATUS_OK;
    if (!access->users) {
        error_set(error, STATUS_DENIED, "off loopback, admin requests need credentials");
        return error_hint(
            error,
            "%sgive duectl the broker's --secret-file, or sign as the user " SECRET_USER
            " with that file's text; or name an admin in a --users-file",
            access->secret->size ? "" : "start the broker with --secret-file, then ");
    }

    const struct user *user = user_of(access, principal);
    if (!user || !(principal->proven || local)) {
        error_set(error, STATUS_DENIED, "admin requests need credentials");
        return error_hint(error, "sign as %s of the users file",
                          must_be_admin ? "an admin" : "any user");
    }
    if (user->admin || !must_be_admin)
        return STATUS_OK;
    error_set(error, STATUS_DENIED, "the user \"%s\" is not an admin", user->name);
    return error_hint(error, "sign as a user with admin: true");
}

enum status access_check_observer(const struct access *access, const struct principal *principal,
                                  struct error *error)
{
    return check_privileged(access, principal, false, error);
}

enum status access_check_admin(const struct access *access, const struct principal *principal,
                               struct error *error)
{
    return check_privileged(access, principal, true, error);
}

enum status access_check_dead_letters(const struct access *access,
                                      const struct principal *principal, struct bytes group,
                                      struct error *error)
{
    const struct user *user = user_of(access, principal);
    if (is_open_to(access, principal) ||
        (user && (grants_rights(&user->groups, group) & RIGHT_SEND)) ||
        access_check_admin(access, principal, error) == STATUS_OK)
        return STATUS_OK;
    error_set(error, STATUS_DENIED,
              "the user \"%s\" may not resend or discard the dead letters of the group \"%s\"",
              principal->user, bytes_show(group).text);
    return error_hint(error, "grant PUB|SUB in the user's groupPerms, or sign as an admin");
}
