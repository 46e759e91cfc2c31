/* callback.c: duectl callback list, show, create, set, pause, resume, rotate and delete. The broker
 * checks every value, so that the file, HTTP and duectl follow one set of rules. */
#include <inttypes.h>

#include "client/duectl/commands.h"
#include "client/duectl/output/instant.h"
#include "client/duectl/output/text.h"
#include "client/duectl/rpc/admin.h"
#include "proto/remoting/codes.h"

enum {
    OPTION_TOPIC = OPTION_LONG_FIRST,
    OPTION_FROM,
    OPTION_URL,
    OPTION_TAGS,
    OPTION_RATE,
    OPTION_TIMEOUT,
    OPTION_CONCURRENCY,
    OPTION_RETRIES,
    OPTION_BACK_OFF,
    OPTION_OVERLAP,
    OPTION_HEADER,
};

/* An option's name is that of the callback's key. */
/* clang-format off */
#define CHANGEABLE_OPTIONS                                                                         \
    {"url", OPTION_URL, "URL", 0, "Where to post. Its host must be in the broker's callback-hosts", 0}, \
    {"header", OPTION_HEADER, "'NAME: VALUE'", 0,                                                  \
     "An extra header; repeat it for more. They replace all earlier ones, so '' leaves none", 0},  \
    {"tags", OPTION_TAGS, "TAGS", 0, "Only messages with these tags, such as 'paid || sent'", 0},  \
    {"rate", OPTION_RATE, "N/s", 0, "The most posts a second, or 0 for no limit (at first: 0)", 0}, \
    {"timeout", OPTION_TIMEOUT, "DURATION", 0, "For one post (at first: 10s)", 0},                 \
    {"concurrency", OPTION_CONCURRENCY, "N", 0, "The most posts at once (at first: 8)", 0},        \
    {"retries", OPTION_RETRIES, "N", 0, "Before a message is a dead letter (at first: 16)", 0},    \
    {"back-off", OPTION_BACK_OFF, "DURATION", 0, "Before the first retry (at first: 5s)", 0}
/* clang-format on */

const struct argp_option callback_create_options[] = {
    {"topic", OPTION_TOPIC, "TOPIC", 0, "Whose messages to post", 0},
    {"from", OPTION_FROM, "beginning|now", 0,
     "Whether to post the messages that the topic holds already (default: beginning)", 0},
    CHANGEABLE_OPTIONS,
    {0},
};

const struct argp_option callback_set_options[] = {CHANGEABLE_OPTIONS, {0}};

const struct argp_option callback_rotate_options[] = {
    {"overlap", OPTION_OVERLAP, "DURATION", 0,
     "How long the old secret signs posts too (default: 1d)", 0},
    {0},
};

static const struct column list_columns[] = {
    {"CALLBACK", "name", CELL_TEXT},
    {"TOPIC", "topic", CELL_TEXT},
    {"HOST", "host", CELL_TEXT},
    {"SOURCE", "source", CELL_TEXT},
    {"STATE", "state", CELL_TEXT},
    {"TAKEN", "taken", CELL_COUNT},
    {"REFUSED", "refused", CELL_COUNT},
    {"UNANSWERED", "unanswered", CELL_COUNT},
    {0},
};

static const struct column lines[] = {
    {"Callback", "name", CELL_TEXT},
    {"Defined by", "source", CELL_TEXT},
    {"State", "state", CELL_TEXT},
    {"Topic", "topic", CELL_TEXT},
    {"Tags", "tags", CELL_TEXT},
    {"URL", "url", CELL_TEXT},
    {"Headers", "headers", CELL_TEXT},
    {"Rate", "rate", CELL_TEXT},
    {"Timeout", "timeout", CELL_TEXT},
    {"Concurrency", "concurrency", CELL_COUNT},
    {"Retries", "retries", CELL_COUNT},
    {"Back-off", "backOff", CELL_TEXT},
    {"Posts under way", "posting", CELL_COUNT},
    {"  taken", "taken", CELL_COUNT},
    {"  refused", "refused", CELL_COUNT},
    {"  unanswered", "unanswered", CELL_COUNT},
    {"Last failure", "lastFailure", CELL_TEXT},
    {0},
};

static const char *text_at(json_t *object, const char *path)
{
    const char *text = json_string_value(json_at(object, path));
    return text ? text : "";
}

/* ---- Reading ---- */

/* Adds what another broker group says of the same callback. Its trouble is not hidden. */
static void merge(json_t *sum, json_t *part)
{
    static const char *const counts[] = {"taken", "refused", "unanswered", "posting"};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        uint64_t count = json_count_at(sum, counts[i]) + json_count_at(part, counts[i]);
        json_object_set_new(sum, counts[i], json_integer((json_int_t)count));
    }
    if (json_count_at(part, "lastFailure.atMs") > json_count_at(sum, "lastFailure.atMs"))
        json_object_set(sum, "lastFailure", json_at(part, "lastFailure"));
    if (strcmp(text_at(sum, "state"), "running") == 0)
        json_object_set(sum, "state", json_at(part, "state"));
}

