#include "client/duectl/timers/row_parser.h"

#include "base/scan.h"
#include "client/duectl/timers/import_members.h"

void row_parser_deinit(struct row_parser *parser)
{
    csv_reader_deinit(&parser->csv);
}

static enum due_status check_object(json_t *object, const char *ignored, const json_error_t *cause,
                                    struct due_error *error)
{
    if (!json_is_object(object)) {
        fail(error, DUE_INVALID, "it is not a JSON object%s%s", object ? "" : ": ",
             object ? "" : cause->text);
        fail_hint(error, "put one object on each line, in UTF-8; jq -c '.[]' does so to an array");
        return DUE_INVALID;
    }
    const char *name;
    json_t *value;
    void *next;
    json_object_foreach_safe(object, next, name, value)
    {
        if (import_member_is_ignored(ignored, bytes_of_text(name)))
            json_object_del(object, name);
        else if (!import_member_exists(name))
            return import_member_refuse("member", bytes_of_text(name), error);
    }
    return DUE_OK;
}

static enum due_status read_json(struct bytes line, const char *ignored, json_t **row,
                                 struct due_error *error)
{
    json_error_t cause;
    json_t *object = json_loadb((const char *)line.data, line.size,
                                JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &cause);
    enum due_status status = check_object(object, ignored, &cause, error);
    if (status == DUE_OK)
        *row = object;
    else
        json_decref(object);
    return status;
}

enum due_status row_parser_take(struct row_parser *parser, struct bytes line, json_t **row,
                                struct due_error *error)
{
    *row = NULL;
    if (bytes_contain(line, '\0')) {
        fail(error, DUE_INVALID, "it holds a NUL byte");
        fail_hint(error, "if the file is UTF-16, a workbook or compressed, save it as plain UTF-8");
        return DUE_INVALID;
    }
    if (!row_parser_is_in_row(parser)) /* on any line: files get joined */
        scan_prefix(&line, BYTE_ORDER_MARK);
    struct bytes text = bytes_trim(line);
    if (parser->format == ROWS_UNKNOWN && text.size)
        parser->format = scan_is_at(text, "{[") ? ROWS_JSON : ROWS_CSV;
    if (parser->format == ROWS_CSV)
        return csv_reader_take(&parser->csv, line, row, error);
    return text.size ? read_json(text, parser->csv.ignored, row, error) : DUE_OK;
}
