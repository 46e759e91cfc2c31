/* ini.c: inih splits the lines; we feed them to it ourselves, since it would silently cut one
 * that is too long or holds a NUL. */
#include "broker/config/ini.h"

#include <ctype.h>
#include <ini.h>

enum {
    LINE_BYTES_MAX = 8192
};

struct reading {
    pair_taker *take;
    void *context;
    struct bytes rest;
    int line_number;
    char line[LINE_BYTES_MAX + 1];
    struct error *error;
    bool failed; /* at line_number, as `error` says */
};

static void refuse_line(struct reading *reading, const char *fault, const char *fix)
{
    error_set(reading->error, STATUS_INVALID, "\"%s\" %s",
              bytes_show(bytes_trim(bytes_of_text(reading->line))).text, fault);
    error_hint(reading->error, "%s", fix);
    reading->failed = true;
}

/* The next byte, with CRLF and a lone CR read as LF. */
static int next_byte(struct bytes *rest)
{
    if (!rest->size)
        return EOF;
    uint8_t byte = rest->data[0];
    *rest = bytes_after(*rest, bytes_start_with(*rest, BYTES("\r\n")) ? 2 : 1);
    return byte == '\r' ? '\n' : byte;
}

/* Like fgets. Ends the file at the first failure. */
static char *read_line(char *line, int capacity, void *context)
{
    struct reading *reading = context;
    int byte = next_byte(&reading->rest);
    if (reading->failed || byte == EOF)
        return NULL;
    reading->line_number++;

    size_t size = 0;
    for (; byte != EOF && byte != '\n' && byte != '\0' && size < LINE_BYTES_MAX; size++) {
        reading->line[size] = (char)byte;
        byte = next_byte(&reading->rest);
    }
    reading->line[size] = '\0';
    if (byte == '\0')
        refuse_line(reading, "is followed by a NUL byte", "save the file as UTF-8 text");
    else if ((byte != EOF && byte != '\n') || size >= (size_t)capacity)
        refuse_line(reading, "is too long a line", "keep each line within 8192 bytes");
    return reading->failed ? NULL : memcpy(line, reading->line, size + 1);
}

static bool starts_comment(struct bytes text)
{
    return text.size && (text.data[0] == '#' || text.data[0] == ';');
}

/* Removes a comment, and quotes. False if a quote is left open or text follows it. */
static bool unwrap(struct bytes *value)
{
    if (value->size && (value->data[0] == '"' || value->data[0] == '\'')) {
        struct bytes rest = bytes_after(*value, 1);
        size_t size_before = rest.size;
        *value = bytes_split(&rest, value->data[0]);
        rest = bytes_trim(rest);
        return value->size < size_before && (!rest.size || starts_comment(rest));
    }
    for (size_t i = 0; i < value->size; i++)
        if ((i == 0 || isspace(value->data[i - 1])) && starts_comment(bytes_after(*value, i)))
            *value = bytes_trim(bytes_head(*value, i));
    return true;
}

/* Text pasted from a document may look right, and yet name another folder. */
static bool is_typeset(const char *text)
{
    return strstr(text, "\u00a0") || strstr(text, "\u2018") || strstr(text, "\u201c");
}

/* Returns 0 to report a failure. */
static int take_pair(void *context, const char *section, const char *name, const char *text)
{
    struct reading *reading = context;
    struct bytes value = bytes_of_text(text);
    if (!unwrap(&value)) {
        refuse_line(reading, "has unbalanced quotes", "put quotes around the whole value, or none");
        return 0;
    }
    char plain[LINE_BYTES_MAX + 1];
    (void)snprintf(plain, sizeof(plain), "%.*s", BYTES_ARG(value));
    if (is_typeset(name) || is_typeset(plain))
        refuse_line(reading, "holds a no-break space or a curly quote", "type the line again");
    else
        reading->failed =
            reading->take(reading->context, section, name, plain, reading->error) != STATUS_OK;
    return !reading->failed;
}

enum status ini_read(struct bytes text, const char *path, pair_taker *take, void *context,
                     struct error *error)
{
    struct reading reading = {.take = take, .context = context, .rest = text, .error = error};
    ini_max_line = LINE_BYTES_MAX + 2; /* inih 59 skips what follows a line that fills its buffer */
    ini_stop_on_first_error = true;
    ini_allow_multiline = false;       /* indentation means nothing */
    ini_allow_inline_comments = false; /* inih would find comments inside quotes */
    if (ini_parse_stream(read_line, &reading, take_pair, &reading) != 0 && !reading.failed)
        refuse_line(&reading, "is not a setting", "write \"name = value\", or # before a comment");
    return reading.failed ? error_wrap(error, "%s, line %d", path, reading.line_number) : STATUS_OK;
}
