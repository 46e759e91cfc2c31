/* frame_decode.c: from bytes to a frame. Nothing is copied but strings that hold escapes. */
#include "proto/remoting/frame.h"

#include "base/pack.h"
#include "proto/remoting/json_header.h"

enum {
    PREFIX_BYTES = 8
};

enum status frame_measure(struct bytes input, size_t *size, struct error *error)
{
    *size = 0;
    if (input.size < 4)
        return STATUS_OK;
    uint64_t stated = 4 + unpack_at(input.data, 4);
    if (stated < PREFIX_BYTES || stated > FRAME_BYTES_MAX)
        return error_set(error, STATUS_INVALID, "a frame of %zu bytes is outside %d to %d",
                         (size_t)stated, PREFIX_BYTES, FRAME_BYTES_MAX);
    *size = stated;
    return STATUS_OK;
}

/* In the order of their numbers in a binary header. */
static const char *const languages[] = {"JAVA",   "CPP",  "DOTNET", "PYTHON", "DELPHI",
                                        "ERLANG", "RUBY", "OTHER",  "HTTP",   "GO",
                                        "PHP",    "OMS",  "RUST",   "NODE_JS"};

const char *frame_language_name(struct bytes language)
{
    for (size_t i = 0; i < COUNT_OF(languages); i++)
        if (bytes_equal(language, bytes_of_text(languages[i])))
            return languages[i];
    return "OTHER";
}

static bool decode_binary(struct bytes header, struct frame *frame)
{
    struct unpacker in = {.rest = header};
    frame->code = (int16_t)unpack_u16(&in);
    uint8_t language = unpack_u8(&in);
    if (language < COUNT_OF(languages))
        frame->language = bytes_of_text(languages[language]);
    frame->version = (int16_t)unpack_u16(&in);
    frame->opaque = (int32_t)unpack_u32(&in);
    frame->flag = (int32_t)unpack_u32(&in);
    frame->remark = unpack_counted(&in, 4);

    struct unpacker fields = {.rest = unpack_counted(&in, 4)};
    while (fields.rest.size) {
        struct bytes name = unpack_counted(&fields, 2);
        if (!frame_push_field(frame, name, unpack_counted(&fields, 4)))
            return false;
    }
    return !in.failed && !fields.failed;
}

enum status frame_decode(struct bytes input, struct frame *frame, struct buffer *scratch,
                         struct error *error)
{
    struct unpacker in = {.rest = input};
    uint32_t stated = unpack_u32(&in);
    uint8_t encoding = unpack_u8(&in);
    struct bytes header = unpack_counted(&in, 3);
    if (in.failed || stated != input.size - 4)
        return error_set(error, STATUS_INVALID, "the sizes in a frame do not add up");
    if (encoding > FRAME_BINARY)
        return error_set(error, STATUS_INVALID, "header type %u is not JSON or binary", encoding);
    if (header.size > FRAME_HEADER_BYTES_MAX)
        return error_set(error, STATUS_INVALID, "a header of %zu bytes is over the limit of %d",
                         header.size, FRAME_HEADER_BYTES_MAX);

    memset(frame, 0, offsetof(struct frame, fields));
    frame->encoding = encoding;
    frame->body = in.rest;
    if (encoding == FRAME_JSON ? json_header_decode(header, frame, scratch)
                               : decode_binary(header, frame))
        return STATUS_OK;
    return error_set(error, STATUS_INVALID, "a %s header is malformed, or has over %d fields",
                     encoding == FRAME_JSON ? "JSON" : "binary", FRAME_FIELDS_MAX);
}

struct bytes frame_field(const struct frame *frame, struct bytes name)
{
    ASSERT(name.size > 0);
    for (size_t i = 0; i < frame->field_count; i++) {
        /* A send's names are single letters, which the first two tests settle. */
        struct bytes other = frame->fields[i].name;
        if (other.size == name.size && other.data[0] == name.data[0] && bytes_equal(other, name))
            return frame->fields[i].value;
    }
    return (struct bytes){0};
}

bool frame_field_i64(const struct frame *frame, struct bytes name, int64_t *value)
{
    return bytes_to_i64(frame_field(frame, name), value);
}
