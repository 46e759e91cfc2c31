#include "broker/auth/revoked.h"
#include "broker/auth/users_file.h"
#include "tests/support/expect.h"

#define ANN "accounts:\n- accessKey: ann\n  secretKey: hush-hush\n"

struct clear_credentials {
    struct credentials credentials;
    struct bytes password;
};

static bool match_clear(const struct credentials *credentials, struct bytes password)
{
    return secret_texts_match(
        CONTAINER_OF(credentials, struct clear_credentials, credentials)->password, password);
}

static enum status log_in(const struct access *access, struct bytes user, struct bytes password,
                          struct principal *principal, struct error *error)
{
    struct clear_credentials clear = {{user, match_clear}, password};
    return access_identify(access, &clear.credentials, principal, error);
}

static struct error error;
static const struct secret no_secret;

static struct access access_of(const char *text)
{
    struct users *users;
    ASSERT_OK(users_parse(bytes_of_text(text), &users, &error), &error);
    return (struct access){&no_secret, users};
}

static void drop(struct access access)
{
    users_destroy((struct users *)access.users);
}

static bool may(struct access access, enum right right, const char *topic)
{
    struct principal principal = {.ip = ip_of_ipv4(0x0a000001)};
    ASSERT_OK(log_in(&access, BYTES("ann"), BYTES("hush-hush"), &principal, &error), &error);
    return access_check_topic(&access, &principal, right, bytes_of_text(topic), &error) ==
           STATUS_OK;
}

Test(users, a_named_grant_beats_the_default_which_is_to_deny)
{
    struct access access = access_of(ANN "  whiteRemoteAddress:\n"
                                         "  admin: false\n"
                                         "  defaultTopicPerm: SUB\n"
                                         "  topicPerms:\n"
                                         "  - a=DENY\n"
                                         "  - b = PUB|SUB # both\n"
                                         "  - '%DLQ%g=DENY'\n"
                                         "  groupPerms: g=SUB\n"
                                         "dataVersion:\n- {counter: 1, timestamp: 2}\n");
    cr_assert(!may(access, RIGHT_READ, "a"));
    cr_assert(may(access, RIGHT_READ, "b") && may(access, RIGHT_SEND, "b"));
    cr_assert(may(access, RIGHT_READ, "c") && !may(access, RIGHT_SEND, "c"));
    cr_assert(may(access, RIGHT_SEND, "%RETRY%g") && !may(access, RIGHT_READ, "%RETRY%h"));
    cr_assert(!may(access, RIGHT_READ, "%DLQ%g"));
    drop(access);
}

Test(users, an_admin_has_every_right_unless_its_account_names_some)
{
    struct access free_hand = access_of(ANN "  admin: True\n  defaultTopicPerm: DENY\n");
    struct access bound = access_of(ANN "  admin: yes\n  topicPerms: [a=PUB]\n");
    cr_assert(may(free_hand, RIGHT_SEND, "b"));
    cr_assert(may(bound, RIGHT_SEND, "a") && !may(bound, RIGHT_SEND, "b"));
    drop(free_hand);
    drop(bound);
}

Test(users, a_password_must_match_whole)
{
    struct access access = access_of(ANN);
    const char *guesses[] = {"", "hush", "hush-hush ", "HUSH-HUSH"};
    for (size_t i = 0; i < COUNT_OF(guesses); i++)
        cr_assert_eq(log_in(&access, BYTES("ann"), bytes_of_text(guesses[i]),
                            &(struct principal){.ip = IP_LOOPBACK}, &error),
                     STATUS_DENIED);
    drop(access);
}

