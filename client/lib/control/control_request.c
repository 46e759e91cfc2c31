#include "client/lib/control/control_request.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/fallible.h"
#include "client/lib/arguments.h"
#include "proto/model/properties.h"
#include "proto/remoting/codes.h"

enum {
    RETRY_PAUSE_MS = 50
};

/* ---- Fields ---- */

void control_add_text(struct control_request *request, const char *name, const char *text)
{
    ASSERT(request->count < CONTROL_FIELDS_MAX);
    if (text)
        request->fields[request->count++] =
            (struct field){bytes_of_text(name), bytes_of_text(text)};
}

void control_add_number(struct control_request *request, const char *name, uint64_t number,
                        const char *none)
{
    struct units_text *digits = &request->numbers[request->count];
    (void)snprintf(digits->text, sizeof(digits->text), "%" PRIu64, number);
    if (number)
        control_add_text(request, name, number == DUE_NONE ? none : digits->text);
}

void control_add_duration(struct control_request *request, const char *name, uint64_t duration_ms)
{
    struct units_text *shown = &request->numbers[request->count];
    *shown = units_show_duration(duration_ms);
    if (duration_ms)
        control_add_text(request, name, duration_ms == DUE_NONE ? "none" : shown->text);
}

enum due_status control_add_name(struct control_request *request, const char *kind,
                                 const char *text, struct due_error *error)
{
    bool is_topic = strcmp(kind, "topic") == 0;
    DUE_TRY(arguments_check_name(kind, text, is_topic ? TOPIC_BYTES_MAX : GROUP_BYTES_MAX, error));
    control_add_text(request, kind, text);
    return DUE_OK;
}

/* ---- To a key's owner ---- */

static enum due_status encode_field(struct buffer *out, struct field field, struct due_error *error)
{
    if (!field.value.size || field.value.size > PROPERTIES_BYTES_MAX ||
        !properties_can_hold(field.value))
        return fail(error, DUE_INVALID, "%.*s is empty, too long, or holds a byte 1 or 2",
                    BYTES_ARG(field.name));
    if (!buffer_try_reserve(out, field.name.size + field.value.size + 2))
        return fail_memory(error);
    properties_append(out, field.name, field.value);
    return DUE_OK;
}

enum due_status control_call_owner(struct due_producer *producer, const char *topic,
                                   const char *key, const struct control_request *request,
                                   struct response_copy *answer, struct due_receipt *receipt,
                                   struct due_error *error)
{
    DUE_TRY(arguments_check_name("topic", topic, TOPIC_BYTES_MAX, error));
    DUE_TRY(arguments_check_key(key, error));
    struct buffer fields = {0};
    enum due_status status =
        encode_field(&fields, (struct field){BYTES("key"), bytes_of_text(key)}, error);
    for (size_t i = 0; i < request->count && status == DUE_OK; i++)
        status = encode_field(&fields, request->fields[i], error);
    struct produce_request packed = {
        .code = request->code,
        .route_key = route_key_at_key(bytes_of_text(key)),
        .requirement = {SERVER_DUEMQ, "a timer's key"},
        .not_pending_code = RESPONSE_ILLEGAL_OPERATION,
        .properties = buffer_bytes(&fields),
        .read_into = answer ? &answer->body : NULL,
    };
    if (status == DUE_OK)
        status = producer_send_sync(producer, bytes_of_text(topic), packed, receipt, error);
    buffer_deinit(&fields);
    return status;
}

/* ---- To each broker group ---- */

enum due_status control_find_masters(struct due_client *client, struct masters **masters,
                                     struct due_error *error)
{
    *masters = NULL;
    DUE_TRY(loop_check_may_wait(client->loop, error));
    *masters = TRY_NEW(struct masters);
    return *masters ? masters_find(*masters, client, error) : fail_memory(error);
}

enum due_status control_call(struct masters *masters, struct masters_group *group,
                             const struct control_request *request, struct response_copy *answer,
                             struct due_error *error)
{
    struct masters_request sent = {request->code, request->fields, request->count,
                                   request->is_change};
    return masters_call(masters, group, sent, answer, error);
}

