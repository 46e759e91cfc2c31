#include "client/duectl/output/table.h"

#include "base/io/clock.h"
#include "base/units.h"
#include "client/duectl/output/text.h"

enum {
    COLUMNS_MAX = 16,
    GAP = 2
};

/* Leaves the cell's text in `out`, and returns its width. With `row` NULL it is the title. */
static size_t format_cell(struct buffer *out, const struct column *column, json_t *row)
{
    out->size = 0;
    if (!row)
        return text_append(out, bytes_of_text(column->title));
    const json_t *value = json_at(row, column->path);
    if (json_is_string(value))
        return text_append(out, bytes_of(json_string_value(value), json_string_length(value)));
    if (json_is_boolean(value))
        return text_append(out, json_is_true(value) ? BYTES("yes") : BYTES("no"));

    json_int_t number = json_is_integer(value) ? json_integer_value(value)
                        : json_is_real(value)  ? (json_int_t)(json_real_value(value) + 0.5)
                                               : -1;
    if (number < 0)
        buffer_append(out, BYTES("-"));
    else if (column->kind == CELL_SIZE)
        buffer_printf(out, "%s", units_show_size((uint64_t)number).text);
    else if (column->kind == CELL_DURATION)
        buffer_printf(out, "%s",
                      units_show_duration((uint64_t)number / SECOND_MS * SECOND_MS).text);
    else
        buffer_append_decimal(out, number);
    return out->size;
}

/* Text keeps left and numbers keep right. No line ends in spaces. */
static void print_row(const struct column *columns, const size_t *widths, json_t *row,
                      struct buffer *cell)
{
    size_t owed = 0;
    for (size_t i = 0; columns[i].title; i++) {
        size_t spare = widths[i] - format_cell(cell, &columns[i], row);
        bool keeps_left = columns[i].kind == CELL_TEXT;
        printf("%*s%.*s", (int)(owed + (keeps_left ? 0 : spare)), "",
               BYTES_ARG(buffer_bytes(cell)));
        owed = GAP + (keeps_left ? spare : 0);
    }
    putchar('\n');
}

void table_print(const struct column *columns, json_t *rows)
{
    struct buffer cell = {0};
    size_t widths[COLUMNS_MAX] = {0};
    size_t index;
    json_t *row;
    for (size_t i = 0; columns[i].title; i++) {
        ASSERT(i < COLUMNS_MAX);
        widths[i] = strlen(columns[i].title);
        json_array_foreach (rows, index, row)
            widths[i] = max_u64(widths[i], format_cell(&cell, &columns[i], row));
    }
    print_row(columns, widths, NULL, &cell);
    json_array_foreach (rows, index, row)
        print_row(columns, widths, row, &cell);
    buffer_deinit(&cell);
}

void table_print_one(const struct column *columns, json_t *object)
{
    size_t width = 0;
    for (const struct column *column = columns; column->title; column++)
        width = max_u64(width, strlen(column->title));

    struct buffer cell = {0};
    for (const struct column *column = columns; column->title; column++) {
        format_cell(&cell, column, object);
        printf("%-*s%.*s\n", (int)width + GAP, column->title, BYTES_ARG(buffer_bytes(&cell)));
    }
    buffer_deinit(&cell);
}
