#include "client/duectl/timers/csv_reader.h"

#include "base/pack.h"
#include "base/scan.h"
#include "base/units.h"
#include "client/duectl/timers/import_members.h"
#include "client/duectl/timers/line_reader.h"
#include "client/lib/utf8.h"

#define SEPARATORS ",;\t"
#define HEX_DIGITS "0123456789abcdef"

void csv_reader_deinit(struct csv_reader *csv)
{
    if (csv->separator)
        csv_free(&csv->parser);
    buffer_deinit(&csv->text);
    free(csv->columns.items);
    free(csv->ends.items);
}

/* ---- Fields ---- */

static void on_field(void *data, size_t size, void *context)
{
    struct csv_reader *csv = context;
    if (csv->ends.count > CSV_COLUMNS_MAX)
        return;
    buffer_append(&csv->text, bytes_of(data, size));
    ARRAY_PUSH(&csv->ends, csv->text.size);
}

static void on_row(int ending, void *context)
{
    (void)ending;
    ((struct csv_reader *)context)->is_whole = true;
}

static int is_padding(unsigned char byte)
{
    return byte == ' ';
}

static int is_never_padding(unsigned char byte)
{
    (void)byte;
    return false;
}

static struct bytes field_at(const struct csv_reader *csv, size_t index)
{
    struct bytes head = bytes_head(buffer_bytes(&csv->text), csv->ends.items[index]);
    return bytes_after(head, index ? csv->ends.items[index - 1] : 0);
}

/* No name holds a separator, so the first one in the header is the file's. PostgreSQL does not
 * quote a value for its spaces, so they are kept unless the header is padded with them too. */
static void begin(struct csv_reader *csv, struct bytes header)
{
    while (header.size && !scan_is_at(header, SEPARATORS))
        header = bytes_after(header, 1);
    csv->separator = header.size ? header.data[0] : ',';
    bool is_padded = header.size > 1 && header.data[1] == ' ';
    csv_init(&csv->parser, CSV_STRICT | CSV_STRICT_FINI);
    csv_set_delim(&csv->parser, csv->separator);
    csv_set_space_func(&csv->parser, is_padded ? is_padding : is_never_padding);
    csv_set_blk_size(&csv->parser, 64 * KIB);
}

/* ---- The header ---- */

static enum due_status read_header(struct csv_reader *csv, struct due_error *error)
{
    for (size_t i = 0; i < csv->ends.count; i++) {
        struct bytes name = bytes_trim(field_at(csv, i));
        bool is_ignored = import_member_is_ignored(csv->ignored, name);
        const char *member = is_ignored ? NULL : import_member_of_column(name);
        if (name.size && !member && !is_ignored)
            return import_member_refuse("column", name, error);
        for (size_t earlier = 0; member && earlier < i; earlier++)
            if (csv->columns.items[earlier].member == member)
                return fail(error, DUE_INVALID, "the header has the column %s twice", member);
        ARRAY_PUSH(&csv->columns, {member, is_ignored});
    }
    for (size_t i = 0; i < csv->columns.count; i++)
        if (csv->columns.items[i].member)
            return DUE_OK;
    return fail(error, DUE_INVALID, "every column of the header is ignored");
}

/* As in files that have been joined. */
static bool repeats_header(const struct csv_reader *csv)
{
    for (size_t i = 0; i < csv->columns.count; i++) {
        const char *member = csv->columns.items[i].member;
        if (member && member != import_member_of_column(field_at(csv, i)))
            return false;
    }
    return true;
}

static bool has_name(const struct csv_reader *csv, size_t index)
{
    return index < csv->columns.count &&
           (csv->columns.items[index].member || csv->columns.items[index].is_ignored);
}

/* ---- Values ---- */

static bool decode_bytea(struct bytes text, struct buffer *out)
{
    if (!bytes_start_with(text, BYTES("\\x")) || text.size % 2)
        return false;
    for (text = bytes_after(text, 2); text.size; text = bytes_after(text, 2)) {
        if (!scan_is_at(text, HEX_DIGITS) || !scan_is_at(bytes_after(text, 1), HEX_DIGITS))
            return false;
        long high = strchr(HEX_DIGITS, text.data[0]) - &HEX_DIGITS[0];
        long low = strchr(HEX_DIGITS, text.data[1]) - &HEX_DIGITS[0];
        pack_u8(out, (uint8_t)(high << 4 | low));
    }
    return true;
}

