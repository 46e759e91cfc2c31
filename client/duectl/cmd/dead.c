/* dead.c: duectl dead list, resend and discard. All three go through a group's dead letters page by
 * page, oldest first, and leave out those that arrive meanwhile: a resent one may die again. */
#include <inttypes.h>

#include "client/duectl/commands.h"
#include "client/duectl/output/delivery_json.h"
#include "client/duectl/output/instant.h"
#include "client/duectl/output/text.h"
#include "client/duectl/rpc/collection.h"
#include "client/lib/consume/fetched_message.h"
#include "proto/model/properties.h"
#include "proto/remoting/codes.h"

enum {
    OPTION_LIMIT = OPTION_LONG_FIRST,
    OPTION_KEY,
    OPTION_ID,
    LISTED_DEFAULT = 100,
    PAGE_MESSAGES_MAX = 1000,
    CHOSEN_PAGE_MAX = 200, /* the offsets that one request may choose */
};

/* clang-format off */
#define CHOICE_OPTIONS                                                                             \
    {"key", OPTION_KEY, "KEY", 0, "Only those with this key; may be repeated", 0},                 \
    {"id", OPTION_ID, "ID", 0, "Only those with this id; may be repeated", 0}
/* clang-format on */

const struct argp_option dead_list_options[] = {
    {"limit", OPTION_LIMIT, "N", 0, "List at most this many (default: 100)", 0},
    CHOICE_OPTIONS,
    {0},
};

const struct argp_option dead_settle_options[] = {
    {"limit", OPTION_LIMIT, "N", 0, "Only the first N that \"dead list\" shows (default: all)", 0},
    CHOICE_OPTIONS,
    {0},
};

#define ROW_FORMAT "%-19.19s  %-12s  %-16s  %-32s  %8s  %-24s  "

enum action {
    LIST,
    RESEND,
    DISCARD
};

struct dead_scan {
    struct invocation *invocation;
    enum action action;
    uint64_t limit;
    uint64_t count;
    uint64_t waiting;    /* at the start */
    size_t choice_count; /* of --key and --id */

    /* The queue that is being read. */
    struct masters_group *broker;
    uint64_t queue;
    uint64_t queue_count;
    uint64_t offset; /* NEVER before the first page */
    uint64_t end_offset;
};

static struct bytes property_of(const struct delivery *letter, const char *name)
{
    return properties_find(letter->message.properties, bytes_of_text(name));
}

static bool has_key(const struct delivery *letter, struct bytes key)
{
    for (struct bytes keys = property_of(letter, PROPERTY_KEYS); keys.size;)
        if (bytes_equal(bytes_split(&keys, ' '), key))
            return true;
    return bytes_equal(property_of(letter, PROPERTY_DUE_FIRED_KEY), key);
}

static bool is_chosen(const struct dead_scan *scan, const struct delivery *letter)
{
    const struct invocation *invocation = scan->invocation;
    for (size_t i = 0; i < invocation->option_count; i++) {
        struct bytes value = bytes_of_text(invocation->options[i].value);
        int key = invocation->options[i].key;
        if ((key == OPTION_KEY && has_key(letter, value)) ||
            (key == OPTION_ID && bytes_equal(property_of(letter, PROPERTY_UNIQUE_KEY), value)))
            return true;
    }
    return scan->choice_count == 0;
}

static void print_cell(struct bytes text, size_t width)
{
    struct buffer cell = {0};
    size_t used = text_append(&cell, text.size ? text : BYTES("-"));
    printf("%.*s%*s", BYTES_ARG(buffer_bytes(&cell)), (int)minus_u64(width, used) + 2, "");
    buffer_deinit(&cell);
}

static void print_row(const struct due_delivery *dead, const struct delivery *record, bool is_first)
{
    if (is_first)
        printf(ROW_FORMAT "BODY\n", "DIED", "TOPIC", "KEY", "ID", "ATTEMPTS", "REASON");
    struct bytes key = property_of(record, PROPERTY_DUE_FIRED_KEY);
    printf("%-19.19s  ", instant_show(dead->stored_ms).text);
    print_cell(bytes_of_text(dead->topic), 12);
    print_cell(key.size ? key : property_of(record, PROPERTY_KEYS), 16);
    print_cell(property_of(record, PROPERTY_UNIQUE_KEY), 32);
    printf("%8u  ", record->message.reconsume_times);
    print_cell(property_of(record, PROPERTY_FAILURE), 24);
    text_print(stdout, bytes_of(dead->body, dead->body_size));
    putchar('\n');
}

