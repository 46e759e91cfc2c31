#include "client/lib/consume/fetched_message.h"

#include <stdlib.h>

#include "base/pack.h"
#include "client/lib/consume/inflate.h"
#include "proto/model/properties.h"

const char *due_delivery_property(const struct due_delivery *delivery, const char *name)
{
    for (size_t i = delivery && name ? delivery->property_count : 0; i > 0; i--)
        if (strcmp(delivery->properties[i - 1].name, name) == 0)
            return delivery->properties[i - 1].value;
    return NULL;
}

static const char *property_or(const struct due_delivery *delivery, const char *name,
                               const char *fallback)
{
    const char *value = due_delivery_property(delivery, name);
    return value ? value : fallback;
}

static const char *copy_text(struct buffer *copies, struct bytes text)
{
    const char *copy = (const char *)copies->data + copies->size;
    buffer_append(copies, text);
    pack_u8(copies, '\0');
    return copy;
}

static size_t count_properties(struct bytes properties)
{
    size_t count = 0;
    for (struct property property; properties_next(&properties, &property);)
        count++;
    return count;
}

/* For a message that has no UNIQ_KEY, such as an entry of a Go producer's batch. */
static const char *make_id(struct buffer *copies, const struct delivery *record)
{
    const char *id = (const char *)copies->data + copies->size;
    message_id_append(copies, record->store_address, record->position);
    pack_u8(copies, '\0');
    return id;
}

struct fetched_message *fetched_message_create(const struct delivery *record,
                                               const char *broker_name, bool is_retry)
{
    const struct message *message = &record->message;
    size_t count = count_properties(message->properties);
    size_t head_size = sizeof(struct fetched_message) + count * sizeof(struct due_property);
    /* The properties' NULs replace their separators. 64 is for the other NULs, and an id. */
    size_t copies_size = record->topic.size + message->properties.size + message->body.size + 64;
    struct fetched_message *fetched = malloc(head_size + copies_size);
    if (!fetched)
        return NULL;
    struct buffer copies = {.data = (uint8_t *)fetched + head_size, .capacity = copies_size};

    *fetched = (struct fetched_message){
        .delivery = {.body = copy_text(&copies, message->body),
                     .body_size = message->body.size,
                     .properties = fetched->properties,
                     .property_count = count,
                     .broker_name = broker_name,
                     .queue = record->queue,
                     .retries = message->reconsume_times,
                     .offset = record->offset,
                     .born_ms = message->born_ms,
                     .stored_ms = record->store_ms},
        .system_flag = message->system_flag,
        .position = record->position,
        .size = head_size + copies_size,
    };
    struct bytes rest = message->properties;
    struct property property;
    for (size_t i = 0; properties_next(&rest, &property); i++) {
        fetched->properties[i].name = copy_text(&copies, property.name);
        fetched->properties[i].value = copy_text(&copies, property.value);
    }

    struct due_delivery *delivery = &fetched->delivery;
    delivery->topic = copy_text(&copies, record->topic);
    if (is_retry)
        delivery->topic = property_or(delivery, PROPERTY_RETRY_TOPIC, delivery->topic);
    delivery->id = due_delivery_property(delivery, PROPERTY_UNIQUE_KEY);
    if (!delivery->id)
        delivery->id = make_id(&copies, record);
    delivery->tag = property_or(delivery, PROPERTY_TAGS, "");
    delivery->keys = property_or(delivery, PROPERTY_KEYS, "");
    delivery->key = property_or(delivery, PROPERTY_DUE_FIRED_KEY, "");
    int64_t due_ms;
    if (bytes_to_i64(bytes_of_text(property_or(delivery, PROPERTY_DELIVER_MS, "")), &due_ms) &&
        due_ms > 0)
        delivery->due_ms = (uint64_t)due_ms;
    return fetched;
}

void fetched_message_destroy(struct fetched_message *fetched)
{
    buffer_deinit(&fetched->inflated);
    free(fetched->failure_reason);
    free(fetched);
}

enum due_status fetched_message_inflate(struct fetched_message *fetched, struct due_error *error)
{
    if (!(fetched->system_flag & MESSAGE_COMPRESSED))
        return DUE_OK;
    struct due_delivery *delivery = &fetched->delivery;
    struct due_error cause;
    if (inflate_body(&fetched->inflated, bytes_of(delivery->body, delivery->body_size),
                     fetched->system_flag, &cause) != DUE_OK)
        return fail_because(error, &cause, "cannot inflate the body of message %s",
                            bytes_show(bytes_of_text(delivery->id)).text);
    delivery->body_size = fetched->inflated.size;
    delivery->body = fetched->inflated.data;
    fetched->system_flag &= ~(uint32_t)MESSAGE_COMPRESSED;
    return DUE_OK;
}