Test(users, a_fault_names_its_line_and_no_password)
{
    static const char *const cases[][2] = {
        {"", "no accounts"},
        {"# only this\n", "no accounts"},
        {"just text", "line 1: expected keys"},
        {"accounts:\n- accessKey: ann\n", "line 2: this account has no secretKey"},
        {"accounts:\n- {accessKey: ann, secretKey:hush-hush}\n", "line 2"},
        {"accounts:\n- accessKey: duemq\n  secretKey: hush-hush\n", "kept for --secret-file"},
        {"accounts:\n- accessKey: ann\n  secretKey: {hush: hush}\n", "line 3: secretKey must be"},
        {"accounts:\n- accessKey: ann\n  secretKey: [hush, a, b]\n", "lists over 2 passwords"},
        {ANN "  topicPerm: [a=DENY]\n", "line 4: this key is unknown"},
        {ANN "topicPerms: [a=DENY]\n", "check its indentation"},
        {ANN "  secretKey: hush-hush\n", "line 4: secretKey is given twice"},
        {ANN "  admin: maybe\n", "line 4: admin is neither"},
        {ANN "  defaultTopicPerm: ANY\n", "\"ANY\" is not a right"},
        {ANN "  topicPerms: [\"a*=DENY\"]\n", "no wildcards"},
        {ANN "  topicPerms:\n  - a: PUB\n", "line 5"},
        {ANN "  topicPerms: [a=PUB, a=DENY]\n", "other rights above"},
        {ANN "  whiteRemoteAddress: 10.0.0.0/8\n", "is not an address"},
        {ANN "- {accessKey: ann, secretKey: x}\n", "line 4: \"ann\" has an account above"},
        {ANN "\tadmin: true\n", "indent with spaces"},
        {ANN "---\naccounts: []\n", "a second document"},
        {ANN "# caf\xe9\n", "UTF-8"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct users *users;
        cr_assert_eq(users_parse(bytes_of_text(cases[i][0]), &users, &error), STATUS_INVALID, "%s",
                     cases[i][0]);
        ASSERT_SAYS(&error, cases[i][1]);
        cr_assert(!users && !strstr(error_line(&error).text, "hush"));
    }
}

Test(users, aliases_cannot_multiply_grants_without_limit)
{
    struct buffer text = {0};
    buffer_printf(&text, ANN "  topicPerms: &all\n");
    for (int i = 0; i < 1000; i++)
        buffer_printf(&text, "  - t%d=PUB\n", i);
    for (int i = 0; i < USERS_GRANTS_MAX / 1000; i++)
        buffer_printf(&text, "- {accessKey: u%d, secretKey: x, topicPerms: *all}\n", i);
    struct users *users;
    cr_assert_eq(users_parse(buffer_bytes(&text), &users, &error), STATUS_INVALID);
    ASSERT_SAYS(&error, "grants");
    buffer_deinit(&text);
}

/* 1 if the address matches, 0 if not, and -1 if the patterns are malformed. */
static int match(const char *text, struct ip ip)
{
    ip_patterns patterns = {0};
    int outcome =
        ip_patterns_add(&patterns, bytes_of_text(text)) ? ip_patterns_match(&patterns, ip) : -1;
    free(patterns.items);
    return outcome;
}

Test(users, address_patterns_are_rocketmqs)
{
    const struct ip ip = {.bytes = {10, 1, 5, 200}};
    const char *matching[] = {"*",          "*.*.*.*",        "10.*",          "10.1.5.200",
                              "10.1.1-5.*", "10.1.5.{1,200}", "10.0.0.1, 10.*"};
    const char *others[] = {"", "10.1.5.20", "10.1.6-9.*", "10.1.5.{2,0}", "11.*", "fe80::1"};
    const char *malformed[] = {"10.1.5",    "10.1.5.200.1", "10.1.5.256", "10.1.9-5.*", "10..5.1",
                               "10.1.5.-1", "10.1.5.{1",    "10.1.5.{}",  "host"};
    for (size_t i = 0; i < COUNT_OF(matching); i++)
        cr_assert_eq(match(matching[i], ip), 1, "%s", matching[i]);
    for (size_t i = 0; i < COUNT_OF(others); i++)
        cr_assert_eq(match(others[i], ip), 0, "%s", others[i]);
    for (size_t i = 0; i < COUNT_OF(malformed); i++)
        cr_assert_eq(match(malformed[i], ip), -1, "%s", malformed[i]);
}

Test(users, address_patterns_may_be_ipv6)
{
    struct ip ip;
    cr_assert(ip_read(BYTES("fd00:1::2a"), &ip));
    const char *matching[] = {"*",         "fd00:1::2a",      "FD00:0001:0:0:0:0:0:002A", "fd00:*",
                              "fd00:1::*", "fd00:1::{1, 2a}", "fd00:0-9::20-2f"};
    const char *others[] = {"*.*.*.*", "253.*", "::1", "::", "fd00:1::", "fd00:2:*", "fd00:1::{2}"};
    const char *malformed[] = {"fd00:1",    "fd00::g", "fd00::10000", "1:2:3:4:5:6:7:8:9",
                               "fd00::9-1", "1::2::3", "fd00::/8"};
    for (size_t i = 0; i < COUNT_OF(matching); i++)
        cr_assert_eq(match(matching[i], ip), 1, "%s", matching[i]);
    for (size_t i = 0; i < COUNT_OF(others); i++)
        cr_assert_eq(match(others[i], ip), 0, "%s", others[i]);
    for (size_t i = 0; i < COUNT_OF(malformed); i++)
        cr_assert_eq(match(malformed[i], ip), -1, "%s", malformed[i]);
}

static bool ann_loses(const char *earlier, const char *later)
{
    struct access before = access_of(earlier);
    struct access after = access_of(later);
    struct revoked revoked;
    revoked_init(&revoked, &before, &after);
    bool loses = revoked_include(
        &revoked, &(struct principal){.ip = ip_of_ipv4(1), .proven = true, .user = "ann"});
    cr_assert_eq(revoked_exist(&revoked), loses);
    revoked_deinit(&revoked);
    drop(before);
    drop(after);
    return loses;
}

Test(users, a_reload_revokes_only_if_it_takes_something_away)
{
    const char *open = ANN "  defaultTopicPerm: SUB\n";
    cr_assert(!ann_loses(open, open));
    cr_assert(!ann_loses(ANN "  topicPerms: [a=SUB]\n", open));
    cr_assert(ann_loses(open, ANN "  topicPerms: [a=SUB]\n"));
    cr_assert(ann_loses(open, ANN "  defaultTopicPerm: SUB\n  topicPerms: [a=DENY]\n"));
    cr_assert(ann_loses(ANN "  groupPerms: [g=SUB]\n", ANN));
    cr_assert(ann_loses(ANN "  whiteRemoteAddress: 10.*\n", ANN));
    cr_assert(ann_loses(ANN, "accounts: [{accessKey: ann, secretKey: new}]"));
    cr_assert(ann_loses(ANN, "accounts: []"));
}
