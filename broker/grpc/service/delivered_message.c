/* delivered_message.c: a stored message as a consumer gets it. It may have come by any protocol. */
#include <openssl/evp.h>

#include "broker/grpc/service/message.h"
#include "proto/model/decompress.h"

enum {
    MD5_BYTES = 16,
    INFLATED_BYTES_MAX = 8 * MIB, /* twice what a stock producer allows by default */
};

/* The last millisecond that protobuf's Timestamp may hold, in the year 9999. */
#define TIMESTAMP_MS_MAX 253402300799999

bool is_system_property(struct bytes name)
{
    static const struct bytes names[] = {
        BYTES_INIT(PROPERTY_UNIQUE_KEY),
        BYTES_INIT(PROPERTY_TAGS),
        BYTES_INIT(PROPERTY_KEYS),
        BYTES_INIT(PROPERTY_MESSAGE_GROUP),
        BYTES_INIT(PROPERTY_TRACE_CONTEXT),
        BYTES_INIT(PROPERTY_DELIVER_MS),
        BYTES_INIT(PROPERTY_DELAY_LEVEL),
        BYTES_INIT(PROPERTY_TRANSACTION),
        BYTES_INIT(PROPERTY_PRODUCER_GROUP),
        BYTES_INIT(PROPERTY_FIRST_CHECK),
        BYTES_INIT(PROPERTY_CLUSTER),
        BYTES_INIT(PROPERTY_REGION),
        BYTES_INIT(PROPERTY_RETRY_TOPIC),
        BYTES_INIT(PROPERTY_ORIGIN_ID),
        BYTES_INIT(PROPERTY_REAL_TOPIC),
        BYTES_INIT(PROPERTY_REAL_QUEUE),
        BYTES_INIT(PROPERTY_FIRST_POP),
        BYTES_INIT(PROPERTY_REPLY_TO),
        BYTES_INIT(PROPERTY_FIRED_LEVEL),
        BYTES_INIT(PROPERTY_POP_PLACE),
        BYTES_INIT("WAIT"),
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (bytes_equal(name, names[i]))
            return true;
    return false;
}

static void set_user_properties(struct pb_arena *arena, Pb__DeliveredMessage *message,
                                struct bytes properties)
{
    struct property property;
    size_t count = 0;
    for (struct bytes rest = properties; properties_next(&rest, &property);)
        count++;
    message->user_properties = PB_LIST(arena, Pb__Property, count);
    for (struct bytes rest = properties; properties_next(&rest, &property);)
        if (!is_system_property(property.name))
            message->user_properties[message->n_user_properties++] = PB_NEW(
                arena, Pb__Property, PB(property), PB_OPTIONAL(name, pb_text(arena, property.name)),
                PB_OPTIONAL(value, pb_text(arena, property.value)));
}

static void set_keys(struct pb_arena *arena, Pb__DeliveredProperties *system, struct bytes keys)
{
    size_t count = 0;
    for (struct bytes rest = keys; rest.size;)
        count += bytes_split(&rest, ' ').size > 0;
    system->keys = pb_allocate(arena, count * sizeof(*system->keys));
    while (keys.size) {
        struct bytes key = bytes_split(&keys, ' ');
        if (key.size)
            system->keys[system->n_keys++] = pb_text(arena, key);
    }
}

/* Only Java can read all that remoting producers compress with. A body that stays compressed is
 * labelled GZIP whatever its codec, as RocketMQ labels it. */
static Pb__Encoding set_body(struct pb_arena *arena, Pb__DeliveredMessage *message,
                             const struct message *stored)
{
    struct buffer inflated = {0};
    struct error error;
    message->body = pb_bytes(stored->body);
    if (!(stored->system_flag & MESSAGE_COMPRESSED))
        return PB__ENCODING__IDENTITY;
    if (decompress_body(&inflated, stored->body, stored->system_flag, INFLATED_BYTES_MAX, &error) !=
        STATUS_OK)
        return PB__ENCODING__GZIP;
    message->body =
        (ProtobufCBinaryData){inflated.size, pb_copy(arena, inflated.data, inflated.size)};
    buffer_deinit(&inflated);
    return PB__ENCODING__IDENTITY;
}

/* The SDKs agree on how to write an MD5, and not on how to write a CRC. */
static Pb__Digest *digest_of(EVP_MD_CTX *md5, struct pb_arena *arena, ProtobufCBinaryData body)
{
    uint8_t digest[MD5_BYTES] = {0};
    uint8_t digits[2 * MD5_BYTES];
    struct buffer hex = BUFFER_OVER(digits);
    if (EVP_DigestInit_ex2(md5, NULL, NULL) && EVP_DigestUpdate(md5, body.data, body.len))
        EVP_DigestFinal_ex(md5, digest, NULL);
    for (size_t i = 0; i < sizeof(digest); i++)
        buffer_append_hex(&hex, digest[i], 2);
    return PB_NEW(arena, Pb__Digest, PB(digest), .type = PB__DIGEST__TYPE__MD5,
                  .checksum = pb_text(arena, buffer_bytes(&hex)));
}

static Pb__MessageType type_of(const Pb__DeliveredProperties *system, struct bytes properties)
{
    if (properties_find(properties, BYTES(PROPERTY_PRODUCER_GROUP)).size)
        return PB__MESSAGE_TYPE__TRANSACTION;
    if (system->delivery_timestamp)
        return PB__MESSAGE_TYPE__DELAY;
    return system->has_message_group ? PB__MESSAGE_TYPE__FIFO : PB__MESSAGE_TYPE__NORMAL;
}

Pb__DeliveredMessage *message_to_pb(struct grpc *grpc, struct pb_arena *arena,
                                    const struct delivery *delivery, Pb__Resource *topic)
{
    const struct message *stored = &delivery->message;
    struct bytes properties = stored->properties;
    Pb__DeliveredProperties *system = PB_NEW(
        arena, Pb__DeliveredProperties, PB(delivered_properties),
        .message_id = pb_text(arena, properties_find(properties, BYTES(PROPERTY_UNIQUE_KEY))),
        .tag = pb_text(arena, properties_find(properties, BYTES(PROPERTY_TAGS))),
        .message_group = pb_text(arena, properties_find(properties, BYTES(PROPERTY_MESSAGE_GROUP))),
        .trace_context = pb_text(arena, properties_find(properties, BYTES(PROPERTY_TRACE_CONTEXT))),
        .born_timestamp = pb_time(arena, min_u64(stored->born_ms, TIMESTAMP_MS_MAX)),
        .born_host = pb_host(arena, stored->born_address.ip),
        .store_timestamp = pb_time(arena, delivery->store_ms),
        .store_host = pb_host(arena, delivery->store_address.ip),
        .queue_id = (int32_t)delivery->queue, .queue_offset = (int64_t)delivery->offset,
        .delivery_attempt = (int32_t)min_u64(stored->reconsume_times + 1ULL, INT32_MAX));
    system->has_tag = system->tag.len > 0;
    system->has_message_group = system->message_group.len > 0;
    system->has_trace_context = system->trace_context.len > 0;
    set_keys(arena, system, properties_find(properties, BYTES(PROPERTY_KEYS)));
    int64_t due_ms;
    if (bytes_to_i64(properties_find(properties, BYTES(PROPERTY_DELIVER_MS)), &due_ms))
        system->delivery_timestamp = pb_time(arena, min_u64((uint64_t)due_ms, TIMESTAMP_MS_MAX));
    system->message_type = type_of(system, properties);

    Pb__DeliveredMessage *message = PB_NEW(arena, Pb__DeliveredMessage, PB(delivered_message),
                                           .topic = topic, .system_properties = system);
    set_user_properties(arena, message, properties);
    system->body_encoding = set_body(arena, message, stored);
    system->body_digest = digest_of(grpc->md5, arena, message->body);
    return message;
}
