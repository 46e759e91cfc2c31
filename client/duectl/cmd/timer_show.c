/* timer_show.c: duectl timer show and history, which ask a timer's own broker group. */
#include "client/duectl/commands.h"
#include "client/duectl/output/instant.h"
#include "client/duectl/output/table.h"
#include "client/duectl/output/text.h"
#include "client/duectl/timers/timer_choice.h"
#include "client/duectl/timers/timer_json.h"
#include "client/lib/consume/inflate.h"
#include "proto/model/placement.h"

const struct argp_option timer_show_options[] = {TIMER_CHOICE_OPTIONS, {0}};
const struct argp_option timer_history_options[] = {
    {"key", OPTION_KEY, "KEY", 0, "The key, in TOPIC", 0}, {0}};

static const struct column lines[] = {
    {"Topic", "topic", CELL_TEXT},
    {"Queue", "queue", CELL_COUNT},
    {"Key", "key", CELL_TEXT},
    {"Due", "due", CELL_TEXT},
    {"In", "inMs", CELL_DURATION},
    {"Repeat", "repeat", CELL_TEXT},
    {"Then", "then", CELL_TEXT},
    {"Expire", "expire", CELL_TEXT},
    {"Id", "id", CELL_TEXT},
    {"Tag", "tag", CELL_TEXT},
    {"Keys", "keys", CELL_TEXT},
    {"Handle", "recallHandle", CELL_TEXT},
    {0},
};

static void print_lines(json_t *object, struct bytes body)
{
    table_print_one(lines, object);
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(object, "properties"), name, value) {
        printf("        ");
        text_print(stdout, bytes_of_text(name));
        putchar('=');
        text_print(stdout, bytes_of(json_string_value(value), json_string_length(value)));
        putchar('\n');
    }
    printf("Body    ");
    text_print(stdout, body);
    putchar('\n');
}

/* With the body as a consumer would get it. */
static enum due_status print_timer(struct bytes encoded, bool json, struct due_error *error)
{
    struct listed_timer timer;
    if (!listed_timer_decode(&encoded, &timer))
        return fail(error, DUE_DAMAGED, "the broker's answer is not a timer");
    const struct message *message = &timer.delivery.message;
    struct bytes body = message->body;
    struct buffer inflated = {0};
    if (message->system_flag & MESSAGE_COMPRESSED) {
        if (inflate_body(&inflated, body, message->system_flag, error) == DUE_OK)
            body = buffer_bytes(&inflated);
        else
            text_print_error("warning:", error);
    }

    json_t *object = timer_json_describe(&timer);
    timer_json_add_handle(object, &timer);
    if (json) {
        json_set_body(object, body);
        json_print(json_incref(object));
    } else {
        timer_json_add_summary(object, &timer);
        print_lines(object, body);
    }
    json_decref(object);
    buffer_deinit(&inflated);
    return DUE_OK;
}

/* A broker that sends no reason gives RESPONSE_ILLEGAL_OPERATION only if the timer or its topic
 * does not exist. The timer is not pending in either case. */
static enum due_status fetch(struct masters *masters, struct masters_group *group,
                             struct masters_request request, struct response_copy *answer,
                             struct due_error *error)
{
    enum due_status status = masters_call(masters, group, request, answer, error);
    if (status == DUE_INVALID && error->response_code == RESPONSE_ILLEGAL_OPERATION &&
        !answer->refusal.has_reason)
        status = error->status = DUE_NOT_PENDING;
    return status;
}

static enum due_status fetch_by_handle(struct masters *masters, const struct timer_choice *choice,
                                       struct response_copy *answer, struct due_error *error)
{
    const struct field fields[] = {{BYTES("topic"), bytes_of_text(choice->topic)},
                                   {BYTES("recallHandle"), bytes_of_text(choice->handle)}};
    struct masters_request request = {REQUEST_DUE_TIMER_SHOW, fields, COUNT_OF(fields), false};
    ARRAY_EACH (group, masters)
        if (placement_hash(bytes_of_text(group->name)) == choice->location.route_key.hash)
            return fetch(masters, group, request, answer, error);
    /* Its group has been drained, and any other knows where to ask. */
    return fetch(masters, masters->items, request, answer, error);
}

/* The broker group with the highest placement_claim on `key` that is at most `*claim`, or NULL.
 * Sets `*claim` to that group's. */
static struct masters_group *next_claimant(struct masters *masters, const char *key,
                                           uint64_t *claim)
{
    struct masters_group *next = NULL;
    uint64_t ceiling = *claim;
    *claim = 0;
    ARRAY_EACH (group, masters) {
        uint64_t own = placement_claim(placement_hash(bytes_of_text(key)),
                                       placement_hash(bytes_of_text(group->name)));
        if (own <= ceiling && own > *claim) {
            *claim = own;
            next = group;
        }
    }
    return next;
}

