#include "bench/duebench/grpc/wire.h"

enum wire_type {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_BYTES = 2,
    WIRE_FIXED32 = 5,
};

enum {
    MORE = 0x80,          /* in each byte of a varint but the last */
    OPEN_LENGTH_BYTES = 4 /* a length that is filled in later is padded to this */
};

static void put_varint(struct buffer *out, uint64_t value)
{
    for (; value >= MORE; value >>= 7)
        *buffer_extend(out, 1) = (uint8_t)(value | MORE);
    *buffer_extend(out, 1) = (uint8_t)value;
}

void wire_put_number(struct buffer *out, uint32_t field, uint64_t value)
{
    put_varint(out, field << 3 | WIRE_VARINT);
    put_varint(out, value);
}

void wire_put_bytes(struct buffer *out, uint32_t field, struct bytes value)
{
    put_varint(out, field << 3 | WIRE_BYTES);
    put_varint(out, value.size);
    buffer_append(out, value);
}

size_t wire_begin(struct buffer *out, uint32_t field)
{
    put_varint(out, field << 3 | WIRE_BYTES);
    buffer_extend(out, OPEN_LENGTH_BYTES);
    return out->size;
}

void wire_end(struct buffer *out, size_t begun)
{
    uint8_t *length = out->data + begun - OPEN_LENGTH_BYTES;
    size_t size = out->size - begun;
    for (size_t i = 0; i < OPEN_LENGTH_BYTES - 1; i++, size >>= 7)
        *length++ = (uint8_t)(size | MORE);
    ASSERT(size < MORE);
    *length = (uint8_t)size;
}

void wire_put_name(struct buffer *out, uint32_t field, const char *name)
{
    size_t resource = wire_begin(out, field);
    wire_put_bytes(out, 2, bytes_of_text(name));
    wire_end(out, resource);
}

void wire_put_time(struct buffer *out, uint32_t field, uint64_t ms)
{
    size_t time = wire_begin(out, field);
    wire_put_number(out, 1, ms / 1000);
    wire_put_number(out, 2, ms % 1000 * 1000000);
    wire_end(out, time);
}

static uint64_t take_varint(struct bytes *rest)
{
    uint64_t value = 0;
    for (unsigned shift = 0; rest->size && shift < 64; shift += 7) {
        uint8_t byte = rest->data[0];
        *rest = bytes_after(*rest, 1);
        value |= (uint64_t)(byte & ~MORE) << shift;
        if (!(byte & MORE))
            break;
    }
    return value;
}

struct value {
    uint64_t number;
    struct bytes bytes;
};

static struct value find(struct bytes rest, uint32_t field)
{
    while (rest.size) {
        uint64_t tag = take_varint(&rest);
        enum wire_type type = tag & 7;
        uint64_t number = type == WIRE_FIXED64 ? 8 : type == WIRE_FIXED32 ? 4 : take_varint(&rest);
        uint64_t size = type == WIRE_VARINT ? 0 : number;
        if (size > rest.size)
            break;
        if (tag >> 3 == field)
            return (struct value){number, bytes_head(rest, size)};
        rest = bytes_after(rest, size);
    }
    return (struct value){.bytes = BYTES("")};
}

struct bytes wire_bytes(struct bytes message, uint32_t field)
{
    return find(message, field).bytes;
}

uint64_t wire_number(struct bytes message, uint32_t field)
{
    return find(message, field).number;
}
