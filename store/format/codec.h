/* codec.h: describes a stored layout once, for writing and for reading.
 * A function made of these calls encodes its struct if `out` is set, and else decodes into it. */
#pragma once

#include "base/io/address.h"
#include "base/pack.h"

struct codec {
    struct buffer *out;
    struct unpacker in;
};

static inline struct codec codec_writer(struct buffer *out)
{
    return (struct codec){.out = out};
}

static inline struct codec codec_reader(struct bytes bytes)
{
    return (struct codec){.in = {.rest = bytes}};
}

static ALWAYS_INLINE uint64_t codec_integer(struct codec *codec, uint64_t value, size_t width)
{
    if (!codec->out)
        return unpack_integer(&codec->in, width);
    pack_at(buffer_extend(codec->out, width), value, width);
    return value;
}

/* An integer, enum or bool, in `width` bytes. */
#define CODEC(codec, field, width)                                                                 \
    do {                                                                                           \
        uint64_t codec_value = codec_integer(codec, (uint64_t)(field), width);                     \
        if (!(codec)->out)                                                                         \
            (field) = (__typeof__(field))codec_value;                                              \
    } while (0)

/* Four bytes, which are zeros for an IPv6 address. */
static inline void codec_ipv4(struct codec *codec, struct ip *ip)
{
    uint64_t number = codec_integer(codec, ip_to_ipv4(*ip), 4);
    if (!codec->out)
        *ip = ip_of_ipv4((uint32_t)number);
}

/* A length of `width` bytes, then the bytes. Decoding points into the input. */
static ALWAYS_INLINE void codec_counted(struct codec *codec, struct bytes *bytes, size_t width)
{
    if (codec->out)
        pack_counted(codec->out, *bytes, width);
    else
        *bytes = unpack_counted(&codec->in, width);
}

/* Bytes that run to the end. */
static inline void codec_rest(struct codec *codec, struct bytes *bytes)
{
    if (codec->out)
        buffer_append(codec->out, *bytes);
    else
        *bytes = unpack_bytes(&codec->in, codec->in.rest.size);
}

/* Tagged fields let a layout grow. Each is `u8 tag | u16 length | value`. They come in the order of
 * their tags, which start at 1, and one that is zero or empty is left out. So a layout that gains a
 * field keeps its bytes until that field is set, which needs the format level that added it. */
static inline void codec_tagged_bytes(struct codec *codec, uint8_t tag, struct bytes *bytes)
{
    struct bytes rest = codec->in.rest;
    if (codec->out ? bytes->size > 0 : rest.size && rest.data[0] == tag) {
        codec_integer(codec, tag, 1);
        codec_counted(codec, bytes, 2);
    }
}

static inline void codec_tagged_u64(struct codec *codec, uint8_t tag, uint64_t *value)
{
    uint8_t packed[8];
    pack_at(packed, *value, sizeof(packed));
    struct bytes bytes = bytes_of(packed, codec->out && *value ? sizeof(packed) : 0);
    codec_tagged_bytes(codec, tag, &bytes);
    if (!codec->out) {
        codec->in.failed |= bytes.size != 0 && bytes.size != sizeof(packed);
        *value = bytes.size == sizeof(packed) ? unpack_at(bytes.data, bytes.size) : 0;
    }
}

/* Ends tagged fields that something else follows. An unknown tag fails the decoding. */
static inline void codec_tagged_end(struct codec *codec)
{
    codec->in.failed |= codec_integer(codec, 0, 1) != 0;
}

/* A u32 count, then the items of an ARRAY, each through `describe(codec, item)`. */
#define CODEC_ARRAY(codec, array, describe)                                                        \
    do {                                                                                           \
        size_t codec_count = codec_integer(codec, (array)->count, 4);                              \
        for (size_t codec_i = 0; codec_i < codec_count && !(codec)->in.failed; codec_i++) {        \
            if (!(codec)->out)                                                                     \
                ARRAY_PUSH(array, {0});                                                            \
            describe(codec, &(array)->items[codec_i]);                                             \
        }                                                                                          \
    } while (0)
