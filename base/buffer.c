#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/memory.h"

void buffer_deinit(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

void buffer_grow(struct buffer *buffer, size_t more)
{
    ASSERT(more <= SIZE_MAX / 2 - buffer->size);
    buffer->capacity = max_u64(max_u64(buffer->size + more, buffer->capacity * 3 / 2), 64);
    buffer->data = memory_resize(buffer->data, buffer->capacity, 1);
}

void buffer_drop(struct buffer *buffer, size_t size)
{
    ASSERT(size <= buffer->size);
    buffer->size -= size;
    if (size && buffer->size)
        memmove(buffer->data, buffer->data + size, buffer->size);
}

/* 1233 / 4096 is just under the decimal logarithm of 2, so the guess is right or one too low. */
static size_t count_digits(uint64_t number)
{
    static const uint64_t powers[] = {0,
                                      10,
                                      100,
                                      1000,
                                      10000,
                                      100000,
                                      1000000,
                                      10000000,
                                      100000000,
                                      1000000000,
                                      10000000000,
                                      100000000000,
                                      1000000000000,
                                      10000000000000,
                                      100000000000000,
                                      1000000000000000,
                                      10000000000000000,
                                      100000000000000000,
                                      1000000000000000000,
                                      10000000000000000000U};
    size_t guess = (size_t)(64 - __builtin_clzll(number | 1)) * 1233 >> 12;
    return guess + (number >= powers[guess]);
}

void buffer_append_decimal(struct buffer *buffer, int64_t value)
{
    uint64_t rest = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
    size_t digits = count_digits(rest);
    uint8_t *text = buffer_extend(buffer, digits + (value < 0));
    if (value < 0)
        *text++ = '-';
    for (; digits >= 2; rest /= 100) {
        unsigned pair = (unsigned)(rest % 100);
        text[--digits] = (uint8_t)('0' + pair % 10);
        text[--digits] = (uint8_t)('0' + pair / 10);
    }
    if (digits)
        text[0] = (uint8_t)('0' + rest);
}

void buffer_append_hex(struct buffer *buffer, uint64_t value, size_t digits)
{
    uint8_t *text = buffer_extend(buffer, digits);
    for (; digits > 0; value >>= 4)
        text[--digits] = (uint8_t) "0123456789ABCDEF"[value & 15];
}

void buffer_append_utf8(struct buffer *buffer, uint32_t point)
{
    static const uint8_t lead_bits[] = {0x00, 0xc0, 0xe0, 0xf0};
    size_t trailing = (size_t)(point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    uint8_t *bytes = buffer_extend(buffer, 1 + trailing);
    for (size_t i = trailing; i > 0; i--, point >>= 6)
        bytes[i] = (uint8_t)(0x80 | (point & 0x3f));
    bytes[0] = (uint8_t)(lead_bits[trailing] | point);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    ASSERT(size >= 0);

    char *text = (char *)buffer_reserve(buffer, (size_t)size + 1);
    va_start(arguments, format);
    (void)vsnprintf(text, (size_t)size + 1, format, arguments);
    va_end(arguments);
    buffer->size += (size_t)size;
}