/* Fills the object `by_name`. */
static enum due_status fetch_all(struct invocation *invocation, json_t *by_name,
                                 struct due_error *error)
{
    DUE_TRY(invocation_find_masters(invocation, error));
    ARRAY_EACH (group, &invocation->masters) {
        json_t *answer;
        DUE_TRY(admin_fetch(&invocation->masters, group, REQUEST_DUE_CALLBACKS, NULL, 0, &answer,
                            error));
        size_t index;
        json_t *callback;
        json_array_foreach (json_at(answer, "callbacks"), index, callback) {
            json_t *known = json_object_get(by_name, text_at(callback, "name"));
            if (known)
                merge(known, callback);
            else
                json_object_set(by_name, text_at(callback, "name"), callback);
        }
        json_decref(answer);
    }
    return DUE_OK;
}

enum due_status run_callback_list(struct invocation *invocation, struct due_error *error)
{
    json_t *by_name = json_object();
    json_t *rows = json_array();
    enum due_status status = fetch_all(invocation, by_name, error);
    const char *name;
    json_t *callback;
    json_object_foreach (status == DUE_OK ? by_name : NULL, name, callback) {
        if (invocation->json)
            json_print(json_incref(callback));
        json_array_append(rows, callback);
    }
    if (status == DUE_OK && !invocation->json && json_array_size(rows))
        table_print(list_columns, rows);
    else if (status == DUE_OK && !invocation->json)
        printf("There are no callbacks.\n");
    json_decref(rows);
    json_decref(by_name);
    return status;
}

/* Gives a new reference. */
static enum due_status fetch_one(struct invocation *invocation, json_t **callback,
                                 struct due_error *error)
{
    const char *name = invocation->arguments[0];
    json_t *by_name = json_object();
    enum due_status status = fetch_all(invocation, by_name, error);
    *callback = status == DUE_OK ? json_incref(json_object_get(by_name, name)) : NULL;
    json_decref(by_name);
    if (status != DUE_OK || *callback)
        return status;
    return fail(error, DUE_NOT_FOUND, "there is no callback \"%s\"",
                bytes_show(bytes_of_text(name)).text);
}

/* Turns into text the members that `lines` cannot show as they are. */
static void put_into_words(json_t *callback)
{
    struct buffer names = {0};
    json_t *headers = json_at(callback, "headerNames");
    for (size_t i = 0; i < json_array_size(headers); i++)
        if (json_is_string(json_array_get(headers, i)))
            buffer_printf(&names, "%s%s", i ? ", " : "",
                          json_string_value(json_array_get(headers, i)));
    json_object_set_new(callback, "headers",
                        json_of_bytes(names.size ? buffer_bytes(&names) : BYTES("none")));
    buffer_deinit(&names);

    uint64_t rate = json_count_at(callback, "rate");
    uint64_t failed_ms = json_count_at(callback, "lastFailure.atMs");
    json_object_set_new(callback, "rate",
                        rate ? json_sprintf("%" PRIu64 "/s", rate) : json_string("no limit"));
    json_object_set_new(callback, "lastFailure",
                        failed_ms
                            ? json_sprintf("%s, at %s", text_at(callback, "lastFailure.reason"),
                                           instant_show(failed_ms).text)
                            : json_string("none"));
    if (!json_at(callback, "url"))
        json_object_set(callback, "url", json_at(callback, "host"));
}

enum due_status run_callback_show(struct invocation *invocation, struct due_error *error)
{
    json_t *callback;
    DUE_TRY(fetch_one(invocation, &callback, error));
    if (invocation->json) {
        json_print(callback);
        return DUE_OK;
    }
    put_into_words(callback);
    table_print_one(lines, callback);
    json_decref(callback);
    return DUE_OK;
}

/* ---- Changing ---- */

static enum due_status add_header(json_t *headers, const char *text, struct due_error *error)
{
    struct bytes value = bytes_of_text(text);
    struct bytes name = bytes_split(&value, ':');
    if (!text[0])
        return DUE_OK;
    if (json_object_getn(headers, text, name.size))
        return fail(error, DUE_INVALID, "the header %s is given twice", bytes_show(name).text);
    if (!strchr(text, ':') ||
        json_object_setn_new(headers, text, name.size, json_string(text + name.size + 1)) != 0)
        return fail(error, DUE_INVALID, "--header takes UTF-8 text such as 'X-Tenant: acme'");
    return DUE_OK;
}

static enum due_status add_options(const struct invocation *invocation, json_t *keys,
                                   struct due_error *error)
{
    for (const struct argp_option *option = invocation->command->options; option && option->name;
         option++) {
        const char *value = invocation_option(invocation, option->key);
        if (value && option->key == OPTION_HEADER)
            json_object_set_new(keys, "headers", json_object());
        else if (value && json_object_set_new(keys, option->name, json_string(value)) != 0)
            return fail(error, DUE_INVALID, "--%s is not UTF-8 text", option->name);
    }
    for (size_t i = 0; i < invocation->option_count; i++)
        if (invocation->options[i].key == OPTION_HEADER)
            DUE_TRY(add_header(json_at(keys, "headers"), invocation->options[i].value, error));
    return DUE_OK;
}

