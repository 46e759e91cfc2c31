#include "proto/remoting/json_header.h"

#include <endian.h>

#include "proto/remoting/json_text.h"

struct cursor {
    const uint8_t *at;
    const uint8_t *end;
    struct buffer *scratch; /* already as large as the header, so it never moves */
};

/* Skips white space, and returns the next byte without taking it; 0 at the end. */
static ALWAYS_INLINE uint8_t peek(struct cursor *in)
{
    for (; in->at < in->end; in->at++)
        if (*in->at > ' ')
            return *in->at;
    return 0;
}

static ALWAYS_INLINE bool take_byte(struct cursor *in, uint8_t wanted)
{
    bool found = peek(in) == wanted;
    in->at += found;
    return found;
}

/* The first quote or backslash, or `end`. It looks at eight bytes at a time: subtracting one from
 * each sets the top bit of the first that is zero, and of none before it. */
static ALWAYS_INLINE const uint8_t *find_special(const uint8_t *at, const uint8_t *end)
{
    const uint64_t ones = 0x0101010101010101;
    for (uint64_t word; end - at >= (ptrdiff_t)sizeof(word); at += sizeof(word)) {
        memcpy(&word, at, sizeof(word));
        uint64_t quotes = le64toh(word) ^ ones * '"';
        uint64_t backslashes = le64toh(word) ^ ones * '\\';
        uint64_t found =
            (((quotes - ones) & ~quotes) | ((backslashes - ones) & ~backslashes)) & ones * 0x80;
        if (found)
            return at + __builtin_ctzll(found) / 8;
    }
    while (at < end && *at != '"' && *at != '\\')
        at++;
    return at;
}

/* The string begins at `start`, and the cursor is at its first backslash. */
static bool take_escaped(struct cursor *in, const uint8_t *start, struct bytes *text)
{
    size_t kept = in->scratch->size;
    for (;; start = in->at, in->at = find_special(start, in->end)) {
        if (in->at == in->end)
            return false;
        buffer_append(in->scratch, bytes_of(start, (size_t)(in->at - start)));
        if (*in->at++ == '"')
            break;
        struct bytes rest = bytes_of(in->at, (size_t)(in->end - in->at));
        if (!json_text_take_escape(&rest, in->scratch))
            return false;
        in->at = in->end - rest.size;
    }
    *text = bytes_after(buffer_bytes(in->scratch), kept);
    return true;
}

static ALWAYS_INLINE bool take_string(struct cursor *in, struct bytes *text)
{
    if (!take_byte(in, '"'))
        return false;
    const uint8_t *start = in->at;
    in->at = find_special(start, in->end);
    if (in->at == in->end || *in->at != '"')
        return take_escaped(in, start, text);
    *text = bytes_of(start, (size_t)(in->at++ - start));
    return true;
}

static ALWAYS_INLINE bool is_literal_byte(uint8_t byte)
{
    return (byte >= '0' && byte <= '9') || (byte >= 'a' && byte <= 'z') || byte == '-' ||
           byte == '+' || byte == '.' || byte == 'E';
}

/* Takes a string, or a number or truth value as it was written. `data` is NULL for null. */
static ALWAYS_INLINE bool take_text(struct cursor *in, struct bytes *text)
{
    if (peek(in) == '"')
        return take_string(in, text);
    const uint8_t *start = in->at;
    while (in->at < in->end && is_literal_byte(*in->at))
        in->at++;
    *text = bytes_of(start, (size_t)(in->at - start));
    if (bytes_equal(*text, BYTES("null")))
        *text = (struct bytes){0};
    return in->at > start;
}

static bool take_i32(struct cursor *in, int32_t *value)
{
    struct bytes text;
    int64_t wide;
    if (!take_text(in, &text) || !bytes_to_i64(text, &wide) || wide != (int32_t)wide)
        return false;
    *value = (int32_t)wide;
    return true;
}

/* Takes a value that is of no use to us, with all that is nested in it. */
static bool skip_value(struct cursor *in)
{
    size_t depth = 0;
    do {
        struct bytes text;
        if (take_byte(in, '{') || take_byte(in, '['))
            depth++;
        else if (depth && (take_byte(in, '}') || take_byte(in, ']')))
            depth--;
        else if (!(depth && (take_byte(in, ',') || take_byte(in, ':'))) && !take_text(in, &text))
            return false;
    } while (depth);
    return true;
}

/* Takes an object. `take_value` is called after each name. */
static ALWAYS_INLINE bool take_object(struct cursor *in, struct frame *frame,
                                      bool (*take_value)(struct cursor *in, struct bytes name,
                                                         struct frame *frame))
{
    if (!take_byte(in, '{'))
        return false;
    for (struct bytes name; peek(in) != '}';) {
        if (!take_string(in, &name) || !take_byte(in, ':') || !take_value(in, name, frame))
            return false;
        if (!take_byte(in, ','))
            break;
    }
    return take_byte(in, '}');
}

static bool take_field(struct cursor *in, struct bytes name, struct frame *frame)
{
    struct bytes value;
    return take_text(in, &value) && (!value.data || frame_push_field(frame, name, value));
}

static bool take_member(struct cursor *in, struct bytes name, struct frame *frame)
{
    if (bytes_equal(name, BYTES("code")))
        return take_i32(in, &frame->code);
    if (bytes_equal(name, BYTES("extFields")) && peek(in) == '{')
        return take_object(in, frame, take_field);
    if (bytes_equal(name, BYTES("flag")))
        return take_i32(in, &frame->flag);
    if (bytes_equal(name, BYTES("opaque")))
        return take_i32(in, &frame->opaque);
    if (bytes_equal(name, BYTES("version")))
        return take_i32(in, &frame->version);
    if (bytes_equal(name, BYTES("language")))
        return take_text(in, &frame->language);
    if (bytes_equal(name, BYTES("remark")))
        return take_text(in, &frame->remark);
    return skip_value(in);
}

bool json_header_decode(struct bytes header, struct frame *frame, struct buffer *scratch)
{
    if (header.size == 0)
        return false;
    scratch->size = 0;
    buffer_reserve(scratch, header.size);
    struct cursor in = {header.data, header.data + header.size, scratch};
    return take_object(&in, frame, take_member) && peek(&in) == 0;
}