static json_t *describe(const struct due_delivery *dead, const struct delivery *record)
{
    struct bytes reason = property_of(record, PROPERTY_FAILURE);
    json_t *object = delivery_json_describe(dead, instant_now_ms());
    json_object_set_new(object, "attempts", json_integer(record->message.reconsume_times));
    json_object_set_new(object, "reason", reason.size ? json_of_bytes(reason) : json_null());
    return object;
}

static void print_dead_letter(const struct dead_scan *scan, const struct delivery *record)
{
    struct fetched_message *dead = fetched_message_create(record, scan->broker->name, true);
    ASSERT(dead); /* duectl may stop when memory runs out */
    struct due_error error;
    if (fetched_message_inflate(dead, &error) != DUE_OK)
        text_print_error("warning:", &error);
    if (scan->invocation->json)
        json_print(describe(&dead->delivery, record));
    else
        print_row(&dead->delivery, record, scan->count == 0);
    fetched_message_destroy(dead);
}

/* `answer` may be NULL. `extras` has two fields, and one without a name is left out. */
static enum due_status call_broker(struct dead_scan *scan, int32_t code, const struct field *extras,
                                   struct response_copy *answer, struct due_error *error)
{
    struct digits digits;
    const struct field fields[] = {
        {BYTES("group"), bytes_of_text(scan->invocation->arguments[0])},
        {BYTES("queue"), digits_of(&digits, scan->queue)},
        extras[0],
        extras[1],
    };
    /* Resending or discarding is idempotent, so it may be repeated after DUE_UNCERTAIN. */
    struct masters_request request = {code, fields, COUNT_OF(fields) - !extras[1].name.size, false};
    return masters_call(&scan->invocation->masters, scan->broker, request, answer, error);
}

static enum due_status fetch_page(struct dead_scan *scan, struct response_copy *page,
                                  struct due_error *error)
{
    uint64_t wanted = scan->choice_count
                          ? (scan->action == LIST ? PAGE_MESSAGES_MAX : CHOSEN_PAGE_MAX)
                          : min_u64(scan->limit - scan->count, PAGE_MESSAGES_MAX);
    struct digits digits[2];
    struct field extras[2] = {{BYTES("limit"), digits_of(&digits[0], wanted)}};
    if (scan->offset != NEVER)
        extras[1] = (struct field){BYTES("fromOffset"), digits_of(&digits[1], scan->offset)};
    return call_broker(scan, REQUEST_DUE_DEAD_LETTERS, extras, page, error);
}

/* Resends or discards the letters at `offsets` if there is a choice, and else all before `until`.
 */
static enum due_status settle(struct dead_scan *scan, struct bytes offsets, uint64_t until,
                              struct due_error *error)
{
    struct digits digits;
    struct field extras[2] = {
        {BYTES("discard"), scan->action == DISCARD ? BYTES("true") : BYTES("false")},
        {BYTES("offsets"), offsets}};
    if (!scan->choice_count)
        extras[1] = (struct field){BYTES("untilOffset"), digits_of(&digits, until)};
    return call_broker(scan, scan->choice_count ? REQUEST_DUE_RESEND_CHOSEN : REQUEST_DUE_RESEND,
                       extras, NULL, error);
}

/* Release 0.1.0 gives no cursor. Its queue ends at the first empty page. */
static void take_cursor(struct dead_scan *scan, const struct response_copy *page)
{
    struct bytes rest = buffer_bytes(&page->cursor);
    int64_t numbers[3];
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        if (!bytes_to_i64(bytes_split(&rest, ' '), &numbers[i])) {
            scan->end_offset = page->body.size ? scan->end_offset : 0;
            return;
        }
    }
    scan->offset = (uint64_t)numbers[0];
    scan->end_offset = min_u64(scan->end_offset, (uint64_t)numbers[1]);
    scan->queue_count = (uint64_t)numbers[2];
}

