#include "proto/remoting/json_text.h"

#include "base/pack.h"

static bool needs_escape(uint8_t byte)
{
    return byte < ' ' || byte == '"' || byte == '\\';
}

/* Whether eight bytes surely need none: subtracting from each sets its top bit only if it was less,
 * or if it had that bit already. */
static bool is_plain(const uint8_t *eight)
{
    const uint64_t ones = 0x0101010101010101;
    uint64_t word;
    memcpy(&word, eight, sizeof(word));
    return !(((word - ones * ' ') | ((word ^ ones * '"') - ones) | ((word ^ ones * '\\') - ones)) &
             ones * 0x80);
}

static size_t count_plain(struct bytes text)
{
    size_t count = 0;
    while (text.size - count >= 8 && is_plain(text.data + count))
        count += 8;
    if (count && text.size - count < 8 && is_plain(text.data + text.size - 8))
        return text.size;
    while (count < text.size && !needs_escape(text.data[count]))
        count++;
    return count;
}

void json_text_append(struct buffer *out, struct bytes text)
{
    pack_u8(out, '"');
    for (size_t plain; (plain = count_plain(text)) < text.size;
         text = bytes_after(text, plain + 1)) {
        buffer_append(out, bytes_head(text, plain));
        buffer_append(out, BYTES("\\u"));
        buffer_append_hex(out, text.data[plain], 4);
    }
    buffer_append(out, text);
    pack_u8(out, '"');
}

/* Takes "uXXXX" from `rest`. */
static bool take_code_unit(struct bytes *rest, uint32_t *unit)
{
    if (rest->size < 5 || rest->data[0] != 'u')
        return false;
    *unit = 0;
    for (size_t i = 1; i < 5; i++) {
        uint32_t digit = rest->data[i] - (uint32_t)'0';
        uint32_t letter = (rest->data[i] | 0x20U) - 'a';
        if (digit > 9 && letter > 5)
            return false;
        *unit = *unit << 4 | (digit <= 9 ? digit : letter + 10);
    }
    *rest = bytes_after(*rest, 5);
    return true;
}

/* Takes one code point, joining a surrogate pair. Half a pair becomes '?', as it does in Java. */
static bool take_code_point(struct bytes *rest, uint32_t *point)
{
    if (!take_code_unit(rest, point))
        return false;
    if (*point < 0xd800 || *point > 0xdfff)
        return true;

    uint32_t high = *point;
    uint32_t low = 0;
    *point = '?';
    if (high < 0xdc00 && bytes_start_with(*rest, BYTES("\\"))) {
        struct bytes after = bytes_after(*rest, 1);
        if (take_code_unit(&after, &low) && low >= 0xdc00 && low <= 0xdfff) {
            *point = 0x10000 + ((high - 0xd800) << 10) + (low - 0xdc00);
            *rest = after;
        }
    }
    return true;
}

bool json_text_take_escape(struct bytes *rest, struct buffer *out)
{
    static const char letters[] = "\"\\/bfnrt";
    static const char meanings[] = "\"\\/\b\f\n\r\t";

    /* The two that separate a message's properties. */
    if (bytes_start_with(*rest, BYTES("u0001")) || bytes_start_with(*rest, BYTES("u0002"))) {
        pack_u8(out, (uint8_t)(rest->data[4] - '0'));
        *rest = bytes_after(*rest, 5);
        return true;
    }
    uint32_t point;
    if (take_code_point(rest, &point)) {
        buffer_append_utf8(out, point);
        return true;
    }
    const char *letter = rest->size ? memchr(letters, rest->data[0], strlen(letters)) : NULL;
    if (!letter)
        return false;
    pack_u8(out, (uint8_t)meanings[letter - letters]);
    *rest = bytes_after(*rest, 1);
    return true;
}

bool json_text_unescape(struct buffer *out, struct bytes escaped)
{
    while (escaped.size) {
        size_t size_before = escaped.size;
        struct bytes plain = bytes_split(&escaped, '\\');
        buffer_append(out, plain);
        if (plain.size < size_before && !json_text_take_escape(&escaped, out))
            return false;
    }
    return true;
}
