#include "broker/auth/users_file.h"

#include <ctype.h>
#include <strings.h>
#include <yaml.h>

#include "proto/remoting/codes.h"

enum file_key {
    OPEN_ADDRESSES,
    ACCOUNTS,
    DATA_VERSION, /* mqadmin's own */
    FILE_KEY_COUNT
};
static const char *const file_keys[] = {"globalWhiteRemoteAddresses", "accounts", "dataVersion",
                                        NULL};

enum account_key {
    NAME,
    PASSWORD,
    ADDRESSES,
    ADMIN,
    TOPIC_DEFAULT,
    GROUP_DEFAULT,
    TOPIC_GRANTS,
    GROUP_GRANTS,
    ACCOUNT_KEY_COUNT
};
static const char *const account_keys[] = {"accessKey",  "secretKey",        "whiteRemoteAddress",
                                           "admin",      "defaultTopicPerm", "defaultGroupPerm",
                                           "topicPerms", "groupPerms",       NULL};

struct reading {
    yaml_document_t document;
    struct users *users;
    const yaml_node_t *at; /* what an error is about */
    struct error *error;
};

#define REFUSE(reading, node, ...)                                                                 \
    ((reading)->at = (node), error_set((reading)->error, STATUS_INVALID, __VA_ARGS__))

static struct bytes text_of(const yaml_node_t *node)
{
    return node->type == YAML_SCALAR_NODE
               ? bytes_of(node->data.scalar.value, node->data.scalar.length)
               : BYTES("");
}

static bool is_null(const yaml_node_t *node)
{
    struct bytes text = text_of(node);
    return node->type == YAML_SCALAR_NODE && node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
           (!text.size || bytes_equal(text, BYTES("~")) || bytes_equal(text, BYTES("null")));
}

/* Sets `values[i]` to what `keys[i]` has, unless that is null or missing. */
static enum status read_keys(struct reading *reading, const yaml_node_t *node,
                             const char *const *keys, const yaml_node_t **values)
{
    if (node->type != YAML_MAPPING_NODE)
        return REFUSE(reading, node, "expected keys such as \"%s:\"", keys[1]);
    unsigned seen = 0;
    for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start;
         pair < node->data.mapping.pairs.top; pair++) {
        const yaml_node_t *key = yaml_document_get_node(&reading->document, pair->key);
        const yaml_node_t *value = yaml_document_get_node(&reading->document, pair->value);
        size_t i = 0;
        while (keys[i] && !bytes_equal(text_of(key), bytes_of_text(keys[i])))
            i++;
        if (!keys[i]) {
            /* It is not shown: "secretKey:x", with no space, is all key. */
            struct buffer known = {0};
            for (i = 0; keys[i]; i++)
                buffer_printf(&known, "%s%s", i ? ", " : "", keys[i]);
            REFUSE(reading, key, "this key is unknown here");
            error_hint(reading->error, "check its indentation, and write one of %s", known.data);
            buffer_deinit(&known);
            return STATUS_INVALID;
        }
        if (seen >> i & 1)
            return REFUSE(reading, key, "%s is given twice", keys[i]);
        seen |= 1U << i;
        values[i] = is_null(value) ? NULL : value;
    }
    return STATUS_OK;
}

typedef enum status item_reader(struct reading *reading, const yaml_node_t *node, void *into);

/* A list may be missing, or be its only item. */
static enum status read_items(struct reading *reading, const yaml_node_t *node, item_reader *read,
                              void *into)
{
    if (!node || node->type != YAML_SEQUENCE_NODE)
        return node ? read(reading, node, into) : STATUS_OK;
    for (const yaml_node_item_t *id = node->data.sequence.items.start;
         id < node->data.sequence.items.top; id++) {
        const yaml_node_t *item = yaml_document_get_node(&reading->document, *id);
        if (!is_null(item))
            TRY(read(reading, item, into));
    }
    return STATUS_OK;
}

static enum status read_addresses(struct reading *reading, const yaml_node_t *node, void *into)
{
    ip_patterns *patterns = into;
    size_t before = patterns->count;
    if (node->type != YAML_SCALAR_NODE || !ip_patterns_add(patterns, text_of(node))) {
        REFUSE(reading, node, "\"%s\" is not an address", bytes_show(text_of(node)).text);
        return error_hint(reading->error,
                          "write it like 10.0.0.1, 10.0.0.{1,2}, 10.0.1-20.* or fd00:1:*");
    }
    reading->users->pattern_count += patterns->count - before;
    if (reading->users->pattern_count > USERS_PATTERNS_MAX)
        return REFUSE(reading, node, "there are over %d addresses", USERS_PATTERNS_MAX);
    return STATUS_OK;
}