static enum due_status take_page(struct dead_scan *scan, struct due_error *error)
{
    struct response_copy page = {0};
    struct buffer offsets = {0};
    uint64_t until = 0;
    DUE_TRY(fetch_page(scan, &page, error));
    struct bytes rest = buffer_bytes(&page.body);
    for (struct delivery record; delivery_decode(&rest, &record);) {
        scan->offset = record.offset + 1;
        if (scan->count == scan->limit || record.offset >= scan->end_offset ||
            !is_chosen(scan, &record))
            continue;
        if (scan->action == LIST)
            print_dead_letter(scan, &record);
        buffer_printf(&offsets, "%s%" PRIu64, offsets.size ? "," : "", record.offset);
        until = record.offset + 1;
        scan->count++;
    }
    take_cursor(scan, &page);

    enum due_status status = DUE_OK;
    if (rest.size)
        status = fail(error, DUE_DAMAGED, "the broker's list of dead letters is malformed");
    else if (scan->action != LIST && until)
        status = settle(scan, buffer_bytes(&offsets), until, error);
    buffer_deinit(&offsets);
    response_copy_deinit(&page);
    return status;
}

static enum due_status take_broker(struct dead_scan *scan, struct due_error *error)
{
    scan->queue_count = 1;
    for (scan->queue = 0; scan->queue < scan->queue_count; scan->queue++) {
        scan->offset = scan->end_offset = NEVER;
        for (bool more = true; more && scan->count < scan->limit;
             more = scan->offset < scan->end_offset) {
            enum due_status status = take_page(scan, error);
            if (status != DUE_OK) /* a broker group need not know the consumer group */
                return status == DUE_NOT_FOUND ? DUE_OK : status;
        }
    }
    return DUE_OK;
}

static void report(const struct dead_scan *scan)
{
    uint64_t waiting = scan->choice_count ? scan->count : scan->waiting;
    bool resent = scan->action == RESEND;
    if (scan->action != LIST && scan->invocation->json)
        json_print(json_pack("{s:I}", resent ? "resent" : "discarded", (json_int_t)scan->count));
    else if (scan->action != LIST)
        printf("%s %" PRIu64 " dead letter%s\n", resent ? "Resent" : "Discarded", scan->count,
               text_plural(scan->count));
    else if (!scan->invocation->json && waiting == 0)
        printf("There are no %sdead letters.\n", scan->choice_count ? "such " : "");
    else if (!scan->invocation->json && waiting > scan->count)
        printf("And %" PRIu64 " more; --limit shows them.\n", waiting - scan->count);
    else if (!scan->invocation->json && scan->count == scan->limit && scan->count < scan->waiting)
        printf("There may be more; --limit shows them.\n");
}

static enum due_status run(struct invocation *invocation, enum action action,
                           struct due_error *error)
{
    struct dead_scan scan = {.invocation = invocation,
                             .action = action,
                             .limit = action == LIST ? LISTED_DEFAULT : UINT64_MAX};
    json_t *group;
    DUE_TRY(invocation_number(invocation, OPTION_LIMIT, INT64_MAX, &scan.limit, error));
    for (size_t i = 0; i < invocation->option_count; i++) {
        struct given_option option = invocation->options[i];
        if (option.key != OPTION_KEY && option.key != OPTION_ID)
            continue;
        if (!option.value[0])
            return fail(error, DUE_INVALID, "--%s is empty",
                        option.key == OPTION_ID ? "id" : "key");
        scan.choice_count++;
    }
    DUE_TRY(collection_fetch_one(invocation, &group_collection, invocation->arguments[0], &group,
                                 error));
    scan.waiting = json_count_at(group, "deadLetters");
    scan.limit = min_u64(scan.limit, scan.waiting);
    json_decref(group);
    ARRAY_EACH (broker, &invocation->masters) {
        scan.broker = broker;
        DUE_TRY(take_broker(&scan, error));
    }
    report(&scan);
    return DUE_OK;
}

enum due_status run_dead_list(struct invocation *invocation, struct due_error *error)
{
    return run(invocation, LIST, error);
}

enum due_status run_dead_resend(struct invocation *invocation, struct due_error *error)
{
    return run(invocation, RESEND, error);
}

enum due_status run_dead_discard(struct invocation *invocation, struct due_error *error)
{
    return run(invocation, DISCARD, error);
}
