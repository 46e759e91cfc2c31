#include "client/lib/produce/produce_request.h"

#include <inttypes.h>

#include "base/fallible.h"
#include "base/pack.h"
#include "base/units.h"
#include "client/lib/arguments.h"
#include "client/lib/utf8.h"
#include "proto/model/message.h"
#include "proto/model/properties.h"
#include "proto/remoting/codes.h"

_Static_assert((int)DUE_BODY_BYTES_MAX == BODY_BYTES_MAX, "the header repeats the limit");
_Static_assert((int)DUE_PROPERTIES_BYTES_MAX == PROPERTIES_BYTES_MAX, "and this one");
_Static_assert((int)DUE_KEY_BYTES_MAX == BUSINESS_KEY_BYTES_MAX, "and this one");

enum {
    ID_BYTES_MAX = sizeof((struct due_receipt){0}.id) - 1,
    /* Kept free for the properties that need no check: a new id and a time. */
    SPARE_BYTES = 192,
    BATCH_ENTRY_HEAD_BYTES = 22,
};

static enum due_status add_property(struct buffer *out, const char *name, const char *value,
                                    struct due_error *error)
{
    if (!name || !name[0] || !value)
        return fail(error, DUE_INVALID, "a property has no name, or its value is NULL");
    struct property property = {bytes_of_text(name), bytes_of_text(value)};
    if (out->size + property.name.size + property.value.size + 2 > PROPERTIES_BYTES_MAX)
        return fail(error, DUE_INVALID, "with \"%s\" the properties are over the limit of %d bytes",
                    bytes_show(property.name).text, PROPERTIES_BYTES_MAX);
    if (!properties_can_hold(property.name) || !properties_can_hold(property.value) ||
        !utf8_valid(property.name) || !utf8_valid(property.value))
        return fail(error, DUE_INVALID, "the property \"%s\" is not UTF-8, or holds a byte 1 or 2",
                    bytes_show(property.name).text);
    if (!buffer_try_reserve(out, property.name.size + property.value.size + 2 + SPARE_BYTES))
        return fail_memory(error);
    if (property.value.size)
        properties_append(out, property.name, property.value);
    return DUE_OK;
}

static enum due_status add_id(struct buffer *out, struct due_client *client, const char *id,
                              struct due_error *error)
{
    if (id && (!id[0] || strlen(id) > ID_BYTES_MAX))
        return fail(error, DUE_INVALID, "a message id must have 1 to %d bytes", ID_BYTES_MAX);
    if (id)
        return add_property(out, PROPERTY_UNIQUE_KEY, id, error);

    uint8_t digits[32];
    struct buffer made = {.data = digits, .capacity = sizeof(digits)};
    buffer_append_hex(&made, client->random, 16);
    buffer_append_hex(&made, client->next_message++, 16);
    properties_append(out, BYTES(PROPERTY_UNIQUE_KEY), buffer_bytes(&made));
    return DUE_OK;
}

static enum due_status add_time(struct buffer *out, const struct due_message *message,
                                struct due_error *error)
{
    DUE_TRY(arguments_check_time(message->delay_ms, message->due_ms, error));
    if (message->delay_ms)
        properties_append_i64(out, BYTES(PROPERTY_DELAY_MS), (int64_t)message->delay_ms);
    if (message->due_ms)
        properties_append_i64(out, BYTES(PROPERTY_DELIVER_MS), (int64_t)message->due_ms);
    return DUE_OK;
}

static enum due_status add_duration(struct buffer *out, const char *name, uint64_t duration_ms,
                                    struct due_error *error)
{
    return duration_ms ? add_property(out, name, units_show_duration(duration_ms).text, error)
                       : DUE_OK;
}

static enum due_status add_number(struct buffer *out, const char *name, uint64_t number,
                                  struct due_error *error)
{
    char digits[sizeof("18446744073709551615")];
    if (!number)
        return DUE_OK;
    (void)snprintf(digits, sizeof(digits), "%" PRIu64, number);
    return add_property(out, name, digits, error);
}