static enum status read_rights(struct reading *reading, const yaml_node_t *node, struct bytes text,
                               unsigned *rights)
{
    static const struct {
        struct bytes name;
        unsigned rights;
    } known[] = {
        {BYTES_INIT("DENY"), 0},
        {BYTES_INIT("PUB"), RIGHT_SEND},
        {BYTES_INIT("SUB"), RIGHT_READ},
        {BYTES_INIT("PUB|SUB"), RIGHT_SEND | RIGHT_READ},
        {BYTES_INIT("SUB|PUB"), RIGHT_SEND | RIGHT_READ},
    };
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (bytes_equal(bytes_trim(text), known[i].name)) {
            *rights = known[i].rights;
            return STATUS_OK;
        }
    }
    REFUSE(reading, node, "\"%s\" is not a right", bytes_show(text).text);
    return error_hint(reading->error, "write DENY, PUB, SUB or PUB|SUB");
}

static bool is_name(struct bytes text)
{
    for (size_t i = 0; i < text.size; i++)
        if (!isalnum(text.data[i]) && !memchr("%|_-", text.data[i], 4))
            return false;
    return text.size && text.size <= TOPIC_BYTES_MAX;
}

static enum status read_grant(struct reading *reading, const yaml_node_t *node, void *into)
{
    struct bytes rest = text_of(node);
    struct bytes name = bytes_trim(bytes_split(&rest, '='));
    unsigned rights = 0;
    if (!is_name(name) || !rest.size) {
        REFUSE(reading, node, "\"%s\" is not NAME=RIGHT", bytes_show(text_of(node)).text);
        return error_hint(reading->error,
                          "write it like \"- orders=PUB\"; a name has no wildcards");
    }
    TRY(read_rights(reading, node, rest, &rights));
    /* Aliases can make many grants of few lines. */
    if (++reading->users->grant_count > USERS_GRANTS_MAX)
        return REFUSE(reading, node, "there are over %d grants", USERS_GRANTS_MAX);
    if (!grants_add(into, name, rights))
        return REFUSE(reading, node, "%.*s has been given other rights above", BYTES_ARG(name));
    return STATUS_OK;
}

static enum status read_grants(struct reading *reading, const yaml_node_t *otherwise,
                               const yaml_node_t *named, struct grants *grants)
{
    if (otherwise)
        TRY(read_rights(reading, otherwise, text_of(otherwise), &grants->otherwise));
    return read_items(reading, named, read_grant, grants);
}

/* YAML 1.1 has three pairs of words for it. */
static enum status read_flag(struct reading *reading, const yaml_node_t *node, bool *flag)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strcasecmp((const char *)text_of(node).data, words[i]) == 0) {
            *flag = i % 2;
            return STATUS_OK;
        }
    }
    return REFUSE(reading, node, "admin is neither true nor false");
}

static enum status check_text(struct reading *reading, const yaml_node_t *node,
                              enum account_key key, int bytes_max)
{
    struct bytes text = text_of(node);
    bool fits = text.size && text.size <= (size_t)bytes_max;
    for (size_t i = 0; fits && i < text.size; i++)
        fits = !iscntrl(text.data[i]);
    if (!fits)
        return REFUSE(reading, node, "%s must be one line of 1 to %d bytes", account_keys[key],
                      bytes_max);
    return STATUS_OK;
}

static enum status read_password(struct reading *reading, const yaml_node_t *node, void *into)
{
    struct user *user = into;
    TRY(check_text(reading, node, PASSWORD, SECRET_BYTES_MAX));
    if (user->passwords[1])
        return REFUSE(reading, node, "secretKey lists over %d passwords", USER_PASSWORDS_MAX);
    user->passwords[user->passwords[0] ? 1 : 0] = bytes_duplicate(text_of(node));
    return STATUS_OK;
}

static enum status add_user(struct reading *reading, const yaml_node_t *account,
                            const yaml_node_t *const *values, struct user **added)
{
    struct users *users = reading->users;
    if (!values[NAME])
        return REFUSE(reading, account, "this account has no accessKey");
    TRY(check_text(reading, values[NAME], NAME, USER_NAME_BYTES_MAX));
    struct bytes name = text_of(values[NAME]);
    if (bytes_equal(name, BYTES(SECRET_USER)))
        return REFUSE(reading, values[NAME], "the name " SECRET_USER " is kept for --secret-file");
    if (users_find(users, name))
        return REFUSE(reading, values[NAME], "\"%s\" has an account above", bytes_show(name).text);
    if (HASH_COUNT(users->table) == USERS_MAX)
        return REFUSE(reading, account, "there are over %d accounts", USERS_MAX);

    struct user *user = *added = NEW(struct user);
    memcpy(user->name, name.data, name.size);
    HASH_ADD(hh, users->table, name, name.size, user);
    return STATUS_OK;
}