static json_t *string_of(struct bytes text)
{
    return json_stringn_nocheck(text.size ? (const char *)text.data : "", text.size);
}

/* A column has one type, so the first body decides whether all are PostgreSQL's bytea. */
static enum due_status read_body(struct csv_reader *csv, struct bytes text, json_t **value,
                                 struct due_error *error)
{
    struct buffer decoded = {0};
    bool is_bytea = csv->bodies != BODIES_TEXT && decode_bytea(text, &decoded);
    if (csv->bodies == BODIES_UNKNOWN)
        csv->bodies = is_bytea ? BODIES_BYTEA : BODIES_TEXT;
    if (is_bytea || csv->bodies == BODIES_TEXT)
        *value = string_of(is_bytea ? buffer_bytes(&decoded) : text);
    buffer_deinit(&decoded);
    if (*value)
        return DUE_OK;
    fail(error, DUE_INVALID, "the first body looks like a bytea, \\x and hex digits, but not this");
    fail_hint(error, "if they are text, give them in Base64, in a column called bodyBase64");
    return DUE_INVALID;
}

/* Spreadsheets and pandas may write a whole number as 3.0. NULL if the text is not like that. In a
 * time an exponent is not taken, since a spreadsheet has then dropped digits. */
static json_t *read_real(const char *member, struct bytes text)
{
    struct bytes name = bytes_of_text(member);
    bool is_time = bytes_list_has(BYTES("due dueMs start until bornMs"), ' ', name);
    bool is_count = bytes_list_has(BYTES("times queue flag retries"), ' ', name);
    bool has_exponent = bytes_contain(text, 'e') || bytes_contain(text, 'E');
    if (!(is_count || (is_time && !has_exponent)) || !(has_exponent || bytes_contain(text, '.')))
        return NULL;
    json_t *value = json_loadb((const char *)text.data, text.size, JSON_DECODE_ANY, NULL);
    if (json_is_real(value))
        return value;
    json_decref(value);
    return NULL;
}

/* As a spreadsheet writes a long whole number, 1.23457E+11, or pandas one in a column that has
 * gaps, 17.0. The application would not find such a key, and the first kind makes rows replace each
 * other. */
static enum due_status check_key(struct bytes text, struct due_error *error)
{
    struct bytes rest = bytes_trim(text);
    if (!scan_span(&rest, SCAN_DIGITS).size)
        return DUE_OK;
    bool is_altered = bytes_equal(rest, BYTES(".0"));
    if (scan_prefix(&rest, ".") || scan_prefix(&rest, ","))
        scan_span(&rest, SCAN_DIGITS);
    if (scan_prefix(&rest, "E+") || scan_prefix(&rest, "e+"))
        is_altered = scan_span(&rest, SCAN_DIGITS).size && !rest.size;
    if (!is_altered)
        return DUE_OK;
    fail(error, DUE_INVALID, "its key is %s, which looks like a number that was rewritten",
         bytes_show(text).text);
    fail_hint(error, "save that column as text; or if the key is really so, use JSON Lines");
    return DUE_INVALID;
}

static enum due_status read_properties(struct bytes text, json_t **value, struct due_error *error)
{
    json_error_t cause;
    *value = json_loadb((const char *)text.data, text.size,
                        JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, &cause);
    if (!*value)
        return fail(error, DUE_INVALID, "properties is not a JSON object: %s",
                    bytes_show(bytes_of_text(cause.text)).text);
    return DUE_OK;
}

static enum due_status read_value(struct csv_reader *csv, const char *member, struct bytes text,
                                  json_t **value, struct due_error *error)
{
    bool is_body = strcmp(member, "body") == 0;
    if (!utf8_valid(text)) {
        fail(error, DUE_INVALID, "its %s is not UTF-8", member);
        fail_hint(error, "save the file as \"CSV UTF-8\", or convert it with iconv");
        return DUE_INVALID;
    }
    /* Taken as a key, such a word would make all those rows replace each other. */
    if (bytes_equal(text, BYTES("\\N")) ||
        (!is_body && bytes_equal_any_case(text, BYTES("NULL")))) {
        fail(error, DUE_INVALID, "its %s is %.*s, which could be text or a database's null", member,
             BYTES_ARG(text));
        fail_hint(error, "export with COPY's FORMAT csv, which leaves a null empty; or if it is "
                         "text, use JSON Lines");
        return DUE_INVALID;
    }
    if (!(is_body ? text : bytes_trim(text)).size) {
        *value = json_null();
        return DUE_OK;
    }
    if (is_body)
        return read_body(csv, text, value, error);
    if (strcmp(member, "key") == 0)
        DUE_TRY(check_key(text, error));
    if (strcmp(member, "properties") == 0)
        return read_properties(text, value, error);
    json_t *real = read_real(member, text);
    *value = real ? real : string_of(text);
    return DUE_OK;
}