/* Only the key's owner shows the timer or says "not pending", so other answers are passed over. */
static enum due_status fetch_by_key(struct masters *masters, int32_t code,
                                    const struct timer_choice *choice, struct response_copy *answer,
                                    struct due_error *error)
{
    const struct field fields[] = {{BYTES("topic"), bytes_of_text(choice->topic)},
                                   {BYTES("key"), bytes_of_text(choice->key)}};
    struct masters_request request = {code, fields, COUNT_OF(fields), false};
    struct due_error unavailable = {0};
    bool has_topic = false;
    uint64_t claim = UINT64_MAX;
    for (struct masters_group *group; (group = next_claimant(masters, choice->key, &claim));
         claim--) {
        enum due_status status = fetch(masters, group, request, answer, error);
        if (status == DUE_UNAVAILABLE && answer->refusal.reason == REASON_WRONG_GROUP)
            has_topic = true;
        else if (status == DUE_UNAVAILABLE)
            unavailable = *error;
        else if (status != DUE_NOT_FOUND)
            return status;
    }
    DUE_TRY(fail_as(error, &unavailable));
    return has_topic ? fail(error, DUE_NOT_PENDING,
                            "not pending: its broker group does not have the topic yet")
                     : DUE_NOT_FOUND;
}

enum due_status run_timer_show(struct invocation *invocation, struct due_error *error)
{
    struct timer_choice choice;
    DUE_TRY(timer_choice_read(invocation, &choice, error));
    DUE_TRY(invocation_find_masters(invocation, error));
    struct response_copy answer = {0};
    struct masters *masters = &invocation->masters;
    if ((choice.key ? fetch_by_key(masters, REQUEST_DUE_TIMER_SHOW, &choice, &answer, error)
                    : fetch_by_handle(masters, &choice, &answer, error)) != DUE_OK)
        return fail_because(error, error, "cannot show a timer in \"%s\"", choice.topic);
    enum due_status status = print_timer(buffer_bytes(&answer.body), invocation->json, error);
    response_copy_deinit(&answer);
    return status;
}

/* ---- history ---- */

static const struct column event_columns[] = {
    {"AT", "at", CELL_TEXT},         {"EVENT", "event", CELL_TEXT},
    {"DUE", "due", CELL_TEXT},       {"ID", "id", CELL_TEXT},
    {"USER", "user", CELL_TEXT},     {"GROUP", "group", CELL_TEXT},
    {"REASON", "reason", CELL_TEXT}, {0},
};

static const struct column group_columns[] = {
    {"GROUP", "group", CELL_TEXT}, {"LAST FIRING", "state", CELL_TEXT}, {0}};

static void add_time(json_t *event, const char *name, const char *name_ms)
{
    if (json_object_get(event, name_ms))
        json_object_set_new(event, name,
                            json_string(instant_show(json_count_at(event, name_ms)).text));
}

static void print_history(json_t *history, bool json)
{
    json_t *events = json_object_get(history, "events");
    json_t *groups = json_object_get(history, "groups");
    size_t index;
    json_t *event;
    json_array_foreach (events, index, event) {
        add_time(event, "at", "atMs");
        add_time(event, "due", "dueMs");
    }
    if (json) {
        json_print(json_incref(history));
        return;
    }
    if (json_array_size(events))
        table_print(event_columns, events);
    else
        puts("Nothing has happened to that key within the retention time.");
    if (json_array_size(groups)) {
        putchar('\n');
        table_print(group_columns, groups);
    }
}

enum due_status run_timer_history(struct invocation *invocation, struct due_error *error)
{
    struct timer_choice choice;
    if (!invocation_option(invocation, OPTION_KEY))
        return fail(error, DUE_INVALID, "give --key");
    DUE_TRY(timer_choice_read(invocation, &choice, error));
    DUE_TRY(invocation_find_masters(invocation, error));
    struct response_copy answer = {0};
    enum due_status status =
        fetch_by_key(&invocation->masters, REQUEST_DUE_TIMER_HISTORY, &choice, &answer, error);
    json_t *history =
        json_loadb((const char *)answer.body.data, answer.body.size, JSON_ALLOW_NUL, NULL);
    if (status != DUE_OK)
        status =
            fail_because(error, error, "cannot show the history of a key in \"%s\"", choice.topic);
    else if (!json_is_array(json_object_get(history, "events")))
        status = fail(error, DUE_DAMAGED, "the broker's answer is not a history");
    else
        print_history(history, invocation->json);
    json_decref(history);
    response_copy_deinit(&answer);
    return status;
}
