#include "broker/grpc/codec.h"

#include "base/pack.h"
#include "broker/util/message_json.h"

enum {
    BLOCK_OVERHEAD_BYTES = 32,
    DECODING_SLACK_BYTES = 2 * MIB, /* for the structs of a request's fields */
    MS_NANOS = 1000000,
};

/* Far beyond any valid time, and small enough to count in milliseconds. */
#define SECONDS_MAX ((int64_t)1 << 50)

void *pb_allocate(struct pb_arena *arena, size_t size)
{
    void *block = memory_zeroed(1, max_u64(size, 1));
    ARRAY_PUSH(&arena->blocks, block);
    arena->bytes += size + BLOCK_OVERHEAD_BYTES;
    return block;
}

void *pb_copy(struct pb_arena *arena, const void *data, size_t size)
{
    void *copy = pb_allocate(arena, size);
    return size ? memcpy(copy, data, size) : copy;
}

void pb_arena_clear(struct pb_arena *arena)
{
    ARRAY_EACH (block, &arena->blocks)
        free(*block);
    free(arena->blocks.items);
    *arena = (struct pb_arena){0};
}

struct decoding {
    struct pb_arena *arena;
    size_t bytes_max;
};

static void *allocate_within_limit(void *context, size_t size)
{
    struct decoding *decoding = context;
    return size <= minus_u64(decoding->bytes_max, decoding->arena->bytes)
               ? pb_allocate(decoding->arena, size)
               : NULL;
}

static void leave_to_arena(void *context, void *block)
{
    (void)context, (void)block;
}

ProtobufCMessage *pb_decode(struct pb_arena *arena, const ProtobufCMessageDescriptor *type,
                            struct bytes packed)
{
    struct decoding decoding = {arena, arena->bytes + packed.size + DECODING_SLACK_BYTES};
    ProtobufCAllocator allocator = {allocate_within_limit, leave_to_arena, &decoding};
    return protobuf_c_message_unpack(type, &allocator, packed.size, packed.data);
}

void pb_encode(struct buffer *out, const ProtobufCMessage *message)
{
    size_t size = protobuf_c_message_get_packed_size(message);
    pack_u8(out, 0);
    pack_u32(out, (uint32_t)size);
    protobuf_c_message_pack(message, buffer_extend(out, size));
}

ProtobufCBinaryData pb_text(struct pb_arena *arena, struct bytes text)
{
    if (text.size == 0)
        return (ProtobufCBinaryData){0};
    json_t *string = json_of_text(text);
    struct bytes valid = json_bytes(string);
    ProtobufCBinaryData field = {valid.size, pb_copy(arena, valid.data, valid.size)};
    json_decref(string);
    return field;
}

Pb__Resource *pb_resource(struct pb_arena *arena, const Pb__Resource *resource)
{
    return PB_NEW(
        arena, Pb__Resource, PB(resource), PB_OPTIONAL(name, pb_text(arena, pb_name(resource))),
        PB_OPTIONAL(resource_namespace, pb_text(arena, bytes_of_pb(resource->resource_namespace))));
}

ProtobufCBinaryData pb_host(struct pb_arena *arena, struct ip ip)
{
    return pb_text(arena, bytes_of_text(ip_show(ip).text));
}

Pb__Time *pb_time(struct pb_arena *arena, uint64_t ms)
{
    return PB_NEW(arena, Pb__Time, PB(time), PB_OPTIONAL(seconds, (int64_t)(ms / 1000)),
                  PB_OPTIONAL(nanos, (int32_t)(ms % 1000) * MS_NANOS));
}

int64_t pb_time_ms(const Pb__Time *time)
{
    if (time->seconds > SECONDS_MAX || time->seconds < -SECONDS_MAX)
        return (time->seconds < 0 ? -SECONDS_MAX : SECONDS_MAX) * 1000;
    return time->seconds * 1000 + time->nanos / MS_NANOS + (time->nanos % MS_NANOS > 0);
}

Pb__Status *pb_status(struct pb_arena *arena, Pb__Code code, const char *message)
{
    return PB_NEW(arena, Pb__Status, PB(status), .code = code,
                  .message = pb_text(arena, bytes_of_text(message)));
}