/* The broker checks which of these fields may be combined. */
static enum due_status add_schedule(struct buffer *out, const struct due_message *message,
                                    struct due_error *error)
{
    if (message->if_pending > DUE_UPDATE)
        return fail(error, DUE_INVALID, "if_pending is not DUE_REPLACE, DUE_KEEP or DUE_UPDATE");
    if (message->missed > DUE_MISSED_ALL)
        return fail(error, DUE_INVALID, "missed is neither DUE_MISSED_ONE nor DUE_MISSED_ALL");
    if (message->key) {
        DUE_TRY(arguments_check_key(message->key, error));
        DUE_TRY(add_property(out, PROPERTY_DUE_KEY, message->key, error));
    }
    if (message->if_pending)
        DUE_TRY(add_property(out, PROPERTY_DUE_IF_PENDING,
                             message->if_pending == DUE_KEEP ? "keep" : "update", error));
    DUE_TRY(add_duration(out, PROPERTY_DUE_EVERY, message->every_ms, error));
    if (message->cron && !message->cron[0])
        return fail(error, DUE_INVALID, "the cron expression is empty");
    if (message->cron)
        DUE_TRY(add_property(out, PROPERTY_DUE_CRON, message->cron, error));
    if (message->zone)
        DUE_TRY(add_property(out, PROPERTY_DUE_ZONE, message->zone, error));
    if (message->missed)
        DUE_TRY(add_property(out, PROPERTY_DUE_MISSED, "all", error));
    DUE_TRY(add_number(out, PROPERTY_DUE_TIMES, message->times, error));
    DUE_TRY(add_number(out, PROPERTY_DUE_START, message->start_ms, error));
    DUE_TRY(add_number(out, PROPERTY_DUE_UNTIL, message->until_ms, error));
    DUE_TRY(add_duration(out, PROPERTY_DUE_EXPIRE, message->expire_ms, error));
    return add_duration(out, PROPERTY_DUE_JITTER, message->jitter_ms, error);
}

/* Whether a field of the message overrides the property `name`. Fields take precedence, so a
 * delivery can be sent again with all its properties, under a new id and a new time. */
static bool is_overruled(const struct due_message *message, const char *name)
{
    static const char *const times[] = {PROPERTY_DELAY_LEVEL, PROPERTY_DELAY_SEC,
                                        PROPERTY_DELAY_MS,    PROPERTY_START_DELIVER,
                                        PROPERTY_DELIVER_MS,  PROPERTY_TIMER_OUT};
    for (size_t i = 0; i < COUNT_OF(times); i++)
        if (strcmp(name, times[i]) == 0)
            return message->delay_ms || message->due_ms;
    return strcmp(name, PROPERTY_UNIQUE_KEY) == 0 ||
           (message->tag && strcmp(name, PROPERTY_TAGS) == 0) ||
           (message->keys && strcmp(name, PROPERTY_KEYS) == 0);
}

/* Checks the message, and leaves just its properties in `out`. */
static enum due_status encode(struct buffer *out, struct due_client *client,
                              const struct due_message *message, struct due_error *error)
{
    if ((message->body_size && !message->body) || (message->property_count && !message->properties))
        return fail(error, DUE_INVALID, "a message's body or properties are NULL but not empty");
    if (message->body_size > BODY_BYTES_MAX)
        return fail(error, DUE_INVALID, "a body of %zu bytes is over the limit of %d",
                    message->body_size, BODY_BYTES_MAX);

    out->size = 0;
    if (!buffer_try_reserve(out, SPARE_BYTES))
        return fail_memory(error);
    DUE_TRY(add_id(out, client, message->id, error));
    DUE_TRY(add_time(out, message, error));
    if (message->tag)
        DUE_TRY(add_property(out, PROPERTY_TAGS, message->tag, error));
    if (message->keys)
        DUE_TRY(add_property(out, PROPERTY_KEYS, message->keys, error));
    for (size_t i = 0; i < message->property_count; i++) {
        const struct due_property *property = &message->properties[i];
        if (!property->name || !is_overruled(message, property->name))
            DUE_TRY(add_property(out, property->name, property->value, error));
    }
    return add_schedule(out, message, error); /* last, since the last of a name wins */
}

/* Whether the cancel holds only its id and its key, as due_cancel's does. A broker cannot find such
 * a message invalid, so RESPONSE_ILLEGAL_MESSAGE can only mean that there was nothing to cancel. */
static bool is_bare_cancel(const struct produce_request *request)
{
    size_t count = 0;
    struct bytes rest = request->properties;
    for (struct property property; properties_next(&rest, &property);)
        count++;
    return count == 2 && request->body.size == 0;
}

enum due_status produce_request_pack(struct produce_request *request, struct buffer *space,
                                     struct due_client *client, const struct due_message *message,
                                     struct due_error *error)
{
    ARGUMENTS_NEED(message, error);
    struct due_message known;
    DUE_TRY(ARGUMENTS_READ(due_message, &known, message, error));
    DUE_TRY(encode(space, client, &known, error));
    *request = (struct produce_request){
        .code = REQUEST_SEND_V2,
        .properties = buffer_bytes(space),
        .body = bytes_of(known.body, known.body_size),
    };
    if (known.key || known.property_count) {
        /* The key decides the route also if it was given as a property. */
        struct bytes key = properties_find(request->properties, BYTES(PROPERTY_DUE_CANCEL));
        request->is_cancel = key.size > 0;
        if (request->is_cancel && is_bare_cancel(request))
            request->not_pending_code = RESPONSE_ILLEGAL_MESSAGE;
        if (!request->is_cancel)
            key = properties_find(request->properties, BYTES(PROPERTY_DUE_KEY));
        if (key.size)
            request->route_key = route_key_at_key(key);
    }
    if (known.order_key)
        route_key_at_order_key(&request->route_key, bytes_of_text(known.order_key));
    return DUE_OK;
}

