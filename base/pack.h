/* pack.h: big-endian integers and counted strings, on the wire and on disk alike.
 *
 * Reading past the end yields zeros and sets `failed`, so a decoder reads all its fields and
 * then checks once. */
#pragma once

#include <endian.h>

#include "base/buffer.h"

/* Writes the low `width` bytes of `value`; `width` is 1 to 8. */
static ALWAYS_INLINE void pack_at(uint8_t *at, uint64_t value, size_t width)
{
    uint64_t big = htobe64(value << (64 - 8 * width));
    memcpy(at, &big, width);
}

static ALWAYS_INLINE uint64_t unpack_at(const uint8_t *at, size_t width)
{
    uint64_t big = 0;
    memcpy(&big, at, width);
    return be64toh(big) >> (64 - 8 * width);
}

static inline void pack_u8(struct buffer *out, uint8_t value)
{
    *buffer_extend(out, 1) = value;
}

static inline void pack_u16(struct buffer *out, uint16_t value)
{
    pack_at(buffer_extend(out, 2), value, 2);
}

static inline void pack_u32(struct buffer *out, uint32_t value)
{
    pack_at(buffer_extend(out, 4), value, 4);
}

static inline void pack_u64(struct buffer *out, uint64_t value)
{
    pack_at(buffer_extend(out, 8), value, 8);
}

/* A length of `width` bytes (1 to 4), then the bytes. */
static ALWAYS_INLINE void pack_counted(struct buffer *out, struct bytes bytes, size_t width)
{
    ASSERT(bytes.size >> (8 * width) == 0);
    pack_at(buffer_extend(out, width), bytes.size, width);
    buffer_append(out, bytes);
}

struct unpacker {
    struct bytes rest;
    bool failed;
};

static ALWAYS_INLINE struct bytes unpack_bytes(struct unpacker *in, size_t size)
{
    if (size > in->rest.size) {
        *in = (struct unpacker){.failed = true};
        return in->rest;
    }
    struct bytes taken = bytes_of(in->rest.data, size);
    in->rest = bytes_after(in->rest, size);
    return taken;
}

static ALWAYS_INLINE uint64_t unpack_integer(struct unpacker *in, size_t width)
{
    struct bytes taken = unpack_bytes(in, width);
    return taken.size ? unpack_at(taken.data, width) : 0;
}

static inline uint8_t unpack_u8(struct unpacker *in)
{
    return (uint8_t)unpack_integer(in, 1);
}

static inline uint16_t unpack_u16(struct unpacker *in)
{
    return (uint16_t)unpack_integer(in, 2);
}

static inline uint32_t unpack_u32(struct unpacker *in)
{
    return (uint32_t)unpack_integer(in, 4);
}

static inline uint64_t unpack_u64(struct unpacker *in)
{
    return unpack_integer(in, 8);
}

static ALWAYS_INLINE struct bytes unpack_counted(struct unpacker *in, size_t width)
{
    return unpack_bytes(in, unpack_integer(in, width));
}

/* Whether everything was read, and no more. */
static inline bool unpack_done(const struct unpacker *in)
{
    return !in->failed && in->rest.size == 0;
}