/* Gives a new reference. `value` holds the keys, or for "copy" the definition. */
static enum due_status send_change(struct invocation *invocation, struct masters_group *group,
                                   const char *mode, struct field value, json_t **answer,
                                   struct due_error *error)
{
    const struct field fields[] = {{BYTES("group"), bytes_of_text(invocation->arguments[0])},
                                   {BYTES("mode"), bytes_of_text(mode)},
                                   value};
    struct masters_request request = {REQUEST_DUE_CALLBACK_SET, fields, COUNT_OF(fields), true};
    struct response_copy raw = {0};
    enum due_status status = masters_call(&invocation->masters, group, request, &raw, error);
    *answer =
        status == DUE_OK ? json_loadb((const char *)raw.body.data, raw.body.size, 0, NULL) : NULL;
    response_copy_deinit(&raw);
    if (status != DUE_OK || json_is_object(json_at(*answer, "callback")))
        return status;
    json_decref(*answer);
    *answer = NULL;
    return fail(error, DUE_DAMAGED, "the broker's answer describes no callback");
}

static void print_change(const struct invocation *invocation, json_t *callback, const char *done)
{
    uint64_t until_ms = json_count_at(callback, "oldSecretUntilMs");
    if (invocation->json) {
        json_print(json_incref(callback));
        return;
    }
    printf("%s callback %s\n", done, invocation->arguments[0]);
    if (!json_at(callback, "secret"))
        return;
    printf("Its secret is not shown again: %s\n",
           bytes_show(bytes_of_text(text_at(callback, "secret"))).text);
    if (until_ms)
        printf("The old secret signs posts too, until %s\n", instant_show(until_ms).text);
}

static enum due_status copy_to_others(struct invocation *invocation, const char *definition,
                                      struct due_error *error)
{
    for (size_t i = 1; i < invocation->masters.count; i++) {
        json_t *answer;
        if (send_change(invocation, &invocation->masters.items[i], "copy",
                        (struct field){BYTES("definition"), bytes_of_text(definition)}, &answer,
                        error) != DUE_OK) {
            fail_hint(error, "it is done in some broker groups; \"duectl callback set NAME\" with "
                             "no options does the rest");
            return error->status = DUE_UNCERTAIN;
        }
        json_decref(answer);
    }
    return DUE_OK;
}

/* The first broker group makes the change, and the others get a copy, so all have the same secret.
 * Takes `keys`. */
static enum due_status change(struct invocation *invocation, const char *mode, json_t *keys,
                              const char *done, struct due_error *error)
{
    enum due_status status = add_options(invocation, keys, error);
    struct buffer text = {0};
    json_t *answer = NULL;
    json_append_line(&text, keys);
    if (status == DUE_OK)
        status = invocation_find_masters(invocation, error);
    if (status == DUE_OK)
        status = send_change(invocation, invocation->masters.items, mode,
                             (struct field){BYTES("keys"), buffer_bytes(&text)}, &answer, error);
    if (status == DUE_OK) {
        print_change(invocation, json_at(answer, "callback"), done);
        status = copy_to_others(invocation, text_at(answer, "definition"), error);
    }
    json_decref(answer);
    buffer_deinit(&text);
    return status;
}

enum due_status run_callback_create(struct invocation *invocation, struct due_error *error)
{
    if (!invocation_option(invocation, OPTION_TOPIC) || !invocation_option(invocation, OPTION_URL))
        return fail(error, DUE_INVALID, "a callback needs --topic and --url");
    return change(invocation, "put", json_object(), "Defined", error);
}

enum due_status run_callback_set(struct invocation *invocation, struct due_error *error)
{
    return change(invocation, "patch", json_object(), "Changed", error);
}

enum due_status run_callback_pause(struct invocation *invocation, struct due_error *error)
{
    return change(invocation, "patch", json_pack("{sb}", "paused", true), "Paused", error);
}

enum due_status run_callback_resume(struct invocation *invocation, struct due_error *error)
{
    return change(invocation, "patch", json_pack("{sb}", "paused", false), "Resumed", error);
}

enum due_status run_callback_rotate(struct invocation *invocation, struct due_error *error)
{
    return change(invocation, "rotate", json_object(), "Changed the secret of", error);
}

enum due_status run_callback_delete(struct invocation *invocation, struct due_error *error)
{
    const char *name = invocation->arguments[0];
    const struct field field = {BYTES("group"), bytes_of_text(name)};
    json_t *callback;
    DUE_TRY(fetch_one(invocation, &callback, error));
    json_decref(callback);
    DUE_TRY(admin_change(invocation, REQUEST_DUE_CALLBACK_DELETE, &field, 1, error));
    if (invocation->json)
        json_print(json_pack("{s:s, s:b}", "name", name, "deleted", true));
    else
        printf("Deleted callback %s\n", name);
    return DUE_OK;
}