static enum due_status fail_in_part(struct due_error *error)
{
    error->status = DUE_UNCERTAIN;
    return fail_because(error, error, "it is done in only some of the broker groups");
}

static enum due_status step_through(struct masters *masters, bool is_change, control_step *step,
                                    void *context, struct due_error *error)
{
    bool has_succeeded = false;
    ARRAY_EACH (group, masters) {
        enum due_status status = step(context, masters, group, error);
        has_succeeded |= status == DUE_OK;
        if (status == DUE_OK || status == DUE_NOT_FOUND)
            continue;
        return is_change && has_succeeded ? fail_in_part(error) : status;
    }
    return has_succeeded ? DUE_OK : DUE_NOT_FOUND;
}

enum due_status control_each_group(struct due_client *client, bool is_change, control_step *step,
                                   void *context, struct due_error *error)
{
    ARGUMENTS_NEED(client, error);
    struct due_error cause;
    struct masters *masters;
    enum due_status status = control_find_masters(client, &masters, &cause);
    if (status == DUE_OK)
        status = step_through(masters, is_change, step, context, &cause);
    free(masters);
    return status == DUE_OK ? DUE_OK : fail_as(error, &cause);
}

struct broadcast {
    const struct control_request *request;
    bool is_done[ROUTE_BROKERS_MAX]; /* by the group's place in the list of masters */
    bool is_lacking;
};

static enum due_status call_group(void *context, struct masters *masters,
                                  struct masters_group *group, struct due_error *error)
{
    struct broadcast *broadcast = context;
    bool *is_done = &broadcast->is_done[group - masters->items];
    enum due_status status =
        *is_done ? DUE_OK : control_call(masters, group, broadcast->request, NULL, error);
    *is_done = status == DUE_OK;
    broadcast->is_lacking |= status == DUE_NOT_FOUND;
    return status;
}

/* News of a new topic takes a moment to reach every broker group. */
static enum due_status call_until_known(struct masters *masters, struct broadcast *broadcast,
                                        struct due_error *error)
{
    bool is_change = broadcast->request->is_change;
    uint64_t deadline_ms = loop_now_ms() + masters->client->timeout_ms;
    do {
        broadcast->is_lacking = false;
        DUE_TRY(step_through(masters, is_change, call_group, broadcast, error));
        if (!broadcast->is_lacking || !is_change)
            return DUE_OK;
        usleep(RETRY_PAUSE_MS * 1000);
    } while (loop_now_ms() < deadline_ms);
    return fail_in_part(error);
}

enum due_status control_call_all(struct due_client *client, const struct control_request *request,
                                 struct due_error *error)
{
    ARGUMENTS_NEED(client, error);
    struct due_error cause;
    struct masters *masters;
    enum due_status status = control_find_masters(client, &masters, &cause);
    if (status == DUE_OK)
        status = call_until_known(masters, &(struct broadcast){.request = request}, &cause);
    free(masters);
    return status == DUE_OK ? DUE_OK : fail_as(error, &cause);
}

/* ---- Answers ---- */

enum due_status control_answer_parse(struct control_answer *answer, struct due_error *error)
{
    json_document_deinit(&answer->document);
    answer->root = (struct json_value){0};
    if (!json_document_init(&answer->document, buffer_bytes(&answer->response.body), &answer->root))
        return fail_memory(error);
    return answer->root.document ? DUE_OK
                                 : fail(error, DUE_DAMAGED, "the broker's answer is not JSON");
}

enum due_status control_answer_parse_after_change(struct control_answer *answer,
                                                  struct due_error *error)
{
    if (control_answer_parse(answer, error) == DUE_OK)
        return DUE_OK;
    error->status = DUE_UNCERTAIN;
    return fail_because(error, error, "the broker's answer cannot be read");
}

void control_answer_deinit(struct control_answer *answer)
{
    json_document_deinit(&answer->document);
    response_copy_deinit(&answer->response);
}

uint64_t control_number(struct json_value value)
{
    int64_t number;
    return bytes_to_i64(json_value_text(value), &number) && number > 0 ? (uint64_t)number : 0;
}
