/* codec.h: protobuf messages, and conversions between their fields and the broker's types. */
#pragma once

#include <messaging.pb-c.h>

#include "base/array.h"
#include "base/buffer.h"
#include "base/io/address.h"

enum {
    /* Before each message of a call: a byte that is 1 if it is compressed, and its u32 size. */
    PB_PREFIX_BYTES = 5
};

/* Begins the initializer of a message: `Pb__Status status = {PB(status), .code = ...}`. */
#define PB(name) .base = PROTOBUF_C_MESSAGE_INIT(&pb__##name##__descriptor)

/* Sets an optional field, within such an initializer. */
#define PB_OPTIONAL(field, ...) .has_##field = true, .field = (__VA_ARGS__)

/* Memory for messages, which is all freed at once. A zeroed struct is empty. */
struct pb_arena {
    struct pb_chunk *chunks;
    uint8_t *next; /* in the chunk that is being filled */
    size_t room;
    size_t bytes; /* of all chunks */
};

/* Zeroed memory. */
void *pb_allocate(struct pb_arena *arena, size_t size);
void *pb_copy(struct pb_arena *arena, const void *data, size_t size);
void pb_arena_clear(struct pb_arena *arena);

/* A message of that type in the arena, from the parts of its initializer. */
#define PB_NEW(arena, type, ...) ((type *)pb_copy(arena, &(type){__VA_ARGS__}, sizeof(type)))

/* Room for a repeated field of `count` messages. */
#define PB_LIST(arena, type, count) ((type **)pb_allocate(arena, (count) * sizeof(type *)))

/* NULL if `packed` is malformed, or has so many fields that they take much more memory than it. */
ProtobufCMessage *pb_decode(struct pb_arena *arena, const ProtobufCMessageDescriptor *type,
                            struct bytes packed);

/* Appends the message, with its prefix. */
void pb_encode(struct buffer *out, const ProtobufCMessage *message);

/* A field's value. Its `data` is never NULL, so an absent field is the same as an empty one. */
static inline struct bytes bytes_of_pb(ProtobufCBinaryData field)
{
    return field.len ? bytes_of(field.data, field.len) : BYTES("");
}

/* The name of a topic or a consumer group; empty if `resource` is NULL. */
static inline struct bytes pb_name(const Pb__Resource *resource)
{
    return resource ? bytes_of_pb(resource->name) : BYTES("");
}

/* A field that borrows `bytes`. */
static inline ProtobufCBinaryData pb_bytes(struct bytes bytes)
{
    return (ProtobufCBinaryData){bytes.size, (uint8_t *)bytes.data};
}

/* A copy of `text` as valid UTF-8. An SDK drops a whole response that has one invalid string. */
ProtobufCBinaryData pb_text(struct pb_arena *arena, struct bytes text);

/* A copy of a topic's or a group's name and namespace, to repeat in a response. */
Pb__Resource *pb_resource(struct pb_arena *arena, const Pb__Resource *resource);

/* The IP address as text, without the port. */
ProtobufCBinaryData pb_host(struct pb_arena *arena, struct ip ip);

/* A point in time or a duration. Reading rounds up, so that nothing is due early. */
Pb__Time *pb_time(struct pb_arena *arena, uint64_t ms);
int64_t pb_time_ms(const Pb__Time *time);

Pb__Status *pb_status(struct pb_arena *arena, Pb__Code code, const char *message);

static inline Pb__Status *pb_ok(struct pb_arena *arena)
{
    return pb_status(arena, PB__CODE__OK, "OK");
}
