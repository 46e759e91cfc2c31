#include "broker/grpc/codec.h"

#include "base/pack.h"
#include "broker/util/message_json.h"

enum {
    ALIGNMENT = 8,
    FIRST_CHUNK_BYTES = 1000, /* the C library keeps blocks of up to 1 KB at hand */
    LATER_CHUNK_BYTES = 4 * KIB,
    DECODING_SLACK_BYTES = 2 * MIB, /* for the structs of a request's fields */
    MS_NANOS = 1000000,
};

/* Far beyond any valid time, and small enough to count in milliseconds. */
#define SECONDS_MAX ((int64_t)1 << 50)

struct pb_chunk {
    struct pb_chunk *previous;
    _Alignas(ALIGNMENT) uint8_t data[];
};

static uint8_t *add_chunk(struct pb_arena *arena, size_t size)
{
    struct pb_chunk *chunk = memory_allocate(sizeof(*chunk) + size);
    chunk->previous = arena->chunks;
    arena->chunks = chunk;
    arena->bytes += sizeof(*chunk) + size;
    return chunk->data;
}

/* A large block has a chunk of its own, so less than a quarter of a shared chunk is wasted. */
static void *take(struct pb_arena *arena, size_t size)
{
    size = (max_u64(size, 1) + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (size > arena->room) {
        size_t shared_bytes = arena->chunks ? LATER_CHUNK_BYTES : FIRST_CHUNK_BYTES;
        if (size > shared_bytes / 4)
            return add_chunk(arena, size);
        arena->next = add_chunk(arena, shared_bytes);
        arena->room = shared_bytes;
    }
    arena->next += size;
    arena->room -= size;
    return arena->next - size;
}

void *pb_allocate(struct pb_arena *arena, size_t size)
{
    return memset(take(arena, size), 0, size);
}

void *pb_copy(struct pb_arena *arena, const void *data, size_t size)
{
    void *copy = take(arena, size);
    return size ? memcpy(copy, data, size) : copy;
}

void pb_arena_clear(struct pb_arena *arena)
{
    for (struct pb_chunk *chunk; (chunk = arena->chunks);) {
        arena->chunks = chunk->previous;
        free(chunk);
    }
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
               ? take(decoding->arena, size)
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

static bool is_ascii(struct bytes text)
{
    uint8_t all = 0;
    for (size_t i = 0; i < text.size; i++)
        all |= text.data[i];
    return all < 0x80;
}

ProtobufCBinaryData pb_text(struct pb_arena *arena, struct bytes text)
{
    if (text.size == 0)
        return (ProtobufCBinaryData){0};
    if (is_ascii(text))
        return (ProtobufCBinaryData){text.size, pb_copy(arena, text.data, text.size)};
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
