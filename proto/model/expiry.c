#include "proto/model/expiry.h"

#include "proto/model/properties.h"

uint64_t message_expires_ms(const struct message *message)
{
    int64_t expires_ms;
    if (!(message->system_flag & MESSAGE_EXPIRES) ||
        !bytes_to_i64(properties_find(message->properties, BYTES(PROPERTY_EXPIRES_MS)),
                      &expires_ms))
        return NEVER;
    return (uint64_t)expires_ms;
}

void message_clear_expiry(struct message *message, struct buffer *out)
{
    size_t start = out->size;
    properties_copy_without(out, message->properties, BYTES(PROPERTY_EXPIRES_MS));
    message->properties = bytes_after(buffer_bytes(out), start);
    message->system_flag &= ~(uint32_t)MESSAGE_EXPIRES;
}

void message_set_expiry(struct message *message, uint64_t expires_ms, struct buffer *out)
{
    size_t start = out->size;
    message_clear_expiry(message, out);
    properties_append_i64(out, BYTES(PROPERTY_EXPIRES_MS), (int64_t)expires_ms);
    message->properties = bytes_after(buffer_bytes(out), start);
    message->system_flag |= MESSAGE_EXPIRES;
}
