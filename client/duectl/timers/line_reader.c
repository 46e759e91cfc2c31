#include "client/duectl/timers/line_reader.h"

#include <errno.h>
#include <unistd.h>

#include "base/pack.h"
#include "base/units.h"
#include "client/duectl/timers/temporary_file.h"

static enum due_status fail_copy(struct due_error *error)
{
    fail_system(error, DUE_SYSTEM, errno, "cannot copy the input to a temporary file");
    fail_hint(error, "set TMPDIR to a folder with room, or name a file");
    return DUE_SYSTEM;
}

static enum due_status open_copy(struct line_reader *lines, struct due_error *error)
{
    int descriptor = temporary_file_open();
    if (descriptor < 0)
        return fail_copy(error);
    lines->copy = fdopen(descriptor, "w+");
    ASSERT(lines->copy);
    return DUE_OK;
}

enum due_status line_reader_open(struct line_reader *lines, const char *path,
                                 struct due_error *error)
{
    bool is_named = path && strcmp(path, "-") != 0;
    *lines = (struct line_reader){.name = is_named ? path : "standard input",
                                  .file = is_named ? fopen(path, "re") : stdin};
    if (!lines->file)
        return fail_system(error, DUE_INVALID, errno, "cannot open %s", path);
    if (isatty(fileno(lines->file)))
        (void)fputs("Type a line for each timer, and end with Ctrl-D.\n", stderr);
    lines->start = ftello(lines->file);
    if (lines->start >= 0 && !isatty(fileno(lines->file)))
        return DUE_OK;
    lines->start = 0;
    enum due_status status = open_copy(lines, error);
    if (status != DUE_OK)
        line_reader_close(lines);
    return status;
}

void line_reader_close(struct line_reader *lines)
{
    if (lines->copy)
        (void)fclose(lines->copy);
    (void)fclose(lines->file);
    buffer_deinit(&lines->line);
}

/* A line ends with LF, with CRLF, or as some spreadsheets on a Mac write it, with CR alone. */
static bool ends_line(int byte, FILE *file)
{
    return byte == '\n' || (byte == '\r' && ungetc(getc_unlocked(file), file) != '\n');
}

enum due_status line_reader_next(struct line_reader *lines, struct bytes *text,
                                 struct due_error *error)
{
    struct buffer *line = &lines->line;
    line->size = 0;
    lines->number++;
    for (int byte = 0;
         !ends_line(byte, lines->file) && (byte = getc_unlocked(lines->file)) != EOF;) {
        if (line->size == LINE_BYTES_MAX)
            return fail(error, DUE_INVALID, "it is over the limit of %s",
                        units_show_size(LINE_BYTES_MAX).text);
        pack_u8(line, (uint8_t)byte);
    }
    if (ferror(lines->file))
        return fail_system(error, DUE_SYSTEM, errno, "it cannot be read");
    if (lines->copy && line->size && fwrite(line->data, line->size, 1, lines->copy) != 1)
        return fail_copy(error);
    *text = buffer_bytes(line);
    return DUE_OK;
}

enum due_status line_reader_rewind(struct line_reader *lines, struct due_error *error)
{
    if (lines->copy) {
        if (fflush(lines->copy) == EOF)
            return fail_copy(error);
        (void)fclose(lines->file);
        lines->file = lines->copy;
        lines->copy = NULL;
    }
    lines->number = 0;
    if (fseeko(lines->file, lines->start, SEEK_SET) < 0)
        return fail_system(error, DUE_SYSTEM, errno, "cannot read %s again", lines->name);
    return DUE_OK;
}