enum due_status produce_request_add_resend_id(struct produce_request *request, struct buffer *space,
                                              struct bytes properties, struct due_error *error)
{
    if (space->size + properties.size > SENT_PROPERTIES_BYTES_MAX)
        return DUE_OK;
    if (!buffer_try_append(space, properties))
        return fail_memory(error);
    request->properties = buffer_bytes(space);
    request->resend_id_bytes = properties.size;
    return DUE_OK;
}

enum due_status produce_request_pack_send(struct produce_request *request, struct buffer *space,
                                          struct due_client *client,
                                          const struct due_message *message,
                                          struct due_error *error)
{
    DUE_TRY(produce_request_pack(request, space, client, message, error));
    if (request->route_key.kind != ROUTE_KEY_KEY || request->is_cancel ||
        properties_find(request->properties, BYTES(PROPERTY_DUE_ID)).size)
        return DUE_OK;
    uint8_t text[sizeof(PROPERTY_DUE_ID) + ID_BYTES_MAX + 1];
    struct buffer id = BUFFER_OVER(text);
    properties_append(&id, BYTES(PROPERTY_DUE_ID),
                      properties_find(request->properties, BYTES(PROPERTY_UNIQUE_KEY)));
    return produce_request_add_resend_id(request, space, buffer_bytes(&id), error);
}

static enum due_status add_entry(struct buffer *out, const struct produce_request *entry,
                                 const struct produce_request *first, struct due_error *error)
{
    if (!route_key_equal(entry->route_key, first->route_key))
        return fail(error, DUE_INVALID, "its key or order_key is not that of the first");
    if (!buffer_try_reserve(out,
                            BATCH_ENTRY_HEAD_BYTES + entry->properties.size + entry->body.size))
        return fail_memory(error);
    batch_entry_encode(out,
                       &(struct message){.properties = entry->properties, .body = entry->body});
    if (out->size > BODY_BYTES_MAX)
        return fail(error, DUE_INVALID, "it takes the batch over the limit of %d bytes",
                    BODY_BYTES_MAX);
    return DUE_OK;
}

enum due_status produce_request_pack_batch(struct produce_request *request, struct buffer *space,
                                           struct due_client *client,
                                           const struct due_message *messages, size_t count,
                                           struct due_error *error)
{
    ARGUMENTS_NEED(messages, error);
    if (count == 0 || count > DUE_BATCH_MESSAGES_MAX)
        return fail(error, DUE_INVALID, "a batch must have 1 to %d messages, not %zu",
                    DUE_BATCH_MESSAGES_MAX, count);

    struct buffer properties = {0};
    struct due_error cause;
    enum due_status status = DUE_OK;
    for (size_t i = 0; i < count && status == DUE_OK; i++) {
        /* The array is laid out by the caller's release of the struct. */
        const void *message = (const char *)messages + i * messages->size;
        struct produce_request entry = {0};
        status = produce_request_pack(&entry, &properties, client, message, &cause);
        if (i == 0)
            *request = entry;
        if (status == DUE_OK)
            status = add_entry(space, &entry, request, &cause);
        request->requirement =
            requirement_max(request->requirement, requirement_of_message(entry.properties, true));
        if (status != DUE_OK)
            fail_because(error, &cause, "cannot add message %zu to the batch", i);
    }
    buffer_deinit(&properties);
    request->code = REQUEST_SEND_BATCH;
    request->not_pending_code = 0; /* a cancel is invalid in a batch */
    request->properties = (struct bytes){0};
    request->body = buffer_bytes(space);
    return status;
}

bool produce_request_next_id(struct produce_request *rest, struct bytes *id)
{
    struct message message = {.properties = rest->properties};
    rest->properties = (struct bytes){0};
    if (rest->code == REQUEST_SEND_BATCH && !batch_entry_decode(&rest->body, &message))
        return false;
    struct property first; /* of a message is always the id */
    if (!properties_next(&message.properties, &first))
        return false;
    *id = bytes_equal(first.name, BYTES(PROPERTY_UNIQUE_KEY)) ? first.value : (struct bytes){0};
    return true;
}