static enum status read_account(struct reading *reading, const yaml_node_t *node, void *into)
{
    (void)into;
    const yaml_node_t *values[ACCOUNT_KEY_COUNT] = {0};
    struct user *user = NULL;
    TRY(read_keys(reading, node, account_keys, values));
    TRY(add_user(reading, node, values, &user));
    ASSERT(user);
    TRY(read_items(reading, values[PASSWORD], read_password, user));
    if (!user->passwords[0])
        return REFUSE(reading, node, "this account has no secretKey");
    if (values[ADMIN])
        TRY(read_flag(reading, values[ADMIN], &user->admin));
    TRY(read_items(reading, values[ADDRESSES], read_addresses, &user->white_list));
    TRY(read_grants(reading, values[TOPIC_DEFAULT], values[TOPIC_GRANTS], &user->topics));
    TRY(read_grants(reading, values[GROUP_DEFAULT], values[GROUP_GRANTS], &user->groups));

    /* As in RocketMQ, an admin has every right unless its account names a topic or a group. */
    if (user->admin && !user->topics.named && !user->groups.named)
        user->topics.otherwise = user->groups.otherwise = RIGHT_SEND | RIGHT_READ;
    return STATUS_OK;
}

static enum status read_root(struct reading *reading)
{
    const yaml_node_t *root = yaml_document_get_root_node(&reading->document);
    const yaml_node_t *values[FILE_KEY_COUNT] = {0};
    if (root && !is_null(root))
        TRY(read_keys(reading, root, file_keys, values));
    TRY(read_items(reading, values[OPEN_ADDRESSES], read_addresses, &reading->users->open));
    TRY(read_items(reading, values[ACCOUNTS], read_account, NULL));
    reading->users->declared = values[ACCOUNTS] || values[OPEN_ADDRESSES];
    return STATUS_OK;
}

static enum status load(yaml_parser_t *parser, yaml_document_t *document, struct error *error)
{
    if (yaml_parser_load(parser, document))
        return STATUS_OK;
    error_set(error, STATUS_INVALID, "%s", parser->problem ? parser->problem : "out of memory");
    if (parser->error == YAML_READER_ERROR) {
        error_hint(error, "save the file as UTF-8");
        return error_wrap(error, "byte %zu", parser->problem_offset + 1);
    }
    error_hint(error, "indent with spaces, and put a value in quotes if it starts with a symbol");
    return error_wrap(error, "line %zu", parser->problem_mark.line + 1);
}

static enum status check_end(yaml_parser_t *parser, struct error *error)
{
    yaml_document_t next;
    TRY(load(parser, &next, error));
    const yaml_node_t *root = yaml_document_get_root_node(&next);
    enum status status = STATUS_OK;
    if (root && !is_null(root))
        status = error_set(error, STATUS_INVALID, "line %zu: a second document starts",
                           root->start_mark.line + 1);
    yaml_document_delete(&next);
    return status;
}

enum status users_parse_part(struct bytes text, struct users **users, struct error *error)
{
    struct reading reading = {.users = NEW(struct users), .error = error};
    yaml_parser_t parser;
    bool made = yaml_parser_initialize(&parser);
    ASSERT(made);
    yaml_parser_set_input_string(&parser, text.size ? text.data : BYTES("").data, text.size);

    enum status status = load(&parser, &reading.document, error);
    if (status == STATUS_OK) {
        status = read_root(&reading);
        if (status == STATUS_OK)
            status = check_end(&parser, error);
        else if (reading.at)
            error_wrap(error, "line %zu", reading.at->start_mark.line + 1);
        yaml_document_delete(&reading.document);
    }
    yaml_parser_delete(&parser);

    *users = status == STATUS_OK ? reading.users : NULL;
    if (!*users)
        users_destroy(reading.users);
    return status;
}

enum status users_parse(struct bytes text, struct users **users, struct error *error)
{
    TRY(users_parse_part(text, users, error));
    ASSERT(*users);
    if ((*users)->declared)
        return STATUS_OK;
    /* More likely half written than meant to lock everyone out. */
    users_destroy(*users);
    *users = NULL;
    error_set(error, STATUS_INVALID, "it has no accounts");
    return error_hint(error, "write \"accounts: []\" if none is meant");
}

enum status users_merge(struct users *all, struct users *part, struct error *error)
{
    if (HASH_COUNT(all->table) + HASH_COUNT(part->table) > USERS_MAX ||
        all->grant_count + part->grant_count > USERS_GRANTS_MAX ||
        all->pattern_count + part->pattern_count > USERS_PATTERNS_MAX)
        return error_set(error, STATUS_INVALID,
                         "all files together have over %d accounts, %d grants or %d addresses",
                         USERS_MAX, USERS_GRANTS_MAX, USERS_PATTERNS_MAX);
    all->grant_count += part->grant_count;
    all->pattern_count += part->pattern_count;
    all->declared |= part->declared;
    ARRAY_EACH (pattern, &part->open)
        ARRAY_PUSH(&all->open, *pattern);
    HASH_EACH (user, part->table) {
        if (users_find(all, bytes_of_text(user->name)))
            continue;
        ASSERT(part->table);
        HASH_DELETE(hh, part->table, user);
        HASH_ADD(hh, all->table, name, strlen(user->name), user);
    }
    return STATUS_OK;
}