static enum due_status refuse_width(const struct csv_reader *csv, struct due_error *error)
{
    size_t named = 0;
    for (size_t i = 0; i < csv->columns.count; i++)
        named += has_name(csv, i);
    if (csv->ends.count == csv->columns.count)
        return fail(error, DUE_INVALID, "it has a value in a column that has no name");
    fail(error, DUE_INVALID, "it has %zu fields, and the header names %zu", csv->ends.count, named);
    fail_hint(error, "put double quotes around a value that holds the separator or a line break");
    return DUE_INVALID;
}

static enum due_status read_row(struct csv_reader *csv, json_t **row, struct due_error *error)
{
    for (size_t i = 0; i < max_u64(csv->ends.count, csv->columns.count); i++)
        if (i < csv->ends.count ? !has_name(csv, i) && bytes_trim(field_at(csv, i)).size
                                : has_name(csv, i))
            return refuse_width(csv, error);
    if (repeats_header(csv))
        return DUE_OK;
    json_t *object = json_object();
    for (size_t i = 0; i < csv->columns.count; i++) {
        const char *member = csv->columns.items[i].member;
        json_t *value = NULL;
        if (!member)
            continue;
        if (read_value(csv, member, field_at(csv, i), &value, error) != DUE_OK) {
            json_decref(object);
            return DUE_INVALID;
        }
        json_object_set_new_nocheck(object, member, value);
    }
    *row = object;
    return DUE_OK;
}

/* ---- Lines ---- */

static enum due_status parse(struct csv_reader *csv, struct bytes line, struct due_error *error)
{
    csv->row_bytes += line.size;
    if (csv->row_bytes > LINE_BYTES_MAX) {
        fail(error, DUE_INVALID, "its row is over the limit of %s",
             units_show_size(LINE_BYTES_MAX).text);
        fail_hint(error, "look for a double quote that is never closed");
        return DUE_INVALID;
    }
    if (!line.size && csv_fini(&csv->parser, on_field, on_row, csv) != 0)
        return fail(error, DUE_INVALID, "it opens a double quote that is never closed");
    if (line.size &&
        csv_parse(&csv->parser, line.data, line.size, on_field, on_row, csv) != line.size) {
        if (csv_error(&csv->parser) != CSV_EPARSE)
            return fail_memory(error);
        fail(error, DUE_INVALID, "its field %zu has a double quote in the wrong place",
             csv->ends.count + 1);
        fail_hint(error, "put double quotes around the whole value, and write each one inside it "
                         "twice");
        return DUE_INVALID;
    }
    if (csv->ends.count > CSV_COLUMNS_MAX)
        return fail(error, DUE_INVALID, "it has over %d fields", CSV_COLUMNS_MAX);
    return DUE_OK;
}

enum due_status csv_reader_take(struct csv_reader *csv, struct bytes line, json_t **row,
                                struct due_error *error)
{
    *row = NULL;
    struct bytes rest = bytes_trim(line);
    if (!csv->row_bytes && !rest.size)
        return DUE_OK;
    /* Excel's way to name the separator, on a line before the header. */
    if (!csv->separator && scan_prefix(&rest, "sep=") && rest.size <= 1)
        return DUE_OK;
    if (!csv->separator)
        begin(csv, line);
    DUE_TRY(parse(csv, line, error));
    if (!csv->is_whole)
        return DUE_OK;

    enum due_status status = DUE_OK;
    if (bytes_trim(buffer_bytes(&csv->text)).size)
        status = csv->columns.count ? read_row(csv, row, error) : read_header(csv, error);
    csv->row_bytes = csv->text.size = csv->ends.count = 0;
    csv->is_whole = false;
    return status;
}
